"""How much room the pinned agents have for their skill listing.

tests/lint/test_real_agents.py checks each budget against the real agent.
"""

from collections.abc import Iterable
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.core.skill import Skill
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

_CLAUDE_BUILT_IN_CHARS = 6_500
_CLAUDE_SMALL_CONTEXT_CHARS = 8_000
_COPILOT_RESERVED_CHARS = 1_000


class ListingBudget(NamedTuple):
    owner: str
    max_chars: int
    """The room that is left for the user's skills."""
    entry_overhead_chars: int = len("- : \n")
    """The markup around each name and description."""
    severity: Severity = Severity.WARNING

    def measure_listing(self, skills: Iterable[Skill]) -> int:
        """Return the number of characters that `skills` take of this budget."""
        return sum(
            len(skill.name) + len(skill.description) + self.entry_overhead_chars for skill in skills
        )


def _build_default_budget(agent: str, reserved_chars: int) -> ListingBudget:
    definition = SHIPPED_AGENTS[agent]
    return ListingBudget(definition.title, (definition.listing_budget or 0) - reserved_chars)


LISTING_BUDGETS = {
    # Claude Code allows 1% of the model's context window, which its built-in skills share.
    "claude": _build_default_budget("claude", _CLAUDE_BUILT_IN_CHARS),
    "copilot": _build_default_budget("copilot", _COPILOT_RESERVED_CHARS)._replace(
        entry_overhead_chars=91
    ),
    "claude:claude-haiku-4-5": ListingBudget(
        "Claude Code with a 200,000-token context window",
        _CLAUDE_SMALL_CONTEXT_CHARS - _CLAUDE_BUILT_IN_CHARS,
        severity=Severity.NOTE,
    ),
}
"""By the `--agent` value that has the budget, most severe first."""
