"""The HTTP messages that pass through the gateway."""

import json
from collections.abc import Awaitable, Callable

from msgspec import Struct

JSON_CONTENT_TYPE = "application/json"
EVENT_STREAM_CONTENT_TYPE = "text/event-stream"
MAX_BODY_BYTES = 64 * 2**20

type StreamCallback = Callable[[bytes], Awaitable[None]]
"""Receives a stream's events as they arrive."""


class HttpRequest(Struct, frozen=True):
    method: str
    target: str
    headers: dict[str, str]
    """Names are in lower case."""
    content: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class HttpResponse(Struct, frozen=True):
    status: int
    content_type: str
    content: bytes


def make_error_response(message: str, status: int = 400) -> HttpResponse:
    """Return a response that reports `message` as the gateway's own error.

    The default is 400 because some agents retry a 401, 429 or 500 for minutes.
    """
    return HttpResponse(
        status, JSON_CONTENT_TYPE, encode_error_body(status, f"skill-tiers: {message}")
    )


def encode_error_body(status: int, message: str) -> bytes:
    """Return a JSON error body that clients of all four APIs can parse."""
    error_type = "api_error" if status >= 500 else "invalid_request_error"
    error = {"type": error_type, "code": status, "message": message}
    return json.dumps({"type": "error", "error": error}).encode()


def estimate_tokens(content: bytes | str) -> int:
    """Estimate the token count of `content`, for use where the provider reports none."""
    return len(content) // 4 + 1
