"""Pair the `with_skill` trials of two iterations, and compute what changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from msgspec import structs

from skill_tiers.behavioral.rows import build_trial_result
from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials
from skill_tiers.behavioral.verdicts.deltas import compute_delta, format_points
from skill_tiers.behavioral.verdicts.statistics import Correction, get_alpha
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.comparisons import Delta, RunGateConfig
from skill_tiers.core.results.iteration_comparisons import (
    CaseChange,
    CaseComparison,
    IterationComparison,
)
from skill_tiers.core.results.trials import OLD_SKILL, WITH_SKILL, TrialResult
from skill_tiers.store import Store, StoredIteration

_CHANGE_BY_PASSING: dict[tuple[bool, bool], CaseChange] = {
    (False, True): "fixed",
    (True, False): "broken",
    (True, True): "passing",
    (False, False): "failing",
}
"""By whether the case passes in the old iteration, and in the new."""


@dataclass(frozen=True)
class AgentIteration:
    """The `with_skill` trials of one agent in one iteration."""

    iteration: StoredIteration
    agent: str
    trials: Sequence[TrialResult]

    @property
    def name(self) -> str:
        return f"iteration {self.iteration.number}"

    @property
    def model(self) -> str:
        return self.iteration.manifest.agent_models[self.agent]

    @property
    def alpha(self) -> float:
        """The significance level of its last analysis, which is lower if it stopped early."""
        manifest = self.iteration.manifest
        planned_count = manifest.gate_config.repeat
        return get_alpha(manifest.last_repeats.get(self.agent, planned_count), planned_count)

    @cached_property
    def graded_by_case(self) -> dict[str, list[TrialResult]]:
        trials = defaultdict(list)
        for trial in self.trials:
            if trial.status != "errored":
                trials[trial.case].append(trial)
        return dict(trials)


def find_previous_iteration(iteration: StoredIteration) -> StoredIteration | None:
    """Return the last unsharded iteration before `iteration` that graded a trial of its skill."""
    history = Store(iteration.path.parent.parent).iter_history(iteration.manifest)
    earlier = (each for each in history if each.number < iteration.number)
    return next(filter(has_graded_trials, earlier), None)


def has_graded_trials(iteration: StoredIteration) -> bool:
    """Return whether `iteration` is no shard, and ended with a graded `with_skill` trial."""
    manifest = iteration.manifest
    return not manifest.shard and any(each.arm == WITH_SKILL for each in manifest.arm_summaries)


def load_skill_trials(iteration: StoredIteration, root: Path) -> list[TrialResult]:
    keys = (key for key in iteration.manifest.required_keys if key.arm == WITH_SKILL)
    return [result for key in keys if (result := build_trial_result(iteration, key, root))]


def match_agents(
    old: StoredIteration,
    new: StoredIteration,
    old_trials: Sequence[TrialResult],
    new_trials: Sequence[TrialResult],
) -> list[tuple[AgentIteration, AgentIteration]]:
    """Pair the agents by label. If each iteration has one, those are paired whatever they are."""

    def split_by_agent(
        iteration: StoredIteration, trials: Sequence[TrialResult]
    ) -> dict[str, AgentIteration]:
        own = [trial for trial in trials if trial.arm == WITH_SKILL]
        return {
            agent: AgentIteration(iteration, agent, [each for each in own if each.agent == agent])
            for agent in iteration.manifest.agent_models
        }

    old_sides, new_sides = split_by_agent(old, old_trials), split_by_agent(new, new_trials)
    if len(old_sides) == len(new_sides) == 1:
        return list(zip(old_sides.values(), new_sides.values(), strict=True))
    return [(old_sides[agent], side) for agent, side in new_sides.items() if agent in old_sides]


def compare_agent_iterations(old: AgentIteration, new: AgentIteration) -> IterationComparison:
    exclusions = _find_excluded_cases(old, new)
    excluded_ids = {*case_ids for case_ids in exclusions.values()}
    case_ids = [case for case in new.iteration.manifest.cases if case not in excluded_ids]
    cases = tuple(_compare_case(case, old, new) for case in case_ids)
    notes = [f"Left out, {why}: case {format_list(ids)}." for why, ids in exclusions.items()]
    row = IterationComparison(
        skill=new.iteration.manifest.skill.name,
        agent=new.agent,
        model=new.iteration.manifest.model_source,
        old_iteration=old.iteration.number,
        new_iteration=new.iteration.number,
        fixed=tuple(case.case for case in cases if case.change == "fixed"),
        broken=tuple(case.case for case in cases if case.change == "broken"),
        cases=cases,
        delta=_compute_paired_delta(case_ids, old, new) if cases else None,
        old_tokens=_compute_mean_tokens(case_ids, old),
        new_tokens=_compute_mean_tokens(case_ids, new),
        summary="",
        notes=(*notes, *_describe_other_changes(old, new)),
    )
    return structs.replace(row, summary=_format_summary(row, len(excluded_ids), old, new))


def _find_excluded_cases(old: AgentIteration, new: AgentIteration) -> dict[str, list[str]]:
    """Return the ids of the cases that cannot be compared, by the reason."""
    old_cases, new_cases = old.iteration.manifest.cases, new.iteration.manifest.cases
    exclusions = defaultdict(list)
    for case in new_cases | old_cases:
        if case not in old_cases or case not in new_cases:
            reason = f"because only {(new if case in new_cases else old).name} has it"
        elif old_cases[case].inputs_hash != new_cases[case].inputs_hash:
            reason = "because its prompt or files differ"
        elif old_cases[case].rubric_hash != new_cases[case].rubric_hash:
            reason = "because its checks or judge differ (`grade --iteration N` updates them)"
        elif case not in old.graded_by_case or case not in new.graded_by_case:
            reason = f"because {(new if case in old.graded_by_case else old).name} graded no trial"
        else:
            continue
        exclusions[reason].append(case)
    return exclusions


def _compare_case(case: str, old: AgentIteration, new: AgentIteration) -> CaseComparison:
    old_passes, new_passes = (
        [trial.status == "passed" for trial in side.graded_by_case[case]] for side in (old, new)
    )
    return CaseComparison(
        case=case,
        change=_CHANGE_BY_PASSING[all(old_passes), all(new_passes)],
        old_passed=sum(old_passes),
        old_graded=len(old_passes),
        new_passed=sum(new_passes),
        new_graded=len(new_passes),
    )


def _compute_paired_delta(
    case_ids: Sequence[str], old: AgentIteration, new: AgentIteration
) -> Delta:
    cases = {case: new.iteration.manifest.cases[case].gate_config for case in case_ids}
    trials = [*new.trials, *(structs.replace(trial, arm=OLD_SKILL) for trial in old.trials)]
    group = AgentTrials([trial for trial in trials if trial.case in cases], cases, RunGateConfig())
    pairing = replace(group.pairings[0], arm=new.name, baseline=old.name)
    return compute_delta(pairing, min(old.alpha, new.alpha), Correction())


def _compute_mean_tokens(case_ids: Sequence[str], side: AgentIteration) -> int | None:
    """Return the mean over `case_ids` of each one's mean, so that repeats carry no weight."""
    usages = [[trial.usage for trial in side.graded_by_case[case]] for case in case_ids]
    if not usages or not all(usage.measured for own in usages for usage in own):
        return None
    return round(fmean(fmean(usage.tokens for usage in own) for own in usages))


