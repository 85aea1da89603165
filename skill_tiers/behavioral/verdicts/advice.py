"""Advice on improving a suite. It never changes the outcome."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.results.comparisons import Advice, AdviceKind, ArmTotals
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, TrialResult

_CHECK_ADVICE: dict[AdviceKind, str] = {
    "passes-when-idle": "is passed by an empty answer",
    "needs-skill": "is left out of the delta, since no arm can pass it without the skill",
    "passes-in-both": "passes in both arms, so it does not show what the skill adds",
    "fails-in-both": "fails in both arms: the check may be wrong, or the skill may not cover it",
}


class Overhead(NamedTuple):
    difference: float
    """The mean of `with_skill` minus `baseline_mean`."""
    baseline_mean: float


def compute_token_overhead(group: AgentTrials) -> Overhead | None:
    """Return the tokens that the skill adds to a trial, or None with no baseline or no counts."""
    return _compute_overhead(group, lambda t: t.usage.tokens if t.usage.measured else None)


def build_advice(group: AgentTrials, arms: Sequence[ArmTotals]) -> Iterator[Advice]:
    """Yield advice on each case, then on the skill's overhead and on how often it loaded."""
    graded: defaultdict[tuple[str, str], list[TrialResult]] = defaultdict(list)
    for trial in group.trials:
        if trial.status != "errored":
            graded[trial.case, trial.arm].append(trial)
    baseline = _get_baseline(group)
    for case_id in dict.fromkeys(trial.case for trial in group.trials):
        treatment_trials, baseline_trials = graded[case_id, WITH_SKILL], graded[case_id, baseline]
        if treatment_trials and baseline_trials:
            case_trials = treatment_trials + baseline_trials
            yield from _find_uninformative_checks(group, case_trials, baseline)
        passed, total = sum(t.status == "passed" for t in treatment_trials), len(treatment_trials)
        if 0 < passed < total:
            message = f"case {case_id} is flaky: it passed {passed} of {total} times with the skill"
            yield Advice(kind="flaky", case=case_id, message=message)
        for check_text in group.cases[case_id].passed_when_idle:
            yield _make_check_advice("passes-when-idle", case_id, check_text)
    if group.case_weights:
        message = (
            f"case {format_list(group.case_weights)} has identical repeats, which count as one "
            "sample: remove a fixed seed or raise the temperature, or add cases instead of repeats"
        )
        yield Advice(kind="identical-repeats", message=message)
    # The first repeat also fills the server's prompt cache, and the skill's arm does so first.
    later_repeats = replace(group, trials=[trial for trial in group.trials if trial.repeat > 1])
    warm_overhead = _compute_overhead(later_repeats, attrgetter("seconds"))
    if time_overhead := warm_overhead or _compute_overhead(group, attrgetter("seconds")):
        token_overhead = compute_token_overhead(group)
        yield _describe_overhead(
            time_overhead, token_overhead, baseline, is_cache_cold=not warm_overhead
        )
    yield from (_describe_loads(arm) for arm in arms if arm.arm == WITH_SKILL and arm.loaded.total)


def _find_uninformative_checks(
    group: AgentTrials, case_trials: Sequence[TrialResult], baseline: str
) -> Iterator[Advice]:
    """Yield advice on each check of one case that does not distinguish the arms."""
    case_id = case_trials[0].case
    statuses_by_check: dict[str, set[str]] = {v.text: set() for v in case_trials[0].checks}
    for trial in case_trials:
        for verdict in group.get_comparable_verdicts(trial, baseline):
            statuses_by_check.setdefault(verdict.text, set()).add(verdict.status)
    for check_text, statuses in statuses_by_check.items():
        if not statuses:
            yield _make_check_advice("needs-skill", case_id, check_text)
        elif statuses == {"passed"}:
            yield _make_check_advice("passes-in-both", case_id, check_text)
        elif statuses == {"failed"}:
            yield _make_check_advice("fails-in-both", case_id, check_text)


def _make_check_advice(kind: AdviceKind, case_id: str, check_text: str) -> Advice:
    message = f"case {case_id}: `{truncate_line(check_text)}` {_CHECK_ADVICE[kind]}"
    return Advice(kind=kind, case=case_id, check=check_text, message=message)


def _get_baseline(group: AgentTrials) -> str:
    return next((arm for arm in group.arms if arm in BASELINES), "")


def _compute_overhead(
    group: AgentTrials, get_value: Callable[[TrialResult], float | None]
) -> Overhead | None:
    """Compare `get_value` of the graded trials of the cases that have them in both arms.

    Return None if there is no such case, or if `get_value` returns None for one of the trials.
    """
    treatment, baseline = (
        [trial for trial in group.trials if trial.arm == arm and trial.status != "errored"]
        for arm in (WITH_SKILL, _get_baseline(group))
    )
    case_ids = {trial.case for trial in treatment} & {trial.case for trial in baseline}
    means = []
    for trials in (treatment, baseline):
        values = [get_value(trial) for trial in trials if trial.case in case_ids]
        if not values or None in values:
            return None
        means.append(fmean(value or 0 for value in values))
    return Overhead(means[0] - means[1], means[1])


def _describe_overhead(
    seconds: Overhead, tokens: Overhead | None, baseline: str, *, is_cache_cold: bool
) -> Advice:
    """Return the mean `tokens` and `seconds` that the skill adds to a trial."""

    def format_change(overhead: Overhead, unit: str, spec: str) -> str:
        difference, baseline_mean = overhead
        percent = f" ({difference / baseline_mean:+z.0%})" if baseline_mean >= 1 else ""
        return f"{difference:{spec}} {unit}{percent}"

    changes = [format_change(seconds, "s", "+z,.1f")]
    if tokens:
        changes.insert(0, format_change(tokens, "tokens", "+z,.0f"))
    message = f"the skill's overhead is {' and '.join(changes)} per trial, against {baseline}"
    if is_cache_cold:
        message += "; the time includes a cold prompt cache, which --repeat 2 excludes"
    return Advice(kind="overhead", message=message)


def _describe_loads(arm: ArmTotals) -> Advice:
    """Return the pass rate among the trials that loaded the skill."""
    message = f"where the skill was loaded, {arm.passed_when_loaded} passed"
    if not arm.loaded.count:
        message = "the skill was never loaded, so these trials tested only its description"
    elif unloaded_count := arm.loaded.total - arm.loaded.count:
        message += f"; in {unloaded_count} of {arm.loaded.total} trials it was not loaded"
    return Advice(kind="loaded", message=message)
