"""The difference in pass rate between an arm and its baseline."""

import math

from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials, Pairing
from skill_tiers.behavioral.verdicts.statistics import FINAL_ALPHA, Correction
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.comparisons import Delta, Direction

MAX_NEGLIGIBLE_DIFFERENCE = 0.1


def compute_deltas(group: AgentTrials, correction: Correction) -> list[Delta]:
    """Return a delta for each treatment arm. `correction` applies to regressions of gated arms."""
    return [
        compute_delta(
            pairing,
            group.alpha,
            correction if pairing.is_gated else Correction(),
            group.config.min_delta,
        )
        for pairing in group.pairings
    ]


def format_points(fraction: float) -> str:
    """Return `fraction` as signed percentage points, such as `+25`."""
    return f"{round(fraction * 100):+d}"


def compute_delta(
    pairing: Pairing, alpha: float, correction: Correction, min_delta: float | None = None
) -> Delta:
    """Return the delta of `pairing`, at an analysis of level `alpha`."""
    arm, baseline, counts = pairing.arm, pairing.baseline, pairing.counts
    arm_passed = sum(case.treatment_passed for case in pairing.cases)
    baseline_passed = sum(case.baseline_passed for case in pairing.cases)
    pair_count = sum(case.pairs for case in pairing.cases)
    gain = math.fsum(c.weight * (c.treatment_passed - c.baseline_passed) for c in pairing.cases)
    value = gain / counts.total if pair_count else None
    low, high = counts.compute_interval(alpha)
    is_regression = counts.compute_regression_p_value(alpha) < correction.alpha
    direction: Direction = (
        "improved" if low > 0 else "regressed" if is_regression else "inconclusive"
    )

    clauses, more_trials = [f"{direction}: {arm} has no graded pair with {baseline}"], None
    if value is not None:
        clauses = [
            f"{direction}: {arm} is {format_points(value)} points "
            f"({format_points(low)} to {format_points(high)}) against {baseline}, over "
            f"{format_count(pair_count, 'pair')} in "
            f"{format_count(len(pairing.cases), 'case')}"
        ]
        if high < 0 and not is_regression:
            comparisons = format_count(correction.comparison_count, "comparison")
            clauses.append(f"not significant after the Holm correction for {comparisons}")
        is_min_delta_open = min_delta is not None and low <= min_delta <= high
        if counts.total < pair_count:  # No forecast: further repeats would be copies too.
            clauses.append(f"identical repeats count once, which leaves {round(counts.total):,}")
        elif is_min_delta_open or direction == "inconclusive":
            target = (min_delta or 0.0) if is_min_delta_open else 0.0
            level = correction.alpha if value < 0 and not is_min_delta_open else FINAL_ALPHA
            more_trials, forecast = _forecast_trials(pairing, value, target, high - low, level)
            clauses.append(forecast)
    if dropped := pairing.dropped_pairs:
        pairs = format_count(len(dropped), "pair")
        clauses.append(f"{pairs} left out for an error (case {format_list(dropped)})")
    return Delta(
        arm=arm,
        baseline=baseline,
        direction=direction,
        value=value,
        low=low,
        high=high,
        pairs=pair_count,
        cases=len(pairing.cases),
        arm_passed=arm_passed,
        baseline_passed=baseline_passed,
        dropped=tuple(dropped),
        more_trials=more_trials,
        summary="; ".join(clauses),
    )


def _forecast_trials(
    pairing: Pairing, value: float, target: float, interval_width: float, alpha: float
) -> tuple[int, str]:
    """Return how many more trials would separate `value` from `target`, and a sentence saying so.

    The estimate assumes the pass rates so far, and is rounded up to whole repeats.
    """
    if abs(value - target) >= 0.005:
        targets = [target]
        result = "settle it" if target == 0 else f"distinguish it from {format_points(target)}"
    else:  # No number of trials shows that two rates are equal, only that they are close.
        margin = min(MAX_NEGLIGIBLE_DIFFERENCE, interval_width / 4)
        targets = [value - margin, value + margin]
        result = f"settle it to within {margin * 100:.2g} points"
    case_count = len(pairing.cases)
    repeat_count = math.ceil(pairing.counts.count_pairs_to_exclude(targets, alpha) / case_count)
    trial_count = 2 * case_count * repeat_count
    repeats = format_count(repeat_count, "more repeat")
    return trial_count, f"about {trial_count:,} more trials ({repeats}) would {result}"
