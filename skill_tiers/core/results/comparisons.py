"""Report rows for rates, deltas and gates, and the gate configuration that is stored."""

from typing import Literal

from msgspec import Struct

from skill_tiers.core.errors import Outcome
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL
from skill_tiers.core.transcript import Usage

Direction = Literal["improved", "regressed", "inconclusive"]
AdviceKind = Literal[
    "passes-in-both",
    "fails-in-both",
    "flaky",
    "identical-repeats",
    "passes-when-idle",
    "needs-skill",
    "overhead",
    "loaded",
]


class RunGateConfig(Struct, frozen=True, kw_only=True):
    """The gates that apply to every skill of a run."""

    min_pass: float | None = None
    min_delta: float | None = None
    repeat: int = 1
    """As planned, however early the run stopped."""


class CheckThreshold(Struct, frozen=True):
    """The `min_pass` of one check."""

    text: str
    min_pass: float
    line: int
    """The line in the eval file. Cases that share one written check are pooled."""


class CaseGateConfig(Struct, frozen=True, kw_only=True):
    """What the gates and the advice need of a case. It is stored with the trials."""

    skill: str
    id: str
    min_pass: float | None = None
    skill_min_pass: float | None = None
    checks: tuple[CheckThreshold, ...] = ()
    """The checks that have their own `min_pass`."""
    libraries: tuple[str, ...] = ()
    passed_when_idle: tuple[str, ...] = ()
    """The checks that an agent passes by doing nothing."""
    need_skill: tuple[str, ...] = ()
    """The checks that only an arm with the skill can pass: that it loaded, or its script ran."""
    expects_load: bool = True
    """False for a near-miss, and where a check requires that the skill is not loaded."""

    @property
    def has_thresholds(self) -> bool:
        return bool(self.checks) or (self.min_pass, self.skill_min_pass) != (None, None)

    def is_arm_gated(self, arm: str) -> bool:
        """Return whether `arm` can fail this case: `with_skill`, or a library that it names."""
        return arm == WITH_SKILL or (arm in self.libraries and arm not in BASELINES)


class Rate(Struct, frozen=True):
    """`count` out of `total`, and a 95% interval for the true proportion."""

    count: int
    total: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.count / self.total if self.total else 0.0

    def __str__(self) -> str:
        interval = f" ({self.low:.0%} to {self.high:.0%})" if self.total else ""
        return f"{self.count}/{self.total}{interval}"


class ArmTotals(Struct, frozen=True, kw_only=True):
    """The totals of one arm. Rates exclude errored trials; usage and time include them."""

    arm: str
    passed: Rate
    loaded: Rate
    passed_when_loaded: Rate
    checks_passed: int
    checks_graded: int
    errors: int
    reused: int
    usage: Usage
    judge_usage: Usage
    seconds: float


class Delta(Struct, frozen=True, kw_only=True):
    """An arm's pass rate minus the baseline's, over the trials that both have."""

    arm: str
    baseline: str
    direction: Direction
    """For a gated arm, `regressed` holds after Holm's correction over the whole run."""
    value: float | None
    """None where there is no pair."""
    low: float
    high: float
    pairs: int
    cases: int
    arm_passed: int
    baseline_passed: int
    dropped: tuple[str, ...] = ()
    """The pairs that were excluded because either side errored, as `CASE #REPEAT`."""
    more_trials: int | None = None
    """Where it is inconclusive, about how many more trials would settle it."""
    summary: str
    """All of the above, as a sentence."""


class Gate(Struct, frozen=True, kw_only=True):
    """One requirement, and whether it was met. `errored` means that it is undecided."""

    kind: Literal[
        "skill", "case", "check", "loaded", "regression", "delta", "replay", "rehearsal", "errors"
    ]
    arm: str = ""
    case: str = ""
    outcome: Outcome
    message: str


class Advice(Struct, frozen=True, kw_only=True):
    """A suggestion for improving the suite. It never changes the exit code."""

    kind: AdviceKind
    message: str
    case: str = ""
    check: str = ""


class Comparison(Struct, frozen=True, kw_only=True):
    """The results of one skill on one agent, by arm."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    agent: str
    outcome: Outcome = Outcome.PASSED
    arms: tuple[ArmTotals, ...] = ()
    """`with_skill`, then libraries, then the baseline."""
    deltas: tuple[Delta, ...] = ()
    gates: tuple[Gate, ...] = ()
    advice: tuple[Advice, ...] = ()
    helped: Literal["most", "least"] | None = None
    """Among this skill's agents, where their deltas differ."""
    token_overhead: float | None = None
    """Mean tokens per trial of `with_skill` minus the baseline's. None if it is not known."""


def format_gate_fingerprint(skill: str, agent: str, gate: Gate | None = None) -> str:
    """Return the fingerprint of the finding for `gate` or, if it is None, for the trigger gate."""
    return f"{skill}/{agent}/" + (f"{gate.kind}/{gate.arm}/{gate.case}" if gate else "triggers")
