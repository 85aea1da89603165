"""Report rows of `mutate`."""

from typing import Literal, get_args

from msgspec import Struct

from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.transcript import Usage

MutationStatus = Literal["killed", "survived", "inconclusive"]
MUTATION_STATUSES: tuple[MutationStatus, ...] = get_args(MutationStatus)
PartKind = Literal["section", "reference", "script", "asset"]

SURVIVED_NOTICE = (
    "A mutant that survived is one that the suite does not notice. "
    "Users may still depend on what it removed: add a case that needs it."
)


class Mutation(Struct, frozen=True, kw_only=True):
    """One skill without one section or file, on one agent."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    agent: str
    kind: PartKind
    path: str
    """Formatted like `Finding.path`."""
    line: int
    title: str
    """A section's heading, or a file's path in the skill."""
    tokens: int
    """Estimated from its length, and 0 for a binary file."""
    status: MutationStatus = "inconclusive"
    reason: str = ""
    case: str = ""
    """The case on which the mutant was compared with the intact skill, if any."""
    failure: str = ""
    """A check that the mutant failed in that case, or its error."""
    transcript_file: str = ""
    """Of the trial that has `failure`."""
    text: str = ""
    """A section's Markdown."""


class MutationRun(Struct, frozen=True, kw_only=True):
    """The totals of `mutate` for one skill on one agent."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    agent: str
    folder: str = ""
    model: ModelSource
    error: str = ""
    """Why some mutants were not measured."""
    cases: tuple[str, ...] = ()
    """The cases that the intact skill passes. Only they are run on mutants."""
    baseline_passes: bool = False
    """Whether they all pass with no skill too."""
    trials: int = 0
    """Of the intact skill, the baseline and the mutants, including reused ones."""
    reused: int = 0
    usage: Usage = Usage()
    """Of the agent and the judge, without the reused trials."""
    notes: tuple[str, ...] = ()
