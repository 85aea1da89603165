"""One HTTP/1.1 connection from a sandbox.

It is built on h11 and not on an ASGI server, which could not hand a CONNECT its raw socket.
"""

import asyncio
from collections.abc import Coroutine
from http.client import responses
from typing import Any

import h11

from skill_tiers.gateway.http_messages import (
    EVENT_STREAM_CONTENT_TYPE,
    MAX_BODY_BYTES,
    HttpRequest,
    HttpResponse,
    make_error_response,
)

_READ_BYTES = 2**16


class HttpConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._http = h11.Connection(h11.SERVER)
        self._is_head = False

    async def receive_request(self) -> HttpRequest | None:
        """Return the next request, or None when the connection has no more."""
        if self._http.our_state is not h11.IDLE:
            if not (self._http.our_state is self._http.their_state is h11.DONE):
                return None
            self._http.start_next_cycle()
        try:
            return await self._read_request()
        except h11.RemoteProtocolError as error:
            await self.send_response(make_error_response(str(error), error.error_status_hint))
            return None

    async def cancel_on_disconnect[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Await `coroutine`, and cancel it if the client disconnects, to save its cost."""
        task, disconnected = (
            asyncio.ensure_future(coroutine),
            asyncio.ensure_future(self._wait_until_closed()),
        )
        try:
            await asyncio.wait([task, disconnected], return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            disconnected.cancel()
            await asyncio.gather(task, disconnected, return_exceptions=True)
        if task.cancelled():
            raise ConnectionResetError
        return task.result()

    async def send_events(self, events: bytes) -> None:
        if self._http.our_state is h11.SEND_RESPONSE:
            await self._send_event(
                _build_response_head(200, {"content-type": EVENT_STREAM_CONTENT_TYPE})
            )
        await self._send_event(h11.Data(events))

    async def send_response(self, response: HttpResponse) -> None:
        """Send `response`, or finish it if its body has already been streamed."""
        if self._http.our_state is h11.SEND_BODY:  # It has been streamed.
            if response.status != 200:
                raise ConnectionAbortedError
            await self._send_event(h11.EndOfMessage())
            return
        headers = {
            "content-type": response.content_type,
            "content-length": str(len(response.content)),
        }
        if response.status >= 400:
            headers["x-should-retry"] = "false"  # The gateway has already retried.
        await self._send_event(_build_response_head(response.status, headers))
        if not self._is_head:
            await self._send_event(h11.Data(response.content))
        await self._send_event(h11.EndOfMessage())

    async def open_tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Accept a CONNECT, and copy bytes both ways until the remote side finishes."""
        await self._send_event(_build_response_head(200, {}))
        writer.write(self._http.trailing_data[0])
        outbound = asyncio.ensure_future(_copy_stream(self._reader, writer))
        try:
            await self.relay_bytes(reader)
        finally:
            outbound.cancel()
            await asyncio.gather(outbound, return_exceptions=True)

    async def relay_bytes(self, reader: asyncio.StreamReader) -> None:
        """Copy raw bytes from `reader` to the client. The connection is unusable afterwards."""
        await _copy_stream(reader, self._writer)

    async def _read_request(self) -> HttpRequest | None:
        self._is_head = False
        head = await self._read_event()
        if not isinstance(head, h11.Request):
            return None
        self._is_head = head.method == b"HEAD"
        if self._http.they_are_waiting_for_100_continue:
            await self._send_event(h11.InformationalResponse(status_code=100, headers=[]))
        content = bytearray()
        while isinstance(event := await self._read_event(), h11.Data):
            content += event.data
            if len(content) > MAX_BODY_BYTES:
                raise h11.RemoteProtocolError(f"the request is over {MAX_BODY_BYTES >> 20} MB", 413)
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return HttpRequest(head.method.decode(), head.target.decode(), headers, bytes(content))

    async def _read_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(_READ_BYTES))
        return event

    async def _wait_until_closed(self) -> None:
        for _ in range(MAX_BODY_BYTES // _READ_BYTES):
            if not (data := await self._reader.read(_READ_BYTES)):
                return
            self._http.receive_data(data)

    async def _send_event(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()


def _build_response_head(status: int, headers: dict[str, str]) -> h11.Response:
    fields = [(name.encode(), value.encode(errors="replace")) for name, value in headers.items()]
    return h11.Response(status_code=status, headers=fields, reason=responses.get(status, ""))


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(_READ_BYTES):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
