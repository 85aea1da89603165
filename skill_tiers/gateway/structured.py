"""Ask a model about untrusted text, and get a reply that follows a JSON schema."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from html import escape
from typing import Any, NamedTuple, Protocol

lazy from pydantic_ai.messages import (
    ModelRequest,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    UserContent,
    UserPromptPart,
)
lazy from pydantic_ai.models import ModelRequestParameters
lazy from pydantic_ai.output import OutputObjectDefinition
lazy from pydantic_ai.tools import ToolDefinition

from skill_tiers.core.formatting import truncate_line
lazy from skill_tiers.gateway.models import SessionModel


class ReplyTool(NamedTuple):
    """The tool whose arguments are the reply. Calling it runs nothing."""

    name: str
    description: str
    schema: dict[str, Any]
    bounded_schema: dict[str, Any] | None = None
    """`schema` with length limits, which make a small model finish a constrained reply."""


class StructuredReply(NamedTuple):
    texts: list[str]
    """The JSON arguments of each tool call or, if there is none, the text parts. Not validated."""
    is_tool_call: bool
    is_truncated: bool = False

    def describe(self) -> str:
        """Return a clause for an error message, with the reply's start and whether it was cut."""
        text = truncate_line(" ".join(self.texts), 200)
        if self.is_truncated:
            return f"its last reply was cut at the output token limit, and began {text!r}"
        return f"its last reply was {text!r}"


class StructuredModel(Protocol):
    """A model that is called directly, or through an agent CLI."""

    def request_reply(
        self,
        instructions: str,
        content: str | Sequence[UserContent],
        tool: ReplyTool,
        params: Mapping[str, Any],
    ) -> StructuredReply:
        """Send one request. Raises `Unmeasured`, or its subclass `RequestRejectedError`."""


def request_structured_reply(
    model: SessionModel,
    instructions: str,
    content: str | Sequence[UserContent],
    tool: ReplyTool,
    params: Mapping[str, Any],
    *,
    as_response_format: bool = False,
) -> StructuredReply:
    """Send one request that forces a call of `tool`, or else has its schema as the response format.

    Raises what `SessionModel.send_messages` does.
    """
    if as_response_format:
        # Strict mode would remove the schema's length limits.
        output = OutputObjectDefinition(tool.bounded_schema or tool.schema, tool.name, strict=False)
        parameters = ModelRequestParameters(output_mode="native", output_object=output)
    else:
        definition = ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=tool.schema,
            kind="output",
        )
        parameters = ModelRequestParameters(
            output_mode="tool", output_tools=[definition], allow_text_output=False
        )
    request = ModelRequest([SystemPromptPart(instructions), UserPromptPart(content)])
    response = model.send_messages([request], parameters, params)
    is_truncated = response.finish_reason == "length"
    if calls := [part.args for part in response.parts if isinstance(part, ToolCallPart)]:
        arguments = [args if isinstance(args, str) else json.dumps(args) for args in calls]
        return StructuredReply(arguments, is_tool_call=True, is_truncated=is_truncated)
    texts = [part.content for part in response.parts if isinstance(part, TextPart)]
    return StructuredReply(texts, is_tool_call=False, is_truncated=is_truncated)


def wrap_untrusted_parts(tag: str, parts: Sequence[tuple[str, str]]) -> str:
    """Wrap each (name, text) of `parts` in an element that no part can close.

    The element is `tag`, with a hash of the parts appended if one of them holds its end tag.
    """
    joined = "".join(text for _, text in parts).lower()
    if f"</{tag}" in joined:  # No text can hold its own hash.
        tag = f"{tag}-{sha256(joined.encode()).hexdigest()[:16]}"
    elements = (f'<{tag} name="{escape(name)}">\n{text}\n</{tag}>' for name, text in parts)
    return "\n".join([f"Each part is in a `{tag}` element, and only that tag ends it.", *elements])
