"""Findings in the style of compiler diagnostics. Errors come last, next to the verdict."""

from collections.abc import Callable, Iterator
from itertools import groupby

from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import Report
from skill_tiers.reporters.text.style import TerminalStyle, get_display_width

# For each rule: how many findings are shown in full, and how many more get one line each.
_MAX_FINDINGS_PER_RULE = {
    Severity.ERROR: (5, 200),
    Severity.WARNING: (2, 10),
    Severity.NOTE: (1, 3),
}
_MAX_EXCERPT_CHARS = 110


def render_findings(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield the findings by rule. Only --verbose shows suppressed and pre-existing ones."""

    def get_group_key(finding: Finding) -> tuple[bool, int, str]:
        return finding.is_active, -finding.severity.weight, finding.rule

    shown = (finding for finding in report.findings if style.verbose or finding.is_active)
    for _, group in groupby(sorted(shown, key=get_group_key), key=get_group_key):
        yield from _render_rule_findings(list(group), style)


def _render_rule_findings(findings: list[Finding], style: TerminalStyle) -> Iterator[str]:
    """Yield the first findings of one rule in full, and the next ones as one line each."""
    full_count, brief_count = (
        (len(findings), 0) if style.verbose else _MAX_FINDINGS_PER_RULE[findings[0].severity]
    )
    for index, finding in enumerate(findings[:full_count]):
        yield from _render_finding(finding, style, show_rationale=index == 0)
        yield ""
    if remaining := findings[full_count:]:
        yield f"{_format_label(remaining[0], style)}: {len(remaining):,} more"
        for finding in remaining[:brief_count]:
            yield f"  {style.cyan(_format_location(finding))}: {style.plain(finding.message)}"
        if len(remaining) > brief_count:
            yield style.dim(
                f"  and {format_count(len(remaining) - brief_count, 'other')}; --verbose shows all"
            )
        yield ""


def _render_finding(
    finding: Finding, style: TerminalStyle, *, show_rationale: bool
) -> Iterator[str]:
    gutter = " " * len(str(finding.line))
    yield f"{_format_label(finding, style)}: {style.bold(finding.message)}"
    if finding.path:
        yield f"{gutter}--> {style.cyan(_format_location(finding))}"
    if finding.excerpt.strip():
        before, marked, after = (style.plain(part) for part in _split_excerpt(finding))
        yield f"{style.dim(f'{finding.line} |')} {style.plain(before + marked + after)}"
        if marked:
            carets = _get_colorizer(finding, style)("^" * get_display_width(marked))
            padding = " " * get_display_width(before)
            yield f"{style.dim(f'{gutter} |')} {padding}{carets}"
    annotations = {
        "also on": finding.repeats and _format_line_numbers(finding.repeats),
        "why": show_rationale and finding.why,
        "help": finding.help,
        "suppressed": finding.reason,
    }
    for name, text in annotations.items():
        if text:
            yield f"{gutter} {style.dim(f'= {name}:')} {style.plain(text)}"
    # The behavioral sections have already shown each trial's evidence.
    for detail in () if finding.tier == "behavioral" else finding.details:
        for line in detail.split("\n"):
            yield f"{gutter}     {style.plain(line)}"


def _split_excerpt(finding: Finding) -> tuple[str, str, str]:
    """Return the excerpt before, in and after the mark, truncated to fit a terminal."""
    text, (start, end) = finding.excerpt.rstrip(), finding.mark
    left = 0 if end <= _MAX_EXCERPT_CHARS or start < 30 else start - 20
    right = left + _MAX_EXCERPT_CHARS
    end = min(end, right)
    before = ("..." if left else "") + text[left:start]
    return before, text[start:end], text[end:right] + ("..." if len(text) > right else "")


def _format_line_numbers(line_numbers: tuple[int, ...]) -> str:
    noun = "line" if len(line_numbers) == 1 else "lines"
    return f"{noun} {format_list(map(str, line_numbers), max_items=8)}"


def _format_label(finding: Finding, style: TerminalStyle) -> str:
    prefix = {True: "new ", False: "pre-existing ", None: ""}[finding.new]
    return _get_colorizer(finding, style)(f"{prefix}{finding.severity}[{finding.rule}]")


def _get_colorizer(finding: Finding, style: TerminalStyle) -> Callable[[str], str]:
    colorizers = {
        Severity.ERROR: style.red,
        Severity.WARNING: style.yellow,
        Severity.NOTE: style.cyan,
    }
    return colorizers[finding.severity] if finding.is_active else style.dim


def _format_location(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}" + (f":{finding.column}" if finding.column > 1 else "")
