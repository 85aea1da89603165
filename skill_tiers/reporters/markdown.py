"""A Markdown summary that fits a job summary or a pull request comment."""

import re
from collections.abc import Callable, Iterator, Sequence

from skill_tiers.core.findings import Finding
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.comparisons import Comparison
from skill_tiers.core.results.generations import Generation
from skill_tiers.core.results.iteration_comparisons import IterationComparison
from skill_tiers.core.results.mutations import Mutation, MutationRun
from skill_tiers.core.results.optimizations import Optimization
from skill_tiers.core.results.trials import Iteration
from skill_tiers.core.text import escape_control_characters
from skill_tiers.reporters.change_summary import (
    FIXED_TITLE,
    ChangeItem,
    build_change_sections,
    format_change_headline,
)
from skill_tiers.reporters.overview import (
    NOT_APPLICABLE,
    Overview,
    format_finding_counts,
    format_location,
    get_tier_verdict,
)
from skill_tiers.settings import Settings

MAX_SECTION_BYTES = 25_000
MAX_CHANGE_SECTION_BYTES = 5_000
"""With these limits the summary stays under the 65,536 bytes of a GitHub comment."""
MAX_DETAIL_LINES = 4
MAX_DIFF_CHARS = 6_000

_ICON_BY_VERDICT = {"passed": "✅", "failed": "❌", NOT_APPLICABLE: "➖"}


def render_report(report: Report, settings: Settings) -> str:
    overview = Overview(report)
    headline, sections = format_change_headline(report), build_change_sections(report)
    # A new note, such as a network call, is listed too.
    new_findings = [f for f in overview.findings if f.new and f.is_active]
    other_findings = [f for f in overview.actionable_findings if not f.new]
    finding_bytes = MAX_SECTION_BYTES // (2 if headline and other_findings else 1)
    change_blocks = {
        title: _render_section(title, [], items, _format_change_item, MAX_CHANGE_SECTION_BYTES)
        for title, items in sections
    }
    fixed_block = change_blocks.pop(FIXED_TITLE, iter(()))
    agreements = [iteration for iteration in report.iterations if iteration.judge_agreement]
    mutation_rows: list[MutationRun | Mutation] = [
        *(run for run in report.mutation_runs if run.notes),
        *sorted(report.mutations, key=lambda row: row.status == "survived"),
    ]
    trial_sections = [report.comparisons, agreements, report.iteration_comparisons, mutation_rows]
    trial_bytes = MAX_SECTION_BYTES - len(sections) * MAX_CHANGE_SECTION_BYTES // 2
    trial_bytes //= max(sum(map(bool, trial_sections)), 1)
    report_title = _escape_text(settings.reports.title) if settings.reports.title else "skill-tiers"
    blocks = [
        [f"## {_get_icon(overview.verdict)} {report_title}: {overview.verdict}"],
        *([f"> **{_escape_text(notice)}**"] for notice in overview.notices),
        [f"**{_escape_text(headline)}**"] if headline else [],
        *change_blocks.values(),
        _render_section("New findings", [], new_findings, _format_finding, finding_bytes),
        fixed_block,
        _render_tier_table(report),
        _render_section("To do", [], other_findings, _format_finding, finding_bytes),
        *map(_render_generation, report.generations),
        *map(_render_optimization, report.optimizations),
        _render_section(
            "With and without the skill",
            _format_header("Skill", "Agent", "Passed", "Difference"),
            report.comparisons,
            _format_comparison,
            trial_bytes,
        ),
        _render_section("Judges", [], agreements, _format_judge_agreement, trial_bytes),
        _render_section(
            "Between iterations",
            [],
            report.iteration_comparisons,
            _format_iteration_comparison,
            trial_bytes,
        ),
        _render_section(
            "Mutants",
            _format_header("Skill", "Part", "Tokens", "Status", "Why"),
            mutation_rows,
            _format_mutation_row,
            trial_bytes,
        ),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks))) + "\n"


def _render_tier_table(report: Report) -> Iterator[str]:
    yield from _format_header("Tier", "Result", "Checked", "Found")
    for tier in report.tiers:
        verdict = get_tier_verdict(tier)
        yield _format_row(
            tier.tier,
            f"{_get_icon(verdict)} {verdict}",
            _escape_text(tier.summary),
            format_finding_counts(report, tier.tier),
        )


def _render_generation(generation: Generation) -> Iterator[str]:
    verb = "Wrote" if generation.written else "Would write"
    lines = [
        *(
            f"- {verb} {_format_code_span(f.path)}: {_escape_text(f.summary)}"
            for f in generation.files
        ),
        *(
            f"- Dropped {_format_code_span(draft.text)}: it {_escape_text(draft.reason)}"
            for draft in generation.dropped
        ),
    ]
    title = f"Drafts for {_escape_text(generation.skill)}"
    return _render_section(title, [], lines, str, MAX_CHANGE_SECTION_BYTES)


