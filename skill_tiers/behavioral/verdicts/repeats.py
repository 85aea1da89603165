"""Detect repeats that are copies of each other, as a fixed seed makes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from skill_tiers.core.results.trials import TrialResult

MIN_DISTINCTIVE_ANSWER_CHARS = 60
"""Independent samples often share a shorter answer, such as a number."""


def compute_case_weights(trials: Iterable[TrialResult]) -> dict[str, float]:
    """Return, for each case with copies, the fraction of its repeats that count as samples.

    A skill may dictate an exact answer, so a case has only as many copies as its most varied arm.
    """
    trials_by_arm = defaultdict(list)
    for trial in trials:
        if trial.status != "errored":
            trials_by_arm[trial.case, trial.arm].append(trial)
    weights: defaultdict[str, float] = defaultdict(float)
    for (case_id, _), repeats in trials_by_arm.items():
        weights[case_id] = max(weights[case_id], _count_distinct_repeats(repeats) / len(repeats))
    return {case_id: weight for case_id, weight in weights.items() if weight < 1}


def _count_distinct_repeats(repeats: Sequence[TrialResult]) -> int:
    def get_key(trial: TrialResult) -> object:
        if len(trial.answer) < MIN_DISTINCTIVE_ANSWER_CHARS:
            return trial.repeat
        return trial.status, trial.answer, trial.usage.completion_tokens

    return len(set(map(get_key, repeats)))
