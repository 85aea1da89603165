"""Forwards requests to one upstream endpoint, adds its credential, and retries transient errors."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

import httpx2
from msgspec.structs import replace

from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.gateway import Reply, Tokens
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.calls import CallResult, ModelCall
from skill_tiers.gateway.http_messages import (
    EVENT_STREAM_CONTENT_TYPE,
    JSON_CONTENT_TYPE,
    MAX_BODY_BYTES,
    HttpResponse,
    estimate_tokens,
    make_error_response,
)
from skill_tiers.gateway.providers import errors
from skill_tiers.gateway.providers.authentication import Authenticator
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.keys import KeyRedactor, StreamKeyRedactor
from skill_tiers.gateway.providers.outgoing import build_upstream_request
from skill_tiers.gateway.spending.admission import BudgetLimiter
from skill_tiers.gateway.spending.prices import compute_usage

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)
"""The minimum delay before each retry."""
READ_TIMEOUT_SECONDS = 600.0
"""The same read timeout as in the providers' own clients."""
_MAX_CONSECUTIVE_FAILURES = 10
_ESTIMATED_OUTPUT_TOKENS = 4000
_MAX_PREAMBLE_BYTES = 2**20
_CONNECT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Upstream:
    """Calls one model at one provider."""

    def __init__(
        self,
        endpoint: Endpoint,
        client: httpx2.AsyncClient,
        limiter: BudgetLimiter,
        redactor: KeyRedactor,
    ) -> None:
        self._endpoint = endpoint
        self._client = client
        self._limiter = limiter
        self._redactor = redactor
        platform_type = endpoint.definition.platform
        self._platform = platform_type(endpoint) if platform_type else None
        self._authenticator = Authenticator(endpoint, self._platform, redactor)
        self._has_succeeded = False
        self._consecutive_failures = 0
        self._rate_limited_until = 0.0

    async def send(self, call: ModelCall) -> CallResult:
        """Send `call` with retries, and return the last result.

        Raises `SkillTiersError` only for an error that stops the run.
        """
        if call.route.counts_tokens and self._platform and not self._platform.counts_tokens:
            message = f"{self._endpoint.provider} does not count tokens"
            return CallResult(make_error_response(message, 404), error=message)
        start_time = time.monotonic()
        malformed_count = 0
        for attempts, backoff in enumerate([*BACKOFF_SECONDS, None], 1):
            result = await self._send_attempt(call, start_time)
            if not result.retryable:
                return result
            call.last_error = result.error
            # A malformed reply may be billed, so it is retried only once.
            malformed_count += result.reply is not None
            unreachable = not (result.connected or self._has_succeeded) and attempts > 2
            if backoff is None or call.streamed or malformed_count > 1 or unreachable:
                break
            delay = max(backoff, result.retry_after or 0.0)
            log.debug("%s; trying again in %g s", result.error, delay)
            await asyncio.sleep(delay)
        self._consecutive_failures += 1
        if unreachable or self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
            raise errors.make_unreachable_error(self._endpoint, result.error)
        return replace(result, error=f"{result.error} ({format_count(attempts, 'attempt')})")

    async def _send_attempt(self, call: ModelCall, start_time: float) -> CallResult:
        """Reserve budget, wait out any rate limit, and send `call` once."""
        # Rounded up to a power of two, so that the price cache is usually hit.
        rounded_up = 1 << estimate_tokens(call.http_request.content).bit_length()
        estimate = self._compute_usage(call, Tokens(rounded_up, _ESTIMATED_OUTPUT_TOKENS))
        async with self._limiter.admit(call.request.model, estimate):
            # Even a zero delay yields, which lets a run that just stopped cancel the call.
            await asyncio.sleep(self._rate_limited_until - time.monotonic())
            send_time = time.monotonic()
            call.wait_seconds = send_time - start_time
            result = await self._send_request(call)
        log.debug(
            "POST %s (%s): %s in %.2f s",
            call.http_request.path,
            call.request.model,
            result.error or result.response.status,
            time.monotonic() - send_time,
        )
        return result

    async def _send_request(self, call: ModelCall) -> CallResult:
        """Send the HTTP request for `call`, and classify the response."""
        request = build_upstream_request(call, self._endpoint, READ_TIMEOUT_SECONDS)
        if self._platform:
            request = self._platform.convert_request(call, request)
        await self._authenticator.authenticate(request)
        try:
            response = await self._client.send(request, stream=True)
        except httpx2.HTTPError as error:
            return self._handle_transport_error(error, "no response was received")
        content_type = response.headers.get("content-type", JSON_CONTENT_TYPE)
        chunks: AsyncIterator[bytes] = response.aiter_bytes()
        if self._platform and (events := self._platform.decode_stream(response)):
            content_type, chunks = EVENT_STREAM_CONTENT_TYPE, events
        is_stream = response.is_success and EVENT_STREAM_CONTENT_TYPE in content_type
        received = bytearray()
        transport_error: httpx2.HTTPError | None = None
        try:
            await self._receive_body(chunks, received, call, is_stream=is_stream)
        except httpx2.HTTPError as error:
            transport_error = error
        finally:  # A call that is cancelled halfway still counts.
            billed = response.is_success and not call.route.counts_tokens
            reply = self._charge_reply(call, bytes(received)) if billed else None
            await response.aclose()
        http_response = HttpResponse(response.status_code, content_type, bytes(received))
        if not response.is_success:
            http_response = replace(
                http_response, content=self._redactor.redact_error(http_response.content)
            )
            return self._handle_error_status(call, http_response, response.headers)
        if reply and reply.error:
            return self._handle_malformed_reply(http_response, reply, transport_error)
        self._has_succeeded, self._consecutive_failures = True, 0
        return CallResult(http_response, reply)

    async def _receive_body(
        self, chunks: AsyncIterator[bytes], received: bytearray, call: ModelCall, *, is_stream: bool
    ) -> None:
        """Append the redacted body to `received`, and forward an event stream to the agent."""
        on_stream = call.on_stream if is_stream else None
        async for lines in self._iter_redacted_chunks(chunks):
            received += lines
            if on_stream and not call.streamed:
                # Buffer the preamble: the call can be retried until the agent receives data.
                lines = bytes(received)
                events = api_formats.parse_events(lines)
                if api_formats.find_errors(events):
                    on_stream = None
                elif all(map(api_formats.is_preamble, events)) and len(lines) < _MAX_PREAMBLE_BYTES:
                    continue
            if on_stream and lines:
                call.streamed = True
                await on_stream(lines)

    async def _iter_redacted_chunks(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        stream_redactor, size = StreamKeyRedactor(self._redactor), 0
        async for chunk in chunks:
            if (size := size + len(chunk)) > MAX_BODY_BYTES:
                raise httpx2.ReadError(f"the reply is over {MAX_BODY_BYTES >> 20} MB")
            yield stream_redactor.feed(chunk)
        yield stream_redactor.feed(b"", last=True)

    def _charge_reply(self, call: ModelCall, content: bytes) -> Reply:
        """Parse the reply in `content`, and charge its usage to the budget."""
        reply = api_formats.parse_reply(call.route.api_format, content)
        if reply.tokens and not reply.error:
            usage = self._compute_usage(call, reply.tokens)
        else:  # Estimate, so that limits hold when the provider reports no usage.
            output = reply.text + "".join(
                str(tool_call.arguments) for tool_call in reply.tool_calls
            )
            tokens = reply.tokens or Tokens(estimate_tokens(call.http_request.content), 0)
            tokens = replace(tokens, completion=max(tokens.completion, estimate_tokens(output)))
            usage = replace(self._compute_usage(call, tokens), measured=False)
        self._limiter.spend(call.request.model, usage)
        return reply

    def _handle_error_status(
        self, call: ModelCall, http_response: HttpResponse, headers: httpx2.Headers
    ) -> CallResult:
        delay = errors.parse_retry_after(headers, http_response.content)
        # A server may lack an agent's helper model, or token counting, and still serve the run.
        is_helper = self._endpoint.model not in ("", call.request.model)
        incidental = call.route.counts_tokens or is_helper
        if fatal_error := errors.find_fatal_error(
            self._endpoint, http_response, delay, has_succeeded=self._has_succeeded or incidental
        ):
            raise fatal_error
        if delay and http_response.status == 429:
            self._rate_limited_until = max(self._rate_limited_until, time.monotonic() + delay)
        retryable = (
            errors.is_retryable(http_response.status, headers) and not call.route.counts_tokens
        )
        return CallResult(
            http_response,
            error=errors.format_response_error(http_response),
            retryable=retryable,
            retry_after=delay,
        )

    def _handle_malformed_reply(
        self, http_response: HttpResponse, reply: Reply, transport_error: httpx2.HTTPError | None
    ) -> CallResult:
        if transport_error:
            return replace(
                self._handle_transport_error(transport_error, "the reply was interrupted"),
                reply=reply,
            )
        # A stream's status is sent before its error, which may be an exhausted quota.
        bodies = [
            {"error": error}
            for error in api_formats.find_errors(api_formats.parse_events(http_response.content))
        ]
        error_response = replace(http_response, content=lenient_json.dump_json(bodies).encode())
        delay = errors.parse_retry_after({}, error_response.content)
        if fatal_error := errors.find_fatal_error(
            self._endpoint, error_response, delay, has_succeeded=True
        ):
            raise fatal_error
        result = CallResult(
            http_response, reply, truncate_line(reply.error, 300), retryable=True, retry_after=delay
        )
        was_rejected = errors.is_overloaded(error_response) and not (reply.text or reply.tool_calls)
        return replace(result, reply=None) if was_rejected else result

    def _handle_transport_error(self, error: httpx2.HTTPError, summary: str) -> CallResult:
        if isinstance(error, httpx2.ReadTimeout):
            timeout_message = f"the provider sent no data for {READ_TIMEOUT_SECONDS:g} s"
            return CallResult(make_error_response(timeout_message), error=timeout_message)
        message = self._redactor(f"{summary}: {str(error) or type(error).__name__}")
        connected = not isinstance(error, _CONNECT_ERRORS)
        return CallResult(
            make_error_response(message), error=message, retryable=True, connected=connected
        )

    def _compute_usage(self, call: ModelCall, tokens: Tokens) -> Usage:
        return compute_usage(self._endpoint.provider, call.request.model, tokens)
