"""The table of how each agent lists each skill."""

from collections import Counter
from collections.abc import Iterator

from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import Report
from skill_tiers.core.results.listings import Listing
from skill_tiers.reporters.text.style import TerminalStyle

MAX_ROWS = 40
"""With more skills, only the worst listings are shown."""


def render_listings(report: Report, style: TerminalStyle) -> Iterator[str]:
    if not report.listings:
        return
    rows: dict[str, list[Listing]] = {}
    for listing in report.listings:
        rows.setdefault(listing.path, []).append(listing)
    shown = list(rows.values())
    first_row = shown[0]
    name_counts = Counter(row[0].skill for row in shown)
    if len(rows) > MAX_ROWS and not style.verbose:
        shown = sorted(filter(_rank_problems, shown), key=_rank_problems, reverse=True)[:MAX_ROWS]

    yield style.bold("What each agent shows its model")
    table = [
        ["", *(style.bold(listing.agent) for listing in first_row)],
        ["", *(style.dim(listing.version) for listing in first_row)],
    ]
    for row in shown:
        name = row[0].skill if name_counts[row[0].skill] == 1 else row[0].path
        table.append([style.plain(name), *(_format_status(listing, style) for listing in row)])
    yield from style.render_table(table)
    if hidden_count := len(rows) - len(shown):
        ok_count = sum(not _rank_problems(row) for row in rows.values())
        more = f"{format_count(hidden_count, 'more skill')}, {ok_count:,} with no problem"
        yield style.dim(f"  {more}; --verbose shows all.")
    expected = [listing for row in shown for listing in row if listing.expected]
    if agents := dict.fromkeys(each.agent for each in expected if each.status == "name-only"):
        yield style.dim(f"  {format_list(agents)}: every skill is listed by name only, by default.")
    if any(listing.status == "dropped" for listing in expected):
        yield style.dim("  A hidden skill asks not to be offered to the model at the start.")
    yield ""


def _rank_problems(row: list[Listing]) -> tuple[int, ...]:
    """Return a sort key that is greater for worse listings, and empty for no problem."""
    order = ["whole", "name-only", "cut", "shadowed", "dropped"]
    weights = (order.index(listing.status) for listing in row if not listing.expected)
    return tuple(sorted(filter(None, weights), reverse=True))


def _format_status(listing: Listing, style: TerminalStyle) -> str:
    match listing.status:
        case "whole":
            return style.green("whole")
        case "cut":
            return style.yellow(f"cut at {listing.shown:,}")
        case "name-only":
            return (style.dim if listing.expected else style.yellow)("name only")
        case "dropped":
            return style.dim("hidden") if listing.expected else style.red("dropped")
        case "shadowed":
            return style.red("shadowed")
