"""Plan which prompts go to which agents. Errors in the user's files are raised here, unpaid."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import NamedTuple

from msgspec import structs

from skill_tiers.agents import AgentRunResult, InstalledSkill, Task
from skill_tiers.behavioral.confirmation import PlanLine, describe_network_access
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.planning.cases import (
    PreparedCase,
    filter_cases,
    prepare_cases,
    validate_support,
)
from skill_tiers.behavioral.planning.plan import build_skill_entry
from skill_tiers.behavioral.planning.skills import describe_omissions, load_installed_skill
from skill_tiers.behavioral.rehearsal import CaseScript, build_case_script
from skill_tiers.behavioral.run_config import RunConfig, build_run_config, resolve_agents
from skill_tiers.behavioral.shards import parse_shard
from skill_tiers.behavioral.trial import AgentTrial, validate_trial_count
from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.routing import Routing
from skill_tiers.core.results.trials import WITH_SKILL, Stage
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates, sanitize_report_text
from skill_tiers.settings import Settings
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store.manifests import Shard, TrialKey, TriggerLabel, TriggerManifest

MAX_MODEL_CALLS_PER_TURN = 5
"""An agent can call other tools before it loads a skill."""

_TASK_ONLY_FLAGS = {
    "baseline": "--baseline",
    "baseline_only": "--baseline-only",
    "library_arms": "--library",
    "min_delta": "--min-delta",
    "mode": "--mode",
    "refine": "--refine",
}


class TriggerTrial(AgentTrial, frozen=True, kw_only=True):
    """One prompt, run once. It answers every case that has the prompt, of any skill."""

    def find_error(self, result: AgentRunResult) -> tuple[Stage, str] | None:
        """Return an error if the model had no chance to choose, which is not choosing no skill."""
        transcript = result.transcript
        if transcript.skills_loaded or result.built_ins_loaded:
            return None
        replies = [step for step in transcript.steps if step.source == "agent"]
        if not replies:
            return "launch", "the agent ended without asking its model"
        if replies[-1].truncated:
            return "provider", "the reply was cut at the output limit"
        return None


class SharedTask(NamedTuple):
    task: Task
    cases: list[Case]


@dataclass(frozen=True)
class TriggerPlan:
    config: RunConfig
    manifest: TriggerManifest
    trials: Sequence[TriggerTrial]
    """Those of this shard."""
    installed_count: int
    notes: Sequence[PlanLine]


def build_trigger_plan(
    catalog: Catalog, settings: Settings, lexical: Sequence[Routing]
) -> TriggerPlan:
    """Plan the trigger cases of the selected skills. `lexical` is the trigger tier's result."""
    behavioral = settings.behavioral
    shard_number, shard_count = parse_shard(behavioral.shard)
    cases = _select_trigger_cases(catalog)
    config = build_run_config(settings, resolve_agents(settings))
    # An agent lists a name once, so of two skills with one name the one under test is installed.
    by_name = {skill.name: skill for skill in (*catalog.skills, *cases) if not skill.parse_error}
    installed = tuple(load_installed_skill(catalog, skill) for skill in by_name.values())
    prepared = {skill: prepare_cases(catalog, skill, own, config) for skill, own in cases.items()}
    tasks = group_cases_by_task([*own for own in prepared.values()])
    trials = list(build_trigger_trials(tasks, installed, config, shard_count))
    validate_support((tasks[each.key.case].cases[0], each.agent, each.task) for each in trials)
    shard = None
    if behavioral.shard:
        labels = [
            (trial.id, [(c.skill, c.id, c.should_trigger) for c in tasks[trial.key.case].cases])
            for trial in trials
        ]
        plan_hash = compute_hash(labels, behavioral.min_pass, config.model_source)
        shard = Shard(shard_number, shard_count, plan_hash, iteration_count=1)
    trials = [trial for trial in trials if trial.key.shard == shard_number]
    manifest = TriggerManifest(
        model_source=config.model_source,
        started=time.time(),
        agent_models=config.agent_models,
        urls=config.urls,
        trial_keys=tuple(trial.key for trial in trials),
        shard=shard,
        skills=tuple(build_skill_entry(skill, settings.root) for skill in cases),
        min_pass=behavioral.min_pass,
        labels=_build_labels(tasks, lexical),
    )
    notes = [
        *describe_omissions(catalog, skill, (case.omissions for case in own))
        for skill, own in prepared.items()
    ]
    notes += (("note", note) for note in _build_notes(catalog, cases, behavioral))
    return TriggerPlan(config, manifest, trials, len(installed), notes)


def describe_trigger_plan(plan: TriggerPlan) -> Iterator[PlanLine]:
    yield "cases of", format_list(skill.name for skill in plan.manifest.skills)
    yield "installed", format_count(plan.installed_count, "skill")
    yield "a trial", f"ends when a skill loads, or after {MAX_MODEL_CALLS_PER_TURN} model calls"
    tasks = (trial.task for trial in plan.trials)
    yield describe_network_access(tasks, hosted_tools=plan.config.behavioral.hosted_tools)
    yield from plan.notes


