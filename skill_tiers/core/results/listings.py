"""Report rows of the portability tier."""

from typing import Literal

from msgspec import Struct

ListingStatus = Literal["whole", "cut", "name-only", "dropped", "shadowed"]


class Listing(Struct, frozen=True, kw_only=True):
    """How one agent lists one skill to its model."""

    skill: str
    agent: str
    status: ListingStatus
    path: str = ""
    version: str = ""
    """The agent's version."""
    shown: int = 0
    """How many characters of the description the model saw."""
    length: int = 0
    """The length of the description, in characters."""
    expected: bool = False
    """Whether the skill requests this status, or the agent gives it to every skill."""
