"""Report rows for the trials and iterations of the behavioral tier."""

from typing import Literal

from msgspec import Struct

from skill_tiers.core.transcript import Step, Usage
from skill_tiers.core.verdict import Status, Verdict

WITH_SKILL = "with_skill"
WITHOUT_SKILL = "without_skill"
OLD_SKILL = "old_skill"
BASELINES = (WITHOUT_SKILL, OLD_SKILL)

ModelSource = Literal["live", "rehearsal", "replayed"]
"""The source of the model's replies: a provider, the scripted model, or a recording."""
NOT_LIVE = frozendict(
    rehearsal="This is a rehearsal: a scripted model answered, so it says nothing of the skill.",
    replayed="This run was replayed: its tools ran, and a recording answered for the model.",
)
Stage = Literal["", "sandbox", "setup", "launch", "agent", "provider", "timeout", "arm", "grading"]


class Versions(Struct, frozen=True, kw_only=True):
    agent: str = ""
    model: str = ""
    skill: str = ""
    """A hash of the installed files; empty in an arm without the skill."""


class Refinement(Struct, frozen=True, kw_only=True):
    """The best rerun of a failed trial. It was shown the critique, so it is never scored."""

    attempt: int
    attempts: int
    status: Status
    checks: tuple[Verdict, ...]
    folder: str
    usage: Usage = Usage()
    """The total of all attempts, including their judge."""


class TrialResult(Struct, frozen=True, kw_only=True):
    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    case: str
    agent: str
    arm: str
    """`with_skill`, `without_skill`, `old_skill`, or a library's name."""
    repeat: int
    status: Status
    skill_loaded: bool
    reused: bool
    checks: tuple[Verdict, ...]
    id: str = ""
    """A hash of all that affects its execution, and not of its checks."""
    error: str = ""
    stage: Stage = ""
    """The stage in which the error occurred."""
    notes: tuple[str, ...] = ()
    """What a reader of the verdict should know, such as a refused host or a reply that was cut."""
    script_failures: tuple[str, ...] = ()
    """A message for each bundled script that crashed, exited with an error or did not start."""
    usage: Usage = Usage()
    """The agent's usage, without the judge's."""
    judge_usage: Usage = Usage()
    seconds: float = 0.0
    versions: Versions = Versions()
    folder: str = ""
    """Formatted like `Finding.path`. The files that the agent produced are in its `outputs/`."""
    transcript_file: str = ""
    """The transcript as plain text. Empty for a trial that release 0.1.0 stored."""
    prompt: str = ""
    answer: str = ""
    steps: tuple[Step, ...] = ()
    skills_loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    refinement: Refinement | None = None


class TrendPoint(Struct, frozen=True, kw_only=True):
    """One arm of one agent in one iteration."""

    iteration: int
    agent: str
    arm: str
    passed: int
    graded: int
    """Errored trials are left out."""


class JudgeAgreement(Struct, frozen=True, kw_only=True):
    """How often several judges gave an LLM-judged check the same verdict."""

    judges: tuple[str, ...]
    verdicts: int
    """Those on which at least two judges voted."""
    unanimous: int
    kappa: float | None
    """Fleiss' kappa. None if all votes are equal."""
    errors: int
    """The votes that errored."""
    summary: str


class Iteration(Struct, frozen=True, kw_only=True):
    """One behavioral run of one skill."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    number: int
    folder: str
    model: ModelSource
    finished: bool
    started: str = ""
    """In ISO 8601."""
    planned: int = 0
    """Trials in the plan. Early stopping and an unfinished run leave fewer."""
    stopped_early: bool = False
    baseline: str = ""
    """The commit of `old_skill`."""
    shard: str = ""
    trend: tuple[TrendPoint, ...] = ()
    """Over this and the earlier iterations of the same kind, oldest first."""
    notes: tuple[str, ...] = ()
    """Caveats, such as that the run is a rehearsal or is unfinished."""
    judge_agreement: JudgeAgreement | None = None
