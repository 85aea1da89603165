"""The steps that all tiers share: selection, suppressions, baselines and outcome."""

import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.commands.inventory import (
    add_selection_details,
    build_case_entries,
    build_skill_entries,
)
from skill_tiers.commands.known_rules import validate_rule_names
from skill_tiers.commands.skill_paths import assign_skill_paths
from skill_tiers.core.errors import InvalidFileError, Outcome, UsageError
from skill_tiers.core.findings import Finding
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.rules.baseline import BASELINE_FILE_NAME, TierBaseline
from skill_tiers.rules.folding import fold_catalog_wide_findings
from skill_tiers.rules.policy import apply_suppressions, compute_outcome, group_duplicates
from skill_tiers.rules.rule import (
    INVALID_INPUT,
    RULE_REGISTRY,
    assign_unique_fingerprints,
    has_plugin_rules,
)
from skill_tiers.settings import Settings
from skill_tiers.settings.config import locate_setting
from skill_tiers.settings.option import STATIC_TIERS, TRIAL_COMMANDS
lazy from skill_tiers.catalog.base_revision import BaseRevision
lazy from skill_tiers.catalog.changes import SharedInput
lazy from skill_tiers.commands import review

type TierFunction = Callable[[Catalog, Settings], Report]

_log = logging.getLogger(__name__)


def run_tier(
    name: str, tier: TierFunction, catalog: Catalog, settings: Settings, *, plugins_loaded: bool
) -> Report:
    """Run `tier` on the selected skills, and apply the project's rule settings to its report."""
    validate_rule_names(settings, plugins_loaded=plugins_loaded)
    if settings.changed is not None:
        catalog = catalog.widen_selection(_get_shared_inputs(name, settings))
    if not catalog.named and name not in STATIC_TIERS:
        raise catalog.make_no_skill_error()
    if not _has_subjects(name, catalog):
        skill_count = format_count(len(catalog.named), "skill")
        summary = (
            skill_count
            if settings.changed is None
            else f"nothing changed since {settings.changed} in {skill_count}"
        )
        report = Report(tiers=[TierResult(name, summary, applicable=False)])
        return add_selection_details(report, catalog)

    has_all_rules = plugins_loaded or not settings.plugins
    report = _evaluate_tier(name, tier, catalog, settings, has_all_rules=has_all_rules)
    if name in STATIC_TIERS and not _is_prompt_query(name, settings) and catalog.base_revision:
        report = _compare_tier_with_base(name, tier, report, catalog, catalog.base_revision)
    findings = _condense_findings(report.findings, settings)
    outcomes = [report.outcome, compute_outcome(findings, strict=settings.strict)]
    if any(finding.rule == INVALID_INPUT and finding.is_active for finding in findings):
        outcomes.append(Outcome.INVALID)
    outcome = Outcome.get_worst(outcomes)
    skills = build_skill_entries(catalog)
    report = assign_skill_paths(structs.replace(report, findings=findings), skills, catalog)
    report = structs.replace(
        report,
        tiers=[_finalize_tier_result(result, outcome, settings) for result in report.tiers],
        skills=skills,
        cases=build_case_entries(catalog) if name == "lint" else report.cases,
    )
    return add_selection_details(report, catalog)


def _has_subjects(name: str, catalog: Catalog) -> bool:
    """Return whether the tier `name` has a skill to check or, for lint and scan, a plugin."""
    reads_plugins = name in ("lint", "scan")
    return bool(catalog.selected or (reads_plugins and catalog.installed_units.selected))


def _get_shared_inputs(name: str, settings: Settings) -> SharedInput:
    """Return what the tier `name` reads for every skill, besides the skill's own dependencies."""
    if name == "scripts":
        return SharedInput.PROJECT_FILES
    if name in TRIAL_COMMANDS and settings.behavioral.siblings:
        return SharedInput.SKILL_FILES
    runs_triggers = name == "behavioral" and settings.behavioral.triggers
    is_competitive = runs_triggers or name in ("trigger", "portability")
    return SharedInput.LISTING if is_competitive else SharedInput(0)


