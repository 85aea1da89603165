"""Build the report of stored iterations, for `behavioral`, `grade`, `merge` and `report`."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path

from msgspec import structs

from skill_tiers.behavioral.compare.scoring import (
    compare_agent_iterations,
    find_previous_iteration,
    has_graded_trials,
    load_skill_trials,
    match_agents,
)
from skill_tiers.behavioral.findings import TIER, add_gate_findings, build_stop_findings
from skill_tiers.behavioral.rows import build_trial_result
from skill_tiers.behavioral.verdicts import SkillTrials, compare_skills, should_stop_early
from skill_tiers.behavioral.verdicts.agreement import compute_judge_agreement
from skill_tiers.core.errors import Outcome, SkillTiersError, UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult, combine_reports
from skill_tiers.core.results.comparisons import CaseGateConfig, Comparison
from skill_tiers.core.results.iteration_comparisons import IterationComparison
from skill_tiers.core.results.trials import BASELINES, NOT_LIVE, Iteration, TrendPoint, TrialResult
from skill_tiers.core.transcript import Usage
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.benchmark import write_benchmark, write_meta
from skill_tiers.store.manifests import ArmSummary, SkillManifest

MAX_TREND_ITERATIONS = 20
MAX_SCRIPT_FAILURE_NOTES = 5

_WHOLE_RUN_GATE_KINDS = ("loaded", "regression")

_log = logging.getLogger(__name__)


def finalize_iterations(
    iterations: Sequence[StoredIteration],
    root: Path,
    *,
    notes: Sequence[Sequence[str]] = (),
    stop_error: SkillTiersError | None = None,
    untested_skills: Sequence[str] = (),
) -> Report:
    """Store the totals of all the `iterations` of one run, and return the run's report.

    The caller holds their locks. `notes` has further notes for each iteration, in order, and
    `stop_error` is why the run ended before its plan did.
    """
    results = _read_results(iterations, root, notes)
    for result in results:
        manifest = result.iteration.manifest
        result.iteration.save_manifest(
            structs.replace(manifest, arm_summaries=tuple(result.summarize_arms()))
        )
    reports = _build_skill_reports(results)
    for iteration, report in zip(iterations, reports, strict=True):
        benchmark_notes = [
            *report.iterations[0].notes,
            *(delta.summary for comparison in report.comparisons for delta in comparison.deltas),
            *(advice.message for comparison in report.comparisons for advice in comparison.advice),
        ]
        write_benchmark(iteration.path, iteration.manifest, report, benchmark_notes)
        write_meta(iteration.path, iteration.manifest)
    return _merge_skill_reports(reports, stop_error, untested_skills)


def build_stored_report(iterations: Sequence[StoredIteration], root: Path) -> Report:
    """Return the report of `iterations` without writing to them."""
    return _merge_skill_reports(_build_skill_reports(_read_results(iterations, root)))


def make_skipped_report(reason: str, tier: str = TIER) -> Report:
    """Return a report that marks `tier` as not applicable, for `reason`."""
    return Report(tiers=[TierResult(tier, reason, applicable=False)])


def count_gated_comparisons(manifests: Iterable[SkillManifest]) -> int:
    """Return how many comparisons with a baseline, over all `manifests`, can fail a run."""
    total = 0
    for manifest in manifests:
        arms = {key.arm for key in manifest.trial_keys}
        if not arms.isdisjoint(BASELINES):
            cases = manifest.case_gate_configs
            gated_arm_count = sum(any(case.is_arm_gated(arm) for case in cases) for arm in arms)
            total += gated_arm_count * len(manifest.agent_models)
    return total


@dataclass(frozen=True)
class _IterationResults:
    """The trial results of one stored iteration."""

    iteration: StoredIteration
    root: Path
    extra_notes: Sequence[str]
    comparison_count: int
    """Of the whole run."""

    @cached_property
    def trials(self) -> list[TrialResult]:
        keys = self.iteration.manifest.required_keys
        return [row for key in keys if (row := build_trial_result(self.iteration, key, self.root))]

    @cached_property
    def cases(self) -> list[CaseGateConfig]:
        """Release 0.1.0 did not store `expects_load`, but it did store the trigger label."""
        return [
            structs.replace(case.gate_config, expects_load=False)
            if case.entry.should_trigger is False
            else case.gate_config
            for case in self.iteration.manifest.cases.values()
        ]

    @cached_property
    def manifest(self) -> SkillManifest:
        """The manifest, with only the early stops that today's checks and gates still justify."""
        manifest = self.iteration.manifest
        early_stops = {
            agent: last_repeat
            for agent, last_repeat in manifest.last_repeats.items()
            if should_stop_early(
                [trial for trial in self.trials if trial.agent == agent],
                self.cases,
                manifest.gate_config,
                self.comparison_count,
            )
        }
        return structs.replace(manifest, last_repeats=early_stops)

    @cached_property
    def missing_trial_count(self) -> int:
        ungraded_count = sum(trial.stage == "grading" and not trial.checks for trial in self.trials)
        return len(self.manifest.required_keys) - len(self.trials) + ungraded_count

    @cached_property
    def is_gated(self) -> bool:
        """Whether thresholds apply: a part of the plan cannot be compared with one."""
        config = self.manifest.gate_config
        has_run_threshold = config.min_pass is not None or config.min_delta is not None
        has_threshold = has_run_threshold or any(case.has_thresholds for case in self.cases)
        return not self.missing_trial_count and not (self.manifest.shard and has_threshold)

    @property
    def skill_trials(self) -> SkillTrials:
        config = self.manifest.gate_config
        config = config if self.is_gated else structs.replace(config, min_delta=None)
        return SkillTrials(self.trials, self.cases, config)

    def summarize_arms(self) -> Iterator[ArmSummary]:
        """Yield the totals of the graded trials of each agent and arm."""
        trials_by_arm: defaultdict[tuple[str, str], list[TrialResult]] = defaultdict(list)
        for trial in self.trials:
            if trial.status != "errored":
                trials_by_arm[trial.agent, trial.arm].append(trial)
        for (agent, arm), trials in trials_by_arm.items():
            yield ArmSummary(
                agent=agent,
                arm=arm,
                passed=sum(trial.status == "passed" for trial in trials),
                graded=len(trials),
                usage=sum((trial.usage + trial.judge_usage for trial in trials), Usage()),
            )

    def build_report(self, comparisons: Sequence[Comparison]) -> Report:
        manifest = self.manifest
        comparisons = [self._drop_inapplicable_gates(comparison) for comparison in comparisons]
        outcome = Outcome.get_worst(comparison.outcome for comparison in comparisons)
        row = Iteration(
            skill=manifest.skill.name,
            number=self.iteration.number,
            folder=format_path(self.iteration.path, self.root),
            model=manifest.model_source,
            finished=not self.missing_trial_count,
            started=datetime.fromtimestamp(manifest.started, UTC).isoformat(timespec="seconds"),
            planned=len(structs.replace(manifest, last_repeats={}).required_keys),
            stopped_early=bool(manifest.last_repeats),
            baseline=manifest.baseline_commit,
            shard=str(manifest.shard or ""),
            trend=tuple(self._read_trend()),
            notes=tuple(self._build_notes()),
            judge_agreement=compute_judge_agreement([*trial.checks for trial in self.trials]),
        )
        return Report(
            outcome=Outcome.ERRORED if self.missing_trial_count else outcome,
            skills=[manifest.skill],
            cases=[case.entry for case in manifest.cases.values()],
            iterations=[row],
            trials=self.trials,
            comparisons=comparisons,
            iteration_comparisons=self._compare_with_previous(),
        )

    def _compare_with_previous(self) -> list[IterationComparison]:
        """Return a row for each agent that the previous iteration has too, if there is one."""
        if not (
            has_graded_trials(self.iteration) and (old := find_previous_iteration(self.iteration))
        ):
            return []
        try:
            old_trials = load_skill_trials(old, self.root)
        except UsageError as error:  # This run does not depend on it.
            _log.warning("%s", error)
            return []
        sides = match_agents(old, self.iteration, old_trials, self.trials)
        return [compare_agent_iterations(*pair) for pair in sides]

    def _drop_inapplicable_gates(self, comparison: Comparison) -> Comparison:
        """Return `comparison` without the gates that a shard or an unfinished run cannot decide."""
        if not self.is_gated:
            gates = tuple(gate for gate in comparison.gates if gate.kind == "errors")
        elif self.manifest.shard:
            gates = tuple(g for g in comparison.gates if g.kind not in _WHOLE_RUN_GATE_KINDS)
        else:
            return comparison
        outcome = Outcome.get_worst(gate.outcome for gate in gates)
        outcome = Outcome.ERRORED if self.missing_trial_count else outcome
        return structs.replace(comparison, gates=gates, outcome=outcome)

    def _build_notes(self) -> Iterator[str]:
        """Yield the caveats that every report format shows for this iteration."""
        manifest = self.manifest
        if manifest.model_source in NOT_LIVE:
            yield NOT_LIVE[manifest.model_source]
        if all(key.arm in BASELINES for key in manifest.trial_keys):
            yield "Only the baseline ran, so the skill was not tested."
        yield from self.extra_notes
        script_failures = Counter(
            f"{trial.arm}: {failure}" if trial.arm in BASELINES else failure
            for trial in self.trials
            for failure in trial.script_failures
        )
        for failure, trial_count in script_failures.most_common(MAX_SCRIPT_FAILURE_NOTES):
            yield f"In {format_count(trial_count, 'trial')}, {failure}"
        if self.missing_trial_count:
            yield (
                f"The run is unfinished: {self.missing_trial_count:,} of "
                f"{format_count(len(manifest.required_keys), 'trial')} never ended. "
                "Rerun it with --resume."
            )
        if manifest.shard:
            yield f"This is shard {manifest.shard}: `merge` gives the verdict on the whole run."
        for agent, last_repeat in manifest.last_repeats.items():
            yield (
                f"{agent} stopped after {last_repeat} of {manifest.gate_config.repeat} repeats, "
                "with the outcome decided. --no-early-stop runs them all."
            )

    def _read_trend(self) -> Iterator[TrendPoint]:
        """Yield the pass counts of this iteration and the earlier unsharded ones, oldest first."""
        store = Store(self.iteration.path.parent.parent)
        history = store.iter_history(self.manifest)
        unsharded = (
            iteration
            for iteration in history
            if iteration.number <= self.iteration.number and not iteration.manifest.shard
        )
        for iteration in reversed(list(islice(unsharded, MAX_TREND_ITERATIONS))):
            for summary in iteration.manifest.arm_summaries:
                yield TrendPoint(
                    iteration=iteration.number,
                    agent=summary.agent,
                    arm=summary.arm,
                    passed=summary.passed,
                    graded=summary.graded,
                )