def _render_optimization(result: Optimization) -> Iterator[str]:
    header = [f"**{result.outcome}**, because {_escape_text(result.reason)}.", ""]
    if result.gain:
        header += [f"{result.winner}: {result.gain.summary}", ""]
    if result.diff:
        header += [_format_diff("\n".join(result.diff)), "", result.edit_status, ""]
    return _render_section(
        f"The {result.part} of {_escape_text(result.skill)}",
        header + _format_header("Candidate", "Validation", "Text", "Rejected because"),
        result.candidates,
        lambda each: _format_row(
            each.name, each.score, *map(_escape_text, (each.text, "; ".join(each.rejections)))
        ),
        MAX_CHANGE_SECTION_BYTES,
    )


def _render_section[Row](
    title: str,
    header: list[str],
    rows: Sequence[Row],
    format_row: Callable[[Row], str],
    max_bytes: int,
) -> Iterator[str]:
    """Yield `rows` under `title` up to `max_bytes`, then the number that did not fit."""
    if rows:
        yield from (f"### {title}", "", *header)
    remaining_bytes = max_bytes
    for index, line in enumerate(map(format_row, rows)):
        remaining_bytes -= len(line.encode()) + 1
        if remaining_bytes < 0:
            yield f"\nAnd {len(rows) - index:,} more, in the HTML and JSON reports."
            return
        yield line


def _format_change_item(item: ChangeItem) -> str:
    return f"- {_format_code_span(item.subject)} {_escape_text(item.text)}"


def _format_comparison(comparison: Comparison) -> str:
    return _format_row(
        _escape_text(comparison.skill),
        _escape_text(comparison.agent),
        "<br>".join(_escape_text(f"{arm.arm}: {arm.passed}") for arm in comparison.arms),
        "<br>".join(_escape_text(delta.summary) for delta in comparison.deltas),
    )


def _format_judge_agreement(iteration: Iteration) -> str:
    assert iteration.judge_agreement
    return f"- {_format_code_span(iteration.skill)}: {iteration.judge_agreement.summary}"


def _format_iteration_comparison(row: IterationComparison) -> str:
    title = f"{row.skill} on {row.agent}, iteration {row.new_iteration} {row.summary}"
    lines = [title, *row.notes, *([row.pairwise.summary] if row.pairwise else [])]
    diff = f"\n\n{_format_diff(row.diff)}\n" if row.diff else ""
    return f"- {'<br>'.join(map(_escape_text, lines))}{diff}"


def _format_mutation_row(row: MutationRun | Mutation) -> str:
    """Return the table row of a mutant, or of the notes on a whole run."""
    skill = _escape_text(f"{row.skill} on {row.agent}")
    if isinstance(row, MutationRun):
        return _format_row(skill, "All", "", "", "<br>".join(map(_escape_text, row.notes)))
    part = f"{row.title} (line {row.line})" if row.kind == "section" else row.title
    reason = "<br>".join(map(_escape_text, filter(None, [row.reason, row.failure])))
    return _format_row(skill, _escape_text(part), f"{row.tokens:,}", row.status, reason)


def _format_diff(diff: str) -> str:
    """Return `diff` as a code block of at most `MAX_DIFF_CHARS`."""
    diff = escape_control_characters(diff)
    diff = diff[:MAX_DIFF_CHARS] + "\n[cut]" * (len(diff) > MAX_DIFF_CHARS)
    fence = "`" * max(3, _measure_backticks(diff) + 1)
    return f"{fence}diff\n{diff}\n{fence}"


def _format_finding(finding: Finding) -> str:
    location = f"{_format_code_span(format_location(finding))} " if finding.path else ""
    rule = _format_code_span(finding.rule)
    lines = [
        f"- {location}**{finding.severity}** {rule}: {_escape_text(finding.message)}",
        *map(_escape_text, filter(None, [finding.help])),
        *map(_format_code_span, finding.details[-MAX_DETAIL_LINES:]),
    ]
    return "<br>".join(lines)


def _format_header(*titles: str) -> list[str]:
    return [_format_row(*titles), _format_row(*["---"] * len(titles))]


def _format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _get_icon(verdict: str) -> str:
    return _ICON_BY_VERDICT.get(verdict, "⚠️")


def _escape_text(text: str) -> str:
    """Escape markup, and break up mentions and links, which GitHub detects after unescaping."""
    line = escape_control_characters(truncate_line(text, 400))
    escaped = re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", line)
    return re.sub(r"@|#(?=\d)|:(?=//)|\bwww(?=\.)", r"\g<0>&NoBreak;", escaped)


def _measure_backticks(text: str) -> int:
    """Return the length of the longest run of backticks in `text`."""
    return max(map(len, re.findall("`+", text)), default=0)


def _format_code_span(text: str) -> str:
    text = escape_control_characters(truncate_line(text, 300))
    fence = "`" * (_measure_backticks(text) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"
