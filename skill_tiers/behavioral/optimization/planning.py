"""Plan the trials of the original skill, and derive those of a candidate from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from msgspec import structs

from skill_tiers import checks
from skill_tiers.agents import Agent, InstalledSkill
from skill_tiers.behavioral.confirmation import PlanLine, describe_network_access
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.judges import Judge, select_judges
from skill_tiers.behavioral.optimization.decisions import count_required_fixes
from skill_tiers.behavioral.optimization.rewriter import APPROACHES
from skill_tiers.behavioral.optimization.search import (
    CONFIRMATION_REPEATS,
    OptimizationSearchConfig,
    SiblingCase,
)
from skill_tiers.behavioral.optimization.splits import SPLITS, assign_split
from skill_tiers.behavioral.planning.arms import ArmBuilder, SkillCache
from skill_tiers.behavioral.planning.cases import (
    filter_cases,
    prepare_cases,
    select_task_cases,
    validate_support,
)
from skill_tiers.behavioral.planning.plan import build_graded_trials
from skill_tiers.behavioral.planning.skills import describe_omissions
from skill_tiers.behavioral.run_config import (
    RunConfig,
    build_run_config,
    resolve_agents,
)
from skill_tiers.behavioral.trial import AgentTrial, GradedTrial, validate_trial_count
from skill_tiers.behavioral.triggers.planning import build_trigger_trials, group_cases_by_task
from skill_tiers.behavioral.verdicts import build_case_gate_config
from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_count
from skill_tiers.core.results.optimizations import Split
from skill_tiers.core.results.trials import WITH_SKILL
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import normalize_words
from skill_tiers.settings import Settings

MAX_SIBLING_PROMPTS = 200
MIN_RECOMMENDED_TEST_CASES = 20

type SiblingPrompts = Mapping[Skill, Sequence[Case]]
"""The cases that should load each other skill, the most similar skill first."""


class PlannedCase(NamedTuple):
    case: Case
    trials: Sequence[AgentTrial]
    """Those of the original skill, for each agent and repeat."""


@dataclass(frozen=True)
class OptimizationPlan:
    config: RunConfig
    search: OptimizationSearchConfig
    installed: InstalledSkill
    """The original skill."""
    cases: Mapping[str, PlannedCase]
    """By the keys that `search` has."""
    rewriter: str | None
    notes: Sequence[PlanLine]

    @property
    def can_select(self) -> bool:
        """Whether there are cases, outside the test split, from which to find a winner."""
        return bool(self.search.splits["train"] if self.rewriter else self.search.selection_cases)

    @property
    def is_too_small(self) -> bool:
        """Whether no candidate could be shown to be better, however good it is."""
        return not (self.can_select and count_required_fixes(len(self.search.splits["test"])))

    def format_split_sizes(self) -> str:
        return ", ".join(f"{len(cases):,} {split}" for split, cases in self.search.splits.items())

    def format_generate_advice(self) -> str:
        command = f"skill-tiers generate {self.installed.name} --model PROVIDER:NAME"
        return f"`{command}` drafts more cases"


def build_optimization_plan(
    catalog: Catalog, skill: Skill, siblings: SiblingPrompts
) -> OptimizationPlan:
    """Plan the cases of `skill`."""
    settings = catalog.settings
    own_cases = _select_cases(catalog, skill)
    agents = resolve_agents(settings)
    rewriter = None if settings.optimize.candidates else _select_rewriter(settings, agents)
    judges: Sequence[Judge] = ()
    if settings.optimize.body and any(map(checks.needs_judge, own_cases)):
        judges = select_judges(settings, [agent.model for agent in agents])
    config = build_run_config(settings, agents, judges, models=list(filter(None, [rewriter])))
    validate_trial_count(len(own_cases) * len(agents) * settings.behavioral.repeat)

    cache, notes = SkillCache(catalog), list(describe_omissions(catalog, skill, ()))
    sibling_cases: dict[str, PlannedCase] = {}
    if settings.optimize.body:
        cases = _plan_task_cases(cache, skill, own_cases, config)
    else:
        installed = (cache.get_skill(skill), *cache.list_siblings(skill))
        cases = _plan_trigger_cases(catalog, skill, own_cases, installed, config)
        sibling_cases, note = _plan_sibling_cases(catalog, siblings, own_cases, installed, config)
        notes.append(("siblings", note))
    splits: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for key, planned in cases.items():
        splits[assign_split(planned.case)].append(key)
    test_prompts = {normalize_words(cases[key].case.prompt) for key in splits["test"]}
    search = OptimizationSearchConfig(
        splits,
        [
            SiblingCase(key, case.skill, normalize_words(case.prompt) in test_prompts)
            for key, (case, _) in sibling_cases.items()
        ],
        settings.behavioral.repeat,
        settings.optimize.rounds if rewriter else 0,
    )
    installed_skill = cache.get_skill(skill)
    return OptimizationPlan(config, search, installed_skill, cases | sibling_cases, rewriter, notes)


def derive_candidate_trial(
    trial: AgentTrial, candidate: InstalledSkill, candidate_name: str, candidate_hash: str
) -> AgentTrial:
    """Return `trial` with `candidate` installed in place of the skill of that name."""
    skills = tuple(
        structs.replace(candidate, namespace=each.namespace)
        if each.name == candidate.name
        else each
        for each in trial.task.skills
    )
    trial = structs.replace(
        trial,
        key=structs.replace(
            trial.key, arm=candidate_name, id=compute_hash(trial.id, candidate_hash)
        ),
        name=f"optimize/{candidate_name}/{trial.name}",
        task=structs.replace(trial.task, skills=skills),
    )
    if not isinstance(trial, GradedTrial):
        return trial
    subject = next(each for each in skills if each.name == candidate.name)
    arm = structs.replace(trial.arm, subjects=(subject,), skill=subject, version=candidate_hash)
    return structs.replace(trial, arm=arm, under_test=candidate)


def format_plan_headline(plan: OptimizationPlan, candidate_count: int) -> str:
    """Return the trials of a run with one winner. `candidate_count` were supplied and screened."""
    search, splits = plan.search, plan.search.splits
    rewrite_count = search.round_count * len(APPROACHES)
    case_runs = (
        (1 + candidate_count + rewrite_count) * len(search.selection_cases)
        + search.round_count * len(splits["train"])
        + 2 * len(splits["test"])
        + len(search.sibling_cases)
    )
    trials = format_count(case_runs * search.repeat_count * len(plan.config.agents), "trial")
    return f"up to about {trials}" + f" and {rewrite_count} model calls" * bool(rewrite_count)


def describe_optimization_plan(plan: OptimizationPlan) -> Iterator[PlanLine]:
    settings, test_count = plan.config.settings, len(plan.search.splits["test"])
    yield (
        "skill",
        f"the {'body' if settings.optimize.body else 'description'} of {plan.installed.name}",
    )
    yield (
        "splits",
        f"{plan.format_split_sizes()}; {format_count(plan.search.repeat_count, 'repeat')}",
    )
    if fix_count := count_required_fixes(test_count):
        yield (
            "gain",
            f"is shown if {fix_count} of the {test_count} test cases go from failing to passing",
        )
    if test_count < MIN_RECOMMENDED_TEST_CASES:
        advice = plan.format_generate_advice()
        yield "note", f"the suite is too small to show any but a very large gain; {advice}"
    if plan.rewriter:
        yield "rewriter", plan.rewriter
    yield from plan.notes
    tasks = (planned.trials[0].task for planned in plan.cases.values())
    yield describe_network_access(tasks, hosted_tools=settings.behavioral.hosted_tools)
    yield "edits", "SKILL.md, if it is improved" if settings.optimize.apply else "nothing"


def _select_cases(catalog: Catalog, skill: Skill) -> list[Case]:
    """Return the task cases that expect a load with --body, and otherwise the trigger cases."""
    settings = catalog.settings
    if not (settings.optimize.body or skill.model_invocable):
        raise UsageError(
            f"{skill.name} sets disable-model-invocation, so no agent reads its description",
            "Pass --body to optimize its instructions.",
        )
    if settings.optimize.body:
        has_tasks = catalog.tests.get_task_cases(skill, runnable=True)
        tasks = select_task_cases(catalog, [skill])[skill] if has_tasks else []
        cases = [case for case in tasks if build_case_gate_config(case).expects_load]
    else:
        cases = list(catalog.tests.get_trigger_cases(skill))
    if not cases:
        raise UsageError(
            f"there is no {'task' if settings.optimize.body else 'trigger'} case for {skill.name}",
            f"`skill-tiers generate {skill.name} --model PROVIDER:NAME` drafts a suite.",
        )
    return filter_cases({skill: cases}, settings.behavioral, settings.root)[skill]


def _select_rewriter(settings: Settings, agents: Sequence[Agent]) -> str:
    """Return the model of --rewriter, or else the one that would be the default judge."""
    defaults = structs.replace(
        settings, behavioral=structs.replace(settings.behavioral, judge=None)
    )
    return settings.optimize.rewriter or select_judges(defaults, [a.model for a in agents])[0].model


def _plan_task_cases(
    cache: SkillCache, skill: Skill, cases: Sequence[Case], config: RunConfig
) -> dict[str, PlannedCase]:
    """Plan `cases` with the siblings installed. Unless --mode is set, the load is forced."""
    mode = config.behavioral.mode or "loaded"
    config = _override_settings(config, mode=mode, siblings=True, no_baseline=True, library_arms=())
    prepared = prepare_cases(cache.catalog, skill, cases, config)
    arms, trials_by_case = ArmBuilder(cache, skill, config.behavioral), defaultdict(list)
    for trial in build_graded_trials(arms, prepared, config, repeat(1)):
        if trial.arm.name == WITH_SKILL:
            trials_by_case[trial.key.case].append(trial)
    return {case.id: PlannedCase(case, trials_by_case[case.id]) for case in cases}


def _plan_trigger_cases(
    catalog: Catalog,
    skill: Skill,
    cases: Sequence[Case],
    installed: tuple[InstalledSkill, ...],
    config: RunConfig,
) -> dict[str, PlannedCase]:
    """Plan `cases` by id. Of several with the same prompt and files, only the first is kept."""
    tasks = group_cases_by_task(prepare_cases(catalog, skill, cases, config))
    trials_by_task = defaultdict(list)
    for trial in build_trigger_trials(tasks, installed, config):
        trials_by_task[trial.key.case].append(trial)
    planned = [PlannedCase(task.cases[0], trials_by_task[key]) for key, task in tasks.items()]
    validate_support((each.case, t.agent, t.task) for each in planned for t in each.trials)
    # A task case with a label can have the id of a trigger case.
    keys = (each.case.id + " (task)" * (not each.case.trigger_only) for each in planned)
    return dict(zip(keys, planned, strict=True))


def _plan_sibling_cases(
    catalog: Catalog,
    siblings: SiblingPrompts,
    own_cases: Sequence[Case],
    installed: tuple[InstalledSkill, ...],
    config: RunConfig,
) -> tuple[dict[str, PlannedCase], str]:
    """Plan the prompts that should load one of `siblings`, and return a line that counts them."""
    config = _override_settings(config, repeat=config.behavioral.repeat + CONFIRMATION_REPEATS)
    own_positives = {normalize_words(case.prompt) for case in own_cases if case.should_trigger}
    planned: dict[str, PlannedCase] = {}
    omitted_count = untested_count = 0
    for sibling, sibling_cases in siblings.items():
        catalog.tests.get_trigger_cases(sibling)  # Raises if an error may have dropped one.
        positives = [
            structs.replace(case, should_trigger=True)
            for case in sibling_cases
            if normalize_words(case.prompt) not in own_positives
        ]
        kept = positives[: MAX_SIBLING_PROMPTS - len(planned)]
        omitted_count += len(positives) - len(kept)
        untested_count += not positives
        if kept:
            cases = _plan_trigger_cases(catalog, sibling, kept, installed, config)
            planned |= {f"{sibling.name}/{key}": each for key, each in cases.items()}
    parts = [
        f"{len(installed) - 1:,} installed",
        f"{format_count(len(planned), 'prompt')} of theirs checked",
        f"{omitted_count:,} of less similar ones left out" * bool(omitted_count),
        f"{untested_count:,} with no prompt to check" * bool(untested_count),
    ]
    return planned, ", ".join(filter(None, parts))


def _override_settings(config: RunConfig, **changes: object) -> RunConfig:
    """Return `config` with `changes` to its behavioral settings."""
    behavioral = structs.replace(config.behavioral, **changes)
    return structs.replace(config, settings=structs.replace(config.settings, behavioral=behavioral))
