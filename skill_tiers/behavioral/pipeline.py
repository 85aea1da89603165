"""Run the task cases: plan, confirm, run repeat by repeat, and score."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from msgspec import structs

from skill_tiers.behavioral.confirmation import confirm_plan
from skill_tiers.behavioral.planning.plan import TaskPlan, build_task_plan, may_stop_early
from skill_tiers.behavioral.planning.summary import SkillResumePlan, describe_plan, format_headline
from skill_tiers.behavioral.progress import format_trial_progress, show_progress
from skill_tiers.behavioral.refinement import plan_refinements
from skill_tiers.behavioral.results import (
    count_gated_comparisons,
    finalize_iterations,
    make_skipped_report,
)
from skill_tiers.behavioral.rows import build_trial_result
from skill_tiers.behavioral.running.resume import plan_resume
from skill_tiers.behavioral.running.runner import Rounds, TrialJob, open_runner
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.behavioral.verdicts import MIN_REPEATS, should_stop_early
from skill_tiers.catalog import Catalog
from skill_tiers.core.events import publish_rows
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report
from skill_tiers.core.results.trials import TrialResult
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.flat_layout import write_flat_layout
from skill_tiers.store.skill_copies import build_skill_copy, save_skill_copy


def run_task_cases(catalog: Catalog, settings: Settings) -> Report:
    """Run the task cases of the selected skills, and return the gated report."""
    behavioral, store = settings.behavioral, Store(settings.output)
    plan = build_task_plan(catalog, settings)
    resume_plans = [
        plan_resume(skill.manifest, skill.trials, store, behavioral) for skill in plan.skills
    ]
    headline = format_headline(resume_plans, behavioral)
    if not confirm_plan(headline, describe_plan(plan, resume_plans), plan.config):
        return _build_dry_run_report(plan)
    pending_trials = [*each.pending_trials for each in resume_plans]
    with open_runner(plan.config, store, pending_trials) as runner:
        runs = [(each, runner.open_iteration(each)) for each in resume_plans]
        for skill_plan, (_, iteration) in zip(plan.skills, runs, strict=True):
            files = skill_plan.arms.under_test.files
            save_skill_copy(iteration.path, build_skill_copy(files))
        comparison_count = count_gated_comparisons(each.manifest for each in resume_plans)
        with show_progress(sum(len(each.trials) for each in resume_plans)) as advance:
            runner.run_rounds(
                _iter_rounds(
                    resume_plan,
                    iteration,
                    _split_into_rounds(resume_plan, agent, by_repeat=may_stop_early(behavioral)),
                    comparison_count,
                    settings,
                    advance,
                )
                for resume_plan, iteration in runs
                for agent in plan.config.agent_models
            )
        if behavioral.refine:  # Last, so that it cannot use up the caps that scored trials need.
            runner.run_rounds(
                [*plan_refinements(each.trials, stored, behavioral.refine) for each, stored in runs]
            )
        report = finalize_iterations(
            [iteration for _, iteration in runs],
            settings.root,
            stop_error=runner.stop_error,
            untested_skills=plan.untested_skills,
        )
        if behavioral.layout == "flat":
            write_flat_layout(report, settings.root)
    return report


def _split_into_rounds(
    plan: SkillResumePlan, agent_label: str, *, by_repeat: bool
) -> list[list[GradedTrial]]:
    """Return one agent's trials as one round, or as a round per repeat after `MIN_REPEATS`."""
    trials = (trial for trial in plan.trials if trial.key.agent == agent_label)
    groups = groupby(trials, lambda trial: max(trial.key.repeat, MIN_REPEATS) if by_repeat else 0)
    return [list(group) for _, group in groups]


def _iter_rounds(
    plan: SkillResumePlan,
    iteration: StoredIteration,
    rounds: Sequence[Sequence[GradedTrial]],
    comparison_count: int,
    settings: Settings,
    advance_progress: Callable[[str], None],
) -> Rounds:
    """Yield the `rounds` of one agent on one skill, until more cannot change the gate's outcome."""
    results: list[TrialResult] = []

    def record_result(trial: GradedTrial) -> None:
        if result := build_trial_result(iteration, trial.key, settings.root):
            results.append(structs.replace(result, steps=()))
            advance_progress(format_trial_progress(result))
            # A refinement is added to the row of a failed trial after all trials have run.
            if not (settings.behavioral.refine and result.status == "failed"):
                publish_rows(Report(skills=[iteration.manifest.skill], trials=[result]))

    for trials in rounds:
        manifest = iteration.manifest
        if results and should_stop_early(
            results, manifest.case_gate_configs, manifest.gate_config, comparison_count
        ):
            last_repeat = {results[0].agent: max(result.repeat for result in results)}
            last_repeats = manifest.last_repeats | last_repeat
            iteration.save_manifest(structs.replace(manifest, last_repeats=last_repeats))
            return
        yield [
            TrialJob(
                trial,
                iteration.get_trial_directory(trial.key),
                plan.reusable.get(trial.id),
                partial(record_result, trial),
            )
            for trial in trials
        ]


def _build_dry_run_report(plan: TaskPlan) -> Report:
    trials = format_count(sum(len(skill.trials) for skill in plan.skills), "trial")
    report = make_skipped_report(f"a dry run: {trials} planned, none run")
    cases = [case.entry for skill in plan.skills for case in skill.manifest.cases.values()]
    return structs.replace(report, cases=cases)
