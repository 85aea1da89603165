"""The requirements that the trials of one skill on one agent must meet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials
from skill_tiers.behavioral.verdicts.deltas import format_points
from skill_tiers.behavioral.verdicts.statistics import compute_rate
from skill_tiers.core.errors import Outcome
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.results.comparisons import CaseGateConfig, Delta, Gate
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, TrialResult
from skill_tiers.core.verdict import meets_requirements

REPLAY_VERDICT_KIND = "replay"
"""The kind of the failed verdict on a trial that differs from its recording."""
REHEARSAL_VERDICT_KIND = "rehearsal"
"""The kind of the failed verdict on a rehearsed trial whose command failed."""
UNSCRIPTED_CASE_ERROR = "the case has no `rehearsal`, so the scripted model did no work to check"

# Providers have no common error code for a context overflow.
_MODEL_LIMIT_PATTERN = re.compile(
    r"context[ _](?:length|size|window)|(?:prompt|input) is too long|output token limit"
    r"|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


class PassThreshold(Struct, frozen=True, order=True):
    """The fraction that must pass, of a skill's or a case's trials or of one check's verdicts."""

    arm: str
    kind: Literal["skill", "case", "check"]
    subject: str
    min_pass: float
    line: int = 0


class PassCount(Struct):
    """The results that count towards one `PassThreshold`."""

    case_ids: set[str] = set()
    passed: int = 0
    graded: int = 0


def evaluate_gates(group: AgentTrials, deltas: Sequence[Delta]) -> Iterator[Gate]:
    """Yield a gate for each threshold, and one for each other requirement that is not met."""
    counts = count_passes(group)
    for threshold, count in sorted(counts.items()):
        if count.graded:  # Otherwise all its trials errored, which the `errors` gate reports.
            is_remainder = any(t.arm == threshold.arm and t.kind != "skill" for t in counts)
            yield _evaluate_pass_gate(threshold, count, group, is_remainder=is_remainder)
    yield from evaluate_load_gate(group)
    yield from evaluate_delta_gates(group, deltas)
    trials = group.trials
    diverged = Counter(
        t.arm for t in trials if any(v.kind == REPLAY_VERDICT_KIND for v in t.checks)
    )
    for arm, trial_count in diverged.items():
        message = (
            f"{format_count(trial_count, 'trial')} diverged from the recording: "
            "fix the skill, or record again"
        )
        yield Gate(kind="replay", arm=arm, outcome=Outcome.FAILED, message=message)
    crashed = Counter(
        t.arm for t in trials if any(v.kind == REHEARSAL_VERDICT_KIND for v in t.checks)
    )
    for arm, trial_count in crashed.items():
        message = f"the rehearsal command failed in {format_count(trial_count, 'trial')}"
        yield Gate(kind="rehearsal", arm=arm, outcome=Outcome.FAILED, message=message)
    if errors := [trial.error for trial in trials if trial.status == "errored"]:
        remedy = "--resume retries them"
        if limit_count := sum(bool(_MODEL_LIMIT_PATTERN.search(error)) for error in errors):
            remedy = (
                f"{limit_count:,} reached the model's context or output limit, "
                "and will again until that is raised"
            )
        elif UNSCRIPTED_CASE_ERROR in errors:
            remedy = "add a `rehearsal` to each case that has none, or select others with --case"
        message = f"{len(errors):,} of {format_count(len(trials), 'trial')} errored; {remedy}"
        yield Gate(kind="errors", outcome=Outcome.ERRORED, message=message)


def count_passes(group: AgentTrials) -> dict[PassThreshold, PassCount]:
    """Count each verdict once, towards the nearest threshold: its check's, case's or skill's."""
    config = group.config
    # With no threshold all must pass, except in the cases that --min-delta gates.
    delta_case_ids = {
        trial.case
        for trial in group.trials
        if config.min_delta is not None
        and trial.arm in BASELINES
        and group.get_comparable_verdicts(trial, trial.arm)
    }
    counts: dict[PassThreshold, PassCount] = {}
    for trial in group.trials:
        case = group.cases[trial.case]
        if not case.is_arm_gated(trial.arm):
            continue
        must_all_pass = config.min_pass is None and case.id not in delta_case_ids
        default_min_pass = 1.0 if must_all_pass else config.min_pass
        for threshold, has_passed in _assign_to_thresholds(trial, case, default_min_pass):
            count = counts.setdefault(threshold, PassCount())
            count.case_ids.add(case.id)
            if trial.status != "errored":
                count.graded += 1
                count.passed += has_passed
    return counts


