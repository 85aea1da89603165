import json
import logging
import threading

import pytest
from msgspec.structs import replace

from skill_tiers.core.gateway import Reply, Tokens
from skill_tiers.gateway.providers.endpoints import DUMMY_KEY, Endpoint
from skill_tiers.gateway.scripted import Failure, call
from tests.gateway.traffic import MODELS, build_request, send_prompt, serve_raw_http
from tests.scripted import create_session_client

KEY = "real/key-0123456789"
STREAM_HEAD = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"


def format_event(text, finish=None):
    choice = {"delta": {"content": text}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def make_local_endpoint(port, **fields):
    url = f"http://127.0.0.1:{port}/v1"
    return Endpoint(provider="openai-chat", model="gpt-4o", base_url=url, **fields)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api_format", MODELS)
def test_request_is_forwarded_unchanged_except_for_key(
    gateway, scripted, monkeypatch, api_format, stream
):
    monkeypatch.setenv("THE_KEY", KEY)
    reply = replace(call("run", line="é"), text="Héllo", tokens=Tokens(1000, 50, 400))
    model = scripted(lambda request: reply)
    endpoint = replace(model.endpoint(MODELS[api_format]), key_variable="THE_KEY")
    with gateway.session(endpoint) as session:
        sent = {"authorization": DUMMY_KEY, "x-api-key": DUMMY_KEY, "x-beta": "on"}
        assert send_prompt(session, stream=stream, headers=sent).status_code == 200

    [request] = model.requests
    assert request.body == build_request(endpoint, stream=stream)[1]
    assert request.headers["x-beta"] == "on"
    assert KEY in str(request.headers)
    assert DUMMY_KEY not in str(request.headers)
    transcript = session.build_transcript()
    assert (transcript.answer, session.error_message) == ("Héllo", None)
    assert [item.arguments for item in transcript.tool_calls] == [{"line": "é"}]
    usage = transcript.final_metrics
    assert (usage.prompt_tokens, usage.completion_tokens, usage.cached_tokens) == (1000, 50, 400)
    assert usage == gateway.budget.spent
    assert not session.socket.exists()


def test_stream_is_relayed_incrementally(gateway):
    first_was_read = threading.Event()

    def respond(_):
        yield STREAM_HEAD + format_event("one")
        yield format_event("two" if first_was_read.wait(30) else "late", "stop")

    with serve_raw_http(respond) as port, gateway.session(make_local_endpoint(port)) as session:
        path, body = build_request(session.endpoint, stream=True)
        with (
            create_session_client(session) as client,
            client.stream("POST", path, json=body) as response,
        ):
            for _ in response.iter_lines():
                first_was_read.set()
    assert session.build_transcript().answer == "onetwo"


@pytest.mark.promise(number=5)
@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_echoed_key_is_redacted(gateway, scripted, monkeypatch, caplog, status):
    monkeypatch.setenv("THE_KEY", KEY)
    caplog.set_level(logging.DEBUG, "skill_tiers")

    def echo_key(request):
        message = f"got {request.headers['x-api-key']}"
        return message if status == 200 else Failure(status, message)

    endpoint = replace(scripted(echo_key).endpoint(MODELS["anthropic"]), key_variable="THE_KEY")
    with gateway.session(endpoint) as session:
        response = send_prompt(session)
    assert "got [key removed]" in response.text
    seen = [
        response.text,
        session.error_message,
        session.build_transcript(),
        gateway.stopped,
        caplog.text,
    ]
    assert KEY not in repr(seen)


@pytest.mark.promise(number=5)
@pytest.mark.parametrize("api_format", MODELS)
def test_key_split_across_events_is_redacted(gateway, scripted, monkeypatch, api_format):
    monkeypatch.setenv("THE_KEY", KEY)
    model = scripted(lambda request: replace(call("run", key=KEY), text=KEY))
    with gateway.session(
        replace(model.endpoint(MODELS[api_format]), key_variable="THE_KEY")
    ) as session:
        response = send_prompt(session, stream=True)
    assert session.error_message is None
    assert KEY[-8:] not in response.text + repr(session.build_transcript())


@pytest.mark.promise(number=10)
@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/models"),
        ("GET", "/v1/responses"),
        ("POST", "/v1/files"),
        ("POST", "/v1/responses/resp_1/cancel"),
        ("POST", "/v1/responses%2F..%2Ffiles"),
        ("POST", "/v1/messages"),
    ],
)
def test_only_model_endpoints_are_served(gateway, method, path):
    reached = []
    with (
        serve_raw_http(lambda handler: reached.append(handler.path) or []) as port,
        gateway.session(make_local_endpoint(port)) as session,
        create_session_client(session) as client,
    ):
        assert client.request(method, path, json={}).status_code == 404
    assert not reached


