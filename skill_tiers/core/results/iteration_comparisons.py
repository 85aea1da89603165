"""Report rows that compare two iterations of one skill."""

from typing import Literal

from msgspec import Struct

from skill_tiers.core.results.comparisons import Delta, Direction
from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.transcript import Usage

CaseChange = Literal["fixed", "broken", "passing", "failing"]
Preference = Literal["new", "old", "tie", "errored"]


class CaseComparison(Struct, frozen=True, kw_only=True):
    """One case in both iterations. It passes in one if all its graded trials there pass."""

    case: str
    change: CaseChange
    old_passed: int
    old_graded: int
    new_passed: int
    new_graded: int


class PairJudgement(Struct, frozen=True, kw_only=True):
    """Which iteration's output the judges prefer, for one repeat of one case."""

    case: str
    repeat: int
    preference: Preference
    reason: str
    votes: tuple[Preference, ...]
    """Each judge's preference. Identical outputs have none."""


class PairwiseResult(Struct, frozen=True, kw_only=True):
    judges: tuple[str, ...]
    direction: Direction
    wins: int
    """The pairs in which the new output is preferred."""
    losses: int
    ties: int
    errors: int
    usage: Usage
    pairs: tuple[PairJudgement, ...]
    summary: str


class IterationComparison(Struct, frozen=True, kw_only=True):
    """The `with_skill` trials of one agent in an old and a new iteration."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    agent: str
    model: ModelSource
    old_iteration: int
    new_iteration: int
    fixed: tuple[str, ...]
    broken: tuple[str, ...]
    cases: tuple[CaseComparison, ...]
    """Those with the same inputs and checks, and a graded trial, in both."""
    delta: Delta | None
    """None if no case is comparable."""
    old_tokens: int | None
    """The mean of a trial of those cases. None if it is not known."""
    new_tokens: int | None
    summary: str
    """All of the above, as one line."""
    notes: tuple[str, ...] = ()
    """The cases that were left out, and what else differs between the iterations."""
    diff: str | None = None
    """The skill's files, as a unified diff. Only `compare` sets it, if both have a copy."""
    pairwise: PairwiseResult | None = None