def merge_trigger_manifests(
    manifests: Sequence[TriggerManifest], settings: BehavioralSettings
) -> TriggerManifest:
    """Return the manifest of the whole plan, whose trials were dealt to the shards in turn."""
    keys = [*turn for turn in zip_longest(*(manifest.trial_keys for manifest in manifests))]
    return structs.replace(
        manifests[0],
        trial_keys=tuple(filter(None, keys)),
        labels={**manifest.labels for manifest in manifests},
        min_pass=manifests[0].min_pass if settings.min_pass is None else settings.min_pass,
        legacy_runs={},
    )


def _select_trigger_cases(catalog: Catalog) -> dict[Skill, list[Case]]:
    if problems := [skill.parse_error for skill in catalog.selected if skill.parse_error]:
        raise InvalidFileError(*problems)
    cases = {skill: catalog.tests.get_trigger_cases(skill) for skill in catalog.selected}
    if not any(cases.values()):
        raise UsageError(
            f"there is no trigger case for {format_list(skill.name for skill in cases)}",
            "Write them in evals/SKILL/trigger-cases.json; `skill-tiers init SKILL` starts one.",
        )
    return filter_cases(cases, catalog.settings.behavioral, catalog.settings.root)


def group_cases_by_task(cases: Sequence[PreparedCase]) -> dict[str, SharedTask]:
    """Group `cases` by their task's hash, so that a prompt of several skills is paid for once."""
    tasks: dict[str, SharedTask] = {}
    for prepared in cases:
        turns = prepared.task.conversations[0]
        task = structs.replace(
            prepared.task,
            conversations=(turns,),
            stop_on_load=True,
            max_model_calls=MAX_MODEL_CALLS_PER_TURN * len(turns),
        )
        task_hash = compute_hash(structs.replace(task, timeout=0))
        tasks.setdefault(task_hash, SharedTask(task, [])).cases.append(prepared.case)
    return tasks


def build_trigger_trials(
    tasks: Mapping[str, SharedTask],
    installed: tuple[InstalledSkill, ...],
    config: RunConfig,
    shard_count: int = 1,
) -> Iterator[TriggerTrial]:
    """Yield a trial for each repeat, task and agent, dealt to the shards in turn."""
    repeat_count = config.behavioral.repeat
    validate_trial_count(repeat_count * len(tasks) * len(config.agents))
    catalog_hash = compute_hash(installed)
    combinations = product(range(1, repeat_count + 1), tasks, config.agents)
    for index, (repeat, task_hash, agent) in enumerate(combinations):
        task, cases = tasks[task_hash]
        key = TrialKey(
            case=task_hash,
            agent=agent.label,
            arm=WITH_SKILL,
            repeat=repeat,
            id=compute_hash(task_hash, catalog_hash, config.get_trial_id_inputs(agent), repeat),
            shard=index % shard_count + 1,
        )
        yield TriggerTrial(
            key=key,
            name=f"triggers/{cases[0].skill}/{cases[0].id}/{agent.label}/{repeat}",
            agent=agent,
            task=structs.replace(task, skills=installed),
            script=_build_script(cases, installed),
        )


def _build_script(cases: Sequence[Case], installed: Sequence[InstalledSkill]) -> CaseScript:
    """Return the rehearsal script that loads the skill which the prompt of `cases` is for."""
    case = max(cases, key=lambda case: bool(case.should_trigger))
    name = case.skill if case.should_trigger else case.expected_skill
    return build_case_script(case, next((each for each in installed if each.name == name), None))


def _build_labels(
    tasks: Mapping[str, SharedTask], lexical: Sequence[Routing]
) -> dict[str, tuple[TriggerLabel, ...]]:
    predictions = {
        (row.skill, row.prompt, row.should_trigger): row.as_labelled == row.should_trigger
        for row in lexical
        if not (row.advisory or row.not_judged)
    }

    def build_label(case: Case) -> TriggerLabel:
        skill, should_trigger = escape_surrogates(case.skill), bool(case.should_trigger)
        prompt = sanitize_report_text(case.prompt)
        return TriggerLabel(
            skill=skill,
            case=escape_surrogates(case.id),
            prompt=prompt,
            should_trigger=should_trigger,
            expected_skill=None if should_trigger else case.expected_skill,
            lexical=predictions.get((skill, prompt, should_trigger)),
        )

    return {task_hash: tuple(map(build_label, each.cases)) for task_hash, each in tasks.items()}


def _build_notes(
    catalog: Catalog, cases: Mapping[Skill, Sequence[Case]], settings: BehavioralSettings
) -> list[str]:
    defaults = BehavioralSettings()
    notes = {
        "not used with --triggers": [
            flag
            for field, flag in _TASK_ONLY_FLAGS.items()
            if getattr(settings, field) != getattr(defaults, field)
        ],
        "no case to run": [skill.name for skill in catalog.selected if skill not in cases],
        "unreadable, so not installed": [
            skill.name for skill in catalog.skills if skill.parse_error
        ],
    }
    return [f"{label}: {format_list(names)}" for label, names in notes.items() if names]
