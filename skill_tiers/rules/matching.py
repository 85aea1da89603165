"""Decide which findings are the same defects as earlier ones, from a baseline file or a commit."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from skill_tiers.core.findings import Finding, Severity
from skill_tiers.rules.rule import RULE_REGISTRY, FindingScope, compute_fingerprint

_NUMBER = re.compile(r"(?<![\w./-])\d[\d,]*+(?:\.\d++)?+(?![\w/-]|\.\w)")
"""A count or a score, but no part of a name, a path or an address."""
_HOST = re.compile(r"(?:\w+://(?:[^/@]*@)?)?([\w-]+(?:\.[\w-]+)+)(?:[:/?#].*)?")
_DOTTED_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)+")
_TRUNCATED_LIST = re.compile(r" and [\d,]+ more\b")


class FindingRecord(Struct, frozen=True, order=True, omit_defaults=True):
    """What identifies a finding. The defaults are those of a version 1 baseline file's entries."""

    path: str
    rule: str
    message: str
    fingerprint: str
    fingerprint_version: Literal[1, 2] = 2
    tier: str = "scan"
    severity: Severity = Severity.ERROR
    identifiers: tuple[str, ...] = ()
    code_hash: str = ""
    """For a security finding without identifiers, a hash of the text that it marks."""

    @classmethod
    def from_finding(cls, finding: Finding) -> FindingRecord:
        code_hash = ""
        if finding.owasp and not finding.identifiers:
            code = finding.excerpt[slice(*finding.mark)] or finding.excerpt
            code_hash = hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:16]
        return cls(
            finding.path,
            finding.rule,
            finding.message,
            finding.fingerprint,
            tier=finding.tier,
            severity=finding.severity,
            identifiers=finding.identifiers,
            code_hash=code_hash,
        )


def match_findings(findings: Sequence[Finding], records: Sequence[FindingRecord]) -> dict[int, int]:
    """Map the index of each finding that is not new to the index of its record.

    A record matches one finding, not a copy of it, and none that is more severe. The strictest
    comparison comes first, so that of two similar findings the unedited one is the old one.
    """
    current = [FindingRecord.from_finding(finding) for finding in findings]
    # By severity, so that a note cannot consume the record of an error.
    pending = sorted(range(len(findings)), key=lambda index: findings[index].severity.weight)
    unused, matches = dict(enumerate(records)), dict[int, int]()
    for get_key, is_match in _COMPARISONS:
        candidates = defaultdict(list)
        for record_index, record in reversed(unused.items()):
            candidates[record.rule, get_key(record)].append(record_index)
        for index in pending:
            finding = findings[index]
            group = candidates[finding.rule, get_key(current[index])]
            for position in reversed(range(len(group))):
                record = records[group[position]]
                if finding.severity.weight >= record.severity.weight and is_match(finding, record):
                    matches[index] = group.pop(position)
                    del unused[matches[index]]
                    break
        pending = [index for index in pending if index not in matches]
    return matches


def get_finding_scope(rule_name: str) -> FindingScope:
    rule = RULE_REGISTRY.get(rule_name)
    return rule.scope if rule else "line"


def _get_line_key(record: FindingRecord) -> str:
    """Return the fingerprint of `record` without its occurrence number."""
    return record.fingerprint.partition("-")[0]


def _get_defect_key(record: FindingRecord) -> Hashable:
    """Return what stays the same when the line of `record` is edited but the defect remains."""
    return record.path, _NUMBER.sub("", record.message), record.identifiers, record.code_hash


def _get_scope_key(record: FindingRecord) -> str:
    return "" if get_finding_scope(record.rule) == "catalog" else record.path


def _is_version_2(_: Finding, record: FindingRecord) -> bool:
    return record.fingerprint_version == 2


def _covers_identifiers(finding: Finding, record: FindingRecord) -> bool:
    """Return whether `finding` sums up defects that `record` all has, whatever its line."""
    if get_finding_scope(finding.rule) == "line":
        return False
    if record.fingerprint_version == 1:  # Only its message lists them.
        return set(finding.identifiers) <= set(_DOTTED_NAME.findall(record.message))
    return set(finding.identifiers) <= set(record.identifiers)


def _matches_version_1(finding: Finding, record: FindingRecord) -> bool:
    """Compare a version 1 fingerprint, which hashes the message, by using the record's own."""
    digest = compute_fingerprint(finding.rule, finding.path, finding.excerpt, [record.message])
    return (
        record.fingerprint_version == 1
        and digest == record.fingerprint
        and not _has_new_host(finding, record.message)
    )


def _has_new_host(finding: Finding, recorded_message: str) -> bool:
    """Return whether `recorded_message` lists hosts, and `finding` has one that is not among them.

    A host that is assigned on another line is not in the excerpt, so only the message recorded it.
    """
    file_name = PurePosixPath(finding.path).name
    names = set(_DOTTED_NAME.findall(recorded_message.removeprefix(file_name)))
    if not names or _TRUNCATED_LIST.search(recorded_message):
        return False
    known_names = {name.lower() for name in (*names, *_DOTTED_NAME.findall(finding.excerpt))}
    matches = filter(None, map(_HOST.fullmatch, finding.identifiers))
    return any(match[1].lower() not in known_names for match in matches)


type _Comparison = tuple[
    Callable[[FindingRecord], Hashable], Callable[[Finding, FindingRecord], bool]
]
"""A key that a finding and a record must share, and a further condition."""
_COMPARISONS: tuple[_Comparison, ...] = (
    (lambda record: (_get_line_key(record), record.message), _is_version_2),
    (_get_defect_key, _is_version_2),
    (_get_line_key, _is_version_2),
    (lambda record: record.path, _matches_version_1),
    (_get_scope_key, _covers_identifiers),
)
