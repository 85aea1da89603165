"""Serializes a reply in each API's format, as one document and as a stream of events."""

import json
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from skill_tiers.core.gateway import ApiFormat, Reply, Request, Tokens
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway.api_formats.lenient_json import JsonObject
from skill_tiers.gateway.api_formats.responses import iter_tool_declarations


class SerializedReply(Struct, frozen=True):
    document: JsonObject
    events: list[JsonObject]


def _split_in_half(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _make_event(kind: str, **fields: Any) -> JsonObject:
    return {"type": kind, **fields}


def _write_anthropic_reply(
    request: Request, reply: Reply, tokens: Tokens, reply_id: str
) -> SerializedReply:
    blocks: list[JsonObject] = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        _make_event("tool_use", id=call.tool_call_id, name=call.function_name, input=call.arguments)
        for call in reply.tool_calls
    ]
    reason = "max_tokens" if reply.truncated else "tool_use" if reply.tool_calls else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    usage = {
        "input_tokens": tokens.prompt - tokens.cached - tokens.cache_written,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": tokens.cache_written,
    }
    output = {"output_tokens": tokens.completion}
    head = _make_event("message", id=f"msg_{reply_id}", role="assistant", model=request.model)
    opening: JsonObject = head | {
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 1},
    }
    events = [_make_event("message_start", message=opening)]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [
                _make_event("text_delta", text=half) for half in _split_in_half(block["text"])
            ]
        else:
            empty = block | {"input": {}}
            halves = _split_in_half(json.dumps(block["input"]))
            deltas = [_make_event("input_json_delta", partial_json=half) for half in halves]
        events.append(_make_event("content_block_start", index=index, content_block=empty))
        events += [_make_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        events.append(_make_event("content_block_stop", index=index))
    events += [_make_event("message_delta", delta=stop, usage=output), _make_event("message_stop")]
    return SerializedReply(head | stop | {"content": blocks, "usage": usage | output}, events)


def _write_chat_reply(
    request: Request, reply: Reply, tokens: Tokens, reply_id: str
) -> SerializedReply:
    def make_call(call: ToolCall, arguments: str) -> JsonObject:
        named = {"name": call.function_name, "arguments": arguments}
        return _make_event("function", id=call.tool_call_id, function=named)

    head = {"id": f"chatcmpl-{reply_id}", "created": 1, "model": request.model}
    head["provider"] = "scripted"  # OpenRouter's clients insist on it.
    reason = "length" if reply.truncated else "tool_calls" if reply.tool_calls else "stop"
    usage = {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.completion,
        "total_tokens": tokens.prompt + tokens.completion,
        "prompt_tokens_details": {
            "cached_tokens": tokens.cached,
            "cache_write_tokens": tokens.cache_written,
        },
    }
    message: JsonObject = {"role": "assistant", "content": reply.text}
    deltas: list[JsonObject] = [message | {"content": ""}]
    deltas += [{"content": half} for half in _split_in_half(reply.text)]
    for index, call in enumerate(reply.tool_calls):
        arguments = json.dumps(call.arguments)
        message.setdefault("tool_calls", []).append(make_call(call, arguments))
        fragments = [
            make_call(call, ""),
            *({"function": {"arguments": half}} for half in _split_in_half(arguments)),
        ]
        deltas += [{"tool_calls": [fragment | {"index": index}]} for fragment in fragments]
    choices: list[JsonObject] = [
        {"index": 0, "delta": delta, "finish_reason": None} for delta in deltas
    ]
    choices.append({"index": 0, "delta": {}, "finish_reason": reason})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice]} for choice in choices]
    events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return SerializedReply(
        head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events
    )


