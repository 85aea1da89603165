"""Build the report of `optimize`."""

from collections.abc import Sequence
from pathlib import Path

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding
from skill_tiers.core.report import Report, SkillEntry, TierResult, combine_reports
from skill_tiers.core.results.optimizations import Optimization, OptimizationTrial
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.store import StoredIteration
from skill_tiers.store.optimizations import OptimizationManifest

COMMAND = "optimize"


def build_optimization_report(
    skill: SkillEntry,
    result: Optimization,
    trials: Sequence[OptimizationTrial] = (),
    findings: Sequence[Finding] = (),
) -> Report:
    """Return the report of one run. Each of `findings` is an error that kept it from finishing."""
    parts = [
        f"the {result.part} of {skill.name} is {result.outcome}"
        if result.outcome != "inconclusive"
        else f"inconclusive for the {result.part} of {skill.name}",
        "applied" * result.applied,
        format_usage(result.usage) if result.usage.tokens else "",
    ]
    outcome = Outcome.PASSED if result.is_complete else Outcome.ERRORED
    was_run = any(candidate.validation_rate is not None for candidate in result.candidates)
    summary = ", ".join(filter(None, parts))
    return Report(
        outcome=outcome,
        tiers=[TierResult(COMMAND, summary, outcome, applicable=was_run or bool(trials))],
        skills=[skill],
        findings=list(findings),
        optimizations=[result],
        optimization_trials=list(trials),
    )


def build_stored_optimization_report(
    iterations: Sequence[StoredIteration[OptimizationManifest]], root: Path
) -> Report:
    """Return the results of those `iterations` whose run has ended."""
    manifests = [iteration.manifest for iteration in iterations]
    return combine_reports(
        [build_optimization_report(each.skill, each.result) for each in manifests if each.result]
    )
