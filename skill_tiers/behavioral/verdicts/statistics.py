"""Confidence intervals, alpha spending and multiple-test correction. See docs/verdicts.md."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

from msgspec import Struct
lazy from scipy.special import betaincinv

from skill_tiers.core.results.comparisons import Rate

FINAL_ALPHA = 0.05
INTERIM_ALPHA = 0.01
"""Shared equally by all the analyses before the last repeat."""
DELTA_ALPHA_FRACTION = 0.7
"""A delta spends this fraction of each alpha, so that all its analyses together stay under 5%."""


def get_alpha(completed_repeats: int, planned_repeats: int) -> float:
    """Return the significance level of the analysis after `completed_repeats`."""
    if completed_repeats >= planned_repeats:
        return FINAL_ALPHA
    return INTERIM_ALPHA / (planned_repeats - 1)


def compute_rate(count: int, total: int, alpha: float = FINAL_ALPHA, weight: float = 1) -> Rate:
    """Return `count` of `total` with its Clopper-Pearson interval.

    The interval is exact, so it also holds where the cases differ in difficulty. `weight` is the
    fraction of `total` that are independent samples.
    """
    successes, failures = count * weight, (total - count) * weight
    low = betaincinv(successes, failures + 1, alpha / 2) if successes else 0
    high = betaincinv(successes + 1, failures, 1 - alpha / 2) if failures else 1
    return Rate(count, total, float(low), float(high))


class PairedCounts(Struct, frozen=True):
    """Pairs of trials on the same case, one of the treatment arm and one of the baseline."""

    total: float
    wins: float
    """Pairs in which only the treatment passed."""
    losses: float
    """Pairs in which only the baseline passed."""

    def compute_interval(self, alpha: float) -> tuple[float, float]:
        """Return the Bonett-Price interval of the treatment's pass rate minus the baseline's."""
        estimate = self._estimate_difference()
        tail = DELTA_ALPHA_FRACTION * alpha / 2
        return max(estimate.inv_cdf(tail), -1.0), min(estimate.inv_cdf(1 - tail), 1.0)

    def compute_regression_p_value(self, alpha: float) -> float:
        """Return the p-value for a negative difference, at an analysis of level `alpha`.

        It is rescaled to be under `FINAL_ALPHA` exactly when `compute_interval(alpha)` is below
        zero, so that comparisons that stopped at different repeats can be ranked together.
        """
        tail = 1 - self._estimate_difference().cdf(0)
        return min(2 * tail / DELTA_ALPHA_FRACTION * FINAL_ALPHA / alpha, 1.0)

    def count_pairs_to_exclude(self, targets: Sequence[float], alpha: float) -> int:
        """Return how many more pairs, at these rates, would put `targets` outside the interval."""

        def excludes_targets(extra_pairs: int) -> bool:
            scale = 1 + extra_pairs / self.total
            scaled = PairedCounts(self.total + extra_pairs, self.wins * scale, self.losses * scale)
            low, high = scaled.compute_interval(alpha)
            return not any(low <= target <= high for target in targets)

        return bisect_left(range(10**9), True, lo=1, key=excludes_targets)

    def _estimate_difference(self) -> NormalDist:
        """Return the sampling distribution. An added win and loss keep its variance above 0."""
        total = self.total + 2
        wins, losses = (self.wins + 1) / total, (self.losses + 1) / total
        return NormalDist(wins - losses, math.sqrt((wins + losses - (wins - losses) ** 2) / total))


class Correction(Struct, frozen=True):
    """The significance level for a regression among the gated comparisons of a run."""

    comparison_count: int = 1
    alpha: float = FINAL_ALPHA


def compute_holm_correction(p_values: Sequence[float]) -> Correction:
    """Return the level under which Holm's step-down procedure rejects exactly its `p_values`."""
    total = len(p_values)
    levels = ((p, FINAL_ALPHA / (total - rank)) for rank, p in enumerate(sorted(p_values)))
    return Correction(total, next((alpha for p, alpha in levels if p >= alpha), FINAL_ALPHA))


def compute_bonferroni_correction(comparison_count: int) -> Correction:
    """Return Holm's strictest level: a p-value under it is rejected whatever the others are."""
    return Correction(comparison_count, FINAL_ALPHA / max(comparison_count, 1))
