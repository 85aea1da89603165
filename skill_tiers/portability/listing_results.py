"""The listing results that the portability rules check."""

from dataclasses import dataclass

from skill_tiers.core.results.listings import ListingStatus
from skill_tiers.core.skill import Skill
from skill_tiers.settings.agents import AgentDefinition


@dataclass(frozen=True)
class ListingResult:
    """How one agent listed one skill."""

    skill: Skill
    agent: str
    definition: AgentDefinition
    status: ListingStatus
    shown: str = ""
    listed: bool = True
    exceeds_listing_budget: bool = False
    """The skill is listed more fully when fewer skills are installed."""
    is_hidden: bool = False
    """The skill opts out of being listed to the model."""
    has_ellipsis: bool = False
    """The agent marked the description as cut."""
    install_path: str = ""
    """The skill's directory within the agent's skills directory."""

    @property
    def expected(self) -> bool:
        """Whether the listing is incomplete by design of the skill or of the agent."""
        if self.status == "dropped":
            return self.is_hidden
        return self.status == "name-only" and not self.definition.lists_descriptions


@dataclass(frozen=True)
class SkillListingResults:
    skill: Skill
    results: list[ListingResult]
    is_bundled: bool = False
    """The skill is among the resources of another skill."""

    def get_unexpected(self, status: ListingStatus) -> list[ListingResult]:
        """Return the results with `status` that the skill itself causes."""
        return [
            result
            for result in self.results
            if result.status == status and not (result.expected or result.exceeds_listing_budget)
        ]
