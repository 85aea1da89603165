"""The report rows of `optimize`."""

from typing import Literal

from msgspec import Struct

from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.transcript import Usage
from skill_tiers.core.verdict import Status

type SkillPart = Literal["description", "body"]
type Split = Literal["train", "validation", "test"]
type OptimizationOutcome = Literal["improved", "inconclusive", "unchanged"]

ORIGINAL_NAME = "original"


class Candidate(Struct, frozen=True, kw_only=True):
    """One text for the part that is optimized."""

    name: str
    """`original`, or `candidate-N` in the order of proposal."""
    text: str
    validation_rate: float | None = None
    """The pass rate that it was selected on, which overstates a winner. Null if it did not run."""
    rejections: tuple[str, ...] = ()
    """Why it cannot win, whatever its pass rate."""

    @property
    def score(self) -> str:
        if self.rejections:
            return "rejected"
        return "not run" if self.validation_rate is None else f"{self.validation_rate:.0%}"


class HeldOutGain(Struct, frozen=True, kw_only=True):
    """The winner's pass rate minus the original's on the test split, with its 95% interval."""

    case_count: int
    original_rate: float
    winner_rate: float
    low: float
    high: float

    @property
    def summary(self) -> str:
        gain, low, high = (
            f"{round(fraction * 100):+d}"
            for fraction in (self.winner_rate - self.original_rate, self.low, self.high)
        )
        rates = f"{self.original_rate:.0%} to {self.winner_rate:.0%}"
        return f"{rates} on the test split: {gain} points ({low} to {high})"


class Optimization(Struct, frozen=True, kw_only=True):
    skill: str
    skill_path: str
    part: SkillPart
    outcome: OptimizationOutcome
    reason: str
    description: str
    """The winner's if there is one, and otherwise the original's."""
    winner: str = ""
    """The name of the candidate that was chosen on the validation split."""
    diff: tuple[str, ...] = ()
    """The lines of a unified diff from the original to the winner."""
    applied: bool = False
    is_complete: bool = True
    """False if a cap or an error may have prevented the outcome `improved`."""
    gain: HeldOutGain | None = None
    split_sizes: dict[Split, int] = {}
    candidates: tuple[Candidate, ...] = ()
    model_source: ModelSource = "live"
    usage: Usage = Usage()

    @property
    def edit_status(self) -> str:
        """A sentence on whether `diff` was applied."""
        if self.applied:
            return "This was applied."
        if self.outcome == "improved":
            return "Nothing was edited. Add --resume --apply to apply this from the stored trials."
        return "Nothing was edited: this is not shown to be better."


class OptimizationTrial(Struct, frozen=True, kw_only=True):
    skill: str
    skill_path: str
    candidate: str
    split: Split | Literal["sibling"]
    case: str
    """For a sibling's prompt, `SIBLING/ID`."""
    agent: str
    repeat: int
    status: Status
    error: str = ""
    directory: str
