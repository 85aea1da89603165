"""The actions that a script can return to the scripted model."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from skill_tiers.core.gateway import Reply, Request
from skill_tiers.core.transcript import ToolCall


class Failure(Struct, frozen=True):
    status: int
    message: str = ""
    retry_after: float | None = None


class Hang(Struct, frozen=True):
    """Never respond."""


class BrokenStream(Struct, frozen=True):
    """Drop the connection halfway through a reply."""


type Action = str | Reply | Failure | Hang | BrokenStream
type Script = Callable[[Request], Action]


def call(tool: str, /, **arguments: Any) -> Reply:
    """Return a reply that calls `tool`. A free-text tool takes its text as `input`."""
    return Reply(tool_calls=(ToolCall("", tool, arguments),))


def in_turn(*actions: Action) -> Script:
    """Return a script that performs one of `actions` per turn, and repeats the last."""
    return lambda request: actions[min(request.turn, len(actions) - 1)]
