"""The trigger tier's results: a table of skills, or the ranking for one prompt."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.routing import Routing, SkillRouting
from skill_tiers.reporters.overview import Overview
from skill_tiers.reporters.text.style import TerminalStyle

MAX_SKILLS = 20
MAX_ADVISORY_PROMPTS = 5
MAX_RANKED_SKILLS = 10


def render_routing(report: Report, style: TerminalStyle) -> Iterator[str]:
    if report.skill_routing:
        yield from _render_skill_table(report, style)
        yield from _render_advisory_misses(report.routing, style)
        yield from _render_unjudged_counts(report.routing, style)
        yield ""
    elif report.routing:
        yield from _render_ranking(report.routing, Overview(report), style)
        yield ""


def _render_skill_table(report: Report, style: TerminalStyle) -> Iterator[str]:
    """Yield each skill's routing metrics. In a long table, only the worst are shown."""

    def get_sort_key(skill: SkillRouting) -> tuple[bool, float]:
        return skill.advisory, skill.ranked_first / skill.positives if skill.positives else 1

    overview, skills = Overview(report), report.skill_routing
    shown = skills
    if len(skills) > MAX_SKILLS and not style.verbose:
        shown = sorted(skills, key=get_sort_key)[:MAX_SKILLS]
    headings = ("skill", "top-1 recall", "false positives", "similarity", "AUC")
    yield from style.render_table(
        [
            [*map(style.dim, headings)],
            *(_format_skill_row(skill, overview, style) for skill in shown),
        ]
    )
    if hidden_count := len(skills) - len(shown):
        yield style.dim(f"  and {format_count(hidden_count, 'other skill')}; --verbose shows all")


def _format_skill_row(skill: SkillRouting, overview: Overview, style: TerminalStyle) -> list[str]:
    def format_ratio(count: int, total: int, is_good: bool) -> str:
        return (style.plain if is_good else style.yellow)(f"{count}/{total}" if total else "-")

    return [
        style.plain(overview.get_skill_label(skill.skill, skill.skill_path)),
        format_ratio(skill.ranked_first, skill.positives, skill.ranked_first == skill.positives),
        format_ratio(skill.near_misses_drawn, skill.near_misses, not skill.near_misses_drawn),
        "-" if skill.likeness is None else f"{skill.likeness:.2f}",
        "-" if skill.auc is None else f"{skill.auc:.2f}",
        style.dim("advisory: the prompts of its tasks") if skill.advisory else "",
    ]


def _render_advisory_misses(rows: Sequence[Routing], style: TerminalStyle) -> Iterator[str]:
    """Yield the task prompts that another skill wins. Unlike trigger cases, they do not gate."""
    missed = [row for row in rows if row.advisory and not row.as_labelled and not row.not_judged]
    shown = missed if style.verbose else missed[:MAX_ADVISORY_PROMPTS]
    for row in shown:
        winner = next(
            (ranked.skill for ranked in row.ranking if ranked.skill != row.skill), "no skill"
        )
        missing_terms = f"; {row.skill} lacks: {', '.join(row.missing)}" if row.missing else ""
        yield style.dim(
            f'  advisory: "{truncate_line(row.prompt, 50)}" goes to {winner}{missing_terms}'
        )
    if hidden_count := len(missed) - len(shown):
        yield style.dim(f"  and {hidden_count:,} more; --verbose shows all")


def _render_unjudged_counts(rows: Sequence[Routing], style: TerminalStyle) -> Iterator[str]:
    reasons = Counter(row.not_judged for row in rows if row.not_judged)
    for reason, count in reasons.items():
        yield style.dim(f"  not judged here: {format_count(count, 'prompt')} ({reason})")
        for row in rows if style.verbose else ():
            if row.not_judged is reason:
                yield style.dim(f'    {row.skill}: "{truncate_line(row.prompt)}"')
    if reasons:
        yield style.dim("  `behavioral --triggers` asks real agents.")


def _render_ranking(
    rows: Sequence[Routing], overview: Overview, style: TerminalStyle
) -> Iterator[str]:
    matching = [row for row in rows if row.match > 0]
    if not matching:
        yield "No skill shares a word with this prompt."
        return
    headings = [*map(style.dim, ("rank", "skill", "match", "on"))]
    table = (
        [
            str(row.rank),
            style.bold(overview.get_skill_label(row.skill, row.skill_path)),
            f"{row.match:.3f}",
            style.plain(", ".join(row.terms)) or style.dim("parts of words"),
        ]
        for row in (matching if style.verbose else matching[:MAX_RANKED_SKILLS])
    )
    yield from style.render_table([headings, *table])
