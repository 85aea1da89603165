"""Grade stored trials against the current checks (`grade`). No agent runs."""

from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec import structs

from skill_tiers import checks
from skill_tiers.behavioral.confirmation import confirm_plan
from skill_tiers.behavioral.findings import build_stop_findings
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.judges import select_judges
from skill_tiers.behavioral.planning.cases import PreparedCase, prepare_cases, select_task_cases
from skill_tiers.behavioral.planning.plan import override_gates
from skill_tiers.behavioral.planning.skills import load_installed_skill
from skill_tiers.behavioral.progress import format_trial_progress, show_progress
from skill_tiers.behavioral.redacted_grading import grade_redacted_trial
from skill_tiers.behavioral.results import finalize_iterations, make_skipped_report
from skill_tiers.behavioral.rows import build_trial_result
from skill_tiers.behavioral.run_config import (
    RunConfig,
    build_run_config,
    get_model_source,
    validate_stored_urls,
)
from skill_tiers.behavioral.running.runner import open_thread_pool
from skill_tiers.behavioral.worker import Executor, open_local_worker
from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.errors import Outcome, Unmeasured, UsageError
from skill_tiers.core.events import publish_rows
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import Report
from skill_tiers.core.results.trials import TrialResult
from skill_tiers.core.skill import Skill
from skill_tiers.settings import Settings
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.flat_layout import write_flat_layout
from skill_tiers.store.manifests import SkillManifest, TrialKey


@dataclass(frozen=True)
class _RegradePlan:
    """What to grade again in one iteration."""

    stored: StoredIteration
    manifest: SkillManifest
    """With the current checks."""
    trials: list[tuple[TrialKey, PreparedCase]]
    notes: list[str]


def regrade_iterations(catalog: Catalog, settings: Settings) -> Report:
    """Regrade each selected skill's iteration. A selected case that it never ran is exit 3."""
    if not catalog.selected:
        return make_skipped_report(f"nothing changed since {settings.changed}")
    store = Store(settings.output)
    iterations = _find_iterations(catalog.selected, store, settings.behavioral)
    cases = select_task_cases(catalog, catalog.selected)
    stored_cases, never_run_error = _split_off_never_run_cases(cases, iterations)
    if never_run_error and not stored_cases:
        raise never_run_error
    needs_judge = any(checks.needs_judge(case) for own in stored_cases.values() for case in own)
    manifests = [iterations[skill].manifest for skill in stored_cases]
    config = _build_grading_config(manifests, settings, needs_judge=needs_judge)
    plans = [
        _plan_regrade(catalog, skill, own, iterations[skill], config)
        for skill, own in stored_cases.items()
    ]
    total = format_count(sum(len(plan.trials) for plan in plans), "stored trial")
    names = format_list(f"{plan.manifest.skill.name}/{plan.stored.path.name}" for plan in plans)
    lines = [("note", never_run_error.message)] if never_run_error else []
    if not confirm_plan(f"grade {total} of {names}, with no agent call", lines, config):
        return make_skipped_report(f"a dry run: {total}, none graded")
    with open_local_worker(config) as worker, store.open_writer() as writer:
        opened = [writer.open_iteration(plan.manifest, plan.stored) for plan in plans]
        _grade_trials(plans, opened, worker, settings.root)
        notes = [plan.notes for plan in plans]
        report = finalize_iterations(
            opened, settings.root, notes=notes, stop_error=worker.stop_error
        )
        if settings.behavioral.layout == "flat":
            write_flat_layout(report, settings.root)
    return _add_measurement_error(report, never_run_error) if never_run_error else report


def _find_iterations(
    skills: Sequence[Skill], store: Store, settings: BehavioralSettings
) -> dict[Skill, StoredIteration]:
    """Return the iteration to regrade of each of `skills` that has one. At least one must."""
    number, model_source = settings.iteration, get_model_source(settings)
    iterations = {
        skill: iteration
        for skill in skills
        if (iteration := store.find_skill_iteration(skill.name, model_source, number))
    }
    if not iterations:
        names = format_list(skill.name for skill in skills)
        raise UsageError(
            f"{store.output_directory} has no iteration {f'{number} ' if number else ''}of {names}",
            "Run `behavioral` first, or pass the --output of that run.",
        )
    return iterations


def _split_off_never_run_cases(
    cases: Mapping[Skill, Sequence[Case]], iterations: Mapping[Skill, StoredIteration]
) -> tuple[dict[Skill, list[Case]], Unmeasured | None]:
    """Return the `cases` that are in their skill's iteration, and an error that names the rest."""
    stored_cases, descriptions = {}, []
    for skill, own in cases.items():
        if (iteration := iterations.get(skill)) is None:
            descriptions.append(f"{skill.name} has {format_count(len(own), 'case')} and never ran")
            continue
        stored_ids = iteration.manifest.cases
        if known := [case for case in own if case.id in stored_ids]:
            stored_cases[skill] = known
        if new_ids := [case.id for case in own if case.id not in stored_ids]:
            name = f"{iteration.path.name} of {skill.name}"
            descriptions.append(f"{name} never ran case {format_list(new_ids)}")
    help_text = "Run `behavioral`, or select what did run with PATH, --case or --tag."
    return stored_cases, Unmeasured("; ".join(descriptions), help_text) if descriptions else None


