"""Report rows for what changed since the ref of --new-since."""

from typing import Literal

from msgspec import Struct


class SkillChange(Struct, frozen=True, kw_only=True):
    """A skill that was added, removed, renamed or edited. Tokens are estimated from characters."""

    skill: str
    path: str
    status: Literal["added", "removed", "renamed", "edited"]
    previous_name: str = ""
    """Set for a renamed skill, like `previous_path`."""
    previous_path: str = ""
    listing_tokens: int
    """What its name and description now cost in every conversation."""
    listing_tokens_delta: int
    load_tokens: int
    """What its body now costs when an agent loads it."""
    load_tokens_delta: int


class ReroutedPrompt(Struct, frozen=True, kw_only=True):
    """A prompt of `skill` whose winner or result differs from that at the base commit."""

    skill: str
    skill_path: str
    prompt: str
    should_trigger: bool
    previous_winner: str
    """The skill that ranked first, or "" if none matched."""
    winner: str
    was_correct: bool
    is_correct: bool


class WeakenedCheck(Struct, frozen=True):
    """An edit to the config, the baseline file or the tests after which less can fail."""

    path: str
    message: str
    line: int = 1
