"""JUnit XML, with a suite for each tier and a test case for each skill."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skill_tiers.core.errors import Outcome
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.text import escape_control_characters
from skill_tiers.reporters.overview import (
    PROJECT_ROW,
    GridCell,
    Overview,
    format_full_message,
    format_location,
)
from skill_tiers.settings import Settings

_TAG_BY_STATUS = {"failed": "failure", "errored": "error", "skipped": "skipped"}
_TAG_BY_COUNT = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}


def render_report(report: Report, settings: Settings) -> str:
    overview, suites = Overview(report), Element("testsuites", name="skill-tiers")
    for column, tier in enumerate(report.tiers):
        suite = SubElement(suites, "testsuite", name=tier.tier, time=str(tier.seconds))
        for skill, cells in overview.grid.items():
            if skill is not PROJECT_ROW or cells[column].findings:
                label = overview.get_skill_label(skill.name, skill.path)
                _add_skill_case(suite, tier.tier, label, cells[column])
        _add_tier_case(suite, tier)
        summary = "\n".join([tier.summary, *overview.notices])
        SubElement(suite, "system-out").text = escape_control_characters(summary)
        _add_counts(suite)
    _add_counts(suites)
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _add_skill_case(suite: Element, tier_name: str, label: str, cell: GridCell) -> None:
    case = SubElement(suite, "testcase", classname=tier_name, name=escape_control_characters(label))
    active = [finding for finding in cell.findings if finding.is_active]
    entries = (
        f"{format_location(f)}: {f.severity}[{f.rule}]: {format_full_message(f)}" for f in active
    )
    text = escape_control_characters("\n\n".join(entries))
    if active and active[0].path:
        case.set("file", escape_control_characters(active[0].path))
        case.set("line", str(active[0].line))
    if tag := _TAG_BY_STATUS.get(cell.status):
        message = cell.label if cell.status == "skipped" else active[0].message
        SubElement(case, tag, message=escape_control_characters(message)).text = text
    elif text:
        SubElement(case, "system-out").text = text


def _add_tier_case(suite: Element, tier: TierResult) -> None:
    """Add a failing case if `tier` did not pass and no skill's case shows that."""
    has_failure = any(element.tag in ("failure", "error") for element in suite.iter())
    if tier.outcome is not Outcome.PASSED and not has_failure:
        case = SubElement(suite, "testcase", classname=tier.tier, name=tier.tier)
        tag = "failure" if tier.outcome is Outcome.FAILED else "error"
        SubElement(case, tag, message=escape_control_characters(tier.summary))


def _add_counts(element: Element) -> None:
    tag_counts = Counter(child.tag for child in element.iter())
    element.attrib |= {name: str(tag_counts[tag]) for name, tag in _TAG_BY_COUNT.items()}
