"""A model on the loopback interface whose replies come from a script."""

import json
import socket
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from msgspec.structs import replace

from skill_tiers.core.gateway import Reply, Request, Tokens
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.http_messages import (
    EVENT_STREAM_CONTENT_TYPE,
    JSON_CONTENT_TYPE,
    encode_error_body,
    estimate_tokens,
)
from skill_tiers.gateway.providers.endpoints import Endpoint, get_native_api_format
from skill_tiers.gateway.scripted.script import BrokenStream, Failure, Hang, Script
from skill_tiers.gateway.scripted.writers import WRITERS, SerializedReply, encode_event_stream


class ScriptedModel(ThreadingTCPServer):
    """Serves all four APIs, streamed or not. The script is called from many threads."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _ScriptedRequestHandler)
        self.script = script
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.closed = threading.Event()
        self._thread = threading.Thread(target=self._serve_requests, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        socket.create_connection(("127.0.0.1", self.server_address[1])).close()  # Wakes the thread.
        self._thread.join()
        self.server_close()

    def base_url(self, provider: str) -> str:
        return self.url + (
            "/v1" if get_native_api_format(provider) in ("responses", "chat") else ""
        )

    def endpoint(self, model: str) -> Endpoint:
        """Return an endpoint for `PROVIDER:NAME`. It has no key, so none is ever sent here."""
        provider, _, name = model.partition(":")
        return Endpoint(
            provider=provider, model=name, base_url=self.base_url(provider), is_scripted=True
        )

    def _serve_requests(self) -> None:
        while not self.closed.is_set():
            self.handle_request()


class _ScriptedRequestHandler(BaseHTTPRequestHandler):
    server: ScriptedModel
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, format: str, *args: Any) -> None:
        """Suppress the access log."""

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if len(content := self.rfile.read(length)) < length:  # The client disconnected.
            return
        route = api_formats.match_route(self.path.partition("?")[0])
        if route is None:
            self._send_failure(Failure(404, f"{self.path} is not a model endpoint"))
        elif route.counts_tokens:
            count = dict.fromkeys(["input_tokens", "totalTokens"], estimate_tokens(content))
            self._send_response(200, JSON_CONTENT_TYPE, json.dumps(count).encode())
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = api_formats.parse_request(
                route, lenient_json.as_object(lenient_json.parse_json_or_none(content)), headers
            )
            self.server.requests.append(request)
            self._run_script(request, estimate_tokens(content))

    def _run_script(self, request: Request, prompt_tokens: int) -> None:
        try:
            action = self.server.script(request)
        except Exception as error:  # A 400 is not retried, so the error shows at once.
            action = Failure(400, f"the script raised {error!r}")
        if isinstance(action, Failure):
            self._send_failure(action)
        elif isinstance(action, Hang):
            self.server.closed.wait()
            self.close_connection = True
        elif isinstance(action, BrokenStream):
            self._send_reply(
                request, Reply("This reply never ends."), prompt_tokens, is_complete=False
            )
        else:
            reply = Reply(action) if isinstance(action, str) else action
            self._send_reply(request, reply, prompt_tokens, is_complete=True)

    def _send_reply(
        self, request: Request, reply: Reply, prompt_tokens: int, *, is_complete: bool
    ) -> None:
        serialized = _serialize_reply(request, reply, prompt_tokens)
        if request.stream:
            content_type, content = (
                EVENT_STREAM_CONTENT_TYPE,
                b"".join(encode_event_stream(request.wire, serialized.events)),
            )
        else:
            content_type, content = JSON_CONTENT_TYPE, json.dumps(serialized.document).encode()
        self._send_response(
            200,
            content_type,
            content if is_complete else content[: len(content) // 2],
            len(content),
        )
        self.close_connection |= not is_complete

    def _send_failure(self, failure: Failure) -> None:
        message = failure.message or f"scripted failure {failure.status}"
        self._send_response(
            failure.status,
            JSON_CONTENT_TYPE,
            encode_error_body(failure.status, message),
            retry_after=failure.retry_after,
        )

    def _send_response(
        self,
        status: int,
        content_type: str,
        content: bytes,
        length: int = 0,
        retry_after: float | None = None,
    ) -> None:
        self.send_response_only(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(length or len(content)))
        if retry_after is not None:
            self.send_header("retry-after", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(content)


def _serialize_reply(request: Request, reply: Reply, prompt_tokens: int) -> SerializedReply:
    """Serialize `reply`. Ids derive from its content, so equal runs give equal traffic."""
    reply_id = f"{request.turn}{zlib.crc32(repr(reply).encode()):08x}{'s' * request.subagent}"
    calls = tuple(
        replace(call, tool_call_id=call.tool_call_id or f"call_{reply_id}_{index}")
        for index, call in enumerate(reply.tool_calls)
    )
    output = reply.text + "".join(lenient_json.dump_json(call.arguments) for call in calls)
    tokens = reply.tokens or Tokens(prompt_tokens, estimate_tokens(output))
    return WRITERS[request.wire](request, replace(reply, tool_calls=calls), tokens, reply_id)
