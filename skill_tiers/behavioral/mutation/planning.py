"""Plan `mutate`: the parts of each skill, and the stored trials that can be reused."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from msgspec import structs

from skill_tiers.behavioral.confirmation import PlanLine, describe_network_access
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.mutation.experiment import MUTANT_ARM_PREFIX, MutationExperiment
from skill_tiers.behavioral.mutation.parts import list_skill_parts
from skill_tiers.behavioral.mutation.scoring import score_experiments
from skill_tiers.behavioral.mutation.search import (
    CONFIRMATION_SIZES,
    MIN_MARGIN,
    MutationSearchConfig,
)
from skill_tiers.behavioral.planning.plan import SkillPlan, TaskPlan, build_task_plan
from skill_tiers.behavioral.planning.trials import GradedTrialBuilder
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.running.resume import (
    BASELINE_CACHE_TTL_SECONDS,
    MAX_ITERATIONS_SEARCHED,
    ResumePlan,
    ReusableTrial,
    find_reusable_trials,
    may_use_cache,
    plan_resume,
)
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.behavioral.verdicts.statistics import FINAL_ALPHA
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.trials import WITH_SKILL, WITHOUT_SKILL
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.core.transcript import Usage
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.mutations import MutationManifest


@dataclass(frozen=True)
class SkillMutationPlan:
    skill_plan: SkillPlan
    experiments: Sequence[MutationExperiment]
    """One for each agent."""
    resume_plan: ResumePlan[MutationManifest, GradedTrial]
    skill_history: Sequence[StoredIteration]
    """The skill's `behavioral` iterations, which are only read."""
    config: RunConfig

    def find_reusable_trials(self, trials: Sequence[GradedTrial]) -> dict[str, ReusableTrial]:
        """Return the stored copies of `trials`. A mutant's is reused only with `--resume`."""
        settings, urls, history = self.config.behavioral, self.config.urls, self.resume_plan.history
        reusable: dict[str, ReusableTrial] = {}
        if may_use_cache(self.config.model_source, settings):
            unmutated = [each for each in trials if not each.key.arm.startswith(MUTANT_ARM_PREFIX)]
            min_end_time = time.time() - BASELINE_CACHE_TTL_SECONDS
            reusable |= find_reusable_trials(unmutated, history, urls, min_end_time)
            reusable |= find_reusable_trials(unmutated, self.skill_history, urls, min_end_time)
        if settings.resume and not (settings.fresh or settings.record):
            reusable |= find_reusable_trials(trials, history, urls)
        return reusable


def build_mutation_plans(
    catalog: Catalog, settings: Settings
) -> tuple[TaskPlan, list[SkillMutationPlan]]:
    """Return the plan of one repeat of the intact skills, and each skill's search."""
    behavioral, store = settings.behavioral, Store(settings.output)
    if behavioral.shard or behavioral.triggers:
        raise UsageError(
            f"mutate does not take {'--shard' if behavioral.shard else '--triggers'}",
            "It runs task cases, each round chosen from the last. Split the work by skill.",
        )
    one_repeat = structs.replace(
        behavioral, repeat=1, baseline="none", library_arms=(), min_delta=None
    )
    plan = build_task_plan(catalog, structs.replace(settings, behavioral=one_repeat))
    alpha = FINAL_ALPHA / (len(plan.skills) * len(plan.config.agents))
    plans = []
    for skill_plan in plan.skills:
        config = _build_search_config(skill_plan, behavioral.repeat, alpha)
        builder = GradedTrialBuilder(skill_plan.arms.under_test, plan.config)
        parts = list_skill_parts(skill_plan.skill, builder.under_test)
        if not (config.cases and parts):
            continue
        experiments = [
            MutationExperiment(skill_plan, parts, agent, builder, config)
            for agent in plan.config.agents
        ]
        resume_plan = plan_resume(
            _build_manifest(experiments), list[GradedTrial](), store, behavioral
        )
        if resumed := resume_plan.resumed:
            manifest = structs.replace(resume_plan.manifest, trial_keys=resumed.manifest.trial_keys)
            resume_plan = replace(resume_plan, manifest=manifest)
        history = list(islice(store.iter_history(skill_plan.manifest), MAX_ITERATIONS_SEARCHED))
        plans.append(SkillMutationPlan(skill_plan, experiments, resume_plan, history, plan.config))
    planned_skills = {each.skill_plan.skill for each in plans}
    skipped = [each.skill.name for each in plan.skills if each.skill not in planned_skills]
    if not plans:
        raise UsageError(
            f"there is nothing to mutate in {format_list(skipped)}",
            "A skill needs instructions, and a case that expects it to load.",
        )
    return replace(plan, untested_skills=[*plan.untested_skills, *skipped]), plans