def _write_responses_reply(
    request: Request, reply: Reply, tokens: Tokens, reply_id: str
) -> SerializedReply:
    part = _make_event("output_text", text=reply.text, annotations=[])
    message = _make_event("message", id=f"msg_{reply_id}", role="assistant", content=[part])
    items = [message] if reply.text or not reply.tool_calls else []
    items += [_write_responses_call(request, call) for call in reply.tool_calls]
    items = [item | {"status": "completed"} for item in items]
    head = {"id": f"resp_{reply_id}", "object": "response", "created_at": 1, "model": request.model}
    events = [
        _make_event("response.created", response=head | {"status": "in_progress", "output": []})
    ]
    for index, item in enumerate(items):
        location = {"output_index": index, "item_id": item["id"]}
        field = next(key for key in ("content", "arguments", "input") if key in item)
        empty = item | {field: [] if field == "content" else "", "status": "in_progress"}
        events.append(_make_event("response.output_item.added", output_index=index, item=empty))
        if field == "content":
            location["content_index"] = 0
            events.append(
                _make_event("response.content_part.added", **location, part=part | {"text": ""})
            )
            kind, text = "output_text", reply.text
        else:
            kind, text = f"{item['type']}_{field}", item[field]
        events += [
            _make_event(f"response.{kind}.delta", **location, delta=half)
            for half in _split_in_half(text)
        ]
        events.append(_make_event("response.output_item.done", output_index=index, item=item))
    status = "incomplete" if reply.truncated else "completed"
    response = head | {
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
        "output": items,
        "usage": {
            "input_tokens": tokens.prompt,
            "input_tokens_details": {
                "cached_tokens": tokens.cached,
                "cache_write_tokens": tokens.cache_written,
            },
            "output_tokens": tokens.completion,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens.prompt + tokens.completion,
        },
    }
    events.append(_make_event(f"response.{status}", response=response))
    return SerializedReply(
        response, [event | {"sequence_number": n} for n, event in enumerate(events)]
    )


def _write_responses_call(request: Request, call: ToolCall) -> JsonObject:
    """Return the output item for `call`, whose type depends on how `request` declared the tool."""
    declared = {
        tool.get("name"): (namespace, tool)
        for namespace, tool in iter_tool_declarations(request.body)
    }
    namespace, tool = declared.get(call.function_name, ("", {}))
    item = {
        "id": f"fc_{call.tool_call_id}",
        "call_id": call.tool_call_id,
        "name": call.function_name,
    }
    if namespace:
        item["namespace"] = namespace
    if tool.get("type") == "custom":
        return _make_event("custom_tool_call", **item, input=call.arguments["input"])
    return _make_event("function_call", **item, arguments=json.dumps(call.arguments))


def _write_gemini_reply(
    request: Request, reply: Reply, tokens: Tokens, reply_id: str
) -> SerializedReply:
    def make_document(parts: list[JsonObject], **finish_fields: str) -> JsonObject:
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "index": 0, **finish_fields}
            ],
            "usageMetadata": {
                "promptTokenCount": tokens.prompt,
                "candidatesTokenCount": tokens.completion if finish_fields else 0,
                "cachedContentTokenCount": tokens.cached,
                "totalTokenCount": tokens.prompt + (tokens.completion if finish_fields else 0),
            },
            "modelVersion": request.model,
            "responseId": reply_id,
        }

    calls: list[JsonObject] = [
        {"functionCall": {"name": call.function_name, "args": call.arguments}}
        for call in reply.tool_calls
    ]
    reason = "MAX_TOKENS" if reply.truncated else "STOP"
    text_parts: list[JsonObject] = [{"text": reply.text}] if reply.text or not calls else []
    events = [make_document([{"text": half}]) for half in _split_in_half(reply.text)]
    events.append(make_document(calls or [{"text": ""}], finishReason=reason))
    return SerializedReply(make_document(text_parts + calls, finishReason=reason), events)


WRITERS: dict[ApiFormat, Callable[[Request, Reply, Tokens, str], SerializedReply]] = {
    "anthropic": _write_anthropic_reply,
    "responses": _write_responses_reply,
    "chat": _write_chat_reply,
    "gemini": _write_gemini_reply,
}


def encode_event_stream(api_format: ApiFormat, events: list[JsonObject]) -> list[bytes]:
    """Encode `events` as server-sent events."""
    named = api_format in ("anthropic", "responses")
    chunks = [
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    if api_format == "chat":
        chunks.append("data: [DONE]\n\n")
    return [chunk.encode() for chunk in chunks]
