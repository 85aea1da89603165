"""Reads JSON of unverified shape. A value of the wrong type is treated as absent."""

import json
import zlib
from typing import Any

import msgspec

from skill_tiers.core.text import escape_surrogates

type JsonObject = dict[str, Any]
ENDED_EARLY = "the reply ended before it was complete"
FILTERED = "the provider's content filter cut the reply"
FAILED = "the provider failed while writing the reply"
_MAX_COUNT = 10**12
_TEXT_PART_TYPES = ("text", "input_text", "output_text", "refusal")
_REASONING_PART_TYPES = ("thinking", "redacted_thinking", "reasoning")


def parse_json_or_none(data: bytes | str) -> Any:
    """Parse `data`, or return None if it is not JSON."""
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            # JavaScript that truncates a string can leave a lone surrogate in it.
            return json.loads(escape_surrogates(json.dumps(json.loads(data), ensure_ascii=False)))
    except ValueError, RecursionError:
        return None


def dump_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[JsonObject]:
    """Return the objects in `value` if it is a list, and otherwise an empty list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    """Return `value` as a non-negative integer, or 0 if it is not a plausible count."""
    return int(value) if isinstance(value, int | float) and 0 < value < _MAX_COUNT else 0


def parse_tool_arguments(value: Any) -> JsonObject:
    """Return tool call arguments sent as an object or as JSON text. Other values go in `input`."""
    parsed = parse_json_or_none(value) if isinstance(value, str) else value
    return parsed if isinstance(parsed, dict) else {"input": value} if value else {}


def get_tool_schema(tool: JsonObject, key: str) -> JsonObject:
    """Return the JSON Schema under `key` in `tool`, with the tool's description added."""
    return as_object(tool.get(key)) | {"description": as_string(tool.get("description"))}


def extract_text(content: Any) -> str:
    """Return the text of message `content`, a string or a list of parts, without reasoning."""
    if isinstance(content, str):
        return content
    parts = [part for part in as_objects(content) if part.get("type") not in _REASONING_PART_TYPES]
    return "\n".join(map(_extract_part_text, parts))


def format_attachment(kind: str, part: JsonObject) -> str:
    """Return a placeholder for an image or a file, which includes a checksum of `part`."""
    content = {key: value for key, value in part.items() if key != "cache_control"}
    return f"[{kind} {zlib.crc32(dump_json(content).encode()):08x}]"


def _extract_part_text(part: JsonObject) -> str:
    kind = as_string(part.get("type")) or "text"
    if kind in _TEXT_PART_TYPES:
        return as_string(part.get("text")) or as_string(part.get("refusal"))
    return format_attachment(kind, part)
