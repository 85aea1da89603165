"""`skill-tiers list`: the skills and tests that were found, before anything is checked."""

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.core.errors import Outcome
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import CaseEntry, Report, SkillEntry, SkillTests, TierResult
from skill_tiers.core.results.skipped import format_skip_counts
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates
from skill_tiers.rules import Rule, build_finding
from skill_tiers.settings import Settings

_INVALID_INPUT_RULE = Rule(
    "list", "invalid-input", Severity.ERROR, "Cases are missing from this list."
)


def run(catalog: Catalog, settings: Settings) -> Report:
    """Return a report of the selected skills, their test files and their cases."""
    findings = [
        build_finding(_INVALID_INPUT_RULE, diagnostic.problem, settings.rule_config, skill.name)
        for skill in catalog.selected
        for diagnostic in catalog.tests.get_diagnostics(skill)
        if diagnostic.is_error
        and diagnostic.kind
        in (DiagnosticKind.UNREADABLE, DiagnosticKind.INVALID, DiagnosticKind.MISSPELLED)
    ]
    outcome = Outcome.INVALID if findings else Outcome.PASSED
    report = Report(
        tiers=[TierResult("list", format_count(len(catalog.selected), "skill"), outcome)],
        skills=build_skill_entries(catalog),
        tests=[_build_skill_tests(skill, catalog) for skill in catalog.selected],
        findings=findings,
        cases=build_case_entries(catalog),
    )
    return add_selection_details(report, catalog)


def add_selection_details(report: Report, catalog: Catalog) -> Report:
    """Return `report` with the skills that were left out, and their count in each summary."""
    skipped = catalog.list_skipped_skills()
    details = [format_skip_counts(skipped)]
    if catalog.settings.changed is not None and (path := catalog.change_impact.unattributed):
        details.append(f"any skill may depend on {format_path(path, catalog.settings.root)}")
    tiers = [
        structs.replace(tier, summary="; ".join(filter(None, [tier.summary, *details])))
        for tier in report.tiers
    ]
    return structs.replace(report, tiers=tiers, skipped_skills=skipped)


def build_skill_entries(catalog: Catalog) -> list[SkillEntry]:
    return [
        SkillEntry(
            escape_surrogates(skill.name),
            format_path(skill.folder, catalog.settings.root),
            skill.masked_description,
        )
        for skill in catalog.selected
    ]


def build_case_entries(catalog: Catalog) -> list[CaseEntry]:
    """Return the cases of each file that has task cases. Trigger files give `routing` rows."""
    entries = []
    for skill in catalog.selected:
        files = {case.location.path for case in catalog.tests.get_task_cases(skill)}
        paths = {path: format_path(path, catalog.settings.root) for path in files}
        entries += [
            CaseEntry(
                escape_surrogates(skill.name),
                case.id,
                len(case.checks),
                case.should_trigger,
                paths[case.location.path],
                case.location.line,
            )
            for case in catalog.tests.get_cases(skill)
            if case.location.path in files
        ]
    return entries


def _build_skill_tests(skill: Skill, catalog: Catalog) -> SkillTests:
    tests, root = catalog.tests, catalog.settings.root
    return SkillTests(
        skill=escape_surrogates(skill.name),
        path=format_path(skill.folder, root),
        files=tuple(
            format_path(p, root)
            for p in (*tests.list_eval_files(skill), *tests.list_scripts(skill))
        ),
        trigger_cases=sum(case.should_trigger is not None for case in tests.get_cases(skill)),
        tasks=len(tests.get_task_cases(skill)),
        scripts=len(tests.list_scripts(skill)),
    )
