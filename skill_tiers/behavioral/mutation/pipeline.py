"""Run `mutate`: plan, confirm, run each search round by round, and score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import structs

from skill_tiers.behavioral.confirmation import confirm_plan
from skill_tiers.behavioral.mutation.experiment import MutationExperiment
from skill_tiers.behavioral.mutation.planning import (
    SkillMutationPlan,
    build_mutation_plans,
    describe_mutation_plans,
    format_mutation_headline,
)
from skill_tiers.behavioral.mutation.scoring import TIER, build_mutation_report, score_experiments
from skill_tiers.behavioral.mutation.search import Series
from skill_tiers.behavioral.progress import format_trial_progress, show_progress
from skill_tiers.behavioral.results import make_skipped_report
from skill_tiers.behavioral.rows import build_trial_result
from skill_tiers.behavioral.running.runner import Rounds, TrialJob, open_runner
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.catalog import Catalog
from skill_tiers.core.events import publish_rows
from skill_tiers.core.formatting import format_list
from skill_tiers.core.report import Report
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.mutations import MutationManifest


def run_mutation_tests(catalog: Catalog, settings: Settings) -> Report:
    """Test the mutants of the selected skills, and return their report."""
    task_plan, plans = build_mutation_plans(catalog, settings)
    headline = format_mutation_headline(plans)
    if not confirm_plan(headline, describe_mutation_plans(task_plan, plans), task_plan.config):
        return make_skipped_report(f"a dry run: {headline}; none run", TIER)
    intact_trials = [*plan.skill_plan.trials for plan in plans]
    with open_runner(task_plan.config, Store(settings.output), intact_trials) as runner:
        runs = [(plan, runner.open_iteration(plan.resume_plan)) for plan in plans]
        with show_progress(None) as advance:
            runner.run_rounds(
                _iter_rounds(plan, experiment, iteration, settings.root, advance)
                for plan, iteration in runs
                for experiment in plan.experiments
            )
        for plan, iteration in runs:
            _save_scores(plan, iteration)
        iterations = [iteration for _, iteration in runs]
        return build_mutation_report(
            iterations, settings.root, runner.stop_error, task_plan.untested_skills
        )


def _iter_rounds(
    plan: SkillMutationPlan,
    experiment: MutationExperiment,
    iteration: StoredIteration[MutationManifest],
    root: Path,
    advance_progress: Callable[[str], None],
) -> Rounds:
    """Yield the rounds that the search of `experiment` requests, then publish its rows."""

    def record_result(series: Series, trial: GradedTrial) -> None:
        result = build_trial_result(iteration, trial.key, root)
        execution = iteration.get_trial_directory(trial.key).load_execution()
        assert result
        assert execution
        experiment.add_result(series, result, execution.transcript)
        titles = format_list((experiment.parts[i].title for i in series.variant or ()), max_items=2)
        label = f"without {titles}" if series.variant else result.arm
        advance_progress(format_trial_progress(structs.replace(result, arm=label)))

    while trials := experiment.build_next_trials():
        keys = dict.fromkeys([*iteration.manifest.trial_keys, *(trial.key for _, trial in trials)])
        iteration.save_manifest(structs.replace(iteration.manifest, trial_keys=tuple(keys)))
        reusable = plan.find_reusable_trials([trial for _, trial in trials])
        yield [
            TrialJob(
                trial,
                iteration.get_trial_directory(trial.key),
                reusable.get(trial.id),
                partial(record_result, series, trial),
            )
            for series, trial in trials
        ]
    _save_scores(plan, iteration)
    rows = [row for row in iteration.manifest.mutations if row.agent == experiment.agent.label]
    publish_rows(Report(mutations=rows))


def _save_scores(plan: SkillMutationPlan, iteration: StoredIteration[MutationManifest]) -> None:
    runs, mutations = score_experiments(plan.experiments)
    iteration.save_manifest(structs.replace(iteration.manifest, runs=runs, mutations=mutations))
