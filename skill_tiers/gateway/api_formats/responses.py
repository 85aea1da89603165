"""OpenAI's Responses API."""

from collections.abc import Iterator
from itertools import groupby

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
_LOCAL_TOOL_TYPES = (
    *("function", "custom", "namespace", "tool_search"),
    *("local_shell", "apply_patch", "computer", "computer_use_preview"),
)
_FINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed")


def iter_messages(body: JsonObject) -> Iterator[Message]:
    if instructions := as_string(body.get("instructions")):
        yield Message("system", instructions)
    if prompt := as_string(body.get("input")):
        yield Message("user", prompt)
    for from_model, items in groupby(as_objects(body.get("input")), _is_from_model):
        if from_model:
            yield _parse_assistant_turn(list(items))
            continue
        for item in items:
            if as_string(item.get("type")).endswith("_output"):
                result = lenient_json.extract_text(item.get("output"))
                yield Message("tool", result, tool_call_id=as_string(item.get("call_id")))
            elif "content" in item:
                system = item.get("role") in ("system", "developer")
                yield Message(
                    "system" if system else "user", lenient_json.extract_text(item["content"])
                )


def get_tools(body: JsonObject) -> dict[str, JsonObject]:
    return {
        _get_tool_name(tool): lenient_json.get_tool_schema(tool, "parameters")
        for _, tool in iter_tool_declarations(body)
    }


def iter_tool_declarations(body: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """Yield (namespace, tool) for each tool in `body`. The namespace is empty if there is none."""
    for container in find_tool_containers(body):
        namespace = as_string(container.get("name")) if container.get("type") == "namespace" else ""
        for tool in as_objects(container.get("tools")):
            if tool.get("type") != "namespace":
                yield namespace, tool


def find_tool_containers(body: JsonObject) -> list[JsonObject]:
    """Return `body`, its input items that have tools, and the namespaces in either."""
    containers = [body, *(item for item in as_objects(body.get("input")) if "tools" in item)]
    offered = [tool for container in containers for tool in as_objects(container.get("tools"))]
    return containers + [tool for tool in offered if tool.get("type") == "namespace"]


def get_hosted_tool_type(tool: JsonObject) -> str:
    kind = as_string(tool.get("type"))
    environment = as_object(tool.get("environment")).get("type", "local")
    return "" if kind in _LOCAL_TOOL_TYPES or (kind, environment) == ("shell", "local") else kind


def build_reply(events: list[JsonObject]) -> Reply:
    response: JsonObject = {}
    items: list[JsonObject] = []
    for event in events:
        kind = event.get("type")
        if kind == "response.output_item.done":
            items.append(as_object(event.get("item")))
        elif kind in _FINAL_EVENT_TYPES:
            response = {"status": as_string(kind).partition(".")[2]} | as_object(
                event.get("response")
            )
        elif isinstance(event.get("output"), list):
            response = {"status": "completed"} | event
    turn = _parse_assistant_turn(as_objects(response.get("output")) or items)
    usage = as_object(response.get("usage"))
    return Reply(
        text=turn.text,
        tool_calls=turn.tool_calls,
        truncated=response.get("status") == "incomplete",
        tokens=_parse_tokens(usage, turn) if usage else None,
        model=as_string(response.get("model")),
        error=_get_response_error(response),
    )


def _get_response_error(response: JsonObject) -> str:
    if as_object(response.get("incomplete_details")).get("reason") == "content_filter":
        return lenient_json.FILTERED
    return "" if response.get("status") in ("completed", "incomplete") else lenient_json.ENDED_EARLY


def _is_call(item: JsonObject) -> bool:
    return as_string(item.get("type")).endswith("_call")


def _is_from_model(item: JsonObject) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "reasoning" or _is_call(item)


def _parse_assistant_turn(items: list[JsonObject]) -> Message:
    message_items = [item for item in items if item.get("type") in ("message", None)]
    final = [item for item in message_items if item.get("phase") == "final_answer"]
    text = "\n".join(
        lenient_json.extract_text(item.get("content")) for item in final or message_items
    )
    return Message("assistant", text, tuple(map(_parse_tool_call, filter(_is_call, items))))


def _parse_tool_call(item: JsonObject) -> ToolCall:
    if item.get("type") == "custom_tool_call":
        arguments = {"input": as_string(item.get("input"))}
    else:
        arguments = lenient_json.parse_tool_arguments(
            item.get("arguments") or item.get("action") or item.get("operation")
        )
    return ToolCall(
        as_string(item.get("call_id")) or as_string(item.get("id")), _get_tool_name(item), arguments
    )


def _get_tool_name(item: JsonObject) -> str:
    """Return the name of `item`, or its type for a provider's built-in tool, which has no name."""
    return as_string(item.get("name")) or as_string(item.get("type")).removesuffix("_call")


def _parse_tokens(usage: JsonObject, turn: Message) -> Tokens:
    details = as_object(usage.get("input_tokens_details"))
    return Tokens(
        prompt=as_count(usage.get("input_tokens")),
        completion=as_count(usage.get("output_tokens")),
        cached=as_count(details.get("cached_tokens")),
        cache_written=as_count(details.get("cache_write_tokens")),
        web_searches=sum(call.tool_call_id.startswith("ws_") for call in turn.tool_calls),
    )
