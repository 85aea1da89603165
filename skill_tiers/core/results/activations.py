"""Report rows for the skills that real agents loaded in trigger trials."""

from enum import StrEnum

from msgspec import Struct

from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.results.comparisons import Rate
from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.transcript import Usage
from skill_tiers.core.verdict import Status


class Miss(StrEnum):
    """Why an agent did not load the skill that a prompt expects."""

    NOT_LISTED = "not listed"
    DESCRIPTION_CUT = "description cut"
    SHADOWED = "shadowed by a built-in"
    ANOTHER_WON = "another skill won"
    NONE_CHOSEN = "none chosen"


class Activation(Struct, frozen=True, kw_only=True):
    """One trial of one trigger case on one agent."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    case: str = ""
    prompt: str
    agent: str
    repeat: int = 1
    should_trigger: bool
    expected_skill: str | None = None
    """For a near-miss, the other skill that should load."""
    status: Status = "passed"
    """Errored trials are excluded from every rate."""
    as_labelled: bool = True
    """Whether the result matches `should_trigger`. False for an errored trial."""
    loaded: str | None
    miss: Miss | None = None
    lexical: bool | None = None
    """Whether the trigger tier expects the skill to load; None where it does not judge."""
    error: str = ""
    reused: bool = False
    file: str = ""
    """The stored trial, with its transcript."""
    transcript_file: str = ""
    """The transcript as plain text."""

    @property
    def failure(self) -> str:
        """What went wrong, for a trial that is not `as_labelled`."""
        if self.error:
            return f"errored, which is not a miss: {truncate_line(self.error, 300)}"
        if self.miss:
            return f"missed: {self.miss}" + (f"; it loaded {self.loaded}" if self.loaded else "")
        return "loaded for a near-miss"


class Confusion(Struct, frozen=True):
    """One cell of the confusion matrix: expected skill by loaded skill. None is no skill."""

    meant: str | None
    loaded: str | None
    trials: int


class ActivationMetrics(Struct, frozen=True, kw_only=True):
    """The counts of trigger trials, for one skill or for all."""

    skill: str
    """Empty for the total over all skills."""
    hits: int
    misses: int
    false_loads: int
    left_alone: int
    """True negatives."""
    errored: int
    recall: float | None
    precision: float | None
    recall_interval: Rate | None = None
    """Each interval is None where its rate has no trial, and in a report of release 0.1.0."""
    precision_interval: Rate | None = None
    specificity_interval: Rate | None = None
    """Of the near-misses that did not load the skill."""

    @property
    def as_labelled(self) -> int:
        return self.hits + self.left_alone

    @property
    def measured(self) -> int:
        return self.as_labelled + self.misses + self.false_loads


class ActivationSummary(Struct, frozen=True, kw_only=True):
    """The results of one agent over all the trigger cases."""

    agent: str
    model: ModelSource
    overall: ActivationMetrics
    skills: tuple[ActivationMetrics, ...]
    failed: tuple[str, ...]
    """The skills whose pass rate is under the threshold."""
    confusion: tuple[Confusion, ...]
    lexical_agreed: int
    lexical_compared: int
    usage: Usage