def _evaluate_tier(
    name: str, tier: TierFunction, catalog: Catalog, settings: Settings, *, has_all_rules: bool
) -> Report:
    """Return the report of `tier`, with the suppressions and the baseline file applied."""
    baseline, was_checked = None, _build_coverage_predicate(catalog)
    if _uses_baseline_file(name, catalog, settings):
        baseline = TierBaseline(name, settings.rule_config, was_checked, has_all_rules)
    report = tier(catalog, settings)
    findings = apply_suppressions(
        assign_unique_fingerprints(report.findings),
        name,
        settings.rule_config,
        was_checked,
        partial(locate_setting, settings, "rules", "suppress"),
    )
    if not baseline:
        return structs.replace(report, findings=findings)
    note = ""
    if settings.rules.record_findings:
        baseline.record(findings)
        note = f", recorded in {BASELINE_FILE_NAME}"
    elif settings.rules.prune_findings:
        note = f", {format_count(baseline.prune(findings), 'stale entry', 'stale entries')} pruned"
    tiers = [structs.replace(result, summary=result.summary + note) for result in report.tiers]
    return structs.replace(report, tiers=tiers, findings=baseline.apply(findings))


def _compare_tier_with_base(
    name: str, tier: TierFunction, report: Report, catalog: Catalog, base: BaseRevision
) -> Report:
    """Run `tier` on `base` too, and return `report` with the differences."""
    # A plugin's rule may read any file.
    base_catalog = base.select_counterparts(catalog, reuse_results=not has_plugin_rules())
    base_report = Report()
    if _has_subjects(name, base_catalog):
        try:
            base_report = _evaluate_tier(
                name, tier, base_catalog, base_catalog.settings, has_all_rules=False
            )
        except InvalidFileError as error:
            cause = str(error).replace(str(base.directory), "")
            _log.warning("%s cannot run on %s, so every finding is new: %s", name, base.ref, cause)
    report = review.compare_with_base(report, base_report, base, catalog.settings.root)
    return structs.replace(
        report,
        tiers=[structs.replace(result, new_since=base.ref) for result in report.tiers],
        fixed_findings=group_duplicates(report.fixed_findings),
    )


def _condense_findings(findings: list[Finding], settings: Settings) -> list[Finding]:
    findings = group_duplicates(findings)
    return findings if settings.verbose else fold_catalog_wide_findings(findings)


def _is_prompt_query(name: str, settings: Settings) -> bool:
    """Return whether the tier `name` only ranks the skills for --prompt, and checks nothing."""
    return name == "trigger" and settings.trigger.prompt is not None


def _uses_baseline_file(name: str, catalog: Catalog, settings: Settings) -> bool:
    """Return whether the tier `name` reads the baseline file. Raises if it is written in vain.

    The file is ignored inside a skill, so that a skill cannot accept its own findings.
    """
    if name in TRIAL_COMMANDS or _is_prompt_query(name, settings):
        return False
    if not settings.no_config and not catalog.is_root_inside_skill:
        return True
    if settings.rules.record_findings or settings.rules.prune_findings:
        cause = "--no-config ignores it" if settings.no_config else "the root is inside a skill"
        raise UsageError(
            f"{BASELINE_FILE_NAME} would not be read: {cause}",
            "Run this from a directory above the skills, without --no-config.",
        )
    return False


def _finalize_tier_result(result: TierResult, outcome: Outcome, settings: Settings) -> TierResult:
    """Return `result` with `outcome`, and with the disabled and lowered rules in its summary.

    They are counted so that a config cannot make a tier pass unnoticed.
    """
    config = settings.rule_config
    rules = [
        rule
        for rule in RULE_REGISTRY.values()
        if result.tier in rule.tiers and rule.is_applicable(config)
    ]
    disabled_count = sum(not rule.is_enabled(config) for rule in rules)
    lowered_count = sum(
        settings.rules.severity.get(rule.name, rule.severity).weight > rule.severity.weight
        for rule in rules
    )
    notes = [
        f"{format_count(n, 'rule')} {state}"
        for n, state in [(disabled_count, "off"), (lowered_count, "lowered")]
        if n
    ]
    return structs.replace(
        result,
        summary=", ".join([result.summary, *notes]),
        outcome=Outcome.get_worst([result.outcome, outcome]),
        strict=settings.strict,
        applicable=result.applicable and not (rules and disabled_count == len(rules)),
    )


def _build_coverage_predicate(catalog: Catalog) -> Callable[[Path], bool]:
    """Return a function that says whether a run on the selected skills covers a path."""

    @cache
    def get_covered_paths() -> set[Path]:
        root, skills = catalog.settings.root, catalog.selected
        units = catalog.installed_units
        has_all_plugins = len(units.selected_plugins) == len(catalog.plugins.by_root)
        if len(skills) == len(catalog.skills) and has_all_plugins and root in catalog.projects:
            return {root}
        return {
            *(*(skill.folder, *catalog.tests.list_test_directories(skill)) for skill in skills),
            *(*units.list_companion_paths(unit) for unit in units.selected),
        }

    return lambda path: not get_covered_paths().isdisjoint((path, *path.parents))
