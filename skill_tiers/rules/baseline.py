"""The baseline file: findings that are accepted, so that only new ones fail."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from skill_tiers.core.files import write_atomically
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.documents import VersionedFormat, read_source
from skill_tiers.documents.source_files import MAX_FILE_BYTES
from skill_tiers.rules.matching import FindingRecord, get_finding_scope, match_findings
from skill_tiers.rules.rule import RULE_REGISTRY, RuleGroup
from skill_tiers.settings import RuleConfig

BASELINE_FILE_NAME = "skill-tiers.findings.json"


class _BaselineFile(Struct):
    version: int
    findings: list[FindingRecord]


def _migrate_version_1(data: dict[str, Any]) -> dict[str, Any]:
    """Mark each entry as version 1: a new fingerprint needs the source line, which is not kept."""
    return {"findings": [entry | {"fingerprint_version": 1} for entry in data["findings"]]}


_BASELINE_FORMAT = VersionedFormat(
    _BaselineFile,
    "Restore the file from git, or delete it and run `check --record-findings`.",
    migrations={1: _migrate_version_1},
    max_bytes=MAX_FILE_BYTES,
)


class StaleEntry(NamedTuple):
    entry: FindingRecord
    location: Location


stale_entry_rule = RuleGroup[StaleEntry]("config")


@stale_entry_rule("stale-baseline-entry", Severity.NOTE)
def check_stale_baseline_entry(stale: StaleEntry) -> Iterator[Problem]:
    """An entry of the baseline file that matches no finding would accept that defect's return.

    It is reported by the tier that recorded it, in runs that cover its file.
    """
    entry = stale.entry
    yield Problem(
        stale.location,
        f"the recorded {entry.rule} finding in {entry.path} is gone",
        "Remove such entries with --prune-findings.",
        identifiers=(entry.fingerprint,),
    )


def read_baseline(root: Path) -> list[FindingRecord]:
    """Return the entries of the baseline file in `root`, or none if there is no such file."""
    baseline_file = _BASELINE_FORMAT.read_file(root / BASELINE_FILE_NAME)
    return baseline_file.findings if baseline_file else []


def locate_entries(root: Path, entries: list[FindingRecord]) -> Iterator[Location]:
    """Yield the line of each of `entries`, which are in file order, in the baseline file."""
    if entries:
        source, offset = read_source(root / BASELINE_FILE_NAME), 0
        for entry in entries:
            offset = max(source.text.find(f'"{entry.fingerprint}"', offset), offset)
            yield source.at(offset)


@dataclass(frozen=True)
class TierBaseline:
    """The baseline file in `config.root`, for one run of `tier`. Other tiers' entries are kept."""

    tier: str
    config: RuleConfig
    was_checked: Callable[[Path], bool]
    """Whether the run covered a path."""
    has_all_rules: bool
    """False if the project has plugins that were not loaded."""

    def apply(self, findings: list[Finding]) -> list[Finding]:
        """Return `findings` with the recorded ones suppressed, and a note for each stale entry."""
        entries = read_baseline(self.config.root)
        matches, stale_indexes = self._match_entries(findings, entries)
        reason = f"recorded in {BASELINE_FILE_NAME}"
        result = [
            structs.replace(finding, suppressed=True, reason=finding.reason or reason)
            if index in matches
            else finding
            for index, finding in enumerate(findings)
        ]
        stale_entries = [entries[index] for index in stale_indexes]
        locations = locate_entries(self.config.root, stale_entries)
        for stale in map(StaleEntry, stale_entries, locations, strict=True):
            notes = stale_entry_rule.run(stale, self.config)
            result += [structs.replace(note, tier=self.tier) for note in notes]
        return result

    def record(self, findings: list[Finding]) -> None:
        """Replace the entries that the run covered with the errors and warnings in `findings`."""
        entries = read_baseline(self.config.root)
        findings = [f for f in findings if not f.suppressed and f.severity is not Severity.NOTE]
        matches, stale_indexes = self._match_entries(findings, entries)
        kept, added = dict(enumerate(entries)), []
        for index in stale_indexes:
            del kept[index]
        for index, finding in enumerate(findings):
            if index in matches:
                if not self._was_evaluated(entries[matches[index]]):
                    continue  # The entry may also cover skills that were not selected.
                del kept[matches[index]]
            added.append(FindingRecord.from_finding(finding))
        self._write_entries([*kept.values(), *added])

    def prune(self, findings: list[Finding]) -> int:
        """Remove the entries that match none of `findings`, and return how many there were."""
        entries = read_baseline(self.config.root)
        if stale_indexes := set(self._match_entries(findings, entries)[1]):
            self._write_entries(
                [e for index, e in enumerate(entries) if index not in stale_indexes]
            )
        return len(stale_indexes)

    def _match_entries(
        self, findings: list[Finding], entries: list[FindingRecord]
    ) -> tuple[dict[int, int], list[int]]:
        """Return the index of the entry of each matched finding's index, and the stale indexes."""
        indexes = [index for index, entry in enumerate(entries) if entry.tier == self.tier]
        positions = match_findings(findings, [entries[i] for i in indexes]) if indexes else {}
        matches = {index: indexes[position] for index, position in positions.items()}
        unmatched = sorted(set(indexes) - set(matches.values()))
        return matches, [index for index in unmatched if self._was_evaluated(entries[index])]

    def _was_evaluated(self, entry: FindingRecord) -> bool:
        """Return whether the run would have reported all that `entry` stands for."""
        rule, root = RULE_REGISTRY.get(entry.rule), self.config.root
        path = root if get_finding_scope(entry.rule) == "catalog" else root / entry.path
        is_enabled = rule.is_enabled(self.config) if rule else self.has_all_rules
        return not os.path.lexists(path) or (is_enabled and self.was_checked(path))

    def _write_entries(self, entries: list[FindingRecord]) -> None:
        content = msgspec.json.encode(_BaselineFile(_BASELINE_FORMAT.version, sorted(entries)))
        path = self.config.root / BASELINE_FILE_NAME
        write_atomically(path, msgspec.json.format(content) + b"\n")
