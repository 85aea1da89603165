import os

import pytest
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.json_values import matches_arguments
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.known import PROVIDERS
from skill_tiers.gateway.scripted import Failure, call, in_turn
from tests.gateway.traffic import MODELS, serve_raw_http

HELLO = ModelRequest.user_text_prompt("Hello")
TOOLS = ModelRequestParameters(function_tools=[ToolDefinition(name="double")])


def send_messages(session, *messages):
    return session.get_model().send_messages([HELLO, *messages], TOOLS, {})


@pytest.mark.integration
@pytest.mark.parametrize("provider", [name for name in PROVIDERS if not PROVIDERS[name].cli])
def test_every_provider_runs_tool_loop(gateway, scripted, provider):
    model = scripted(in_turn(call("double", number=21), "Done"))
    name = "model" if provider.startswith("google") else "maker/model"
    with gateway.session(model.endpoint(f"{provider}:{name}")) as session:
        reply = send_messages(session)
        result = ToolReturnPart("double", "it is 42", reply.tool_calls[0].tool_call_id)
        assert send_messages(session, reply, ModelRequest([result])).text == "Done"
    assert [tool_call.result for tool_call in session.build_transcript().tool_calls] == ["it is 42"]


def mark_slow(*values):
    """Mark a parameter set as integration, because its SDK takes a second to import."""
    return pytest.param(*values, marks=pytest.mark.integration)


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("openai-chat", '{"choices": [{"message": {"content": "Hi"}}]}'),
        ("openai-chat", 'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\ndata: [DONE]\n\n'),
        (
            "openai",
            '{"output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}]}',
        ),
        mark_slow("anthropic", '{"content": [{"type": "text", "text": "Hi"}]}'),
    ],
)
def test_minimal_reply_is_parsed_with_unknown_usage(gateway, provider, reply):
    with serve_raw_http(lambda _: ["HTTP/1.0 200 OK\r\n\r\n", reply]) as port:
        endpoint = Endpoint(provider=provider, model="m", base_url=f"http://127.0.0.1:{port}")
        with gateway.session(endpoint) as session:
            assert send_messages(session).text == "Hi"
    assert not session.usage.measured


@pytest.mark.parametrize(
    ("api_format", "params", "expected"),
    [
        ("responses", {"reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}),
        mark_slow("anthropic", {"temperature": 0}, {"temperature": 0}),
        mark_slow(
            "gemini",
            {"temperature": 0, "generationConfig": {"candidateCount": 1}},
            {"generationConfig": {"temperature": 0, "candidateCount": 1}},
        ),
    ],
)
def test_parameters_reach_provider(gateway, scripted, api_format, params, expected):
    model = scripted(in_turn("Hi"))
    with gateway.session(model.endpoint(MODELS[api_format])) as session:
        session.get_model().send_messages([HELLO], TOOLS, params)
    assert matches_arguments(model.requests[0].body, expected, extra_keys=True)


def test_error_in_one_session_does_not_affect_another(gateway, scripted):
    first, second = scripted(lambda request: "One"), scripted(lambda request: Failure(500))
    with (
        gateway.session(first.endpoint(MODELS["chat"])) as one,
        gateway.session(second.endpoint(MODELS["chat"])) as two,
    ):
        with pytest.raises(Unmeasured, match="answered 500"):
            send_messages(two)
        assert send_messages(one).text == "One"
    assert (one.error_message, len(second.requests)) == (None, 6)


@pytest.mark.promise(number=10)
def test_pydantic_ai_update_check_is_disabled():
    assert "PYDANTIC_AI_NO_VERSION_CHECK" in os.environ