def format_mutation_headline(plans: Sequence[SkillMutationPlan]) -> str:
    experiments = [*plan.experiments for plan in plans]
    mutants = format_count(sum(len(each.parts) for each in experiments), "mutant")
    trial_count = sum(
        len(each.config.cases) * (MIN_MARGIN + each.config.margin) + MIN_MARGIN
        for each in experiments
    )
    return f"{mutants}, in about {trial_count:,} trials if no removal fails a case"


def describe_mutation_plans(
    task_plan: TaskPlan, plans: Sequence[SkillMutationPlan]
) -> Iterator[PlanLine]:
    settings = task_plan.config.behavioral
    for plan in plans:
        yield "skill", "; ".join(_describe_skill(plan))
        yield from plan.skill_plan.omission_lines
    if task_plan.untested_skills:
        yield "not run", f"{format_list(task_plan.untested_skills)}: no case, or no instructions"
    min_count, max_count = 2 * CONFIRMATION_SIZES[0], 2 * CONFIRMATION_SIZES[-1]
    yield (
        "search",
        f"a removal that fails is bisected, then confirmed in {min_count} to {max_count} trials",
    )
    tasks = (trial.task for plan in plans for trial in plan.skill_plan.trials)
    yield describe_network_access(tasks, hosted_tools=settings.hosted_tools)


def _describe_skill(plan: SkillMutationPlan) -> Iterator[str]:
    experiment, config = plan.experiments[0], plan.config
    section_count = sum(part.kind == "section" for part in experiment.parts)
    yield (
        f"{plan.skill_plan.skill.name}: {format_count(section_count, 'section')} and "
        f"{format_count(len(experiment.parts) - section_count, 'file')}, on "
        f"{format_count(len(experiment.config.cases), 'case')}"
    )
    if resumed := plan.resume_plan.resumed:
        yield f"resuming {resumed.path.name}"
    elif plan.find_reusable_trials(plan.skill_plan.trials):
        yield "stored trials of the intact skill or the baseline are reused"
    summaries = (
        summary
        for iteration in plan.skill_history
        if iteration.manifest.agent_models == config.agent_models
        for summary in iteration.manifest.arm_summaries
        if summary.arm == WITH_SKILL and summary.usage.measured
    )
    if config.model_source == "live" and (summary := next(summaries, None)):
        usage, count = summary.usage, summary.graded
        mean = Usage(usage.tokens // count, cost_usd=usage.cost_usd and usage.cost_usd / count)
        yield f"a trial on {summary.agent} used about {format_usage(mean)}"


def _build_search_config(plan: SkillPlan, repeat: int, alpha: float) -> MutationSearchConfig:
    cases = [case.id for case in plan.manifest.case_gate_configs if case.expects_load]
    baseline_cases = {trial.key.case for trial in plan.trials if trial.arm.name == WITHOUT_SKILL}
    return MutationSearchConfig(cases, baseline_cases, repeat, alpha)


def _build_manifest(experiments: Sequence[MutationExperiment]) -> MutationManifest:
    intact, margin = experiments[0].plan.manifest, experiments[0].config.margin
    runs, mutations = score_experiments(experiments)
    return MutationManifest(
        model_source=intact.model_source,
        started=intact.started,
        agent_models=intact.agent_models,
        urls=intact.urls,
        trial_keys=(),
        skill=intact.skill,
        plan_hash=compute_hash(intact.trial_keys, intact.cases, margin),
        judges=intact.judges,
        cases=intact.cases,
        runs=runs,
        mutations=mutations,
    )
