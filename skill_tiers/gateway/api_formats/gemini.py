"""Google's Gemini API."""

import zlib
from collections.abc import Iterator
from typing import Any

from skill_tiers.core.gateway import Message, Reply, Tokens
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.api_formats.lenient_json import (
    JsonObject,
    as_count,
    as_object,
    as_objects,
    as_string,
)

HOSTED_KEYS = ()
_DECLARATION_KEYS = ("functionDeclarations", "function_declarations")
_TRUNCATION_REASONS = ("MAX_TOKENS", "CONTINUATION")


def iter_messages(body: JsonObject) -> Iterator[Message]:
    if system := _join_input_text(
        _get_parts(body.get("systemInstruction") or body.get("system_instruction"))
    ):
        yield Message("system", system)
    unanswered: list[ToolCall] = []
    for content in as_objects(body.get("contents")):
        parts = _get_parts(content)
        if content.get("role") == "model":
            calls = _parse_tool_calls(parts)
            unanswered += calls
            yield Message("assistant", _join_output_text(parts), calls)
            continue
        for part in parts:
            if "functionResponse" in part:
                yield _parse_tool_result(as_object(part["functionResponse"]), unanswered)
        if text := _join_input_text([part for part in parts if "functionResponse" not in part]):
            yield Message("user", text)


def get_tools(body: JsonObject) -> dict[str, JsonObject]:
    return {
        as_string(tool.get("name")): lenient_json.get_tool_schema(tool, "parameters")
        | as_object(tool.get("parametersJsonSchema") or tool.get("parameters_json_schema"))
        for group in as_objects(body.get("tools"))
        for key in _DECLARATION_KEYS
        for tool in as_objects(group.get(key))
    }


def find_tool_containers(body: JsonObject) -> list[JsonObject]:
    return [body]


def get_hosted_tool_type(tool: JsonObject) -> str:
    return next((key for key in tool if key not in _DECLARATION_KEYS), "")


def build_reply(events: list[JsonObject]) -> Reply:
    parts: list[JsonObject] = []
    usage: JsonObject = {}
    model = finish_reason = ""
    for event in events:
        usage = as_object(event.get("usageMetadata")) or usage
        model = as_string(event.get("modelVersion")) or model
        finish_reason = (
            as_string(as_object(event.get("promptFeedback")).get("blockReason")) or finish_reason
        )
        for candidate in as_objects(event.get("candidates"))[:1]:
            parts += _get_parts(candidate.get("content"))
            finish_reason = as_string(candidate.get("finishReason")) or finish_reason
    failure = (
        f"the provider ended the reply with {finish_reason}"
        if finish_reason
        else lenient_json.ENDED_EARLY
    )
    return Reply(
        text=_join_output_text(parts),
        tool_calls=_parse_tool_calls(parts),
        truncated=finish_reason in _TRUNCATION_REASONS,
        tokens=_parse_tokens(usage) if usage else None,
        model=model,
        error="" if finish_reason in ("STOP", *_TRUNCATION_REASONS) else failure,
    )


def _get_parts(content: Any) -> list[JsonObject]:
    return as_objects(as_object(content).get("parts"))


def _join_output_text(parts: list[JsonObject]) -> str:
    return "".join(as_string(part.get("text")) for part in parts if not part.get("thought"))


def _join_input_text(parts: list[JsonObject]) -> str:
    return "\n".join(
        as_string(part["text"]) if "text" in part else lenient_json.format_attachment("file", part)
        for part in parts
    )


def _parse_tool_calls(parts: list[JsonObject]) -> tuple[ToolCall, ...]:
    return tuple(
        _parse_tool_call(as_object(part["functionCall"]))
        for part in parts
        if "functionCall" in part
    )


def _parse_tool_call(call: JsonObject) -> ToolCall:
    """Parse a function call, deriving its id from its content, since ids are optional here."""
    name, arguments = as_string(call.get("name")), as_object(call.get("args"))
    return ToolCall(
        f"{name}-{zlib.crc32(lenient_json.dump_json(arguments).encode()):08x}", name, arguments
    )


def _parse_tool_result(response: JsonObject, unanswered: list[ToolCall]) -> Message:
    """Parse a function response, and remove the call that it answers from `unanswered`."""
    call = next(
        (pending for pending in unanswered if pending.function_name == response.get("name")), None
    )
    if call:
        unanswered.remove(call)
    value = as_object(response.get("response"))
    # The result must be an object, so clients wrap plain text in one.
    plain_text = as_string(next(iter(value.values()))) if len(value) == 1 else ""
    return Message(
        "tool",
        plain_text or lenient_json.dump_json(value),
        tool_call_id=call.tool_call_id if call else "",
    )


def _parse_tokens(usage: JsonObject) -> Tokens:
    def sum_fields(*keys: str) -> int:
        return sum(as_count(usage.get(key)) for key in keys)

    return Tokens(
        prompt=sum_fields("promptTokenCount", "toolUsePromptTokenCount"),
        completion=sum_fields("candidatesTokenCount", "thoughtsTokenCount"),
        cached=sum_fields("cachedContentTokenCount"),
    )
