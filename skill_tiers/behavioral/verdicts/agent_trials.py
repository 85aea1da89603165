"""The unit of every verdict: the trials of one skill on one agent."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from skill_tiers.behavioral.verdicts.repeats import compute_case_weights
from skill_tiers.behavioral.verdicts.statistics import PairedCounts, get_alpha
from skill_tiers.core.results.comparisons import CaseGateConfig, RunGateConfig
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, WITHOUT_SKILL, TrialResult
from skill_tiers.core.verdict import Verdict, meets_requirements


@dataclass
class CaseCounts:
    """The graded pairs of one case, and how many of them each side passed."""

    pairs: int = 0
    treatment_passed: int = 0
    baseline_passed: int = 0
    weight: float = 1
    """The fraction of `pairs` that are not copies of another."""


@dataclass(frozen=True)
class Pairing:
    """The trials of a treatment arm, matched by case and repeat with those of a baseline."""

    arm: str
    baseline: str
    is_gated: bool
    cases: list[CaseCounts] = field(default_factory=list)
    dropped_pairs: list[str] = field(default_factory=list)
    """The pairs in which either side errored, as `CASE #REPEAT`."""

    @cached_property
    def counts(self) -> PairedCounts:
        """Repeats have no natural partner, so a trial meets each of the other arm in its case."""
        cases = self.cases
        wins = (
            c.weight * c.treatment_passed * (c.pairs - c.baseline_passed) / c.pairs for c in cases
        )
        losses = (
            c.weight * c.baseline_passed * (c.pairs - c.treatment_passed) / c.pairs for c in cases
        )
        total = math.fsum(case.weight * case.pairs for case in cases)
        return PairedCounts(total, math.fsum(wins), math.fsum(losses))


@dataclass(frozen=True)
class AgentTrials:
    trials: Sequence[TrialResult]
    cases: Mapping[str, CaseGateConfig]
    config: RunGateConfig

    @cached_property
    def completed_repeats(self) -> int:
        return max((trial.repeat for trial in self.trials), default=0)

    @property
    def alpha(self) -> float:
        return get_alpha(self.completed_repeats, self.config.repeat)

    @cached_property
    def arms(self) -> list[str]:
        """`with_skill`, then the libraries, then the baseline."""
        arms = {trial.arm for trial in self.trials}
        return sorted(arms, key=lambda arm: (arm in BASELINES, arm != WITH_SKILL, arm))

    @cached_property
    def pairings(self) -> list[Pairing]:
        return [
            self._pair_trials(arm, baseline)
            for arm in self.arms
            for baseline in self.arms
            if arm not in BASELINES and baseline in BASELINES
        ]

    @cached_property
    def case_weights(self) -> dict[str, float]:
        """For each case with identical repeats, the fraction that count as samples."""
        return compute_case_weights(self.trials)

    def compute_mean_weight(self, case_ids: Collection[str]) -> float:
        """Return the fraction that count as samples, of trials whose cases are `case_ids`."""
        return fmean([self.case_weights.get(case_id, 1) for case_id in case_ids] or [1])

    def is_arm_gated(self, arm: str) -> bool:
        return any(case.is_arm_gated(arm) for case in self.cases.values())

    def get_comparable_verdicts(self, trial: TrialResult, baseline: str) -> list[Verdict]:
        """Return the verdicts of `trial` that count in the delta against `baseline`.

        A check that cannot pass without the skill would show a gain for any skill.
        """
        excluded = self.cases[trial.case].need_skill if baseline == WITHOUT_SKILL else ()
        return [verdict for verdict in trial.checks if verdict.text not in excluded]

    def _pair_trials(self, arm: str, baseline: str) -> Pairing:
        def has_passed(trial: TrialResult) -> bool:
            return meets_requirements(self.get_comparable_verdicts(trial, baseline))

        baseline_trials = {(t.case, t.repeat): t for t in self.trials if t.arm == baseline}
        counts_by_case: defaultdict[str, CaseCounts] = defaultdict(CaseCounts)
        dropped_pairs = []
        for trial in self.trials:
            baseline_trial = baseline_trials.get((trial.case, trial.repeat))
            if trial.arm != arm or baseline_trial is None:
                continue
            if "errored" in (trial.status, baseline_trial.status):
                dropped_pairs.append(f"{trial.case} #{trial.repeat}")
            elif self.get_comparable_verdicts(trial, baseline):
                counts = counts_by_case[trial.case]
                counts.pairs += 1
                counts.weight = self.case_weights.get(trial.case, 1)
                counts.treatment_passed += has_passed(trial)
                counts.baseline_passed += has_passed(baseline_trial)
        cases = list(counts_by_case.values())
        return Pairing(arm, baseline, self.is_arm_gated(arm), cases, dropped_pairs)
