"""Describe the plan of the task cases, with an estimate of its cost."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from skill_tiers.behavioral.confirmation import PlanLine, describe_network_access, format_workload
from skill_tiers.behavioral.planning.estimate import format_estimate
from skill_tiers.behavioral.planning.plan import SkillPlan, TaskPlan, may_stop_early
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.running.resume import ResumePlan
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.core.check_kinds import UNSUPPORTED
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.trials import OLD_SKILL
from skill_tiers.gateway.providers.endpoints import Caller, Endpoint
from skill_tiers.gateway.spending.prices import is_priced
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store.manifests import SkillManifest

type SkillResumePlan = ResumePlan[SkillManifest, GradedTrial]

_NETWORK_NEED_PATTERN = re.compile(r"\b(?:network|internet|online|web access)\b", re.IGNORECASE)
_NEGATED_CLAUSE_PATTERN = re.compile(r"\b(?:no|not|without|never)\b[^.;,]*", re.IGNORECASE)
_NETWORK_TOOL_PATTERN = re.compile(r"\b(?:WebFetch|WebSearch|curl|wget)\b")


def format_headline(plans: Sequence[SkillResumePlan], settings: BehavioralSettings) -> str:
    total_count = sum(len(plan.trials) for plan in plans)
    pending_count = sum(len(plan.pending_trials) for plan in plans)
    suffix = ", or fewer once the outcome is settled" if may_stop_early(settings) else ""
    return format_workload("trial", total_count, pending_count, settings) + suffix


def describe_plan(plan: TaskPlan, resume_plans: Sequence[SkillResumePlan]) -> Iterator[PlanLine]:
    """Yield the lines of the printed plan. `resume_plans` has one for each of `plan.skills`."""
    config, settings = plan.config, plan.config.behavioral
    for skill_plan, resume_plan in zip(plan.skills, resume_plans, strict=True):
        yield "skill", _format_skill(resume_plan, config)
        yield from skill_plan.omission_lines
        yield from (("note", note) for note in _build_notes(skill_plan, config.endpoints))
        unscripted = (trial for trial in skill_plan.trials if trial.rubric.case.rehearsal is None)
        if settings.rehearse and (case_ids := _format_case_ids(unscripted)):
            yield "note", f"case {case_ids} has no `rehearsal`, so the model only loads the skill"
    for problem in plan.diagnostics:
        # A note is about a key that cannot hold a check.
        if problem.severity is not Severity.NOTE or config.settings.verbose:
            path = format_path(problem.location.path, config.settings.root)
            yield "note", f"{path}:{problem.location.line}: {problem.message}"
    if plan.untested_skills:
        yield "not run", f"{format_list(plan.untested_skills)}: no case"
    yield "gate", _format_gate(plan.skills, settings)
    if settings.refine:
        yield "refine", f"up to {format_count(settings.refine, 'more trial')} for each failing case"
    tasks = (trial.task for each in plan.skills for trial in each.trials)
    yield describe_network_access(tasks, hosted_tools=settings.hosted_tools)
    if config.model_source == "live" and any(each.pending_trials for each in resume_plans):
        yield "estimate", format_estimate(resume_plans, config)


def _format_gate(plans: Sequence[SkillPlan], settings: BehavioralSettings) -> str:
    if settings.baseline_only:
        return "none: only the baseline runs"
    parts = []
    if settings.min_delta is not None:
        parts.append(f"a gain of {settings.min_delta * 100:+g} points must be shown")
    if settings.min_pass is not None:
        parts.append(f"{settings.min_pass * 100:g}% of trials with the skill must pass")
    elif settings.min_delta is None:
        parts.append("all trials with the skill must pass")
    else:
        parts.append("trials may fail, unless --min-pass is given too")
    if any(case.has_thresholds for plan in plans for case in plan.manifest.case_gate_configs):
        parts.append("the eval files' own thresholds come first")
    return "; ".join(parts)


def _format_skill(plan: SkillResumePlan, config: RunConfig) -> str:
    manifest, settings = plan.manifest, config.behavioral
    arms = {key.arm: key.arm for key in manifest.trial_keys}
    if manifest.baseline_commit:
        arms[OLD_SKILL] += f" at {manifest.baseline_commit[:12]}"
    factors = [
        format_count(len(manifest.cases), "case"),
        format_count(len(manifest.agent_models), "agent"),
        f"{format_count(len(arms), 'arm')} ({', '.join(arms.values())})",
        format_count(settings.repeat, "repeat"),
    ]
    reuse = plan.describe_reuse(config.urls, resume=settings.resume)
    return "; ".join([f"{manifest.skill.name}: {' x '.join(factors)}", *reuse])


def _build_notes(plan: SkillPlan, endpoints: Mapping[Caller, Endpoint]) -> Iterator[str]:
    skill, trials = plan.skill, plan.trials
    if not skill.model_invocable:
        yield "the model may not invoke this skill, so it is loaded for it"
    elif case_ids := _format_case_ids(trial for trial in trials if trial.task.forced):
        yield f"it is loaded for the agent in case {case_ids}, which does not test its description"
    if siblings := next((trial.arm.siblings for trial in trials), ()):
        yield f"every arm also has {format_list(sibling.name for sibling in siblings)}"
    unpriced = (t for t in trials if _has_unpriced_budget(t, endpoints[t.agent.caller]))
    if case_ids := _format_case_ids(unpriced):
        yield f"case {case_ids} will be errored: a cost budget needs a model with a known price"
    unsupported = (t for t in trials if any(c.kind == UNSUPPORTED for c in t.rubric.case.checks))
    if case_ids := _format_case_ids(unsupported):
        yield f"case {case_ids} will be errored: a part cannot run here; --case selects others"
    old_versions = {trial.arm.version for trial in trials if trial.arm.name == OLD_SKILL}
    if plan.manifest.skill_version in old_versions:
        yield "the old version is the same as the working tree's"
    needs = _NEGATED_CLAUSE_PATTERN.sub("", skill.text_field("compatibility"))
    tools = str(skill.fields.get("allowed-tools", ""))
    declaration = _NETWORK_NEED_PATTERN.search(needs) or _NETWORK_TOOL_PATTERN.search(tools)
    if declaration and not any(trial.task.hosts for trial in trials):
        yield (
            f"it declares network use ({declaration[0]}), and no host is allowed: "
            "add `hosts` to its cases, or pass --allow-host"
        )


def _format_case_ids(trials: Iterable[GradedTrial]) -> str:
    return format_list(dict.fromkeys(trial.key.case for trial in trials))


def _has_unpriced_budget(trial: GradedTrial, endpoint: Endpoint) -> bool:
    budgets = (check.args for check in trial.rubric.case.checks if check.kind == "budget")
    has_cost_limit = any(budget.get("max_cost_usd") is not None for budget in budgets)
    return has_cost_limit and bool(endpoint.model) and not is_priced(endpoint)
