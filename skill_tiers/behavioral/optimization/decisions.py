"""The statistical rules of `optimize`. See docs/optimize.md."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

lazy from scipy.special import stdtrit

from skill_tiers.behavioral.verdicts.statistics import FINAL_ALPHA, PairedCounts
from skill_tiers.core.results.optimizations import HeldOutGain
from skill_tiers.core.verdict import Status

type StatusesByCase = Mapping[str, Sequence[Status]]
"""The results of one candidate: for each case, the status of each of its trials."""

MIN_TEST_CASES = 6
"""With fewer, the interval includes zero even if every case goes from failing to passing."""


def compute_pass_rate(results: StatusesByCase) -> float:
    """Return the mean over cases of the fraction of trials that passed."""
    return fmean(map(_compute_lowest_rate, results.values()))


def compute_held_out_gain(original: StatusesByCase, winner: StatusesByCase) -> HeldOutGain:
    """Return the paired difference, with one observation for each case however often it ran.

    An errored trial counts for `original` and against `winner`, so errors cannot produce a gain.
    """
    original_rates = [_compute_highest_rate(original[case]) for case in winner]
    winner_rates = list(map(_compute_lowest_rate, winner.values()))
    differences = [new - old for old, new in zip(original_rates, winner_rates, strict=True)]
    low, high = _compute_mean_interval(differences)
    return HeldOutGain(
        case_count=len(differences),
        original_rate=fmean(original_rates),
        winner_rate=fmean(winner_rates),
        low=low,
        high=high,
    )


def count_required_fixes(case_count: int) -> int | None:
    """Return how many of `case_count` cases must go from failing to passing to show a gain.

    It assumes that no other case changes. None means that no number is enough.
    """
    if case_count < MIN_TEST_CASES:
        return None
    return next(
        fixed_count
        for fixed_count in range(case_count + 1)
        if _compute_mean_interval([1] * fixed_count + [0] * (case_count - fixed_count))[0] > 0
    )


def may_be_worse(original: Sequence[Status], candidate: Sequence[Status]) -> bool:
    """Return whether `candidate` passed less often, with errors counted against it."""
    return _compute_lowest_rate(candidate) < _compute_highest_rate(original)


def has_lost_prompts(original: StatusesByCase, candidate: StatusesByCase) -> bool:
    """Return whether `candidate` passes significantly less, on one prompt or on all together.

    The question is about these very prompts, so here each pair of trials is an observation.
    """
    counts = [_count_pairs(original[case], candidate[case]) for case in candidate]
    pooled = PairedCounts(
        sum(each.total for each in counts),
        sum(each.wins for each in counts),
        sum(each.losses for each in counts),
    )
    return any(each.compute_interval(FINAL_ALPHA)[1] < 0 for each in (pooled, *counts))


def _count_pairs(original: Sequence[Status], candidate: Sequence[Status]) -> PairedCounts:
    old, new, total = (
        _compute_highest_rate(original),
        _compute_lowest_rate(candidate),
        len(original),
    )
    return PairedCounts(total, total * new * (1 - old), total * old * (1 - new))


def _compute_mean_interval(differences: Iterable[float]) -> tuple[float, float]:
    """Return Student's interval for the mean of `differences`, with one win and one loss added.

    As in the Bonett-Price interval, the added pair keeps the width above zero on constant data.
    """
    values = [*differences, 1, -1]
    mean = fmean(values)
    standard_error = math.sqrt(fmean((value - mean) ** 2 for value in values) / len(values))
    margin = standard_error * float(stdtrit(max(len(values) - 3, 1), 1 - FINAL_ALPHA / 2))
    return max(mean - margin, -1.0), min(mean + margin, 1.0)


def _compute_lowest_rate(statuses: Sequence[Status]) -> float:
    return statuses.count("passed") / len(statuses)


def _compute_highest_rate(statuses: Sequence[Status]) -> float:
    return (len(statuses) - statuses.count("failed")) / len(statuses)
