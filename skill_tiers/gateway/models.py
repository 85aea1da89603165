"""pydantic-ai models whose calls go through a gateway session, like an agent's."""

import json
import logging
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, UserContent
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import Provider, infer_provider_class
lazy from anthropic import AsyncAnthropic
lazy from openai import AsyncOpenAI

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.gateway import Reply
from skill_tiers.core.merging import merge_settings
from skill_tiers.gateway.http_messages import HttpRequest
from skill_tiers.gateway.params import build_model_settings
from skill_tiers.gateway.providers.endpoints import DUMMY_KEY, get_native_api_format
from skill_tiers.gateway.providers.known import PROVIDERS
from skill_tiers.gateway.structured import ReplyTool, StructuredReply, request_structured_reply
lazy from skill_tiers.gateway.session import GatewaySession

log = logging.getLogger(__name__)

_PLACEHOLDER_URL = "http://gateway.invalid"
_OPENAI_API_FORMATS = ("chat", "responses")
_ANTHROPIC_VERSION = {"anthropic-version": "2023-06-01"}
"""The SDK's default is a later one, which takes no `temperature`, `top_p` or `top_k`."""

_call_context: ContextVar[tuple[GatewaySession, object]] = ContextVar("caller")
"""The session of the current call, and the extra fields to merge into its request."""
_model_lock = threading.Lock()


class RequestRejectedError(Unmeasured):
    """The request failed, but the session is still open for other requests."""


class SessionModel:
    """A model bound to one session. All sessions share an SDK client, which is slow to create."""

    def __init__(self, session: GatewaySession) -> None:
        with _model_lock:
            self._model = _get_shared_model(session.endpoint.provider, session.endpoint.model)
        self._session = session
        self._needs_response_format = False

    def request_reply(
        self,
        instructions: str,
        content: str | Sequence[UserContent],
        tool: ReplyTool,
        params: Mapping[str, Any],
    ) -> StructuredReply:
        """Implement `StructuredModel` with a forced tool call or, after that fails, a JSON schema.

        Self-hosted servers such as llama.cpp let prose precede a forced call, but constrain a
        response format from its first token. Tool calls come first, since more providers have them.
        """
        request = partial(request_structured_reply, self, instructions, content, tool, params)
        if self._needs_response_format:
            with suppress(RequestRejectedError):
                return request(as_response_format=True)
        reply = request()
        self._needs_response_format = self._session.endpoint.api_format in _OPENAI_API_FORMATS and (
            reply.is_truncated or not reply.is_tool_call
        )
        return reply

    def send_messages(
        self, messages: list[ModelMessage], tools: ModelRequestParameters, params: Mapping[str, Any]
    ) -> ModelResponse:
        """Send `messages` to the model and return its response.

        Raises `RequestRejectedError`, or `Unmeasured` once the session has ended.
        """
        session, calls_before = self._session, len(self._session.exchanges)
        settings = build_model_settings(
            session.endpoint.api_format, params, cache=bool(tools.function_tools)
        )
        # pydantic-ai adds these to the request for every API but this one.
        extra = (
            settings.pop("extra_body", None) if session.endpoint.api_format == "gemini" else None
        )

        async def send_request() -> ModelResponse:
            _call_context.set((session, extra))
            return await model_request(
                self._model, messages, model_settings=settings, model_request_parameters=tools
            )

        try:
            return session.run_coroutine(send_request())
        except Exception as error:  # SDKs raise many types for a reply that they cannot parse.
            for exchange in session.exchanges[calls_before:]:
                if exchange.reply:
                    log.debug(
                        "the SDK could not parse a complete reply: %s", truncate_line(repr(error))
                    )
                    return _convert_reply(exchange.reply)
            if session.ended:
                raise Unmeasured(session.error_message or "the trial was stopped") from error
            # The library's advice names its own class.
            cause = str(error).replace("`OpenAIResponsesModel`", "the provider `openai`")
            message = session.error_message or f"the model call failed: {truncate_line(cause, 300)}"
            session.clear_call_errors()
            raise RequestRejectedError(message) from error


def _convert_reply(reply: Reply) -> ModelResponse:
    """Convert the gateway's `reply`, for when the SDK requires fields that a server omitted."""
    text_parts = [TextPart(reply.text)] if reply.text else []
    calls = (
        ToolCallPart(call.function_name, call.arguments, call.tool_call_id)
        for call in reply.tool_calls
    )
    return ModelResponse([*text_parts, *calls], finish_reason="length" if reply.truncated else None)


class _SessionTransport(httpx2.AsyncBaseTransport):
    """Routes requests to the calling session. It is stateless, so all gateways share it."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        session, extra = _call_context.get()
        target, content = request.url.raw_path.decode(), await request.aread()
        if extra:
            content = json.dumps(merge_settings(json.loads(content), extra)).encode()
        http_request = HttpRequest(request.method, target, dict(request.headers), content)
        response = await session.relay(http_request, None)
        headers = {"content-type": response.content_type}
        return httpx2.Response(response.status, headers=headers, content=response.content)


@cache
def _get_shared_model(provider: str, name: str) -> Model:
    kind = PROVIDERS[provider].client or provider
    # The provider reports a retired model itself, and the warning is noise in a rehearsal.
    warnings.filterwarnings("ignore", category=DeprecatedModelWarning)
    return infer_model(f"{kind}:{name}", provider_factory=_create_provider)


def _create_provider(name: str) -> Provider[Any]:
    """Return the provider `name` with an SDK client that leaves retries to the gateway."""
    client = httpx2.AsyncClient(transport=_SessionTransport(), timeout=3600)
    options: dict[str, Any] = {
        "api_key": DUMMY_KEY,
        "base_url": _PLACEHOLDER_URL,
        "http_client": client,
    }
    match get_native_api_format(name):
        case "anthropic":
            sdk = AsyncAnthropic(**options, max_retries=0, default_headers=_ANTHROPIC_VERSION)
            options = {"anthropic_client": sdk}
        case "chat" | "responses":
            options["base_url"] += "/v1"
            options = {"openai_client": AsyncOpenAI(**options, max_retries=0)}
    return infer_provider_class(name)(**options)
