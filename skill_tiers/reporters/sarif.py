"""SARIF 2.1.0, for code scanning."""

import json
import posixpath
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding
from skill_tiers.core.report import Report
from skill_tiers.core.results.skipped import format_skip_counts
from skill_tiers.core.text import escape_control_characters
from skill_tiers.reporters.github import get_repository_prefix
from skill_tiers.reporters.overview import Overview, format_full_message
from skill_tiers.settings import Settings

_SCHEMA_URL = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_SECURITY_SEVERITY = {"error": "8.0", "warning": "5.0", "note": "2.0"}


def render_report(report: Report, settings: Settings) -> str:
    overview, prefix = Overview(report), get_repository_prefix(settings.root)
    # GitHub ignores `suppressions`, so a suppressed result would become an open alert.
    findings = [finding for finding in overview.findings if not finding.suppressed]
    # GitHub refuses a whole file for one result that has no location.
    located_findings = [finding for finding in findings if finding.path]
    rules = {finding.rule: _build_rule(finding) for finding in reversed(located_findings)}
    notices = filter(None, [*overview.notices, format_skip_counts(report.skipped_skills)])
    notifications = [
        *({"level": "note", "message": _build_message(notice)} for notice in notices),
        *(
            {"level": finding.severity, "message": _build_message(format_full_message(finding))}
            for finding in findings
            if not finding.path
        ),
    ]
    driver = {"name": "skill-tiers", "version": version("skill-tiers"), "rules": [*rules.values()]}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {
                "executionSuccessful": report.outcome in (Outcome.PASSED, Outcome.FAILED),
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": [_build_result(finding, prefix) for finding in located_findings],
    }
    return json.dumps({"$schema": _SCHEMA_URL, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _build_rule(finding: Finding) -> dict[str, Any]:
    properties: dict[str, Any] = {"tags": [finding.tier], "precision": finding.confidence}
    if finding.owasp:
        properties["tags"] += ["security", f"owasp-{finding.owasp.lower()}"]
        properties["security-severity"] = _SECURITY_SEVERITY[finding.severity]
    description = {"text": finding.why or finding.rule}
    return {
        "id": finding.rule,
        "shortDescription": {"text": finding.rule},
        "fullDescription": description,
        "help": description,
        "properties": properties,
    }


def _build_result(finding: Finding, prefix: str) -> dict[str, Any]:
    path = Path(finding.path)
    relative = quote(posixpath.normpath(posixpath.join(prefix, finding.path)))
    artifact = {"uri": path.as_uri() if path.is_absolute() else relative}

    def build_location(**region: int) -> dict[str, Any]:
        return {"physicalLocation": {"artifactLocation": artifact, "region": region}}

    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _build_message(format_full_message(finding)),
        "locations": [build_location(startLine=finding.line, startColumn=finding.column)],
        "relatedLocations": [build_location(startLine=line) for line in finding.repeats[:50]],
        "partialFingerprints": {"skillTiers/v2": finding.fingerprint},
        **({} if finding.new is None else {"baselineState": "new" if finding.new else "unchanged"}),
    }


def _build_message(text: str) -> dict[str, str]:
    """Return a SARIF message, escaping brackets (links) and braces (placeholders)."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": escape_control_characters(text).translate(str.maketrans(escapes))}
