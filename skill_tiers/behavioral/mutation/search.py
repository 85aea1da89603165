"""Decide which trials to run next, and each mutant's status. See docs/mutate.md.

It is a pure function of the outcomes so far, so a resumed run takes the same path. Screening finds
suspects cheaply and proves nothing. Only confirmation kills, on trials that screening never saw.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from skill_tiers.core.results.mutations import MutationStatus

type Variant = tuple[int, ...] | None
"""The indices of the parts that are removed from the skill, or None for no skill."""
type TrialOutcome = bool | None
"""Whether a trial passed, or None if it errored."""

INTACT: Variant = ()
BASELINE: Variant = None

MIN_MARGIN = 2
MAX_SCREENING_ERRORS = 4
CONFIRMATION_SIZES = (5, 8, 12, 17, 24)
"""The trials on each side at each analysis of a confirmation."""
NOMINAL_ALPHA_FRACTION = 0.75
"""Each analysis is tested at this fraction of alpha, which keeps all of them together under it."""
PASS_ALPHA_FRACTIONS = (0.8, 0.2)
"""A second pass screens the suspects that were not killed on the cases that they skipped."""


class Series(NamedTuple):
    """The repeats of one case on one variant."""

    variant: Variant
    case: str


class Tally(NamedTuple):
    passed: int
    graded: int
    total: int

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[TrialOutcome]) -> Tally:
        return cls(outcomes.count(True), len(outcomes) - outcomes.count(None), len(outcomes))

    @property
    def errored(self) -> int:
        return self.total - self.graded

    @property
    def rate(self) -> float:
        return self.passed / self.graded if self.graded else 0.0


class Confirmation(NamedTuple):
    case: str
    intact: Tally
    mutant: Tally
    status: MutationStatus


@dataclass(frozen=True)
class MutationSearchConfig:
    cases: Sequence[str]
    baseline_cases: Collection[str]
    """The cases that have a baseline."""
    repeat: int
    alpha: float
    """The probability of any false kill in this search."""

    @property
    def margin(self) -> int:
        """By how many its passes must outnumber its failures for a group to survive a case."""
        return max(self.repeat, MIN_MARGIN)


class _Screening(Enum):
    PASSED = auto()
    FAILED = auto()
    PENDING = auto()


@dataclass
class MutationSearch:
    """One evaluation of `outcomes`. If it leaves `requests`, run those and start a new one."""

    config: MutationSearchConfig
    outcomes: Mapping[Series, Sequence[TrialOutcome]]
    requests: dict[Series, int] = field(default_factory=dict)
    """The length that each series needs before the search can continue."""
    passing_cases: list[str] = field(default_factory=list)
    baseline_passes: bool = False
    """Whether each of `passing_cases` also passes with no skill."""
    statuses: dict[int, MutationStatus] = field(default_factory=dict)
    """A part is absent while it is undecided."""
    confirmations: dict[int, Confirmation] = field(default_factory=dict)
    screened_counts: dict[Series, int] = field(default_factory=dict)
    """How many trials of each series took part in a choice, and so cannot confirm it."""
    _tested_parts: dict[str, set[int]] = field(default_factory=dict)

    def select_cases(self) -> bool:
        """Find the cases that the intact skill passes, and return whether that is finished."""
        results = {
            case: self._screen(Series(INTACT, case), MIN_MARGIN) for case in self.config.cases
        }
        self.passing_cases = [case for case in results if results[case] is _Screening.PASSED]
        # A case that never failed goes first, since bisecting on a flaky one wastes trials.
        self.passing_cases.sort(key=lambda case: self.screened_counts[Series(INTACT, case)])
        self._tested_parts = {case: set() for case in self.passing_cases}
        return not self.requests

    def test_parts(self, parts: Sequence[int]) -> None:
        """Decide the status of as many of `parts` as the outcomes allow."""
        if not self.passing_cases:
            return
        self._test_baseline()
        for fraction in PASS_ALPHA_FRACTIONS:
            if (suspects := self._find_suspects(parts)) is None:
                return
            for part in parts:
                if part not in suspects:
                    self.statuses[part] = self._get_unkilled_status(part)
            if not self._confirm_suspects(suspects, self.config.alpha * fraction):
                return
            parts = [part for part in suspects if part not in self.statuses]
        for part in parts:
            self.statuses[part] = self._get_unkilled_status(part)

    def _test_baseline(self) -> None:
        """Set `baseline_passes`. One case is tried alone, as it usually settles the question."""
        if not set(self.passing_cases) <= set(self.config.baseline_cases):
            return
        for cases in (self.passing_cases[:1], self.passing_cases[1:]):
            results = {self._screen(Series(BASELINE, case), MIN_MARGIN) for case in cases}
            if results - {_Screening.PASSED}:
                return
        self.baseline_passes = True

    def _find_suspects(self, parts: Sequence[int]) -> dict[int, str] | None:
        """Return the case that each suspect among `parts` failed, or None if trials are needed.

        A suspect is left intact on the later cases, so that one trial can clear all other parts.
        """
        suspects: dict[int, str] = {}
        for index, case in enumerate(self.passing_cases):
            remaining = [part for part in parts if part not in suspects]
            if index == 1:  # Request the other cases together, so that they run concurrently.
                for other in self.passing_cases[2:]:
                    self._screen_group(self._list_untested(remaining, other), other)
            group = self._list_untested(remaining, case)
            if (found := self._bisect_group(group, case, is_root=True)) is None:
                return None
            self._tested_parts[case].update(group)
            suspects |= dict.fromkeys(found, case)
        return suspects

    def _list_untested(self, parts: Iterable[int], case: str) -> tuple[int, ...]:
        return tuple(part for part in parts if part not in self._tested_parts[case])

    def _bisect_group(
        self, group: tuple[int, ...], case: str, *, is_root: bool = False
    ) -> list[int] | None:
        """Return the parts of `group` without which `case` fails, or None if trials are needed."""
        # Splitting a harmless group inside a failed one costs less than a second look at each.
        fail_margin = MIN_MARGIN if is_root or len(group) == 1 else 1
        result = self._screen_group(group, case, fail_margin)
        if result is not _Screening.FAILED:
            return [] if result is _Screening.PASSED else None
        if len(group) == 1:
            return list(group)
        middle = len(group) // 2
        left = self._bisect_group(group[:middle], case)
        right = self._bisect_group(group[middle:], case)
        if left is None or right is None:
            return None
        return left + right

    def _screen_group(
        self, group: tuple[int, ...], case: str, fail_margin: int = MIN_MARGIN
    ) -> _Screening:
        if not group:
            return _Screening.PASSED
        return self._screen(Series(group, case), self.config.margin, fail_margin)

    def _screen(
        self, series: Series, pass_margin: int, fail_margin: int = MIN_MARGIN
    ) -> _Screening:
        """Read `series` until its passes or its failures lead by their margin.

        A series that stays undecided, or keeps erroring, counts as failed.
        """
        outcomes, max_count = self.outcomes.get(series, ()), 3 * (pass_margin + MIN_MARGIN)
        lead = error_count = 0
        for count, outcome in enumerate(outcomes, 1):
            lead += 0 if outcome is None else 1 if outcome else -1
            error_count = error_count + 1 if outcome is None else 0
            is_exhausted = count == max_count or error_count == MAX_SCREENING_ERRORS
            if lead in (pass_margin, -fail_margin) or is_exhausted:
                self.screened_counts[series] = max(count, self.screened_counts.get(series, 0))
                return _Screening.PASSED if lead == pass_margin else _Screening.FAILED
        min_needed = min(pass_margin - lead, fail_margin + lead)
        self._request_trials(series, min(len(outcomes) + min_needed, max_count))
        return _Screening.PENDING

    def _confirm_suspects(self, suspects: Mapping[int, str], alpha: float) -> bool:
        """Test each of `suspects` at an equal share of `alpha`. Return whether all are done."""
        results = {
            part: self._confirm_suspect(part, case, alpha / len(suspects))
            for part, case in suspects.items()
        }
        starts = dict(self.screened_counts)
        for part, result in results.items():
            if result is None:
                continue
            if result.status != "survived" or part not in self.confirmations:
                self.confirmations[part] = result
            if result.status == "killed":
                self.statuses[part] = "killed"
            series = Series(INTACT, result.case)
            end = starts[series] + result.intact.total
            self.screened_counts[series] = max(end, self.screened_counts[series])
        return None not in results.values()

    def _confirm_suspect(self, part: int, case: str, alpha: float) -> Confirmation | None:
        """Compare new trials of the intact skill and the mutant, or return None to get more."""
        for size in CONFIRMATION_SIZES:
            intact = self._read_unscreened(Series(INTACT, case), size)
            mutant = self._read_unscreened(Series((part,), case), size)
            if intact is None or mutant is None:
                return None
            if status := analyze_confirmation(intact, mutant, alpha):
                return Confirmation(case, intact, mutant, status)
        raise AssertionError("the last analysis always decides")

    def _read_unscreened(self, series: Series, size: int) -> Tally | None:
        start = self.screened_counts[series]
        outcomes = self.outcomes.get(series, ())[start : start + size]
        if len(outcomes) == size:
            return Tally.from_outcomes(outcomes)
        self._request_trials(series, start + size)
        return None

    def _request_trials(self, series: Series, length: int) -> None:
        self.requests[series] = max(length, self.requests.get(series, 0))

    def _get_unkilled_status(self, part: int) -> MutationStatus:
        confirmation = self.confirmations.get(part)
        is_cleared = confirmation is None or confirmation.status == "survived"
        is_tested = all(part in tested for tested in self._tested_parts.values())
        return "survived" if is_cleared and is_tested else "inconclusive"


def analyze_confirmation(intact: Tally, mutant: Tally, alpha: float) -> MutationStatus | None:
    """Return a suspect's status at one analysis, or None to continue to the next."""
    if not (intact.graded and mutant.graded):
        return "inconclusive"
    if _compute_fisher_p_value(intact, mutant) <= alpha * NOMINAL_ALPHA_FRACTION:
        return "killed"
    # Stop once the loss is under 25 points by at least one trial.
    if intact.rate - mutant.rate <= 0.25 - 1 / mutant.total + 1e-9:
        return "survived" if mutant.passed > mutant.total / 2 else "inconclusive"
    return "inconclusive" if mutant.total == CONFIRMATION_SIZES[-1] else None


def _compute_fisher_p_value(intact: Tally, mutant: Tally) -> float:
    """Return the one-sided p-value of Fisher's exact test that `mutant` passes less often."""
    passed = intact.passed + mutant.passed
    arrangement_count = sum(
        math.comb(mutant.graded, count) * math.comb(intact.graded, passed - count)
        for count in range(mutant.passed + 1)
    )
    return arrangement_count / math.comb(intact.graded + mutant.graded, passed)
