"""Estimate what the pending trials of a plan will cost, and compare that with the caps."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from skill_tiers import checks
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.running.resume import ResumePlan
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.core.formatting import format_count
from skill_tiers.core.gateway import Tokens
from skill_tiers.core.results.usage_formatting import format_cost, format_usage
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.providers.endpoints import Caller
from skill_tiers.gateway.spending.prices import compute_usage
from skill_tiers.store.manifests import ArmSummary, SkillManifest

# Assumed tokens of a short and of a long trial. An agent CLI sends a large prompt in each call.
_BUILTIN_AGENT_TOKENS = Tokens(2_000, 200), Tokens(60_000, 3_000, cached=40_000)
_CLI_AGENT_TOKENS = Tokens(30_000, 500, cached=15_000), Tokens(500_000, 8_000, cached=430_000)
_JUDGE_TOKENS = Tokens(1_500, 200), Tokens(15_000, 1_000)


class _UsageRange(NamedTuple):
    """One caller's part of a trial, or all of a trial that an earlier run measured."""

    low: Usage
    high: Usage


def format_estimate(
    plans: Sequence[ResumePlan[SkillManifest, GradedTrial]], config: RunConfig
) -> str:
    """Return the estimate from earlier runs, or a range where some trials have none."""
    pending = [*_iter_pending_trials(plan) for plan in plans][: config.behavioral.max_trials]
    ranges = [*_estimate_trial(trial, summary, config) for trial, summary in pending]
    lows, highs = zip(*ranges, strict=True)
    low, high = sum(lows, Usage()), sum(highs, Usage())
    if unknown_count := sum(summary is None for _, summary in pending):
        cost = format_cost(high)
        if high.cost_usd is not None:
            cost = f"{format_cost(low)} to {cost}"
        text = (
            f"roughly {low.tokens:,} to {high.tokens:,} tokens, {cost}, "
            f"with no earlier run of {format_count(unknown_count, 'trial')}"
        )
    else:
        text = f"about {format_usage(low)}, from earlier runs"
    for usages, verb in ((lows, "will not"), (highs, "may not")):
        if cap := _find_exceeded_cap(usages, config):
            return f"{text}; the cap {verb} cover it: raise {cap}"
    return text


def _iter_pending_trials(
    plan: ResumePlan[SkillManifest, GradedTrial],
) -> Iterator[tuple[GradedTrial, ArmSummary | None]]:
    """Yield each pending trial with the latest totals of its agent, model and arm."""
    latest = {
        (summary.agent, iteration.manifest.agent_models[summary.agent], summary.arm): summary
        for iteration in reversed(plan.history)
        for summary in iteration.manifest.arm_summaries
        if summary.usage.measured and summary.usage.tokens
    }
    for trial in plan.pending_trials:
        yield trial, latest.get((trial.agent.label, trial.agent.model, trial.arm.name))


def _estimate_trial(
    trial: GradedTrial, summary: ArmSummary | None, config: RunConfig
) -> Iterator[_UsageRange]:
    def price_tokens(caller: Caller, tokens: tuple[Tokens, Tokens]) -> _UsageRange:
        endpoint = config.endpoints[caller]
        return _UsageRange(*map(partial(compute_usage, endpoint.provider, endpoint.model), tokens))

    if summary:
        cost = summary.usage.cost_usd and summary.usage.cost_usd / summary.graded
        mean = Usage(round(summary.usage.tokens / summary.graded), cost_usd=cost)
        yield _UsageRange(mean, mean)
        return
    agent = trial.agent
    yield price_tokens(
        agent.caller, _BUILTIN_AGENT_TOKENS if agent.is_builtin else _CLI_AGENT_TOKENS
    )
    if checks.needs_judge(trial.rubric.case):
        judges = (caller for caller in config.endpoints if caller.role == "judge")
        yield from (price_tokens(caller, _JUDGE_TOKENS) for caller in judges)


def _find_exceeded_cap(usages: Sequence[Usage], config: RunConfig) -> str | None:
    """Return the flag of a cap that `usages` exceed. Only unpriced tokens count as tokens."""
    settings = config.behavioral
    if sum(usage.cost_usd or 0.0 for usage in usages) > settings.max_cost:
        return "--max-cost"
    if sum(usage.tokens for usage in usages if usage.cost_usd is None) > settings.max_tokens:
        return "--max-tokens"
    return None