def _add_measurement_error(report: Report, error: Unmeasured) -> Report:
    """Return `report` as errored, with a finding for `error`."""
    findings = [
        structs.replace(finding, fingerprint=f"{finding.tier}/never-run")
        for finding in build_stop_findings(error, Outcome.ERRORED)
    ]
    return structs.replace(
        report,
        outcome=Outcome.ERRORED,
        tiers=[structs.replace(tier, outcome=Outcome.ERRORED) for tier in report.tiers],
        findings=[*report.findings, *findings],
    )


def _build_grading_config(
    manifests: Sequence[SkillManifest], settings: Settings, *, needs_judge: bool
) -> RunConfig:
    """Return a config with no agent, and by default the judge that `manifests` name."""
    if not needs_judge:
        return build_run_config(settings, ())
    models = [*each.agent_models.values() for each in manifests]
    stored_judges = next((each.judges for each in manifests if each.judges), ())
    config = build_run_config(settings, (), select_judges(settings, models, stored_judges))
    validate_stored_urls(config, [each.urls for each in manifests])
    return config


def _plan_regrade(
    catalog: Catalog,
    skill: Skill,
    cases: Sequence[Case],
    stored: StoredIteration,
    config: RunConfig,
) -> _RegradePlan:
    """Return the plan for `cases`, all of which are in `stored`, or raise if it cannot serve."""
    previous = stored.manifest
    prepared = {each.case.id: each for each in prepare_cases(catalog, skill, cases, config)}
    name = f"{stored.path.name} of {skill.name}"
    directory = (config.settings.root / previous.skill.path).resolve()
    if directory != skill.folder and any(other.folder == directory for other in catalog.skills):
        raise UsageError(
            f"{name} ran another skill of that name, {previous.skill.path}",
            "Choose one of this skill's with --iteration N.",
        )
    changed_ids = [
        case_id
        for case_id, each in prepared.items()
        if each.stored.inputs_hash != previous.cases[case_id].inputs_hash
    ]
    if changed_ids:
        raise Unmeasured(
            f"the prompt or the files of case {format_list(changed_ids)} have changed since "
            f"{name}, so its trials do not apply",
            "Run `behavioral` again, or regrade the other cases with --case.",
        )
    judges = config.judge_labels or previous.judges
    manifest = structs.replace(
        override_gates(previous, config.behavioral),
        judge=next(iter(judges), None),
        other_judges=judges[1:],
        urls=config.urls | previous.urls,
        cases=previous.cases | {case_id: each.stored for case_id, each in prepared.items()},
    )
    trials = [
        (key, prepared[key.case])
        for key in previous.required_keys
        if key.case in prepared and stored.get_trial_directory(key).execution_path.exists()
    ]
    notes = []
    if kept_ids := [case_id for case_id in previous.cases if case_id not in prepared]:
        notes.append(f"Case {format_list(kept_ids)} was not regraded, and keeps its verdicts.")
    if compute_hash((load_installed_skill(catalog, skill),)) != previous.skill_version:
        notes.append("The skill has changed since: these trials ran the earlier version.")
    return _RegradePlan(stored, manifest, trials, notes)


def _grade_trials(
    plans: Sequence[_RegradePlan],
    iterations: Sequence[StoredIteration],
    executor: Executor,
    root: Path,
) -> None:
    def regrade_trial(
        iteration: StoredIteration, key: TrialKey, prepared: PreparedCase
    ) -> TrialResult | None:
        directory, rubric = iteration.get_trial_directory(key), prepared.rubric
        if (execution := directory.load_execution()) and not execution.error:
            grade = partial(executor.grade_trial, trial_name=f"{rubric.case.skill}/{key.name}")
            artifacts = directory.load_artifacts(execution)
            if execution.is_redacted:
                previous, fixtures = directory.load_grading(), prepared.task.workspace
                grading = grade_redacted_trial(rubric, artifacts, previous, fixtures, grade)
            else:
                grading = grade(rubric, artifacts)
            directory.save_grading(grading, execution.transcript)
        return build_trial_result(iteration, key, root)

    jobs = [
        (iteration, *trial)
        for plan, iteration in zip(plans, iterations, strict=True)
        for trial in plan.trials
    ]
    with show_progress(len(jobs)) as advance, open_thread_pool(executor) as pool:
        skills = {pool.submit(regrade_trial, *job): job[0].manifest.skill for job in jobs}
        for future in as_completed(skills):
            if result := future.result():
                advance(format_trial_progress(result))
                publish_rows(Report(skills=[skills[future]], trials=[result]))
