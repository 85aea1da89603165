"""Workflow commands that GitHub Actions shows as annotations."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.catalog.git import find_repository
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.report import Report
from skill_tiers.core.text import sanitize_terminal_line
from skill_tiers.reporters.change_summary import build_change_sections, format_change_headline
from skill_tiers.reporters.overview import Overview, format_full_message
from skill_tiers.reporters.text.style import TerminalStyle
from skill_tiers.reporters.text.summaries import render_tier_summaries
from skill_tiers.settings import Settings

MAX_NOTICE_LINES = 20

_COMMAND_BY_SEVERITY = {
    Severity.ERROR: "error",
    Severity.WARNING: "warning",
    Severity.NOTE: "notice",
}


def render_report(report: Report, settings: Settings) -> str:
    overview, prefix = Overview(report), get_repository_prefix(settings.root)
    lines = [
        *_format_change_notices(report),
        *(f"::notice::{_escape_data(notice)}" for notice in overview.notices),
        *(
            _format_annotation(finding, prefix)
            for finding in overview.findings
            if finding.is_active
        ),
        *render_tier_summaries(report, TerminalStyle()),
    ]
    return "".join(f"{line}\n" for line in lines)


def get_repository_prefix(root: Path) -> str:
    """Return `root` relative to the top of its repository, from which GitHub resolves paths."""
    return root.relative_to(find_repository(root) or root).as_posix()


def _format_change_notices(report: Report) -> Iterator[str]:
    """Yield one notice for each section of the change summary, since GitHub keeps only 10."""
    if headline := format_change_headline(report):
        yield f"::notice title=skill-tiers::{_escape_data(headline)}"
    for title, items in build_change_sections(report):
        lines = [f"{item.subject}: {item.text}" for item in items[:MAX_NOTICE_LINES]]
        if len(items) > len(lines):
            lines.append(f"and {len(items) - len(lines):,} more")
        yield f"::notice title={title}::{'%0A'.join(map(_escape_data, lines))}"


def _format_annotation(finding: Finding, prefix: str) -> str:
    properties: dict[str, object] = {"title": f"{finding.tier}: {finding.rule}"}
    location = ""
    if finding.path:
        path = posixpath.normpath(posixpath.join(prefix, finding.path))
        properties = {"file": path, "line": finding.line, "col": finding.column} | properties
        # GitHub attaches 10 annotations of a severity per step. The log shows only the message.
        location = f"{path}:{finding.line}: "
    property_list = ",".join(
        f"{name}={_escape_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    message = _escape_data(location + format_full_message(finding))
    return f"::{_COMMAND_BY_SEVERITY[finding.severity]} {property_list}::{message}"


def _escape_data(text: str) -> str:
    lines = (sanitize_terminal_line(line, is_fragment=True) for line in text.split("\n"))
    return "%0A".join(line.replace("%", "%25") for line in lines)
