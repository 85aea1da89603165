"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterator

from skill_tiers.core.gateway import Message, Reply, Role, Tokens
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.api_formats.lenient_json import (
    JsonObject,
    as_count,
    as_object,
    as_objects,
    as_string,
)

HOSTED_KEYS = ("mcp_servers", "container")
_LOCAL_TOOL_PREFIXES = (
    *("custom", "tool_search_", "wait_"),
    *("bash_", "text_editor_", "computer_", "browser_", "memory_"),
)
_TOOL_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
_TRUNCATION_REASONS = ("max_tokens", "model_context_window_exceeded")
_STOP_REASON_ERRORS = {
    "refusal": lenient_json.FILTERED,
    "schema_enforcement_failed": lenient_json.FAILED,
    "server_timeout": lenient_json.FAILED,
}
_SEPARATELY_BILLED_TYPES = ("compaction", "advisor_message")
"""The iteration types whose tokens are excluded from the call's own counts."""


def iter_messages(body: JsonObject) -> Iterator[Message]:
    if system := lenient_json.extract_text(body.get("system")):
        yield Message("system", system)
    for message in as_objects(body.get("messages")):
        content = message.get("content")
        blocks = [{"type": "text", "text": content}] if as_string(content) else as_objects(content)
        if message.get("role") == "assistant":
            yield Message("assistant", _join_text(blocks), _parse_tool_calls(blocks))
            continue
        for block in blocks:
            if block.get("type") == "tool_result":
                result = lenient_json.extract_text(block.get("content"))
                yield Message("tool", result, tool_call_id=as_string(block.get("tool_use_id")))
        role: Role = "system" if message.get("role") == "system" else "user"
        if text := lenient_json.extract_text(
            [block for block in blocks if block.get("type") != "tool_result"]
        ):
            yield Message(role, text)


def get_tools(body: JsonObject) -> dict[str, JsonObject]:
    offered = as_objects(body.get("tools"))
    return {
        as_string(tool.get("name")): lenient_json.get_tool_schema(tool, "input_schema")
        for tool in offered
    }


def find_tool_containers(body: JsonObject) -> list[JsonObject]:
    return [body]


def get_hosted_tool_type(tool: JsonObject) -> str:
    kind = as_string(tool.get("type"))
    return "" if kind.startswith(_LOCAL_TOOL_PREFIXES) else kind


def build_reply(events: list[JsonObject]) -> Reply:
    message: JsonObject = {}
    usage: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    fragments: defaultdict[int, list[str]] = defaultdict(list)
    is_complete = False
    for event in events:
        kind, index, delta = event.get("type"), as_count(event.get("index")), event.get("delta")
        if kind == "message_start" or "content" in event:
            message = dict(as_object(event.get("message")) or event)
            usage = dict(as_object(message.get("usage")))
            blocks = dict(enumerate(as_objects(message.get("content"))))
            is_complete = isinstance(event.get("content"), list)
        elif kind == "content_block_start":
            blocks[index] = as_object(event.get("content_block"))
        elif kind == "content_block_delta":
            fragments[index].append(
                as_string(as_object(delta).get("text", as_object(delta).get("partial_json")))
            )
        elif kind == "message_delta":
            message |= as_object(delta)
            # These counts are running totals, and null means unchanged.
            usage |= {key: value for key, value in as_object(event.get("usage")).items() if value}
        elif kind == "message_stop":
            is_complete = True
    content = [_complete_block(block, "".join(fragments[index])) for index, block in blocks.items()]
    return Reply(
        text=_join_text(content),
        tool_calls=_parse_tool_calls(content),
        truncated=message.get("stop_reason") in _TRUNCATION_REASONS,
        tokens=_parse_tokens(usage) if usage else None,
        model=as_string(message.get("model")),
        error=_STOP_REASON_ERRORS.get(as_string(message.get("stop_reason")), "")
        if is_complete
        else lenient_json.ENDED_EARLY,
    )


def _complete_block(block: JsonObject, streamed: str) -> JsonObject:
    """Return `block` with its `streamed` text or input added."""
    if block.get("type") == "text":
        return block | {"text": as_string(block.get("text")) + streamed}
    return block | {"input": streamed} if streamed else block


def _join_text(blocks: list[JsonObject]) -> str:
    return "".join(as_string(block.get("text")) for block in blocks if block.get("type") == "text")


def _parse_tool_calls(blocks: list[JsonObject]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            as_string(block.get("id")),
            as_string(block.get("name")),
            lenient_json.parse_tool_arguments(block.get("input")),
        )
        for block in blocks
        if block.get("type") in _TOOL_CALL_TYPES
    )


def _parse_tokens(usage: JsonObject) -> Tokens:
    iterations = as_objects(usage.get("iterations"))
    extra_iterations = [
        iteration for iteration in iterations if iteration.get("type") in _SEPARATELY_BILLED_TYPES
    ]

    def sum_field(key: str, within: str = "") -> int:
        containers = (
            as_object(iteration.get(within)) if within else iteration
            for iteration in (usage, *extra_iterations)
        )
        return sum(as_count(container.get(key)) for container in containers)

    read, written = sum_field("cache_read_input_tokens"), sum_field("cache_creation_input_tokens")
    return Tokens(
        # Unlike the other APIs, this one excludes cached tokens from its input count.
        prompt=sum_field("input_tokens") + read + written,
        completion=sum_field("output_tokens"),
        cached=read,
        cache_written=written,
        cache_written_for_an_hour=sum_field("ephemeral_1h_input_tokens", within="cache_creation"),
        web_searches=sum_field("web_search_requests", within="server_tool_use"),
    )
