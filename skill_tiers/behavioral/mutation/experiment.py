"""Connect the search of one skill on one agent to real trials."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from skill_tiers.agents import Agent
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.mutation.parts import SkillPart, find_opened_files, remove_parts
from skill_tiers.behavioral.mutation.search import (
    BASELINE,
    INTACT,
    MutationSearch,
    MutationSearchConfig,
    Series,
    TrialOutcome,
    Variant,
)
from skill_tiers.behavioral.planning.cases import PreparedCase
from skill_tiers.behavioral.planning.plan import SkillPlan
from skill_tiers.behavioral.planning.trials import GradedTrialBuilder
from skill_tiers.behavioral.trial import Arm, GradedTrial
from skill_tiers.core.results.trials import WITH_SKILL, WITHOUT_SKILL, TrialResult
from skill_tiers.core.transcript import Transcript
from skill_tiers.core.verdict import meets_requirements

MUTANT_ARM_PREFIX = "mutant-"


@dataclass
class MutationExperiment:
    """The trials so far of one skill on one agent."""

    plan: SkillPlan
    parts: Sequence[SkillPart]
    agent: Agent
    builder: GradedTrialBuilder
    config: MutationSearchConfig
    results: defaultdict[Series, list[TrialResult]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """In the order of their repeats, without their steps."""
    unopened_parts: set[int] | None = None
    """The files that no trial of the intact skill opened. None until those trials have run."""
    _outcomes: defaultdict[Series, list[TrialOutcome]] = field(
        default_factory=lambda: defaultdict(list)
    )
    _unordered_results: dict[tuple[Series, int], TrialResult] = field(default_factory=dict)
    _intact_transcripts: list[Transcript] = field(default_factory=list)
    _mutant_arms: dict[tuple[Variant, str], Arm] = field(default_factory=dict)

    def evaluate_search(self) -> MutationSearch:
        """Return the state of the search on the results so far."""
        search = MutationSearch(self.config, self._outcomes)
        if search.select_cases():
            if self.unopened_parts is None:
                self.unopened_parts = self._find_unopened_parts()
            search.test_parts([i for i in range(len(self.parts)) if i not in self.unopened_parts])
        return search

    def build_next_trials(self) -> list[tuple[Series, GradedTrial]]:
        """Return the next round, or nothing if the search has ended."""
        return [
            (series, self.build_trial(series, repeat))
            for series, length in self.evaluate_search().requests.items()
            for repeat in range(len(self.results[series]) + 1, length + 1)
        ]

    def build_trial(self, series: Series, repeat: int) -> GradedTrial:
        prepared = self._cases[series.case]
        return self.builder.build_trial(prepared, self.agent, self._get_arm(series), repeat)

    def add_result(self, series: Series, result: TrialResult, transcript: Transcript) -> None:
        """Record `result`. Trials end in any order, but a series grows only by its next repeat."""
        self._unordered_results[series, result.repeat] = structs.replace(
            result, steps=(), answer=""
        )
        results = self.results[series]
        while following := self._unordered_results.pop((series, len(results) + 1), None):
            results.append(following)
            self._outcomes[series].append(self._get_outcome(series, following))
        if series.variant == INTACT and self.unopened_parts is None:
            self._intact_transcripts.append(transcript)

    @cached_property
    def _cases(self) -> dict[str, PreparedCase]:
        return {prepared.case.id: prepared for prepared in self.plan.cases}

    @cached_property
    def _planned_arms(self) -> dict[tuple[str, str], Arm]:
        return {(trial.key.case, trial.arm.name): trial.arm for trial in self.plan.trials}

    def _get_arm(self, series: Series) -> Arm:
        """Return the arm of `series`. A mutant's name is in its trial ids, so none is mistaken."""
        if series.variant is None:
            return self._planned_arms[series.case, WITHOUT_SKILL]
        intact = self._planned_arms[series.case, WITH_SKILL]
        if series.variant == INTACT:
            return intact
        if (key := (series.variant, intact.hash)) not in self._mutant_arms:
            assert intact.skill
            mutant = remove_parts(intact.skill, [self.parts[index] for index in series.variant])
            name = MUTANT_ARM_PREFIX + compute_hash(series.variant)[:8]
            self._mutant_arms[key] = self.plan.arms.build_arm(name, (mutant,), mutant)
        return self._mutant_arms[key]

    def _get_outcome(self, series: Series, result: TrialResult) -> TrialOutcome:
        """Return whether `result` passed. A baseline skips the checks that need the skill."""
        if result.status == "errored":
            return None
        if series.variant is not BASELINE:
            return result.status == "passed"
        need_skill = self._cases[series.case].stored.gate_config.need_skill
        verdicts = [verdict for verdict in result.checks if verdict.text not in need_skill]
        return bool(verdicts) and meets_requirements(verdicts)

    def _find_unopened_parts(self) -> set[int]:
        opened = find_opened_files(self.builder.under_test, self._intact_transcripts)
        self._intact_transcripts.clear()
        return {
            index
            for index, part in enumerate(self.parts)
            if not part.body_span and part.file_name not in opened
        }
