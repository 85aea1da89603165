"""OpenAI's Chat Completions API, which most other providers copy."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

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

HOSTED_KEYS = ("web_search_options", "search_parameters", "plugins")
_FINISH_REASON_ERRORS = {
    "content_filter": lenient_json.FILTERED,
    "error": lenient_json.FAILED,
    "insufficient_system_resource": lenient_json.FAILED,
}


class _StreamedCall(Struct):
    id: str
    name: str
    argument_parts: list[str] = []


def iter_messages(body: JsonObject) -> Iterator[Message]:
    for message in as_objects(body.get("messages")):
        role, text = message.get("role"), lenient_json.extract_text(message.get("content"))
        if role == "assistant":
            yield Message(
                "assistant", text, _assemble_tool_calls(as_objects(message.get("tool_calls")))
            )
        elif role == "tool":
            yield Message("tool", text, tool_call_id=as_string(message.get("tool_call_id")))
        else:
            yield Message("system" if role in ("system", "developer") else "user", text)


def get_tools(body: JsonObject) -> dict[str, JsonObject]:
    offered = map(_get_function, as_objects(body.get("tools")))
    return {
        as_string(tool.get("name")): lenient_json.get_tool_schema(tool, "parameters")
        for tool in offered
    }


def find_tool_containers(body: JsonObject) -> list[JsonObject]:
    return [body]


def get_hosted_tool_type(tool: JsonObject) -> str:
    kind = as_string(tool.get("type"))
    return "" if kind in ("function", "custom") else kind


def build_reply(events: list[JsonObject]) -> Reply:
    texts: list[str] = []
    fragments: list[JsonObject] = []
    usage: JsonObject = {}
    model = finish_reason = ""
    is_complete = False
    for event in events:
        usage = as_object(event.get("usage")) or usage
        model = as_string(event.get("model")) or model
        for choice in as_objects(event.get("choices")):
            if as_count(choice.get("index")):
                continue
            message = as_object(choice.get("delta")) or as_object(choice.get("message"))
            texts += [
                lenient_json.extract_text(message.get("content")),
                as_string(message.get("refusal")),
            ]
            fragments += as_objects(message.get("tool_calls"))
            finish_reason = as_string(choice.get("finish_reason")) or finish_reason
            is_complete = is_complete or bool(finish_reason or as_object(choice.get("message")))
        # Some servers end a stream with [DONE] and no finish reason.
        is_complete = is_complete or bool(event.get("done") and texts)
    return Reply(
        text="".join(texts),
        tool_calls=_assemble_tool_calls(fragments),
        truncated=finish_reason in ("length", "model_length"),
        tokens=_parse_tokens(usage) if usage else None,
        model=model,
        error=_FINISH_REASON_ERRORS.get(finish_reason, "")
        if is_complete
        else lenient_json.ENDED_EARLY,
    )


def _get_function(container: JsonObject) -> JsonObject:
    return as_object(container.get("function")) or as_object(container.get("custom"))


def _assemble_tool_calls(fragments: list[JsonObject]) -> tuple[ToolCall, ...]:
    """Assemble tool calls from `fragments`. A call's first fragment has its name."""
    calls: list[_StreamedCall] = []
    calls_by_index: dict[int, _StreamedCall] = {}
    for fragment in fragments:
        function, index = _get_function(fragment), as_count(fragment.get("index"))
        call_id, name = as_string(fragment.get("id")), as_string(function.get("name"))
        call = calls_by_index.get(index)
        # Some servers repeat the name in every fragment, and others give all calls one index.
        is_continuation = call is not None and "index" in fragment and call_id in ("", call.id)
        if call is None or (name and not is_continuation):
            call = calls_by_index[index] = _StreamedCall(call_id, name)
            calls.append(call)
        call.argument_parts.append(
            _encode_arguments(function.get("arguments", function.get("input")))
        )
    return tuple(
        ToolCall(
            call.id, call.name, lenient_json.parse_tool_arguments("".join(call.argument_parts))
        )
        for call in calls
    )


def _encode_arguments(value: Any) -> str:
    return lenient_json.dump_json(value) if isinstance(value, dict) else as_string(value)


def _parse_tokens(usage: JsonObject) -> Tokens:
    details = as_object(usage.get("prompt_tokens_details"))
    prompt = as_count(usage.get("prompt_tokens"))
    return Tokens(
        prompt=prompt,
        # Some providers count reasoning only in the total.
        completion=max(
            as_count(usage.get("completion_tokens")), as_count(usage.get("total_tokens")) - prompt
        ),
        cached=as_count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
        cache_written=as_count(details.get("cache_write_tokens")),
    )
