"""Model requests and replies, in one representation for every provider's API."""

from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

from skill_tiers.core.json_values import iter_json_scalars
from skill_tiers.core.transcript import ToolCall, Usage

ApiFormat = Literal["anthropic", "responses", "chat", "gemini"]
Role = Literal["system", "user", "assistant", "tool"]

MCP_PATH = "/mcp"
MCP_SERVER = "mocks"
"""The name under which an agent's config must register the mock tool server."""


class Message(Struct, frozen=True):
    role: Role
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """For a tool result, the id of the call that it answers."""


class Request(Struct, frozen=True, dict=True):
    """A request to a model. Scripts of the scripted model receive it, so its names are public."""

    wire: ApiFormat
    model: str
    messages: tuple[Message, ...]
    tools: dict[str, dict[str, Any]] = {}
    """Each tool's JSON Schema, with the tool's `description` in it."""
    stream: bool = False
    subagent: bool = False
    """Whether the agent's headers mark it as a subagent's or auxiliary. Not every agent does."""
    body: dict[str, Any] = {}
    headers: dict[str, str] = {}

    @cached_property
    def strings(self) -> list[str]:
        """Every string value in `body`, in document order."""
        return [value for value in iter_json_scalars(self.body) if isinstance(value, str)]

    @property
    def text(self) -> str:
        return "\n".join(self.strings)

    @property
    def prompt(self) -> str:
        """The text of the last user message."""
        return next(
            (message.text for message in reversed(self.messages) if message.role == "user"), ""
        )

    @property
    def results(self) -> list[str]:
        return [message.text for message in self.messages if message.role == "tool"]

    @property
    def turn(self) -> int:
        """The number of assistant messages so far."""
        return sum(message.role == "assistant" for message in self.messages)


class Tokens(Struct, frozen=True):
    """The billable token counts of one call."""

    prompt: int
    """All input, including what was read from or written to a cache."""
    completion: int
    """All output, including reasoning."""
    cached: int = 0
    cache_written: int = 0
    cache_written_for_an_hour: int = 0
    """The part of `cache_written` that has a higher price."""
    web_searches: int = 0


class Reply(Struct, frozen=True):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    tokens: Tokens | None = None
    """None if the provider reported no usage."""
    model: str = ""
    error: str = ""
    """Why the reply is incomplete or unusable; empty if it is valid."""


class Exchange(Struct):
    """One call to the model."""

    request: Request
    reply: Reply | None = None
    """None until a complete reply has arrived."""
    usage: Usage = Usage()
    error: str = ""
