"""Build one `Comparison` for each skill and agent of a run."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from skill_tiers.behavioral.verdicts.advice import build_advice, compute_token_overhead
from skill_tiers.behavioral.verdicts.agent_trials import AgentTrials
from skill_tiers.behavioral.verdicts.deltas import compute_deltas
from skill_tiers.behavioral.verdicts.gates import evaluate_gates
from skill_tiers.behavioral.verdicts.statistics import (
    Correction,
    compute_holm_correction,
    compute_rate,
)
from skill_tiers.core.errors import Outcome
from skill_tiers.core.results.comparisons import (
    ArmTotals,
    CaseGateConfig,
    Comparison,
    Rate,
    RunGateConfig,
)
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, TrialResult
from skill_tiers.core.transcript import Usage


class SkillTrials(NamedTuple):
    """The trials of one skill on all agents, and the gates that apply to them."""

    trials: Iterable[TrialResult]
    cases: Sequence[CaseGateConfig]
    config: RunGateConfig


def compare_skills(skills: Sequence[SkillTrials]) -> list[list[Comparison]]:
    """Return, for each of `skills`, a comparison per agent. The order of trials has no effect.

    Pass all the skills of a run: regressions are tested together, with Holm's correction.
    """
    groups_by_skill = [list(_group_by_agent(skill)) for skill in skills]
    p_values = [
        pairing.counts.compute_regression_p_value(group.alpha)
        for groups in groups_by_skill
        for group in groups
        for pairing in group.pairings
        if pairing.is_gated
    ]
    correction = compute_holm_correction(p_values)
    return [
        _mark_most_and_least_helped([_compare_arms(group, correction) for group in groups])
        for groups in groups_by_skill
    ]


def _group_by_agent(skill: SkillTrials) -> Iterator[AgentTrials]:
    cases = {case.id: case for case in skill.cases}
    case_indices = {case_id: index for index, case_id in enumerate(cases)}
    trials = sorted(skill.trials, key=lambda t: (t.agent, case_indices[t.case], t.arm, t.repeat))
    for _, agent_trials in groupby(trials, key=lambda trial: trial.agent):
        yield AgentTrials(list(agent_trials), cases, skill.config)


def _compare_arms(group: AgentTrials, correction: Correction) -> Comparison:
    arms = [_compute_arm_totals(group, arm) for arm in group.arms]
    deltas = compute_deltas(group, correction)
    gates = tuple(evaluate_gates(group, deltas))
    first_trial, token_overhead = group.trials[0], compute_token_overhead(group)
    ungated_outcome = Outcome.PASSED if {*group.arms} <= {*BASELINES} else Outcome.ERRORED
    return Comparison(
        skill=group.cases[first_trial.case].skill,
        agent=first_trial.agent,
        outcome=Outcome.get_worst(gate.outcome for gate in gates) if gates else ungated_outcome,
        arms=tuple(arms),
        deltas=tuple(deltas),
        gates=gates,
        advice=tuple(build_advice(group, arms)),
        token_overhead=token_overhead.difference if token_overhead else None,
    )


def _compute_arm_totals(group: AgentTrials, arm: str) -> ArmTotals:
    def compute_true_rate(values: list[bool]) -> Rate:
        return compute_rate(sum(values), len(values), group.alpha, weight)

    trials = [trial for trial in group.trials if trial.arm == arm]
    graded = [trial for trial in trials if trial.status != "errored"]
    weight = group.compute_mean_weight([trial.case for trial in graded])
    loaded = [trial for trial in graded if trial.skill_loaded]
    verdicts = [*trial.checks for trial in graded]
    return ArmTotals(
        arm=arm,
        passed=compute_true_rate([trial.status == "passed" for trial in graded]),
        loaded=compute_true_rate([trial.skill_loaded for trial in graded]),
        passed_when_loaded=compute_true_rate([trial.status == "passed" for trial in loaded]),
        checks_passed=sum(verdict.status == "passed" for verdict in verdicts),
        checks_graded=len(verdicts),
        errors=len(trials) - len(graded),
        reused=sum(trial.reused for trial in trials),
        usage=sum((trial.usage for trial in trials), Usage()),
        judge_usage=sum((trial.judge_usage for trial in trials), Usage()),
        seconds=math.fsum(trial.seconds for trial in trials),
    )


def _mark_most_and_least_helped(comparisons: list[Comparison]) -> list[Comparison]:
    """Set `helped` on the agents with the largest and the smallest delta for one skill."""
    gains = {
        comparison.agent: delta.value
        for comparison in comparisons
        for delta in comparison.deltas
        if delta.arm == WITH_SKILL and delta.value is not None
    }
    if len(set(gains.values())) < 2:
        return comparisons
    labels: dict[float | None, str] = {max(gains.values()): "most", min(gains.values()): "least"}
    return [structs.replace(c, helped=labels.get(gains.get(c.agent))) for c in comparisons]
