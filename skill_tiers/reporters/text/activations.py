"""The results of trigger trials: which skills real agents loaded."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.activations import Activation, ActivationMetrics, ActivationSummary
from skill_tiers.core.results.comparisons import Rate
from skill_tiers.core.results.trials import NOT_LIVE
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.reporters.text.style import TerminalStyle

MAX_FAILED_PROMPTS = 30


def render_activations(report: Report, style: TerminalStyle) -> Iterator[str]:
    for summary in report.activation_summaries:
        yield style.bold(f"Skills that {summary.agent} loaded")
        if summary.model in NOT_LIVE:
            yield "  " + style.yellow(NOT_LIVE[summary.model])
        yield from _render_metrics(summary, style)
        yield ""
        yield from _render_confusion_matrix(summary, style)
        yield from _render_failures(
            [row for row in report.activations if row.agent == summary.agent], style
        )
        if summary.lexical_compared:
            agreed = _format_ratio(summary.lexical_agreed, summary.lexical_compared)
            yield f"  The trigger tier's lexical verdict agreed on {agreed}."
        if summary.model == "live":
            yield f"  These trials used: {format_usage(summary.usage)}"
        yield ""


def _render_metrics(summary: ActivationSummary, style: TerminalStyle) -> Iterator[str]:
    def format_row(metrics: ActivationMetrics) -> list[str]:
        return [
            style.plain(metrics.skill) or style.bold("all"),
            _format_ratio(metrics.hits, metrics.hits + metrics.misses, metrics.recall_interval),
            _format_ratio(
                metrics.hits, metrics.hits + metrics.false_loads, metrics.precision_interval
            ),
            _format_ratio(
                metrics.left_alone,
                metrics.left_alone + metrics.false_loads,
                metrics.specificity_interval,
            ),
            style.yellow(metrics.errored) if metrics.errored else "0",
        ]

    headings = ("skill", "recall", "precision", "true negatives", "errored")
    shown = [*summary.skills, summary.overall] if len(summary.skills) > 1 else summary.skills
    yield from style.render_table([[*map(style.dim, headings)], *map(format_row, shown)])


def _render_confusion_matrix(summary: ActivationSummary, style: TerminalStyle) -> Iterator[str]:
    """Yield a row for each nonzero cell, since a grid of many skills fits no terminal."""
    if not summary.confusion:
        return
    cells = sorted(summary.confusion, key=lambda c: (c.meant is None, c.meant or "", -c.trials))
    rows = (
        [
            style.plain(cell.meant or "(none)"),
            style.plain(cell.loaded or "(none)"),
            f"{cell.trials}",
        ]
        for cell in cells
    )
    yield from style.render_table(
        [[*map(style.dim, ("confusion: expected", "loaded", "trials"))], *rows]
    )
    yield ""


def _render_failures(rows: Sequence[Activation], style: TerminalStyle) -> Iterator[str]:
    """Yield each distinct prompt and failure, with its count among the repeats."""
    trial_counts = Counter((row.skill, row.prompt) for row in rows)
    failure_counts = Counter(
        (row.skill, row.prompt, row.failure) for row in rows if not row.as_labelled
    )
    transcript_files = {
        (r.skill, r.prompt, r.failure): r.transcript_file for r in rows if not r.as_labelled
    }
    shown = list(failure_counts)[: None if style.verbose else MAX_FAILED_PROMPTS]
    for skill, prompt, failure in shown:
        times = (
            f" ({failure_counts[skill, prompt, failure]} of {n})"
            if (n := trial_counts[skill, prompt]) > 1
            else ""
        )
        yield f"  {style.plain(skill)}: " + style.plain(f'"{truncate_line(prompt, 70)}"{times}')
        yield f"    {style.red(failure)}"
        if transcript_file := transcript_files[skill, prompt, failure]:
            yield f"    {style.dim(transcript_file)}"
    if hidden_count := len(failure_counts) - len(shown):
        yield style.dim(f"  and {hidden_count:,} more; --verbose shows all")
    if failure_counts:
        yield ""


def _format_ratio(count: int, total: int, interval: Rate | None = None) -> str:
    """Return text such as `9/10 (90%) [55% to 100%]`, or a dash if `total` is 0."""
    bounds = f" [{interval.low:.0%} to {interval.high:.0%}]" if interval else ""
    return f"{count}/{total} ({count / total:.0%}){bounds}" if total else "-"
