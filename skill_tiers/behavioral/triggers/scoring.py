"""Score stored trigger trials. A run, `merge` and `report --stored` all end here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skill_tiers.behavioral.findings import TIER, add_gate_findings, build_stop_findings
from skill_tiers.behavioral.verdicts.statistics import compute_rate
from skill_tiers.core.errors import Outcome, SkillTiersError
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.activations import (
    Activation,
    ActivationMetrics,
    ActivationSummary,
    Confusion,
    Miss,
)
from skill_tiers.core.results.comparisons import Rate
from skill_tiers.core.transcript import Usage
from skill_tiers.store import StoredIteration, TrialDirectory
from skill_tiers.store.manifests import TrialKey, TriggerLabel, TriggerManifest
from skill_tiers.store.records import Execution


class _ScoredTrial(NamedTuple):
    rows: Sequence[Activation]
    """One for each case that has the trial's prompt."""
    usage: Usage


def build_trigger_report(
    iteration: StoredIteration[TriggerManifest],
    root: Path,
    stop_error: SkillTiersError | None = None,
) -> Report:
    """Return the gated report of `iteration`. `stop_error` is why its run ended early."""
    manifest, trials_by_agent = iteration.manifest, defaultdict(list)
    for trial in _score_trials(iteration, root):
        trials_by_agent[trial.rows[0].agent].append(trial)
    trials = [*own for own in trials_by_agent.values()]
    summaries = [_summarize_agent(agent, own, manifest) for agent, own in trials_by_agent.items()]
    tier = _build_tier_result(manifest, trials, summaries)
    report = Report(
        outcome=tier.outcome,
        tiers=[tier],
        skills=list(manifest.skills),
        findings=build_stop_findings(stop_error, tier.outcome),
        activations=[*trial.rows for trial in trials],
        activation_summaries=summaries,
    )
    return add_gate_findings(report)


def build_activations(
    iteration: StoredIteration[TriggerManifest], key: TrialKey, execution: Execution, root: Path
) -> list[Activation]:
    """Return a row for each case that has the prompt of the trial `key`."""
    directory, labels = iteration.get_trial_directory(key), iteration.manifest.labels[key.case]
    return [_build_activation(label, key, execution, directory, root) for label in labels]


def _score_trials(
    iteration: StoredIteration[TriggerManifest], root: Path
) -> Iterator[_ScoredTrial]:
    for key in iteration.manifest.required_keys:
        execution = iteration.get_trial_directory(key).load_execution()
        if execution and (rows := build_activations(iteration, key, execution, root)):
            yield _ScoredTrial(rows, execution.transcript.final_metrics)


def _build_activation(
    label: TriggerLabel, key: TrialKey, execution: Execution, directory: TrialDirectory, root: Path
) -> Activation:
    skills_loaded = execution.transcript.skills_loaded
    is_loaded = label.skill in skills_loaded
    is_correct = not execution.error and is_loaded == label.should_trigger
    is_miss = label.should_trigger and not (is_loaded or execution.error)
    # One reply can load several skills. The row names its own if that is among them.
    others = [*skills_loaded, *(f"{name} (built-in)" for name in execution.built_ins_loaded)]
    return Activation(
        skill=label.skill,
        case=label.case,
        prompt=label.prompt,
        agent=key.agent,
        repeat=key.repeat,
        should_trigger=label.should_trigger,
        expected_skill=label.expected_skill,
        status="errored" if execution.error else "passed" if is_correct else "failed",
        as_labelled=is_correct,
        loaded=label.skill if is_loaded else next(iter(others), None),
        miss=_classify_miss(label.skill, execution) if is_miss else None,
        lexical=label.lexical,
        error=execution.error and f"{execution.stage}: {execution.error}",
        reused=execution.reused,
        file=format_path(directory.execution_path, root),
        transcript_file=directory.format_transcript_path(root),
    )


def _classify_miss(skill_name: str, execution: Execution) -> Miss:
    """Return why the skill was not loaded. The agent's listing outranks the model's choice."""
    listing_status = execution.incomplete_listings.get(skill_name)
    if listing_status == "dropped":
        return Miss.NOT_LISTED
    if listing_status == "shadowed" or execution.built_ins_loaded:
        return Miss.SHADOWED
    if listing_status:
        return Miss.DESCRIPTION_CUT
    return Miss.ANOTHER_WON if execution.transcript.skills_loaded else Miss.NONE_CHOSEN


