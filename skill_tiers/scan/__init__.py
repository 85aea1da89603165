"""The scan tier: static security analysis of skills. It never executes or fetches anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import Catalog, history
from skill_tiers.catalog.plugins import ComponentRole, Plugin
from skill_tiers.catalog.result_cache import InputScope
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.capabilities import Capabilities, SkillCapabilities
from skill_tiers.core.skill import FileKind, Skill
from skill_tiers.core.source import Location
from skill_tiers.rules import UNREADABLE_FILE, build_finding
from skill_tiers.rules.samples import downgrade_error
from skill_tiers.scan import rules as _registered_rules  # noqa: F401
from skill_tiers.scan.files.file_set import FileSet
from skill_tiers.scan.skill_scan import SkillScanResult, rule, scan_file_sets
from skill_tiers.settings import RuleConfig, Settings


def run(catalog: Catalog, settings: Settings) -> Report:
    """Scan the selected skills of `catalog`, and the files that install or run with them."""
    units = catalog.installed_units
    companions = [units.get_companion_files(unit) for unit in units.selected]
    roles = {path: role for each in companions for path, role in each.roles.items()}
    roles_by_directory = _group_roles_by_directory(roles)
    file_sets = {
        skill: replace(
            _build_file_set(catalog, skill), roles=roles_by_directory.get(skill.folder, {})
        )
        for skill in catalog.selected
    }
    companion_sets = {
        (each.directory, tuple(each.files), tuple(own_roles.items())): FileSet(
            each.directory, each.files, roles=own_roles
        )
        for each in companions
        if each.files
        for own_roles in [roles_by_directory.get(each.directory, {})]
    }
    companion_findings, config = catalog.result_cache.file_results, settings.rule_config

    def scan_missing(skills: list[Skill]) -> list[tuple[list[Finding], Capabilities]]:
        """Scan `skills` and the companion files together, so that they share the workers."""
        keys = [key for key in companion_sets if key not in companion_findings]
        targets = [*map(companion_sets.__getitem__, keys), *map(file_sets.__getitem__, skills)]
        scans = iter(scan_file_sets(targets, settings.scan.trusted_urls, settings.jobs))
        for key in keys:
            companion_findings[key] = _report_companions(companion_sets[key], next(scans), config)
        return [
            (rule.run(replace(scan, skill=skill), config, skill.name), scan.capabilities)
            for skill, scan in zip(skills, scans, strict=True)
        ]

    results = catalog.result_cache.compute_missing(
        "scan",
        InputScope.OWN_FILES,
        catalog.selected,
        scan_missing,
        lambda skill: (
            tuple(file_sets[skill].files),
            file_sets[skill].test_paths,
            file_sets[skill].shared_links,
            tuple(file_sets[skill].roles.items()),
        ),
    )
    findings = [finding for skill_findings, _ in results for finding in skill_findings]
    findings += (*companion_findings[key] for key in companion_sets)
    base = _load_base_capabilities(catalog, file_sets)
    capabilities = [
        SkillCapabilities(
            skill=skill.name,
            path=format_path(skill.folder, settings.root),
            gained=None if base is None else current.subtract(base.get(skill)),
            **structs.asdict(current),
        )
        for skill, (_, current) in zip(file_sets, results, strict=True)
    ]
    file_count = sum(
        len(file_set.files) for file_set in (*file_sets.values(), *companion_sets.values())
    )
    summary = _format_summary(len(file_sets), units.selected_plugins, file_count)
    return Report(
        tiers=[TierResult("scan", summary)],
        findings=findings + _report_unlistable_directories(catalog),
        abilities=capabilities,
    )


def _report_companions(
    file_set: FileSet, scan: SkillScanResult, config: RuleConfig
) -> list[Finding]:
    """Return the findings in `file_set`. An error in a script that nothing runs is a warning."""
    unreferenced_paths = {
        format_path(file_set.directory / name, config.root)
        for name, role in file_set.roles.items()
        if role is ComponentRole.UNREFERENCED_SCRIPT
    }
    return [
        downgrade_error(finding, config) if finding.path in unreferenced_paths else finding
        for finding in rule.run(scan, config)
    ]


def _build_file_set(catalog: Catalog, skill: Skill) -> FileSet:
    files = catalog.list_own_files(skill)
    may_have_tests = any("eval" in file.name or "test" in file.name for file in files)
    test_paths = tuple(
        path.relative_to(skill.folder).as_posix()
        for path in (catalog.tests.list_test_paths(skill) if may_have_tests else ())
        if skill.folder in path.parents
    )
    shared_links = frozenset(
        name
        for name, kind in files
        if kind is FileKind.LINK
        and skill.folder != catalog.find_project(skill.folder)
        and skill.find_sibling_target(skill.folder / name)
    )
    return replace(FileSet.from_skill(skill, files, test_paths), shared_links=shared_links)


def _group_roles_by_directory(
    roles: dict[Path, ComponentRole],
) -> dict[Path, dict[str, ComponentRole]]:
    """Map each directory above a path of `roles` to the roles under it, by relative name."""
    groups: dict[Path, dict[str, ComponentRole]] = defaultdict(dict)
    for path, role in roles.items():
        for depth, directory in enumerate(path.parents, 1):
            groups[directory]["/".join(path.parts[-depth:])] = role
    return groups


def _format_summary(skill_count: int, plugins: Sequence[Plugin], file_count: int) -> str:
    plugin_count = sum(bool(plugin.declarations) for plugin in plugins)
    remote_count = sum(
        entry.is_entry and not entry.local_source
        for plugin in plugins
        for manifest in plugin.manifests
        for entry in manifest.iter_declarations()
    )
    parts = [
        format_count(skill_count, "skill"),
        format_count(plugin_count, "plugin") if plugin_count else "",
        format_count(file_count, "file"),
        f"{format_count(remote_count, 'remote plugin')} not read" if remote_count else "",
    ]
    return ", ".join(filter(None, parts))


def _report_unlistable_directories(catalog: Catalog) -> list[Finding]:
    """Report unlistable directories outside skills, since they may contain a skill."""
    settings = catalog.settings
    search_roots = settings.paths or (settings.root,)
    problems = (
        Problem(
            Location(directory),
            f"{directory.name} cannot be searched for skills: {cause}",
            "Make it readable.",
        )
        for directory, cause in catalog.unlistable.items()
        if any(map(directory.is_relative_to, search_roots))
        and not any(directory.is_relative_to(skill.folder) for skill in catalog.named)
    )
    return [
        build_finding(UNREADABLE_FILE, problem, settings.rule_config)
        for problem in problems
        if UNREADABLE_FILE.is_enabled(settings.rule_config)
    ]


def _load_base_capabilities(
    catalog: Catalog, file_sets: dict[Skill, FileSet]
) -> dict[Skill, Capabilities] | None:
    """Return each skill's capabilities at the `--changed` commit, or None without that flag."""
    if catalog.settings.changed is None:
        return None
    capabilities: dict[Skill, Capabilities] = {}
    for repository, commit in catalog.base_commits.items():
        skills = [s for s in file_sets if history.require_repository(s.folder) == repository]
        with history.check_out_skills(skills, commit) as base_skills:
            base_sets = [
                FileSet.from_skill(base, base.files, file_sets[skill].test_paths)
                for skill, base in base_skills.items()
            ]
            scans = scan_file_sets(base_sets, max_workers=catalog.settings.jobs)
            capabilities.update(zip(base_skills, (s.capabilities for s in scans), strict=True))
    return capabilities
