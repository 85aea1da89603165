"""A model call and its result, whether a provider or a recording serves it."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from skill_tiers.core.gateway import Reply, Request
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.http_messages import HttpRequest, HttpResponse, StreamCallback


class ModelCall(Struct, kw_only=True):
    """A request in progress, with its retry state."""

    http_request: HttpRequest
    route: api_formats.Route
    request: Request
    on_stream: StreamCallback | None
    last_error: str = ""
    """The most recent error that is being retried."""
    streamed: bool = False
    """Whether the agent has received part of a reply, after which only the agent can retry."""
    wait_seconds: float = 0.0
    """The time spent on retries and on waiting for the budget."""


class CallResult(Struct, frozen=True):
    response: HttpResponse
    reply: Reply | None = None
    error: str = ""
    retryable: bool = False
    retry_after: float | None = None
    """The delay in seconds that the provider requested."""
    connected: bool = True


type CallHandler = Callable[[ModelCall], Awaitable[CallResult]]
"""Sends a call to a provider or a recording. A `SkillTiersError` from it ends the session."""
