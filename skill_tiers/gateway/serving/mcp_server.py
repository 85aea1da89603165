"""Serves mock tools over MCP's streamable HTTP transport, with the official SDK."""

from typing import Any

import httpx2
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from skill_tiers.core.gateway import MCP_SERVER
from skill_tiers.gateway.http_messages import (
    JSON_CONTENT_TYPE,
    HttpRequest,
    HttpResponse,
    make_error_response,
)
from skill_tiers.gateway.serving.mocks import MockToolSet


async def handle_mcp_request(mocks: MockToolSet, http_request: HttpRequest) -> HttpResponse:
    """Serve one MCP request with a temporary server. All state is in `mocks`."""
    if http_request.method != "POST":  # In MCP, 405 means that there is no notification stream.
        return make_error_response("the mock tool server accepts only POST", 405)
    manager = StreamableHTTPSessionManager(
        _create_server(mocks), json_response=True, stateless=True
    )
    request = httpx2.Request(
        http_request.method,
        f"http://localhost{http_request.path}",
        headers={name: value for name, value in http_request.headers.items() if value.isascii()},
        content=http_request.content,
    )
    async with manager.run():
        response = await httpx2.ASGITransport(manager.handle_request).handle_async_request(request)
        content = await response.aread()
    return HttpResponse(
        response.status_code, response.headers.get("content-type", JSON_CONTENT_TYPE), content
    )


def _create_server(mocks: MockToolSet) -> Server[Any]:
    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema={"type": "object"} | tool.input_schema,
            )
            for tool in mocks.tools.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        text = mocks.call(params.name, params.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(text=text)], is_error=params.name not in mocks.tools
        )

    return Server(MCP_SERVER, on_list_tools=list_tools, on_call_tool=call_tool)
