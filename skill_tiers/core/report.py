"""`Report`, which every command returns, and the rows that all tiers share."""

from collections.abc import Sequence

from msgspec import Struct, structs

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.results.activations import Activation, ActivationSummary
from skill_tiers.core.results.capabilities import SkillCapabilities
from skill_tiers.core.results.changes import ReroutedPrompt, SkillChange, WeakenedCheck
from skill_tiers.core.results.comparisons import Comparison
from skill_tiers.core.results.generations import Generation
from skill_tiers.core.results.iteration_comparisons import IterationComparison
from skill_tiers.core.results.listings import Listing
from skill_tiers.core.results.mutations import Mutation, MutationRun
from skill_tiers.core.results.optimizations import Optimization, OptimizationTrial
from skill_tiers.core.results.routing import Routing, SimilarSkillPair, SkillRouting
from skill_tiers.core.results.scripts import ScriptCoverage, ScriptResult
from skill_tiers.core.results.skipped import SkippedSkill
from skill_tiers.core.results.trials import Iteration, TrialResult


class TierResult(Struct, frozen=True):
    tier: str
    summary: str
    """What was checked, such as "3 skills, 41 files"."""
    outcome: Outcome = Outcome.PASSED
    applicable: bool = True
    """False where there was nothing to do, which is not the same as having passed."""
    seconds: float = 0.0
    strict: bool = False
    """Whether warnings count as failures."""
    new_since: str = ""
    """The git ref that its findings were compared with, if any."""


class SkillEntry(Struct, frozen=True):
    name: str
    path: str
    description: str = ""


class CaseEntry(Struct, frozen=True):
    skill: str
    id: str
    checks: int
    should_trigger: bool | None = None
    path: str = ""
    line: int = 1


class SkillTests(Struct, frozen=True):
    """The drop-in tests that were found for a skill."""

    skill: str
    path: str
    files: tuple[str, ...]
    trigger_cases: int
    tasks: int
    scripts: int


class RuleEntry(Struct, frozen=True):
    name: str
    tier: str
    severity: Severity
    doc: str


class Report(Struct, frozen=True, kw_only=True):
    version: int = 1
    outcome: Outcome = Outcome.PASSED
    tiers: list[TierResult] = []
    skills: list[SkillEntry] = []
    skipped_skills: list[SkippedSkill] = []
    tests: list[SkillTests] = []
    rules: list[RuleEntry] = []
    findings: list[Finding] = []
    fixed_findings: list[Finding] = []
    skill_changes: list[SkillChange] = []
    rerouted_prompts: list[ReroutedPrompt] = []
    weakened_checks: list[WeakenedCheck] = []
    abilities: list[SkillCapabilities] = []
    routing: list[Routing] = []
    skill_routing: list[SkillRouting] = []
    neighbours: list[SimilarSkillPair] = []
    scripts: list[ScriptResult] = []
    script_coverage: list[ScriptCoverage] = []
    listings: list[Listing] = []
    cases: list[CaseEntry] = []
    iterations: list[Iteration] = []
    trials: list[TrialResult] = []
    comparisons: list[Comparison] = []
    iteration_comparisons: list[IterationComparison] = []
    mutation_runs: list[MutationRun] = []
    mutations: list[Mutation] = []
    activations: list[Activation] = []
    activation_summaries: list[ActivationSummary] = []
    generations: list[Generation] = []
    optimizations: list[Optimization] = []
    optimization_trials: list[OptimizationTrial] = []


def combine_reports(reports: Sequence[Report]) -> Report:
    """Concatenate `reports`, with the worst outcome. Repeated skills and cases appear once."""
    sections = {
        name: [row for report in reports for row in getattr(report, name)]
        for name, value in structs.asdict(Report()).items()
        if isinstance(value, list)
    }
    for name in ("skills", "skipped_skills", "cases"):
        sections[name] = list(dict.fromkeys(sections[name]))
    outcome = Outcome.get_worst(report.outcome for report in reports)
    return structs.replace(Report(outcome=outcome), **sections)
