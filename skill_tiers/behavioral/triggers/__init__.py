"""Run the trigger cases on real agents, with the whole catalog installed (`--triggers`)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from skill_tiers.behavioral.confirmation import confirm_plan, format_workload
from skill_tiers.behavioral.progress import MAX_ERROR_CHARS, show_progress
from skill_tiers.behavioral.results import make_skipped_report
from skill_tiers.behavioral.running.resume import ResumePlan, ReusableTrial, plan_resume
from skill_tiers.behavioral.running.runner import TrialJob, open_runner
from skill_tiers.behavioral.triggers.planning import (
    TriggerTrial,
    build_trigger_plan,
    describe_trigger_plan,
)
from skill_tiers.behavioral.triggers.scoring import build_activations, build_trigger_report
from skill_tiers.catalog import Catalog
from skill_tiers.core.events import publish_rows
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.routing import Routing
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.legacy_triggers import iter_legacy_trigger_trials
from skill_tiers.store.manifests import TriggerManifest

type _TriggerResumePlan = ResumePlan[TriggerManifest, TriggerTrial]


def run_trigger_cases(catalog: Catalog, settings: Settings, lexical: Sequence[Routing]) -> Report:
    """Run the trigger cases and return their report. `lexical` is the trigger tier's result."""
    behavioral, store = settings.behavioral, Store(settings.output)
    plan = build_trigger_plan(catalog, settings, lexical)
    resume_plan = plan_resume(plan.manifest, plan.trials, store, behavioral)
    if behavioral.resume:
        resume_plan = _add_legacy_trials(resume_plan, store)
    pending_trials = resume_plan.pending_trials
    headline = format_workload("trigger trial", len(plan.trials), len(pending_trials), behavioral)
    reuse = resume_plan.describe_reuse(plan.config.urls, resume=behavioral.resume)
    lines = [*describe_trigger_plan(plan), *(("resume", phrase) for phrase in reuse)]
    if not confirm_plan(headline, lines, plan.config):
        planned = format_count(len(plan.trials), "trigger trial")
        return make_skipped_report(f"a dry run: {planned} planned, none run")
    with open_runner(plan.config, store, pending_trials) as runner:
        iteration = runner.open_iteration(resume_plan)
        with show_progress(len(plan.trials)) as advance:
            jobs = []
            for trial in plan.trials:
                directory = iteration.get_trial_directory(trial.key)
                on_stored = partial(_report_result, trial, iteration, settings.root, advance)
                jobs.append(
                    TrialJob(trial, directory, resume_plan.reusable.get(trial.id), on_stored)
                )
            runner.run_rounds([iter([jobs])])
        return build_trigger_report(iteration, settings.root, runner.stop_error)


def _add_legacy_trials(plan: _TriggerResumePlan, store: Store) -> _TriggerResumePlan:
    """Return `plan` with the pending trials that a version 1 run has as reusable."""
    pending_ids = {trial.id for trial in plan.pending_trials}
    model_source = plan.manifest.model_source
    trials = iter_legacy_trigger_trials(store.output_directory, model_source, pending_ids)
    legacy = {trial_id: ReusableTrial(directory) for trial_id, directory in trials}
    return replace(plan, reusable={**plan.reusable, **legacy})


def _report_result(
    trial: TriggerTrial,
    iteration: StoredIteration[TriggerManifest],
    root: Path,
    advance_progress: Callable[[str], None],
) -> None:
    """Publish the rows of the stored `trial`, and print its progress line."""
    if execution := iteration.get_trial_directory(trial.key).load_execution():
        rows = build_activations(iteration, trial.key, execution, root)
        publish_rows(Report(skills=list(iteration.manifest.skills), activations=rows))
        loaded = ", ".join(execution.transcript.skills_loaded + execution.built_ins_loaded)
        result = f"loaded {loaded or 'no skill'}"
        if execution.error:
            result = f"errored ({truncate_line(execution.error, MAX_ERROR_CHARS)})"
        prompt = truncate_line(trial.script.prompt, 50)
        advance_progress(f'{trial.key.agent} #{trial.key.repeat}, "{prompt}": {result}')
