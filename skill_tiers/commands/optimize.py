"""`optimize`: gives the search its candidates, and the free tiers to screen them with."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import structs

from skill_tiers import lint, scan, trigger
from skill_tiers.behavioral.optimization.pipeline import SkillScreen, run_optimization
from skill_tiers.catalog import Catalog
from skill_tiers.catalog.skill_edits import SkillEditor
from skill_tiers.commands.skill_arguments import load_single_skill
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.report import Report
from skill_tiers.core.skill import Skill
from skill_tiers.documents import parse_json, read_source, validate_document
from skill_tiers.rules.matching import FindingRecord, match_findings
from skill_tiers.settings import Settings
from skill_tiers.settings.definition import RuleSettings

MAX_CANDIDATES = 100

_CANDIDATES_SCHEMA = {
    "type": "array",
    "items": {"type": "string", "pattern": r"\S"},
    "minItems": 1,
    "maxItems": MAX_CANDIDATES,
}


def run(_: Catalog, settings: Settings) -> Report:
    options, behavioral = settings.optimize, settings.behavioral
    if behavioral.shard:
        raise UsageError("optimize does not take --shard: each round depends on the last")
    if options.apply and behavioral.rehearse:
        raise UsageError("--apply does not go with --rehearse, which measures nothing")
    catalog, skill = load_single_skill("optimize", settings)
    editor = SkillEditor.open(skill, "body" if options.body else "description")
    target = skill.source.path.resolve()
    if options.apply and not any(map(target.is_relative_to, catalog.projects)):
        raise UsageError(
            f"refusing to edit {target}: SKILL.md is a link that leads outside the project",
            "Run the command on that path, or without --apply.",
        )
    texts = _read_candidates(options.candidates) if options.candidates else []
    siblings = {each.skill: each.positives for each in trigger.rank_siblings(catalog, skill)}
    return run_optimization(catalog, editor, siblings, _build_screen(catalog, skill), texts)


def _read_candidates(path: Path) -> list[str]:
    document = parse_json(read_source(path))
    if problems := validate_document(document, _CANDIDATES_SCHEMA):
        raise InvalidFileError(*problems)
    return [text.replace("\r\n", "\n").strip() for text in document.data]


def _build_screen(catalog: Catalog, original: Skill) -> SkillScreen:
    """Return a function that lists the findings which an edited `original` adds."""

    @cache
    def get_original_records() -> list[FindingRecord]:
        return list(map(FindingRecord.from_finding, _iter_blocking_findings(catalog, original)))

    def list_new_findings(edited: Skill) -> list[str]:
        findings = list(_iter_blocking_findings(catalog, edited))
        old_indexes = match_findings(findings, get_original_records())
        return [
            f"{finding.tier} {finding.rule}: {finding.message}"
            for index, finding in enumerate(findings)
            if index not in old_indexes
        ]

    return list_new_findings


def _iter_blocking_findings(catalog: Catalog, skill: Skill) -> Iterator[Finding]:
    """Yield lint's errors, and every scan finding and collision, with `skill` in the catalog.

    scan runs with all its rules: the project's exemptions were granted to its own text.
    """
    settings = catalog.settings
    settings = structs.replace(settings, lint=structs.replace(settings.lint, fix=False, diff=False))
    edited_catalog = catalog.substitute_skill(skill, settings)
    severities = {Severity.ERROR, Severity.WARNING} if settings.strict else {Severity.ERROR}
    yield from (f for f in lint.run(edited_catalog, settings).findings if f.severity in severities)
    yield from scan.run(edited_catalog, structs.replace(settings, rules=RuleSettings())).findings
    yield from (f for f in trigger.find_collisions(edited_catalog) if f.is_active)
