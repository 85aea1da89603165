"""A gateway session: the model traffic of one trial or one judge call."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skill_tiers.core.case import MockTool
from skill_tiers.core.errors import SkillTiersError
from skill_tiers.core.formatting import format_list
from skill_tiers.core.gateway import Exchange, Request
from skill_tiers.core.transcript import ToolCall, Transcript, Usage
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.calls import CallHandler, CallResult, ModelCall
from skill_tiers.gateway.http_messages import (
    HttpRequest,
    HttpResponse,
    StreamCallback,
    make_error_response,
)
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.replay.recording import ReplayMismatchError
from skill_tiers.gateway.serving.hosts import HostAllowlist
from skill_tiers.gateway.serving.listener import SessionListener
from skill_tiers.gateway.serving.mocks import MockToolSet
from skill_tiers.gateway.spending.prices import UNMEASURED, compute_usage
from skill_tiers.gateway.transcripts import build_transcript
lazy from skill_tiers.gateway.gateway import Gateway
lazy from skill_tiers.gateway.models import SessionModel

type _RetryKey = tuple[bool, tuple[str, ...]]
_MAX_REFUSED_HOSTS = 100
_SESSION_ENDED_MESSAGE = "the session has ended"


class GatewaySession:
    def __init__(
        self,
        gateway: Gateway,
        endpoint: Endpoint,
        handler: CallHandler,
        *,
        timeout: float,
        tools: Sequence[MockTool],
        hosts: Sequence[str],
        hosted_tools: bool,
        volatile_paths: dict[str, str],
    ) -> None:
        self.endpoint = endpoint
        self.exchanges: list[Exchange] = []
        self.mocks = MockToolSet(tools, self._record_mock_call)
        self.stop_condition: Callable[[GatewaySession], bool] | None = None
        """Called after each request and reply. Returning True stops the session."""
        self.allows_tools = True
        """If False, every tool is removed from each request."""
        self.was_stopped = False
        """Whether the stop condition ended the session, which is not an error."""
        self.wait_seconds = 0.0
        """Seconds spent on retries and spending limits, which are excluded from the agent's time.
        """
        self.volatile_paths = volatile_paths
        """Paths that differ between runs, by the placeholder name that a recording stores."""
        self.has_replay_mismatch = False
        """Whether the session ended because a request differed from the recording."""
        self._gateway = gateway
        self._handler = handler
        self._timeout = timeout
        self._hosts = HostAllowlist(hosts)
        self._hosted_tools = hosted_tools
        self._start_time = time.monotonic()
        self._refused_hosts: dict[str, None] = {}
        self._mock_calls: list[tuple[int, ToolCall]] = []
        self._unrecovered_errors: dict[_RetryKey, str] = {}
        self._final_error: str | None = None
        self._listener: SessionListener | None = None
        self._running_calls: set[asyncio.Task[CallResult]] = set()
        self._end_callbacks: list[Callable[[], None]] = []
        self._ended = False
        self._lock = threading.Lock()

    @property
    def error_message(self) -> str | None:
        """The infrastructure error, if any, because of which the trial must not be scored."""
        return self._final_error or next(iter(self._unrecovered_errors.copy().values()), None)

    @property
    def ended(self) -> bool:
        return self._ended

    @property
    def usage(self) -> Usage:
        return sum((exchange.usage for exchange in self.exchanges), Usage())

    @cached_property
    def socket(self) -> Path:
        """The unix socket for the session's sandbox, opened on first use."""
        self._listener = SessionListener(
            self._gateway.create_socket_path(),
            relay=self.relay,
            mocks=self.mocks,
            hosts=self._hosts,
            on_refusal=self._record_refused_host,
        )
        self.run_coroutine(self._listener.open())
        return self._listener.path

    def get_model(self) -> SessionModel:
        """Return a model for in-process calls, which bypass the socket."""
        model = SessionModel(self)
        if not self.exchanges:
            self._start_time = time.monotonic()  # Importing an SDK is not part of the trial.
        return model

    def build_transcript(self) -> Transcript:
        transcript = build_transcript(list(self.exchanges), list(self._mock_calls))
        return replace(transcript, refused_hosts=tuple(self._refused_hosts))

    def on_end(self, callback: Callable[[], None]) -> None:
        """Register `callback` to run once no further call can succeed, to stop the agent."""
        with self._lock:
            if not self._ended:
                self._end_callbacks.append(callback)
                return
        callback()

    def end(self, error_message: str | None) -> None:
        """Reject further calls and cancel running ones. With no error, set `was_stopped`."""
        with self._lock:
            if self._ended:
                return
            self._ended = True
            self._final_error = error_message and self._gateway.key_redactor(error_message)
            self.was_stopped = error_message is None
        for task in self._running_calls.copy():
            task.get_loop().call_soon_threadsafe(task.cancel)
        for callback in self._end_callbacks:
            threading.Thread(target=callback, daemon=True).start()

    def clear_call_errors(self) -> None:
        """Forget failed calls that the caller handles. An error that ended the session stays."""
        self._unrecovered_errors.clear()

    def close(self) -> None:
        with self._lock:
            self._ended = True
        if self._listener:
            self.run_coroutine(self._listener.close())

    def run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run `coroutine` on the gateway's event loop, from another thread."""
        return self._gateway.run_coroutine(coroutine)

    async def relay(
        self, http_request: HttpRequest, on_stream: StreamCallback | None
    ) -> HttpResponse:
        """Forward `http_request` to the model. An unexpected exception ends the session."""
        try:
            return await self._filter_request(http_request, on_stream)
        except ConnectionError:  # The agent has disconnected.
            raise
        except Exception as error:  # Otherwise the agent would be scored without its reply.
            self.end(f"the gateway failed: {error!r}")
            return make_error_response(self.error_message or _SESSION_ENDED_MESSAGE)

    async def _filter_request(
        self, http_request: HttpRequest, on_stream: StreamCallback | None
    ) -> HttpResponse:
        """Reject a request to a path that is not served; forward others without hosted tools."""
        route = api_formats.match_route(http_request.path)
        if route is None or http_request.method != "POST":
            return make_error_response(
                f"{http_request.method} {http_request.path} is not a model endpoint", 404
            )
        if route.api_format not in self.endpoint.api_formats:
            return make_error_response(
                f"{self.endpoint.provider} does not serve {http_request.path}", 404
            )
        if self._ended:
            return make_error_response(self.error_message or _SESSION_ENDED_MESSAGE)
        body = lenient_json.parse_json_or_none(http_request.content)
        if not isinstance(body, dict):
            return make_error_response("the request is not a JSON object")
        if not self.allows_tools:
            api_formats.remove_all_tools(route.api_format, body)
        hosted = (
            [] if self._hosted_tools else api_formats.remove_hosted_tools(route.api_format, body)
        )
        request = api_formats.parse_request(route, body, http_request.headers)
        if hosted and not request.tools:  # Hosted tools were the only ones.
            self._record_refused_host(f"{hosted[0]} (hosted by the provider)")
            return make_error_response(
                f"hosted tools need --allow-hosted-tools: {format_list(hosted)}"
            )
        if hosted or not self.allows_tools:
            http_request = replace(http_request, content=lenient_json.dump_json(body).encode())
        return await self._forward_call(
            ModelCall(http_request=http_request, route=route, request=request, on_stream=on_stream)
        )

    async def _forward_call(self, call: ModelCall) -> HttpResponse:
        """Send `call`, record the exchange, and return the response for the agent."""
        exchange = Exchange(call.request)
        if not call.route.counts_tokens:
            self.exchanges.append(exchange)
            self._check_stop_condition()
        if self._get_remaining_seconds() <= 0:
            self.end(f"the trial did not finish in {self._timeout:g} s")
        result = None if self._ended else await self._await_result(call)
        if result is None:
            return make_error_response(self.error_message or _SESSION_ENDED_MESSAGE)
        if not call.route.counts_tokens:
            self._record_result(exchange, result)
        if result.error and result.retryable and not call.streamed:
            self.end(result.error)  # The gateway has retried, so the agent need not.
            return make_error_response(result.error)
        return (
            make_error_response(result.error) if result.error and call.streamed else result.response
        )

    async def _await_result(self, call: ModelCall) -> CallResult | None:
        """Return the result of `call`, or None if the session ends or times out first."""
        task = asyncio.ensure_future(self._handler(call))
        self._running_calls.add(task)
        try:
            if not self._ended:
                await asyncio.wait([task], timeout=self._get_remaining_seconds())
            if not (task.done() or self._ended):
                cause = f"; {call.last_error}" if call.last_error else ""
                self.end(f"the model had not answered at the {self._timeout:g} s timeout{cause}")
            return task.result() if task.done() and not task.cancelled() else None
        except SkillTiersError as error:
            self.has_replay_mismatch |= isinstance(error, ReplayMismatchError)
            self.end(error.message)
            return None
        except asyncio.CancelledError, ConnectionError:
            # The agent disconnected, which is harmless for an auxiliary call such as a title.
            if not self.was_stopped and (call.last_error or call.request.tools):
                default_error = "the agent disconnected while it waited for the model"
                self._unrecovered_errors[_get_retry_key(call.request)] = (
                    call.last_error or default_error
                )
            raise
        finally:
            self.wait_seconds += call.wait_seconds
            self._running_calls.discard(task)
            task.cancel()

    def _get_remaining_seconds(self) -> float:
        return self._start_time + self._timeout - time.monotonic()

    def _record_result(self, exchange: Exchange, result: CallResult) -> None:
        request, reply = exchange.request, result.reply
        if reply:
            provider, tokens = self.endpoint.provider, reply.tokens
            exchange.usage = (
                compute_usage(provider, request.model, tokens) if tokens else UNMEASURED
            )
        if result.error:
            exchange.error = self._unrecovered_errors[_get_retry_key(request)] = result.error
        else:
            exchange.reply = reply
            self._unrecovered_errors.pop(_get_retry_key(request), None)
            self._check_stop_condition()

    def _check_stop_condition(self) -> None:
        if self.stop_condition and not self._ended and self.stop_condition(self):
            self.end(None)

    def _record_mock_call(self, call: ToolCall) -> None:
        self._mock_calls.append((len(self.exchanges), call))

    def _record_refused_host(self, host: str) -> None:
        if len(self._refused_hosts) < _MAX_REFUSED_HOSTS:
            self._refused_hosts[host[:300]] = None


def _get_retry_key(request: Request) -> _RetryKey:
    """Return the key under which a later successful request clears the error of `request`."""
    return request.subagent, tuple(
        message.text for message in request.messages if message.role == "user"
    )
