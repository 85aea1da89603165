"""An agent's steps and token usage, as read from its model traffic. Field names follow ATIF."""

from typing import Any, Literal

from msgspec import Struct

TRUNCATED_REPLY_MESSAGE = (
    "a reply was cut at the model's output token limit; "
    "raise the limit (`max_tokens` in `params`, for the built-in agent)"
)


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    """All input tokens, including cached ones."""
    completion_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0
    """None if the model's price is unknown."""
    measured: bool = True
    """False if a reply reported no token count."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: Usage) -> Usage:
        cost = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost = self.cost_usd + other.cost_usd
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cached_tokens + other.cached_tokens,
            cost,
            self.measured and other.measured,
        )


class ToolCall(Struct, frozen=True):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any]
    result: str | None = None
    """None if no later request contained the call's result."""


class Step(Struct, frozen=True, kw_only=True):
    source: Literal["system", "user", "agent"]
    message: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    subagent: bool = False
    truncated: bool = False
    """The model's reply was truncated at its output token limit."""


class Transcript(Struct, frozen=True, kw_only=True):
    steps: tuple[Step, ...] = ()
    answer: str = ""
    model_name: str = ""
    final_metrics: Usage = Usage()
    refused_hosts: tuple[str, ...] = ()
    seconds: float = 0.0
    commands: tuple[str, ...] = ()
    """The shell commands among the tool calls, under any name of the shell tool."""
    skills_loaded: tuple[str, ...] = ()
    """Installed skills whose body reached the model, in order. Built-in skills never count."""
    skill_text_lines: tuple[str, ...] | None = None
    """The lines of tool results that repeat a line of an installed skill. None if not recorded."""
    reports_exit_codes: bool = True
    """Whether the agent's shell tool tells the model when a command exits with an error."""

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for step in self.steps for call in step.tool_calls]


def find_incomplete_reply(transcript: Transcript) -> str | None:
    """Return an error message if a reply of the main agent was truncated or empty, or else None.

    Such a trial measures the model's token limit or the provider, and not the skill. An empty
    reply is ignored if the agent repeated the request.
    """
    prompts: set[str] = set()
    has_empty_reply = False
    for step in transcript.steps:
        if step.subagent:
            continue
        if step.truncated:
            return TRUNCATED_REPLY_MESSAGE
        if step.source == "agent":
            has_empty_reply = not (step.message.strip() or step.tool_calls)
        elif step.source == "user":
            if has_empty_reply and step.message not in prompts:
                break
            prompts.add(step.message)
    return "a reply of the model was empty and had no tool call" if has_empty_reply else None