def _summarize_agent(
    agent: str, trials: Sequence[_ScoredTrial], manifest: TriggerManifest
) -> ActivationSummary:
    rows = [*trial.rows for trial in trials]
    rows_by_skill = defaultdict(list)
    for row in rows:
        rows_by_skill[row.skill].append(row)
    confusion = Counter(_get_confusion_cell(each.rows) for each in trials if not each.rows[0].error)
    compared = [row for row in rows if row.status != "errored" and row.lexical is not None]
    skills = tuple(_compute_metrics(skill, own) for skill, own in rows_by_skill.items())
    return ActivationSummary(
        agent=agent,
        model=manifest.model_source,
        overall=_compute_metrics("", rows),
        skills=skills,
        failed=tuple(metrics.skill for metrics in skills if _fails_gate(metrics, manifest)),
        confusion=tuple(Confusion(*cell, trial_count) for cell, trial_count in confusion.items()),
        lexical_agreed=sum(row.lexical == (row.loaded == row.skill) for row in compared),
        lexical_compared=len(compared),
        usage=sum((trial.usage for trial in trials), Usage()),
    )


def _get_confusion_cell(rows: Sequence[Activation]) -> tuple[str | None, str | None]:
    """Return the expected and the loaded skill of the one trial that has these `rows`."""
    row = max(rows, key=lambda row: (row.should_trigger, bool(row.expected_skill)))
    return row.skill if row.should_trigger else row.expected_skill, row.loaded


def _compute_metrics(skill: str, rows: Sequence[Activation]) -> ActivationMetrics:
    counts = Counter((row.should_trigger, row.status) for row in rows)
    true_positives, false_negatives = counts[True, "passed"], counts[True, "failed"]
    true_negatives, false_positives = counts[False, "passed"], counts[False, "failed"]
    recall = _compute_optional_rate(true_positives, false_negatives)
    precision = _compute_optional_rate(true_positives, false_positives)
    return ActivationMetrics(
        skill=skill,
        hits=true_positives,
        misses=false_negatives,
        false_loads=false_positives,
        left_alone=true_negatives,
        errored=counts[True, "errored"] + counts[False, "errored"],
        recall=recall.count / recall.total if recall else None,
        precision=precision.count / precision.total if precision else None,
        recall_interval=recall,
        precision_interval=precision,
        specificity_interval=_compute_optional_rate(true_negatives, false_positives),
    )


def _compute_optional_rate(success_count: int, failure_count: int) -> Rate | None:
    total = success_count + failure_count
    return compute_rate(success_count, total) if total else None


def _fails_gate(metrics: ActivationMetrics, manifest: TriggerManifest) -> bool:
    """Return whether `metrics` is under `min_pass`. A shard decides only a `min_pass` of 1."""
    if manifest.min_pass is None or manifest.min_pass == 1:
        return metrics.as_labelled < metrics.measured
    if manifest.shard or not metrics.measured:
        return False
    return metrics.as_labelled / metrics.measured < manifest.min_pass


def _build_tier_result(
    manifest: TriggerManifest,
    trials: Sequence[_ScoredTrial],
    summaries: Sequence[ActivationSummary],
) -> TierResult:
    min_pass = 1.0 if manifest.min_pass is None else manifest.min_pass
    failed_skills = {*summary.failed for summary in summaries}
    errored_count = sum(bool(trial.rows[0].error) for trial in trials)
    reused_count = sum(trial.rows[0].reused for trial in trials)
    remaining_count = len(manifest.required_keys) - len(trials) + errored_count
    conditions = {
        f"{errored_count:,} errored": errored_count,
        f"{reused_count:,} reused": reused_count,
        f"{format_count(len(failed_skills), 'skill')} under {min_pass:.0%} correct": failed_skills,
        f"shard {manifest.shard}": manifest.shard,
        manifest.model_source: manifest.model_source != "live",
        f"--resume runs the {remaining_count:,} left": remaining_count,
    }
    parts = [
        format_count(len(trials), "trigger trial"),
        *(text for text, condition in conditions.items() if condition),
    ]
    outcome = Outcome.FAILED if failed_skills else Outcome.PASSED
    if remaining_count:
        outcome = Outcome.ERRORED
    return TierResult(TIER, ", ".join(parts), outcome, applicable=bool(trials))
