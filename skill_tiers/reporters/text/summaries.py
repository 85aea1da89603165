"""The short sections: the change, the tests that `list` found, capabilities and verdicts."""

from collections.abc import Iterator

from skill_tiers.core.errors import Outcome
from skill_tiers.core.formatting import format_list
from skill_tiers.core.report import Report
from skill_tiers.reporters.change_summary import build_change_sections, iter_capability_groups
from skill_tiers.reporters.overview import Overview, format_finding_counts, get_tier_verdict
from skill_tiers.reporters.text.style import TerminalStyle

MAX_CAPABILITY_SKILLS = 5
"""With more skills, capabilities are shown only with --verbose and in the JSON report."""
MAX_CAPABILITY_NAMES = 8
MAX_CHANGE_ITEMS = 20


def render_inventory(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield the table of skills and their test files."""
    if not report.tests:
        return
    rows = [[style.bold(title) for title in ("skill", "triggers", "tasks", "scripts", "path")]]
    for tests in report.tests:
        counts = (str(count or "-") for count in (tests.trigger_cases, tests.tasks, tests.scripts))
        rows.append([style.plain(tests.skill), *counts, style.cyan(tests.path)])
        rows += [["", "", "", "", style.dim(f"  {file}")] for file in tests.files]
    yield from style.render_table(rows, indent="")
    yield ""


def render_skipped_skills(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield each SKILL.md that was left out, for `list` or with --verbose."""
    if report.skipped_skills and (report.tests or style.verbose):
        yield style.bold("Left out")
        rows = ([style.cyan(row.path), style.plain(row.reason)] for row in report.skipped_skills)
        yield from style.render_table(rows)
        yield ""


def render_change_summary(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield the sections that describe the change since --new-since or --changed."""
    for title, items in build_change_sections(report):
        shown = items if style.verbose else items[:MAX_CHANGE_ITEMS]
        yield style.bold(title)
        yield from (f"  {style.cyan(item.subject)}: {style.plain(item.text)}" for item in shown)
        if len(items) > len(shown):
            yield style.dim(f"  and {len(items) - len(shown):,} more; --verbose shows all")
        yield ""


def render_capabilities(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield the table of each scanned skill's capabilities."""
    if not style.verbose and len(report.abilities) > MAX_CAPABILITY_SKILLS:
        return
    overview, rows = Overview(report), []
    for row in report.abilities:
        label = overview.get_skill_label(row.skill, row.path)
        for index, (verb, names) in enumerate(iter_capability_groups(row)):
            text = format_list(
                names, max_items=len(names) if style.verbose else MAX_CAPABILITY_NAMES
            )
            rows.append([style.plain("" if index else label), style.dim(verb), style.plain(text)])
    if rows:
        yield style.bold("What the skills can do")
        yield from style.render_table(rows)
        yield ""


def render_tier_summaries(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield one line for each tier: its verdict, what it checked and what it found."""
    for tier in report.tiers:
        colorize = style.green if tier.outcome is Outcome.PASSED else style.red
        verdict = (colorize if tier.applicable else style.yellow)(get_tier_verdict(tier))
        details = "; ".join(filter(None, [tier.summary, format_finding_counts(report, tier.tier)]))
        yield f"{style.bold(tier.tier)}: {verdict} ({style.plain(details)})"
