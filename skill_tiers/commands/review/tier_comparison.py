"""Compare one tier's report with its report on the base commit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import structs

from skill_tiers.catalog.base_revision import BaseRevision
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding
from skill_tiers.core.report import Report
from skill_tiers.core.results.changes import ReroutedPrompt
from skill_tiers.core.results.routing import Routing
from skill_tiers.rules.matching import FindingRecord, match_findings
from skill_tiers.rules.rule import compute_fingerprint


def compare_with_base(
    report: Report, base_report: Report, base: BaseRevision, root: Path
) -> Report:
    """Return `report` with `new` set in its findings, and with the other differences from base."""
    translator = _BaseTranslator(base, root)
    base_findings = list(map(translator.translate_finding, base_report.findings))
    matches = match_findings(report.findings, list(map(FindingRecord.from_finding, base_findings)))
    findings = [
        structs.replace(finding, new=index not in matches)
        for index, finding in enumerate(report.findings)
    ]
    matched_indexes = set(matches.values())
    unmatched = [
        structs.replace(finding, message=translator.get_message(base_report.findings[index]))
        for index, finding in enumerate(base_findings)
        if index not in matched_indexes
    ]
    base_capabilities = {translator.translate_path(row.path): row for row in base_report.abilities}
    return structs.replace(
        report,
        findings=findings,
        fixed_findings=_drop_worsened(unmatched, [finding for finding in findings if finding.new]),
        abilities=[
            structs.replace(row, gained=row.subtract(base_capabilities.get(row.path)))
            for row in report.abilities
        ],
        rerouted_prompts=list(_iter_rerouted_prompts(report, base_report, translator)),
    )


@dataclass
class _BaseTranslator:
    """Rewrites the paths and names in a base report to those that they have now."""

    base: BaseRevision
    root: Path

    def translate_path(self, path: str) -> str:
        if Path(path).is_absolute():
            path = format_path(self.base.to_working_path(Path(path)), self.root)
        return self._renamed_paths.get(path, path)

    def translate_name(self, name: str) -> str:
        return self._renamed_skills.get(name, name)

    def get_message(self, finding: Finding) -> str:
        """Return the message of `finding` without the export's directory in its paths."""
        return finding.message.replace(str(self.base.directory), "")

    def translate_finding(self, finding: Finding) -> Finding:
        path, skill = self.translate_path(finding.path), self.translate_name(finding.skill)
        old_file_name, file_name = PurePosixPath(finding.path).name, PurePosixPath(path).name
        message = self.get_message(finding).replace(old_file_name, file_name)
        identifiers = tuple(map(self.translate_path, finding.identifiers))
        if finding.tier != "scan":  # There, the old name would be that of a package or a host.
            message = message.replace(finding.skill, skill)
            identifiers = tuple(map(self.translate_name, identifiers))
        return structs.replace(
            finding,
            path=path,
            skill=skill,
            message=message,
            identifiers=identifiers,
            fingerprint=compute_fingerprint(finding.rule, path, finding.excerpt, identifiers),
        )

    @cached_property
    def _renamed_paths(self) -> dict[str, str]:
        return {
            format_path(old, self.root): format_path(new, self.root)
            for old, new in self.base.renamed_paths.items()
        }

    @cached_property
    def _renamed_skills(self) -> dict[str, str]:
        """The new name for each name that no skill has kept."""
        pairs = [(old.name, new.name) for old, new in self.base.successors.items()]
        kept_names = {old for old, new in pairs if old == new}
        return {old: new for old, new in pairs if old not in kept_names}


def _drop_worsened(unmatched: list[Finding], new_findings: list[Finding]) -> list[Finding]:
    """Return the base findings in `unmatched` that are fixed, and not just part of a new one.

    A finding is new if it is more severe than at the base commit or sums up more defects.
    """
    worsened = match_findings(unmatched, list(map(FindingRecord.from_finding, new_findings)))
    return [finding for index, finding in enumerate(unmatched) if index not in worsened]


def _iter_rerouted_prompts(
    report: Report, base_report: Report, translator: _BaseTranslator
) -> Iterator[ReroutedPrompt]:
    """Yield each prompt of both reports whose result changed or, for a positive, whose winner."""
    base_rows = {
        (translator.translate_path(row.skill_path), row.prompt, row.should_trigger): row
        for row in base_report.routing
    }
    for row in report.routing:
        old = base_rows.get((row.skill_path, row.prompt, row.should_trigger))
        if not old or old.not_judged or row.not_judged:
            continue
        previous_winner, winner = translator.translate_name(_get_winner(old)), _get_winner(row)
        if old.as_labelled != row.as_labelled or (row.should_trigger and previous_winner != winner):
            yield ReroutedPrompt(
                skill=row.skill,
                skill_path=row.skill_path,
                prompt=row.prompt,
                should_trigger=row.should_trigger,
                previous_winner=previous_winner,
                winner=winner,
                was_correct=old.as_labelled,
                is_correct=row.as_labelled,
            )


def _get_winner(row: Routing) -> str:
    """Return the skill that ranks first for the prompt of `row`. Its own skill loses a tie."""
    if row.rank == 1 and row.match:
        return row.skill
    return next((ranked.skill for ranked in row.ranking if ranked.skill != row.skill), "")
