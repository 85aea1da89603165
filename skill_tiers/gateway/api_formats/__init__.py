"""Parses the four model APIs into one representation. Nothing is translated between them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from skill_tiers.core.gateway import ApiFormat, Message, Reply, Request
from skill_tiers.gateway.api_formats import anthropic, chat, gemini, lenient_json, responses
from skill_tiers.gateway.api_formats.lenient_json import JsonObject


class ApiReader(Protocol):
    """The functions of each API's module."""

    @property
    def HOSTED_KEYS(self) -> tuple[str, ...]:  # noqa: N802
        """The request keys that make the provider run tools itself."""

    def iter_messages(self, body: JsonObject) -> Iterator[Message]: ...

    def get_tools(self, body: JsonObject) -> dict[str, JsonObject]: ...

    def find_tool_containers(self, body: JsonObject) -> list[JsonObject]:
        """Return each object in `body` whose `tools` is a list of tools."""

    def get_hosted_tool_type(self, tool: JsonObject) -> str:
        """Return the type of `tool` if the provider runs it, and otherwise an empty string."""

    def build_reply(self, events: list[JsonObject]) -> Reply:
        """Build the reply from a stream's events, or from a single complete document."""


_READERS: dict[ApiFormat, ApiReader] = {
    "anthropic": anthropic,
    "responses": responses,
    "chat": chat,
    "gemini": gemini,
}
_PATH_PATTERNS: dict[ApiFormat, str] = {
    "anthropic": r"/v1/messages(?P<count>/count_tokens)?",
    "responses": r"/v1/responses(?:/compact|(?P<count>/input_tokens))?",
    "chat": r"/v1/chat/completions",
    "gemini": r"/v1(?:beta|alpha)?/models/(?P<model>[\w.-]+):"
    r"(?:generateContent|(?P<stream>streamGenerateContent)|(?P<count>countTokens))",
}
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")
_PREAMBLE_EVENT_TYPES = (
    "message_start",
    "ping",
    "response.created",
    "response.in_progress",
    "response.queued",
)
_TOOL_KEYS = ("tools", "tool_choice", "parallel_tool_calls", "toolConfig")
_COPILOT_AUXILIARY_TYPES = ("conversation-subagent", "conversation-compaction")


class Route(Struct, frozen=True):
    api_format: ApiFormat
    model: str
    """The model, if the path names one."""
    stream: bool
    counts_tokens: bool
    """Whether this is a token-counting endpoint, which is free."""


def match_route(path: str) -> Route | None:
    """Return the route for `path`, or None if it is not a model endpoint."""
    for api_format, pattern in _PATH_PATTERNS.items():
        if match := re.fullmatch(pattern, path, re.ASCII):
            groups = match.groupdict("")
            return Route(
                api_format,
                model=groups.get("model", ""),
                stream=bool(groups.get("stream")),
                counts_tokens=bool(groups.get("count")),
            )
    return None


def parse_request(route: Route, body: JsonObject, headers: Mapping[str, str]) -> Request:
    reader = _READERS[route.api_format]
    return Request(
        wire=route.api_format,
        model=route.model or lenient_json.as_string(body.get("model")),
        messages=tuple(reader.iter_messages(body)),
        tools=reader.get_tools(body),
        stream=route.stream or body.get("stream") is True,
        subagent=any(name in headers for name in _SUBAGENT_HEADERS)
        or headers.get("x-interaction-type") in _COPILOT_AUXILIARY_TYPES,
        body=body,
        headers=dict(headers),
    )


def parse_reply(api_format: ApiFormat, content: bytes) -> Reply:
    events = parse_events(content)
    reply = _READERS[api_format].build_reply(events)
    error = get_first_error_message(events)
    if not events:
        error = "the reply is not JSON" if content.strip() else "the reply is empty"
    return replace(reply, error=error) if error else reply


def find_errors(events: list[JsonObject]) -> list[Any]:
    """Return the errors in `events`, from wherever each API puts them."""
    candidates = (
        event.get("error")
        or lenient_json.as_object(event.get("response")).get("error")
        or (event.get("type") == "error" and event)
        for event in events
    )
    return list(filter(None, candidates))


def is_preamble(event: JsonObject) -> bool:
    """Return whether `event` only announces a reply, so that an error may still replace it."""
    return event.get("type") in _PREAMBLE_EVENT_TYPES


def get_first_error_message(events: list[JsonObject]) -> str:
    for error in find_errors(events):
        message = lenient_json.as_string(error) or lenient_json.as_string(
            lenient_json.as_object(error).get("message")
        )
        return message or lenient_json.dump_json(error)
    return ""


def parse_events(content: bytes) -> list[JsonObject]:
    """Return the objects in a JSON body or in a stream of server-sent events."""
    if content.lstrip()[:1] in (b"{", b"["):
        document = lenient_json.parse_json_or_none(content)
        return lenient_json.as_objects(document if isinstance(document, list) else [document])
    events, data = [], []
    for line in [*content.splitlines(), b""]:
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").strip())
        elif data and not line:
            events.append(
                {"done": True}
                if data == [b"[DONE]"]
                else lenient_json.parse_json_or_none(b"\n".join(data))
            )
            data = []
    return lenient_json.as_objects(events)


def remove_all_tools(api_format: ApiFormat, body: JsonObject) -> None:
    """Remove every tool from `body` in place."""
    reader = _READERS[api_format]
    for container in reader.find_tool_containers(body):
        container["tools"] = []
    # Only the Responses API takes an empty list, or a tool choice with no tools.
    for key in (*reader.HOSTED_KEYS, *(() if api_format == "responses" else _TOOL_KEYS)):
        body.pop(key, None)


def remove_hosted_tools(api_format: ApiFormat, body: JsonObject) -> list[str]:
    """Remove the provider-run tools from `body` in place, and return their names."""
    reader = _READERS[api_format]
    removed = [key for key in reader.HOSTED_KEYS if body.pop(key, None) is not None]
    for container in reader.find_tool_containers(body):
        offered = lenient_json.as_objects(container.get("tools"))
        if hosted := list(filter(None, map(reader.get_hosted_tool_type, offered))):
            container["tools"] = [tool for tool in offered if not reader.get_hosted_tool_type(tool)]
            removed += hosted
    return removed
