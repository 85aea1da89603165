import asyncio

import httpx2
import pytest

from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.gateway import MCP_PATH
from skill_tiers.gateway.scripted import call
from skill_tiers.gateway.serving.mocks import MockToolSet
from tests.gateway.traffic import MODELS, send_prompt


def make_tool(*returns):
    return MockTool("weather", "Tells the weather.", {"properties": {"city": {}}}, returns)


def test_mock_returns_values_in_order_and_repeats_last():
    mocks = MockToolSet([make_tool(MockReturn("rain"), MockReturn("sun"))])
    assert [mocks.call("weather", {}) for _ in range(3)] == ["rain", "sun", "sun"]


@pytest.mark.parametrize(
    ("when", "arguments", "is_match"),
    [
        ({"city": "Oslo"}, {"city": "Oslo", "days": 2}, True),
        ({"at": {"x": 1}}, {"at": {"x": 1.0, "y": 2}}, True),
        ({"city": None}, {}, False),
        ({"days": 1}, {"days": True}, False),
        ({"days": [1]}, {"days": [1, 2]}, False),
    ],
)
def test_mock_selects_return_by_arguments(when, arguments, is_match):
    mocks = MockToolSet([make_tool(MockReturn("default"), MockReturn("chosen", when))])
    assert mocks.call("weather", arguments) == ("chosen" if is_match else "default")


def test_mock_reports_unmatched_arguments():
    assert "no result" in MockToolSet([make_tool(MockReturn("sun", {"city": "Rome"}))]).call(
        "weather", {}
    )


@pytest.mark.integration
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_mcp_client_call_appears_in_transcript(gateway, scripted, mode):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async def call_over_mcp(socket):
        async with httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(uds=str(socket))) as http:
            transport = streamable_http_client(f"http://gateway{MCP_PATH}", http_client=http)
            async with Client(transport, mode=mode) as client:
                return await client.list_tools(), await client.call_tool("weather", {"city": "Å"})

    endpoint = scripted(lambda request: call("exec", input="code")).endpoint(MODELS["chat"])
    with gateway.session(
        endpoint, tools=[make_tool(MockReturn("rain"), MockReturn("sun"))]
    ) as session:
        send_prompt(session)
        listed, result = asyncio.run(call_over_mcp(session.socket))
    assert [listed_tool.description for listed_tool in listed.tools] == ["Tells the weather."]
    assert result.content[0].text == "rain"
    _, mock_call = session.build_transcript().tool_calls
    assert (mock_call.function_name, mock_call.arguments, mock_call.result) == (
        "weather",
        {"city": "Å"},
        "rain",
    )
    assert session.mocks.call("weather", {}) == "sun"
