"""The results of `generate` and `optimize`."""

from collections import Counter
from collections.abc import Iterator

from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.optimizations import Optimization
from skill_tiers.core.results.trials import NOT_LIVE
from skill_tiers.reporters.text.style import TerminalStyle

MAX_CANDIDATE_CHARS = 70


def render_generations(report: Report, style: TerminalStyle) -> Iterator[str]:
    for generation in report.generations:
        verb = "wrote" if generation.written else "would write"
        rows = (
            [verb, style.cyan(file.path), style.plain(file.summary)] for file in generation.files
        )
        yield from style.render_table(rows, indent="")
        if style.verbose:
            for draft in generation.dropped:
                yield style.dim(f'dropped a {draft.kind} that {draft.reason}: "{draft.text}"')
        else:
            counts = Counter((draft.kind, draft.reason) for draft in generation.dropped)
            for (kind, reason), count in counts.items():
                yield style.dim(f"dropped {format_count(count, kind)}: it {reason}")
        if generation.files or generation.dropped:
            yield ""


def render_optimizations(report: Report, style: TerminalStyle) -> Iterator[str]:
    for result in report.optimizations:
        colorize = style.green if result.outcome == "improved" else style.yellow
        title = style.bold(f"The {result.part} of {result.skill}")
        yield f"{title}: {colorize(result.outcome)}, because {style.plain(result.reason)}"
        if notice := NOT_LIVE.get(result.model_source):
            yield f"  {style.yellow(notice)}"
        yield from _render_candidates(result, style)
        if result.gain:
            yield f"  {style.plain(result.winner)}: {result.gain.summary}"
        if result.diff:
            yield ""
            yield from map(style.color_diff_line, result.diff)
            yield ""
            yield style.dim(result.edit_status)
        yield ""


def _render_candidates(result: Optimization, style: TerminalStyle) -> Iterator[str]:
    if len(result.candidates) == 1:
        return
    header = ["", style.dim("validation"), ""]
    rows = [
        [
            style.plain(each.name),
            each.score,
            style.plain(truncate_line(each.text, MAX_CANDIDATE_CHARS)),
        ]
        for each in result.candidates
    ]
    header_line, *lines = style.render_table([header, *rows])
    yield header_line
    for candidate, line in zip(result.candidates, lines, strict=True):
        yield line
        yield from (f"    {style.dim(reason)}" for reason in candidate.rejections)
