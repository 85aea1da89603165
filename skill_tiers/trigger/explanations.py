"""Format the evidence that several of trigger's rules show."""

from collections.abc import Iterable

from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.results.routing import RankedSkill, Routing


def quote_prompt(prompt: str) -> str:
    return f'"{truncate_line(prompt, 70)}"'


def format_terms(terms: Iterable[str]) -> str:
    return ", ".join(terms)


def format_matched_terms(terms: Iterable[str], match: float) -> str:
    return format_terms(terms) or ("parts of words" if match > 0 else "nothing")


def format_match(ranked: RankedSkill) -> str:
    if ranked.match <= 0:
        return f"{ranked.skill} matches nothing"
    terms = format_matched_terms(ranked.terms, ranked.match)
    return f"{ranked.skill} matches {ranked.match:.2f} on {terms}"


def get_best_competitor(row: Routing) -> RankedSkill | None:
    return next((ranked for ranked in row.ranking if ranked.skill != row.skill), None)


def explain_ranking(row: Routing) -> tuple[str, ...]:
    """Return lines that compare the skill's match with its best competitor's, winner first."""
    own, competitor = RankedSkill(row.skill, row.match, row.terms), get_best_competitor(row)
    ranked_skills = [own, competitor] if row.rank == 1 else [competitor, own]
    lines = [format_match(ranked) for ranked in ranked_skills if ranked]
    if row.missing:
        lines.append(f"the description lacks: {format_terms(row.missing)}")
    return tuple(lines)
