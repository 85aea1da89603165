"""The lint tier: check that each skill and its eval files are well formed for every agent."""

from contextlib import suppress
from functools import partial

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.result_cache import InputScope
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Finding
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.skill import Skill
from skill_tiers.lint import rules
from skill_tiers.lint.file_index import CatalogLayout, SkillFileIndex
from skill_tiers.lint.registry import catalog_rule, file_rule, plugin_rule, rule
from skill_tiers.lint.rules import codex_metadata, listing_layout, manifests, marketplaces  # noqa: F401
from skill_tiers.lint.rules.uploads import check_uploads
from skill_tiers.rules import estimate_bytes, map_by_size
from skill_tiers.rules.samples import downgrade_sample_errors
from skill_tiers.settings import RuleConfig, Settings
lazy from skill_tiers.lint.autofix import run_autofix

__all__ = ["rules", "run"]

MIN_BYTES_PER_WORKER = 3_000_000
"""With less, starting a worker costs more than it saves."""


def run(catalog: Catalog, settings: Settings) -> Report:
    """Lint the selected skills, after the autofixes that `settings` asks for."""
    config, layout = settings.rule_config, CatalogLayout.from_catalog(catalog)
    notes = (
        run_autofix(catalog, layout, settings) if settings.lint.fix or settings.lint.diff else []
    )
    results = catalog.result_cache.compute_missing(
        "lint",
        InputScope.LAYOUT,
        catalog.selected,
        lambda skills: map_by_size(
            partial(_lint_skill, config, layout),
            skills,
            list(map(_estimate_skill_bytes, skills)),
            min_bytes_per_worker=MIN_BYTES_PER_WORKER,
            max_workers=settings.jobs,
        ),
    )
    findings = [*skill_findings for skill_findings in results] + catalog_rule.run(catalog, config)
    findings += check_uploads(catalog)
    plugins = catalog.installed_units.selected_plugins
    findings += (*plugin_rule.run(plugin, config) for plugin in plugins)
    if manifest_count := sum(len(plugin.manifests) for plugin in plugins):
        notes = [format_count(manifest_count, "manifest"), *notes]
    summary = ", ".join([format_count(len(catalog.selected), "skill"), *notes])
    return Report(
        tiers=[TierResult("lint", summary)],
        findings=downgrade_sample_errors(findings, catalog.skills, config),
    )


def _estimate_skill_bytes(skill: Skill) -> int:
    with suppress(InvalidFileError):  # The rules that read the files report it.
        return sum(estimate_bytes(skill.folder, file) for file in skill.files)
    return 0


def _lint_skill(config: RuleConfig, layout: CatalogLayout, skill: Skill) -> list[Finding]:
    index = SkillFileIndex(skill, layout)
    return rule.run(skill, config, skill.name) + file_rule.run(index, config, skill.name)
