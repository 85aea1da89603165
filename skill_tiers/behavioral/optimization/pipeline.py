"""Plan, confirm and run the search, then report it and apply a winner."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from skill_tiers.behavioral.confirmation import confirm_plan
from skill_tiers.behavioral.optimization.evaluator import TrialEvaluator
from skill_tiers.behavioral.optimization.leaks import find_copied_text
from skill_tiers.behavioral.optimization.planning import (
    OptimizationPlan,
    SiblingPrompts,
    build_optimization_plan,
    describe_optimization_plan,
    format_plan_headline,
)
from skill_tiers.behavioral.optimization.report import COMMAND, build_optimization_report
from skill_tiers.behavioral.optimization.search import CandidatePool, CandidateSearch, SearchVerdict
from skill_tiers.behavioral.planning.plan import build_skill_entry
from skill_tiers.behavioral.results import make_skipped_report
from skill_tiers.behavioral.running.resume import plan_resume
from skill_tiers.behavioral.running.runner import open_runner
from skill_tiers.behavioral.trial import Trial
from skill_tiers.catalog import Catalog
from skill_tiers.catalog.skill_edits import SkillEditor
from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError, Outcome, SkillTiersError, Unmeasured
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, SkillEntry
from skill_tiers.core.results.optimizations import Optimization
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.core.text import escape_control_characters, print_progress
from skill_tiers.rules import Rule, build_finding
from skill_tiers.rules.rule import INVALID_INPUT
from skill_tiers.settings import Settings
from skill_tiers.store import Store
from skill_tiers.store.optimizations import OptimizationManifest

type SkillScreen = Callable[[Skill], list[str]]
"""Returns what the free tiers find in an edited skill and not in the original."""

_RESUME_HELP = "Completed trials are saved. Fix the cause, then rerun with --resume."


def run_optimization(
    catalog: Catalog,
    editor: SkillEditor,
    siblings: SiblingPrompts,
    screen_skill: SkillScreen,
    supplied_texts: Sequence[str],
) -> Report:
    """Optimize the part that `editor` edits, and return the report."""
    settings, skill = catalog.settings, editor.skill
    plan = build_optimization_plan(catalog, skill, siblings)
    entry = build_skill_entry(skill, settings.root)
    pool = CandidatePool(
        partial(_screen_text, editor, catalog.tests.get_cases(skill), screen_skill)
    )
    pool.add_texts([editor.original_text, *supplied_texts])
    if verdict := _decide_without_trials(plan, pool):
        print_progress(f"Plan: no trials, because {verdict.reason}")
        return build_optimization_report(entry, _build_result(plan, editor, entry, pool, verdict))

    store, config = Store(settings.output), plan.config
    manifest = OptimizationManifest(
        skill=entry,
        model_source=config.model_source,
        started=time.time(),
        agent_models=config.agent_models,
        urls=config.urls,
        trial_keys=(),
    )
    resume_plan = plan_resume(manifest, list[Trial](), store, settings.behavioral)
    lines = list(describe_optimization_plan(plan))
    lines += (
        ("rejected", f"{each.name}: {'; '.join(each.rejections)}")
        for each in pool.by_text.values()
        if each.rejections
    )
    if resumed := resume_plan.resumed:
        lines.append(("resume", f"{resumed.path.name}, whose stored trials are not run again"))
    if not confirm_plan(format_plan_headline(plan, len(pool.eligible) - 1), lines, config):
        return make_skipped_report("a dry run: none run", COMMAND)

    with open_runner(config, store, [*each.trials for each in plan.cases.values()]) as runner:
        iteration = runner.open_iteration(resume_plan)
        evaluator = TrialEvaluator(plan, editor, runner, iteration)
        verdict, error = _run_search(CandidateSearch(pool, evaluator, plan.search), evaluator)
        result = _build_result(plan, editor, entry, pool, verdict)
        result = structs.replace(result, usage=evaluator.usage, is_complete=error is None)
        if settings.optimize.apply and verdict.winner and verdict.outcome == "improved":
            error = _apply_text(editor, verdict.winner.text)
            result = structs.replace(result, applied=error is None)
        iteration.save_manifest(structs.replace(iteration.manifest, result=result))
    findings = [_build_error_finding(error, skill, settings)] if error else []
    report = build_optimization_report(entry, result, evaluator.rows, findings)
    if error is None:
        return report
    tiers = [structs.replace(tier, outcome=error.outcome) for tier in report.tiers]
    return structs.replace(report, tiers=tiers, outcome=error.outcome)


def _screen_text(
    editor: SkillEditor, cases: Sequence[Case], screen_skill: SkillScreen, text: str
) -> tuple[str, ...]:
    if not text or escape_control_characters(text) != text:
        return ("it is empty, or has a control or invisible character",)
    skill = editor.replace_part(text).skill
    if skill.parse_error:
        return (f"it breaks the frontmatter: {skill.parse_error.message}",)
    return *screen_skill(skill), *find_copied_text(text, editor.skill.source.text, cases)


def _decide_without_trials(plan: OptimizationPlan, pool: CandidatePool) -> SearchVerdict | None:
    """Return the verdict if no trial could change it. A rehearsal runs a suite of any size."""
    if not plan.rewriter and len(pool.eligible) == 1:
        cause = "was rejected" if len(pool.by_text) > 1 else "equals the original"
        return SearchVerdict("unchanged", f"every candidate {cause}")
    if plan.is_too_small and not (plan.config.behavioral.rehearse and plan.can_select):
        sizes, advice = plan.format_split_sizes(), plan.format_generate_advice()
        reason = f"the suite is too small to show a gain ({sizes}); {advice}"
        return SearchVerdict("inconclusive", reason)
    return None


def _run_search(
    search: CandidateSearch, evaluator: TrialEvaluator
) -> tuple[SearchVerdict, SkillTiersError | None]:
    """Return the verdict of `search`, and the error that may have kept it from being `improved`."""
    try:
        verdict = search.run_search()
    except SkillTiersError as error:
        return SearchVerdict("inconclusive", "the run is unfinished"), error
    if verdict.outcome == "improved":
        return verdict, None
    if errors := [row.error for row in evaluator.rows if row.status == "errored"]:
        reason = f"{format_count(len(errors), 'trial')} errored"
    elif (errors := evaluator.rewrite_errors) and len(search.pool.by_text) == 1:
        reason = "the rewriter gave no usable reply"
    else:
        return verdict, None
    verdict = verdict._replace(outcome="inconclusive", reason=reason)
    return verdict, Unmeasured(f"{reason}; the first: {errors[0]}", _RESUME_HELP)


def _apply_text(editor: SkillEditor, text: str) -> SkillTiersError | None:
    """Write `text` to the skill's file, or return why it was not written."""
    help_text = "With --resume, a run on the same files reuses the stored trials."
    try:
        editor.replace_part(text).rewrite.apply()
    except InvalidFileError as error:
        return error
    except OSError as error:
        return Unmeasured(f"SKILL.md could not be written: {error.strerror}", help_text)
    return None


def _build_result(
    plan: OptimizationPlan,
    editor: SkillEditor,
    entry: SkillEntry,
    pool: CandidatePool,
    verdict: SearchVerdict,
) -> Optimization:
    winner = verdict.winner
    skill, rewrite = editor.replace_part(winner.text if winner else editor.original_text)
    return Optimization(
        skill=entry.name,
        skill_path=entry.path,
        part=editor.part,
        outcome=verdict.outcome,
        reason=verdict.reason,
        description=skill.description,
        winner=winner.name if winner else "",
        diff=tuple(rewrite.format_diff(format_path(rewrite.path, plan.config.settings.root))),
        gain=verdict.gain,
        split_sizes={split: len(cases) for split, cases in plan.search.splits.items()},
        candidates=tuple(pool.by_text.values()),
        model_source=plan.config.model_source,
    )


def _build_error_finding(error: SkillTiersError, skill: Skill, settings: Settings) -> Finding:
    name = INVALID_INPUT if error.outcome is Outcome.INVALID else "not-measured"
    problem = Problem(Location(skill.source.path), error.message, error.help)
    rule = Rule(COMMAND, name, Severity.ERROR, "")
    return build_finding(rule, problem, settings.rule_config, skill.name)
