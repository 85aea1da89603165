"""Build every trial of the task cases, with the manifest of each skill."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path

from msgspec import structs

from skill_tiers import checks
from skill_tiers.behavioral.confirmation import PlanLine
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.judges import Judge, select_judges
from skill_tiers.behavioral.planning.arms import ArmBuilder, SkillCache
from skill_tiers.behavioral.planning.cases import (
    PreparedCase,
    prepare_cases,
    select_task_cases,
    validate_support,
)
from skill_tiers.behavioral.planning.skills import describe_omissions
from skill_tiers.behavioral.planning.trials import GradedTrialBuilder
from skill_tiers.behavioral.run_config import (
    RunConfig,
    build_run_config,
    resolve_agents,
)
from skill_tiers.behavioral.shards import parse_shard
from skill_tiers.behavioral.trial import GradedTrial, validate_trial_count
from skill_tiers.behavioral.verdicts import MIN_REPEATS
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem
from skill_tiers.core.report import SkillEntry
from skill_tiers.core.results.comparisons import RunGateConfig
from skill_tiers.core.results.trials import BASELINES
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.skill import Skill
from skill_tiers.settings import Settings
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store.manifests import Shard, SkillManifest


@dataclass(frozen=True)
class SkillPlan:
    skill: Skill
    manifest: SkillManifest
    trials: list[GradedTrial]
    """This shard's, by repeat, case, agent and arm, so that a run cut short has whole pairs."""
    omission_lines: list[PlanLine]
    cases: Sequence[PreparedCase]
    arms: ArmBuilder


@dataclass(frozen=True)
class TaskPlan:
    config: RunConfig
    skills: list[SkillPlan]
    untested_skills: list[str]
    """The selected skills that have no case to run."""
    diagnostics: list[Problem]
    """Ignored keys in the eval files, and cases that belong to no skill."""


def build_task_plan(catalog: Catalog, settings: Settings) -> TaskPlan:
    behavioral = settings.behavioral
    if behavioral.no_baseline and behavioral.baseline != "none":
        raise UsageError("--baseline and --no-baseline contradict each other", "Choose one.")
    if behavioral.no_baseline and behavioral.baseline_only:
        raise UsageError("--baseline-only and --no-baseline contradict each other", "Choose one.")
    shard_number, shard_count = parse_shard(behavioral.shard)
    cases = select_task_cases(catalog, catalog.selected)
    all_cases = [*own for own in cases.values()]
    agents = resolve_agents(settings)
    validate_trial_count(len(all_cases) * len(agents) * behavioral.repeat * 2)
    judges: Sequence[Judge] = ()
    if any(map(checks.needs_judge, all_cases)):
        judges = select_judges(settings, [agent.model for agent in agents])
    config = build_run_config(settings, agents, judges)

    cache, shard_numbers = SkillCache(catalog), cycle(range(1, shard_count + 1))
    plans = []
    for skill, own_cases in cases.items():
        prepared = prepare_cases(catalog, skill, own_cases, config)
        arms = ArmBuilder(cache, skill, behavioral, behavioral.baseline_only)
        trials = build_graded_trials(arms, prepared, config, shard_numbers)
        manifest = _build_manifest(arms, prepared, trials, config)
        omission_lines = describe_omissions(catalog, skill, (each.omissions for each in prepared))
        plans.append(SkillPlan(skill, manifest, trials, list(omission_lines), prepared, arms))
    if behavioral.shard:
        manifests = [plan.manifest for plan in plans]
        plan_hash = compute_hash([(m.trial_keys, m.cases, m.gate_config) for m in manifests])
        shard = Shard(shard_number, shard_count, plan_hash, len(plans))
        plans = [_select_shard(plan, shard) for plan in plans]
    untested = [skill.name for skill in catalog.selected if not catalog.tests.get_task_cases(skill)]
    diagnostics = [
        *catalog.tests.get_diagnostics(skill) for skill in cases
    ] + catalog.tests.get_orphan_diagnostics()
    return TaskPlan(config, plans, untested, [each.problem for each in diagnostics])


def build_graded_trials(
    arms: ArmBuilder, cases: Sequence[PreparedCase], config: RunConfig, shard_numbers: Iterator[int]
) -> list[GradedTrial]:
    """Return a trial for each repeat, case, agent and arm. A case's arms share one shard number."""
    builder = GradedTrialBuilder(arms.under_test, config)
    arms_by_case = {prepared.case.id: arms.list_arms(prepared.case) for prepared in cases}
    repeats, trials = range(1, config.behavioral.repeat + 1), []
    for repeat, prepared, agent in product(repeats, cases, config.agents):
        shard_number = next(shard_numbers)
        trials += [
            builder.build_trial(prepared, agent, arm, repeat, shard_number)
            for arm in arms_by_case[prepared.case.id]
        ]
    validate_support((t.rubric.case, t.agent, t.task) for t in trials if t.key.repeat == 1)
    return trials


def may_stop_early(settings: BehavioralSettings) -> bool:
    """Return whether repeats can be skipped once the gate's outcome is decided.

    A shard has too few trials to decide it, and a recording must serve any gate.
    """
    needs_all_repeats = settings.shard or settings.record or settings.replay
    return settings.early_stop and settings.repeat > MIN_REPEATS and not needs_all_repeats


def build_skill_entry(skill: Skill, root: Path) -> SkillEntry:
    path = format_path(skill.folder, root)
    return SkillEntry(skill.name, path, redact_secrets(skill.description))


def override_gates(manifest: SkillManifest, settings: BehavioralSettings) -> SkillManifest:
    """Return `manifest` with the `min_pass` and `min_delta` of `settings`, where they are set."""
    thresholds = {"min_pass": settings.min_pass, "min_delta": settings.min_delta}
    overrides = {name: value for name, value in thresholds.items() if value is not None}
    gate_config = structs.replace(manifest.gate_config, **overrides)
    manifest = structs.replace(manifest, gate_config=gate_config)
    _validate_min_delta(manifest)
    return manifest


def _build_manifest(
    arms: ArmBuilder,
    cases: Sequence[PreparedCase],
    trials: Sequence[GradedTrial],
    config: RunConfig,
) -> SkillManifest:
    settings = config.behavioral
    manifest = SkillManifest(
        skill=build_skill_entry(arms.skill, config.settings.root),
        skill_version=arms.with_skill.version,
        model_source=config.model_source,
        started=time.time(),
        agent_models=config.agent_models,
        judge=next(iter(config.judge_labels), None),
        other_judges=config.judge_labels[1:],
        urls=config.urls,
        baseline_commit=arms.baseline_commit,
        gate_config=RunGateConfig(
            min_pass=settings.min_pass, min_delta=settings.min_delta, repeat=settings.repeat
        ),
        cases={prepared.case.id: prepared.stored for prepared in cases},
        trial_keys=tuple(trial.key for trial in trials),
    )
    _validate_min_delta(manifest)
    return manifest


def _validate_min_delta(manifest: SkillManifest) -> None:
    has_baseline = any(key.arm in BASELINES for key in manifest.trial_keys)
    if manifest.gate_config.min_delta is not None and not has_baseline:
        raise UsageError(
            f"--min-delta needs a baseline, and {manifest.skill.name} has none",
            "Drop --min-delta, or else --no-baseline and the eval file's `baseline: false`.",
        )


def _select_shard(plan: SkillPlan, shard: Shard) -> SkillPlan:
    trials = [trial for trial in plan.trials if trial.key.shard == shard.number]
    return replace(plan, manifest=structs.replace(plan.manifest, shard=shard), trials=trials)
