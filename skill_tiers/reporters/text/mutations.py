"""The results of `mutate`: an outline of each skill, with a status for each part."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.mutations import SURVIVED_NOTICE, Mutation, MutationRun
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.reporters.text.style import TerminalStyle

MAX_SURVIVING_FILES = 20
MAX_TITLE_CHARS = 50


def render_mutations(report: Report, style: TerminalStyle) -> Iterator[str]:
    mutations = defaultdict(list)
    for row in report.mutations:
        mutations[row.skill, row.agent].append(row)
    for run in report.mutation_runs:
        yield f"{style.bold(f'{run.skill} on {run.agent}')}  {style.dim(run.folder)}"
        yield from (f"  {style.yellow(note)}" for note in run.notes)
        yield ""
        yield from _render_parts(mutations[run.skill, run.agent], style)
        yield from ("", f"  {style.plain(_format_spending(run))}", "")
    if any(row.status == "survived" for row in report.mutations):
        yield style.plain(SURVIVED_NOTICE)


def _render_parts(mutations: Sequence[Mutation], style: TerminalStyle) -> Iterator[str]:
    colors = {"killed": style.green, "survived": style.plain, "inconclusive": style.yellow}
    surviving_files = [r for r in mutations if r.status == "survived" and r.kind != "section"]
    hidden = set() if style.verbose else set(surviving_files[MAX_SURVIVING_FILES:])
    shown = [row for row in mutations if row not in hidden]
    table = style.render_table(
        [
            colors[row.status](row.status),
            style.cyan(f"{row.path.rpartition('/')[2]}:{row.line}" if row.text else row.kind),
            style.plain(truncate_line(row.title, MAX_TITLE_CHARS)),
            format_count(row.tokens, "token"),
            style.plain(row.reason),
        ]
        for row in shown
    )
    for row, line in zip(shown, table, strict=True):
        yield line
        if row.failure:
            yield from (
                f"    {style.dim(text)}" for text in (f"| {row.failure}", row.transcript_file)
            )
    if hidden:
        yield f"  {style.dim(f'and {len(hidden):,} more surviving files; --verbose shows all')}"


def _format_spending(run: MutationRun) -> str:
    reuse = f", {run.reused:,} of them reused" if run.reused else ""
    spending = format_usage(run.usage) if run.model == "live" else "nothing"
    return f"{format_count(run.trials, 'trial')}{reuse}. Spent: {spending}."
