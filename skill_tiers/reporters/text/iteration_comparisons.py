"""The results of `compare`. After `behavioral`, each is one line of that tier's section."""

from collections.abc import Iterator

from skill_tiers.core.report import Report
from skill_tiers.core.results.iteration_comparisons import IterationComparison, PairwiseResult
from skill_tiers.core.results.trials import NOT_LIVE
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.reporters.text.style import TerminalStyle

MAX_DIFF_LINES = 200


def render_iteration_comparisons(report: Report, style: TerminalStyle) -> Iterator[str]:
    if not any(tier.tier == "compare" for tier in report.tiers):
        return
    for row in report.iteration_comparisons:
        title = f"iteration {row.old_iteration} to iteration {row.new_iteration}"
        yield f"{style.bold(f'{row.skill} on {row.agent}')}  {style.dim(title)}"
        notes = filter(None, [NOT_LIVE.get(row.model), *row.notes])
        yield from (f"  {style.yellow(note)}" for note in notes)
        yield from _render_cases(row, style)
        if row.pairwise:
            yield from _render_pairwise(row.pairwise, style)
        if row.diff:
            yield from ("", *_render_diff(row.diff, style))
        yield ""


def _render_cases(row: IterationComparison, style: TerminalStyle) -> Iterator[str]:
    if row.delta is None:
        return
    colors = {"fixed": style.green, "broken": style.red, "failing": style.yellow}
    yield ""
    yield from style.render_table(
        [
            colors.get(case.change, style.plain)(case.change),
            style.plain(f"case {case.case}"),
            f"{case.old_passed}/{case.old_graded} to {case.new_passed}/{case.new_graded}",
        ]
        for case in row.cases
        if style.verbose or case.change != "passing"
    )
    passing_count = sum(case.change == "passing" for case in row.cases)
    if passing_count and not style.verbose:
        yield f"  {style.dim(f'{passing_count:,} of {len(row.cases):,} pass in both')}"
    yield f"  {style.plain(row.delta.summary)}"
    if row.old_tokens is not None and row.new_tokens is not None:
        change = row.new_tokens - row.old_tokens
        yield f"  tokens per trial: {row.old_tokens:,} to {row.new_tokens:,} ({change:+,})"


def _render_pairwise(result: PairwiseResult, style: TerminalStyle) -> Iterator[str]:
    yield from ("", f"  {style.plain(f'{result.summary} ({format_usage(result.usage)})')}")
    yield from style.render_table(
        (
            [
                pair.preference,
                style.plain(f"case {pair.case} #{pair.repeat}"),
                style.dim(pair.reason),
            ]
            for pair in result.pairs
            if style.verbose or pair.preference != "tie"
        ),
        indent="    ",
    )


def _render_diff(diff: str, style: TerminalStyle) -> Iterator[str]:
    lines = diff.split("\n")
    shown = lines if style.verbose else lines[:MAX_DIFF_LINES]
    yield from (f"  {style.color_diff_line(line)}" for line in shown)
    if len(lines) > len(shown):
        yield f"  {style.dim(f'and {len(lines) - len(shown):,} more lines; --verbose shows all')}"