def _describe_other_changes(old: AgentIteration, new: AgentIteration) -> Iterator[str]:
    """Yield what may explain a delta, other than an edit of the skill."""
    if (old.agent, old.model) != (new.agent, new.model):
        yield f"The agent was {old.agent} on {old.model}, and is {new.agent} on {new.model}."
    elif old.trials and new.trials and old.trials[0].versions.agent != new.trials[0].versions.agent:
        old_version, new_version = (side.trials[0].versions.agent for side in (old, new))
        yield f"The agent's version was {old_version}, and is {new_version}."
    old_manifest, new_manifest = old.iteration.manifest, new.iteration.manifest
    if old_manifest.skill.path != new_manifest.skill.path:
        yield f"The skill was at {old_manifest.skill.path}, and is at {new_manifest.skill.path}."
    for side in (old, new):
        keys = side.iteration.manifest.required_keys
        if len(side.trials) < sum((key.agent, key.arm) == (side.agent, WITH_SKILL) for key in keys):
            yield f"The run of {side.name} is unfinished."


def _format_summary(
    row: IterationComparison, excluded_count: int, old: AgentIteration, new: AgentIteration
) -> str:
    label = old.name
    if (old.agent, old.model) != (new.agent, new.model):
        label += f" ({old.agent} on {old.model})"
    delta = row.delta
    if delta is None:
        return f"against {label}: no case has the same inputs and checks, and a result, in both"
    clauses = [
        ", ".join(
            f"{len(ids):,} {change}" + (f" (case {format_list(ids, max_items=4)})" if ids else "")
            for change, ids in (("fixed", row.fixed), ("broken", row.broken))
        )
    ]
    if delta.value is not None:
        clauses.append(
            f"{format_points(delta.value)} points ({format_points(delta.low)} to "
            f"{format_points(delta.high)}), {delta.direction}"
        )
    if row.old_tokens is not None and row.new_tokens is not None:
        clauses.append(f"{row.new_tokens - row.old_tokens:+,} tokens per trial")
    if excluded_count:
        clauses.append(f"{format_count(excluded_count, 'case')} left out")
    return f"against {label}: {'; '.join(clauses)}"