def test_token_counting_is_free_and_not_an_exchange(gateway, scripted):
    endpoint = scripted(str).endpoint(MODELS["anthropic"])
    with gateway.session(endpoint) as session, create_session_client(session) as client:
        response = client.post("/v1/messages/count_tokens", json=build_request(endpoint)[1])
    assert response.json()["input_tokens"] > 0
    assert (session.exchanges, gateway.budget.spent.tokens) == ([], 0)


LOCAL_AND_HOSTED_TOOLS = {
    "anthropic": [{"name": "own"}, {"type": "web_search_20250305", "name": "web_search"}],
    "responses": [{"type": "function", "name": "own"}, {"type": "web_search"}],
    "chat": [{"type": "function", "function": {"name": "own"}}, {"type": "browser_search"}],
    "gemini": [{"functionDeclarations": [{"name": "own"}]}, {"googleSearch": {}}],
}


@pytest.mark.promise(number=10)
@pytest.mark.parametrize("api_format", MODELS)
def test_hosted_tools_are_removed_unless_allowed(gateway, scripted, api_format):
    model, tools = scripted(lambda request: "Done"), LOCAL_AND_HOSTED_TOOLS[api_format]
    with gateway.session(model.endpoint(MODELS[api_format])) as session:
        send_prompt(session, tools=tools)
        assert send_prompt(session, tools=tools[1:]).status_code == 400
    with gateway.session(model.endpoint(MODELS[api_format]), hosted_tools=True) as allowed:
        send_prompt(allowed, tools=tools)
    assert [request.body["tools"] for request in model.requests] == [tools[:1], tools]
    assert "hosted by the provider" in session.build_transcript().refused_hosts[0]
    assert session.error_message is None


def test_stop_condition_ends_session_before_call_is_sent(gateway, scripted):
    model, ended = scripted(lambda request: "Done"), threading.Event()
    with gateway.session(model.endpoint(MODELS["chat"])) as session:
        session.stop_condition = lambda seen: "the body" in seen.exchanges[-1].request.strings
        session.on_end(ended.set)
        assert [send_prompt(session, item).status_code for item in ("hi", "the body", "x")] == [
            200,
            400,
            400,
        ]
    assert ended.wait(30)
    assert (session.was_stopped, session.error_message, len(model.requests)) == (True, None, 1)


def test_stop_condition_exception_is_session_error(gateway, scripted):
    with gateway.session(scripted(str).endpoint(MODELS["chat"])) as session:
        session.stop_condition = lambda _: 1 / 0
        send_prompt(session)
    assert "ZeroDivisionError" in session.error_message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api_format", MODELS)
def test_truncated_reply_is_marked_and_empty_reply_is_not_an_error(
    gateway, scripted, api_format, stream
):
    model = scripted(lambda request: Reply("Cu", truncated=True) if request.prompt == "cut" else "")
    with gateway.session(model.endpoint(MODELS[api_format])) as session:
        send_prompt(session, "cut", stream)
        send_prompt(session, "empty", stream)
    steps = [step for step in session.build_transcript().steps if step.source == "agent"]
    assert [(step.message, step.truncated) for step in steps] == [("Cu", True), ("", False)]
    assert session.error_message is None
