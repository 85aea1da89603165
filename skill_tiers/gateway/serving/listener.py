"""A session's unix socket, which is its sandbox's only network access."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skill_tiers.core.gateway import MCP_PATH
from skill_tiers.gateway.http_messages import HttpRequest, HttpResponse, StreamCallback
from skill_tiers.gateway.serving.connection import HttpConnection
from skill_tiers.gateway.serving.hosts import HostAllowlist
from skill_tiers.gateway.serving.mocks import MockToolSet
from skill_tiers.gateway.serving.proxy import handle_proxy_request
lazy from skill_tiers.gateway.serving.mcp_server import handle_mcp_request

_MAX_CONNECTIONS = 128


class SessionListener:
    """Routes each request to the model, the mock tools or the proxy."""

    def __init__(
        self,
        path: Path,
        *,
        relay: Callable[[HttpRequest, StreamCallback], Awaitable[HttpResponse]],
        mocks: MockToolSet,
        hosts: HostAllowlist,
        on_refusal: Callable[[str], None],
    ) -> None:
        self.path = path
        self._relay = relay
        # This triggers the lazy SDK import now, so that it cannot block the event loop later.
        self._mcp_handler = partial(handle_mcp_request, mocks) if mocks.tools else None
        self._hosts = hosts
        self._on_refusal = on_refusal
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self._server = await asyncio.start_unix_server(self._accept_connection, self.path)

    async def close(self) -> None:
        self._server.close()
        self.path.unlink(missing_ok=True)
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        if len(self._connections) >= _MAX_CONNECTIONS or not self._server.is_serving():
            writer.close()
            return
        task = asyncio.create_task(self._serve_connection(HttpConnection(reader, writer)))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve_connection(self, connection: HttpConnection) -> None:
        with suppress(OSError):
            while http_request := await connection.receive_request():
                if http_request.target.startswith("/"):
                    pending_response = self._route_request(http_request, connection.send_events)
                    await connection.send_response(
                        await connection.cancel_on_disconnect(pending_response)
                    )
                else:
                    await handle_proxy_request(
                        connection, http_request, self._hosts, self._on_refusal
                    )

    async def _route_request(
        self, http_request: HttpRequest, on_stream: StreamCallback
    ) -> HttpResponse:
        if http_request.path == MCP_PATH and self._mcp_handler:
            return await self._mcp_handler(http_request)
        return await self._relay(http_request, on_stream)