def _read_results(
    iterations: Sequence[StoredIteration], root: Path, notes: Sequence[Sequence[str]] = ()
) -> list[_IterationResults]:
    comparison_count = count_gated_comparisons(iteration.manifest for iteration in iterations)
    return [
        _IterationResults(iteration, root, extra_notes or (), comparison_count)
        for iteration, extra_notes in zip_longest(iterations, notes)
    ]


def _build_skill_reports(results: Sequence[_IterationResults]) -> list[Report]:
    comparisons = compare_skills([result.skill_trials for result in results])
    return list(map(_IterationResults.build_report, results, comparisons, strict=True))


def _merge_skill_reports(
    reports: Sequence[Report],
    stop_error: SkillTiersError | None = None,
    untested_skills: Sequence[str] = (),
) -> Report:
    """Combine the skills' `reports`, and add the tier's summary and findings."""
    report = combine_reports(reports)
    trials, iterations = report.trials, report.iterations
    trial_counts = {
        "errored": sum(trial.status == "errored" for trial in trials),
        "reused": sum(trial.reused for trial in trials),
        "with a crashed or failed script": sum(bool(trial.script_failures) for trial in trials),
    }
    states: dict[str, bool] = {
        "stopped early": any(iteration.stopped_early for iteration in iterations),
        "unfinished": any(not iteration.finished for iteration in iterations),
        f"shard {iterations[0].shard}": bool(iterations[0].shard),
        **{iteration.model: iteration.model != "live" for iteration in iterations},
        f"{format_count(len(untested_skills), 'more skill')} with no case": bool(untested_skills),
    }
    parts = [
        format_count(len(iterations), "skill"),
        format_count(len(report.cases), "case"),
        format_count(len(trials), "trial"),
        *(f"{count:,} {label}" for label, count in trial_counts.items() if count),
        *(label for label, applies in states.items() if applies),
    ]
    tier = TierResult(TIER, ", ".join(parts), report.outcome, applicable=bool(trials))
    findings = build_stop_findings(stop_error, report.outcome)
    return add_gate_findings(structs.replace(report, tiers=[tier], findings=findings))
