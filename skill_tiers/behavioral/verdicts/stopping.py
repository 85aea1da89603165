"""Decide whether further repeats can still be expected to change the outcome."""

from collections.abc import Sequence

from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials
from skill_tiers.behavioral.verdicts.deltas import compute_deltas
from skill_tiers.behavioral.verdicts.gates import (
    PassCount,
    count_passes,
    evaluate_delta_gates,
    evaluate_load_gate,
    evaluate_min_delta_gate,
)
from skill_tiers.behavioral.verdicts.statistics import compute_bonferroni_correction, compute_rate
from skill_tiers.core.errors import Outcome
from skill_tiers.core.results.comparisons import CaseGateConfig, Delta, RunGateConfig
from skill_tiers.core.results.trials import TrialResult

MIN_REPEATS = 3
"""Fewer would not show which cases are flaky."""
MIN_LARGE_DIFFERENCE = 0.5


def should_stop_early(
    trials: Sequence[TrialResult],
    cases: Sequence[CaseGateConfig],
    config: RunGateConfig,
    comparison_count: int = 1,
) -> bool:
    """Return whether to stop, given the complete repeats so far of one skill on one agent.

    `comparison_count` is the number of gated comparisons in the run. The others are still running,
    so a regression stops this one only if Holm's procedure must confirm it whatever they show.
    """
    group = AgentTrials(trials, {case.id: case for case in cases}, config)
    remaining_repeats = config.repeat - group.completed_repeats
    if remaining_repeats <= 0 or group.completed_repeats < MIN_REPEATS:
        return remaining_repeats <= 0
    correction = compute_bonferroni_correction(comparison_count)
    deltas = compute_deltas(group, correction)
    outcomes = _predict_outcomes(group, deltas)
    if Outcome.FAILED in outcomes and (config.min_pass or config.min_delta is not None):
        return True
    if config.min_delta is not None:  # `more_trials` must refer to 0, and not to `min_delta`.
        without_min_delta = RunGateConfig(repeat=config.repeat)
        deltas = compute_deltas(AgentTrials(trials, group.cases, without_min_delta), correction)
    # One failure decides the default gate, but a user who ran a baseline wants the delta too.
    if any(_may_become_conclusive(delta, remaining_repeats) for delta in deltas):
        return False
    if not outcomes:
        return bool(deltas) and all(delta.direction != "inconclusive" for delta in deltas)
    return Outcome.FAILED in outcomes or None not in outcomes


def _may_become_conclusive(delta: Delta, remaining_repeats: int) -> bool:
    """Return whether `delta` may hide a large difference, or is on course to show a smaller one."""
    if delta.direction != "inconclusive":
        return False
    remaining_trials = 2 * delta.cases * remaining_repeats
    is_on_course = bool(delta.value) and (delta.more_trials or 0) <= remaining_trials
    return is_on_course or delta.high < 0 or max(delta.high, -delta.low) >= MIN_LARGE_DIFFERENCE


def _predict_outcomes(group: AgentTrials, deltas: Sequence[Delta]) -> list[Outcome | None]:
    """Return the final outcome of each gate that can fail, or None where it is undecided."""
    outcomes = [
        _predict_pass_outcome(count, threshold.min_pass, group)
        for threshold, count in count_passes(group).items()
        if threshold.min_pass > 0
    ]
    outcomes += [None for _ in evaluate_load_gate(group)]  # Any later trial may load the skill.
    if (min_delta := group.config.min_delta) is None:
        return [*outcomes, *(gate.outcome for gate in evaluate_delta_gates(group, deltas))]
    gated_deltas = (delta for delta in deltas if group.is_arm_gated(delta.arm))
    return outcomes + [_predict_min_delta_outcome(delta, min_delta) for delta in gated_deltas]


def _predict_pass_outcome(count: PassCount, min_pass: float, group: AgentTrials) -> Outcome | None:
    """Return the outcome if the remaining trials cannot change it, or the interval decides it."""
    if not count.graded:
        return None
    planned = len(count.case_ids) * group.config.repeat
    weight = group.compute_mean_weight(count.case_ids)
    rate = compute_rate(count.passed, count.graded, group.alpha, weight)
    if max(count.passed / planned, rate.low) >= min_pass:
        return Outcome.PASSED
    if min((count.passed + planned - count.graded) / planned, rate.high) < min_pass:
        return Outcome.FAILED
    return None


def _predict_min_delta_outcome(delta: Delta, min_delta: float) -> Outcome | None:
    outcome = evaluate_min_delta_gate(delta, min_delta).outcome
    return None if outcome is Outcome.ERRORED and delta.high >= min_delta else outcome
