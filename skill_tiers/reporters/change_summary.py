"""The summary of a change, which every format for people opens with, as plain text."""

from collections.abc import Iterator
from typing import NamedTuple

from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.capabilities import Capabilities
from skill_tiers.core.results.changes import ReroutedPrompt, SkillChange
from skill_tiers.reporters.overview import Overview, format_location

FIXED_TITLE = "Findings fixed"


class ChangeItem(NamedTuple):
    subject: str
    """A skill, or a location in a file."""
    text: str


class ChangeSection(NamedTuple):
    title: str
    items: list[ChangeItem]


def format_change_headline(report: Report) -> str:
    """Return the counts of new, fixed and pre-existing findings, or "" without --new-since."""
    if not (ref := next((tier.new_since for tier in report.tiers if tier.new_since), "")):
        return ""
    statuses = [finding.new for finding in report.findings if not finding.suppressed]
    return (
        f"Findings since {ref}: {statuses.count(True):,} new, "
        f"{len(report.fixed_findings):,} fixed, {statuses.count(False):,} pre-existing"
    )


def build_change_sections(report: Report) -> list[ChangeSection]:
    """Return the sections that have an item, other than the new findings."""
    get_label = Overview(report).get_skill_label
    items_by_title = {
        "Skills changed": [
            ChangeItem(get_label(row.skill, row.path), _format_skill_change(row))
            for row in report.skill_changes
        ],
        "Capabilities gained": [
            ChangeItem(get_label(row.skill, row.path), f"{verb} {format_list(names, max_items=30)}")
            for row in report.abilities
            for verb, names in iter_capability_groups(row.gained or Capabilities())
        ],
        "Prompts that route differently": [
            ChangeItem(get_label(row.skill, row.skill_path), _format_rerouted_prompt(row))
            for row in sorted(report.rerouted_prompts, key=lambda r: r.is_correct - r.was_correct)
        ],
        "Checks weakened": [
            ChangeItem(f"{row.path}:{row.line}", row.message) for row in report.weakened_checks
        ],
        FIXED_TITLE: [
            ChangeItem(format_location(row), f"{row.severity} {row.rule}: {row.message}")
            for row in sorted(report.fixed_findings, key=lambda row: row.severity.weight)
        ],
    }
    return [ChangeSection(title, items) for title, items in items_by_title.items() if items]


def iter_capability_groups(capabilities: Capabilities) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield a verb and the names for each kind of capability that has any."""
    names_by_verb = {
        "contacts": capabilities.hosts,
        "runs": capabilities.programs,
        "reads": capabilities.secrets,
    }
    return ((verb, names) for verb, names in names_by_verb.items() if names)


def _format_skill_change(row: SkillChange) -> str:
    origin = ""
    if row.status == "renamed":
        origin = (
            f" from {row.previous_path if row.previous_name == row.skill else row.previous_name}"
        )
    return (
        f"{row.status}{origin}; tokens at listing {row.listing_tokens:,} "
        f"({row.listing_tokens_delta:+,}), at load {row.load_tokens:,} ({row.load_tokens_delta:+,})"
    )


def _format_rerouted_prompt(row: ReroutedPrompt) -> str:
    kind = "positive" if row.should_trigger else "near-miss"
    tense = "still" if row.is_correct == row.was_correct else "now"
    route = f"goes to {row.winner or 'no skill'}"
    if row.winner != row.previous_winner:
        route += f" instead of {row.previous_winner or 'no skill'}"
    result = "passes" if row.is_correct else "fails"
    return f'{kind} "{truncate_line(row.prompt, 120)}" {route}, and {tense} {result}'