def evaluate_load_gate(group: AgentTrials) -> Iterator[Gate]:
    """Yield a failed gate if the skill was loaded in none of the graded trials that expect it."""
    trials = [
        trial
        for trial in group.trials
        if trial.arm == WITH_SKILL and group.cases[trial.case].expects_load
    ]
    graded_count = sum(trial.status != "errored" for trial in trials)
    if graded_count and not any(trial.skill_loaded for trial in trials):
        message = (
            f"the skill was never loaded in the {format_count(graded_count, 'trial')} "
            "where it was expected, so its instructions were not tested"
        )
        yield Gate(kind="loaded", arm=WITH_SKILL, outcome=Outcome.FAILED, message=message)


def evaluate_delta_gates(group: AgentTrials, deltas: Sequence[Delta]) -> Iterator[Gate]:
    """Yield the `min_delta` gate of each gated arm or, without `min_delta`, fail regressions."""
    for delta in deltas:
        if not group.is_arm_gated(delta.arm):
            continue
        if group.config.min_delta is not None:
            yield evaluate_min_delta_gate(delta, group.config.min_delta)
        elif delta.direction == "regressed":
            message = (
                f"{delta.arm} regressed against {delta.baseline} "
                f"({format_points(delta.low)} to {format_points(delta.high)} points)"
            )
            yield Gate(kind="regression", arm=delta.arm, outcome=Outcome.FAILED, message=message)


def evaluate_min_delta_gate(delta: Delta, min_delta: float) -> Gate:
    """Compare the interval of `delta` with `min_delta`. An inconclusive result is ERRORED."""
    low, high, minimum = map(format_points, (delta.low, delta.high, min_delta))
    if delta.pairs and delta.low >= min_delta:
        outcome, relation = Outcome.PASSED, "meets"
    elif delta.high >= min_delta:
        outcome, relation = Outcome.ERRORED, "is inconclusive against"
    elif delta.low <= 0 <= delta.high:
        outcome, relation = Outcome.ERRORED, "is inconclusive, and unlikely to reach"
    else:
        outcome, relation = Outcome.FAILED, "is below"
    message = (
        f"the gain of {delta.arm} ({low} to {high} points) {relation} "
        f"the {minimum} that --min-delta requires"
    )
    return Gate(kind="delta", arm=delta.arm, outcome=outcome, message=message)


def _assign_to_thresholds(
    trial: TrialResult, case: CaseGateConfig, default_min_pass: float | None
) -> Iterator[tuple[PassThreshold, bool]]:
    """Yield each threshold that `trial` counts towards, and whether it passed for that one."""
    failed_checks = {verdict.text for verdict in trial.checks if verdict.status != "passed"}
    for check in case.checks:
        threshold = PassThreshold(trial.arm, "check", check.text, check.min_pass, check.line)
        yield threshold, check.text not in failed_checks
    other_checks = {v.text for v in trial.checks} - {check.text for check in case.checks}
    if case.checks and not other_checks:
        return
    has_passed = meets_requirements(v for v in trial.checks if v.text in other_checks)
    skill_min_pass = default_min_pass if case.skill_min_pass is None else case.skill_min_pass
    if case.min_pass is not None:
        yield PassThreshold(trial.arm, "case", case.id, case.min_pass), has_passed
    elif skill_min_pass is not None:
        yield PassThreshold(trial.arm, "skill", "", skill_min_pass), has_passed


def _evaluate_pass_gate(
    threshold: PassThreshold, count: PassCount, group: AgentTrials, *, is_remainder: bool
) -> Gate:
    """Compare a pass rate with `threshold`. `is_remainder` says that narrower thresholds exist."""
    weight = group.compute_mean_weight(count.case_ids)
    rate = compute_rate(count.passed, count.graded, group.alpha, weight)
    case_id = next(iter(count.case_ids)) if len(count.case_ids) == 1 else ""
    scope = {
        "skill": " on checks without their own threshold" if is_remainder else "",
        "case": f" in case {case_id}",
        "check": f" on `{truncate_line(threshold.subject)}`",
    }[threshold.kind]
    required = "all" if threshold.min_pass == 1 else f"{threshold.min_pass * 100:g}%"
    return Gate(
        kind=threshold.kind,
        arm=threshold.arm,
        case="" if threshold.kind == "skill" else case_id,
        outcome=Outcome.PASSED if rate.share >= threshold.min_pass else Outcome.FAILED,
        message=f"{threshold.arm} passed {rate}{scope}; {required} must pass",
    )
