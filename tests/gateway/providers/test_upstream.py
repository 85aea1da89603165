import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import httpx2
import pytest
from msgspec.structs import replace

from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.gateway.providers import upstream
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.errors import parse_retry_after
from skill_tiers.gateway.scripted import BrokenStream, Failure, Hang
from tests.gateway.traffic import MODELS, build_request, send_prompt, serve_raw_http
from tests.scripted import create_session_client

pytestmark = pytest.mark.promise(number=2)


def reply_in_sequence(*actions):
    remaining = iter(actions)
    return lambda request: next(remaining)


def run_session(gateway, endpoint, **options):
    with gateway.session(endpoint, **options) as session:
        send_prompt(session)
    return session


@pytest.mark.parametrize("failure", [Failure(429), Failure(500), Failure(529), BrokenStream()])
def test_transient_error_is_retried(gateway, scripted, failure):
    model = scripted(reply_in_sequence(failure, "Done"))
    session = run_session(gateway, model.endpoint(MODELS["anthropic"]))
    assert (session.error_message, session.build_transcript().answer) == (None, "Done")


def test_retry_after_is_honored_and_counted_as_wait_time(gateway, scripted):
    times = []

    def fail_once(request):
        times.append(time.monotonic())
        return Failure(429, retry_after=0.3) if len(times) == 1 else "Done"

    session = run_session(gateway, scripted(fail_once).endpoint(MODELS["chat"]))
    assert times[1] - times[0] >= 0.3
    assert session.wait_seconds >= 0.3


def test_parse_retry_after_reads_every_form():
    assert parse_retry_after({"retry-after-ms": "1500", "retry-after": "2"}, b"") == 1.5
    assert (
        30
        < parse_retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}, b"")
        <= 100
    )
    assert parse_retry_after({}, b'{"details": [{"retryDelay": "37s"}]}') == 37
    assert parse_retry_after({}, b"Rate limit reached. Please try again in 250ms.") == 0.25
    assert parse_retry_after({"retry-after": "nan"}, b"") is None


@pytest.mark.parametrize(("status", "requests"), [(429, 6), (500, 6), (400, 1)])
def test_persistent_error_fails_session_but_not_run(gateway, scripted, status, requests):
    model = scripted(lambda request: Failure(status, "Sorry"))
    session = run_session(gateway, model.endpoint(MODELS["responses"]))
    assert f"{status}: Sorry" in session.error_message
    assert (len(model.requests), gateway.stopped) == (requests, None)
    assert session.build_transcript().answer == ""


@pytest.mark.parametrize(
    ("status", "advice", "requests"),
    [(500, "false", 1), pytest.param(400, "true", 6, marks=pytest.mark.integration)],
)
def test_should_retry_header_overrides_status(gateway, status, advice, requests):
    calls = []

    def respond(handler):
        calls.append(handler.path)
        yield f"HTTP/1.0 {status} No\r\nx-should-retry: {advice}\r\n\r\n"

    with serve_raw_http(respond) as port:
        endpoint = Endpoint(provider="openai", model="m", base_url=f"http://127.0.0.1:{port}")
        assert str(status) in run_session(gateway, endpoint).error_message
    assert len(calls) == requests


@pytest.mark.parametrize(
    ("api_format", "opening", "error"),
    [
        ("anthropic", "message_start", {"type": "error", "error": {"type": "overloaded_error"}}),
        ("responses", "response.created", {"response": {"error": {"code": "rate_limit_exceeded"}}}),
    ],
)
@pytest.mark.integration
def test_overload_after_stream_preamble_is_retried(gateway, api_format, opening, error):
    complete = {"content": [], "output": []}
    endings = iter([error, error, error, complete])

    def respond(_):
        yield "HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
        yield f'data: {{"type": "{opening}"}}\n\n'
        time.sleep(0.02)  # So that it is a packet of its own.
        yield f"data: {json.dumps(next(endings))}\n\n"

    with serve_raw_http(respond) as port:
        provider = MODELS[api_format].partition(":")[0]
        endpoint = Endpoint(provider=provider, model="m", base_url=f"http://127.0.0.1:{port}")
        with gateway.session(endpoint) as session:
            received = send_prompt(session, stream=True).text
    assert (session.error_message, received.count(opening), "error" in received) == (None, 1, False)


def test_consecutive_failures_stop_run(gateway, scripted):
    endpoint = scripted(lambda request: Failure(503)).endpoint(MODELS["chat"])
    for _ in range(10):
        assert gateway.stopped is None
        run_session(gateway, endpoint)
    assert "is not answering" in gateway.stopped.message


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (Failure(401), "refused a call with no key"),
        (Failure(400, "API key not valid. Please pass a valid API key."), "refused"),
        (Failure(429, "insufficient_quota"), "quota"),
        (Failure(429, "You exceeded your current quota."), "quota"),
        (Failure(400, "Your credit balance is too low to access the API."), "quota"),
        (Failure(429, retry_after=3600), "quota"),
        (Failure(402), "quota"),
        (Failure(404), "does not serve gpt-4o"),
    ],
)
def test_invalid_key_or_exhausted_quota_stops_every_session(gateway, scripted, failure, expected):
    model = scripted(lambda request: failure)
    endpoint = model.endpoint(MODELS["chat"])
    with ThreadPoolExecutor(4) as pool:
        sessions = list(pool.map(lambda _: run_session(gateway, endpoint), range(10)))
    assert isinstance(gateway.stopped, Unmeasured)
    assert all(expected in session.error_message for session in sessions)
    assert len(model.requests) <= 4


def test_per_minute_quota_is_retried(gateway, scripted):
    busy = Failure(
        429, "You exceeded your current quota, please check your plan and billing details"
    )
    model = scripted(reply_in_sequence(busy, "Done"))
    assert run_session(gateway, model.endpoint(MODELS["gemini"])).error_message is None


def test_unset_key_variable_is_named(gateway, scripted):
    run_session(gateway, replace(scripted(str).endpoint(MODELS["chat"]), key_variable="UNSET"))
    assert isinstance(gateway.stopped, UsageError)
    assert gateway.stopped.message == "UNSET is not set"


def test_refused_connection_stops_run(gateway, scripted):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        run_session(gateway, replace(scripted(str).endpoint(MODELS["chat"]), base_url=url))
    assert f"{url} is not answering" in gateway.stopped.message


@pytest.mark.parametrize("api_format", MODELS)
def test_broken_stream_is_error_until_agent_retries(gateway, scripted, api_format):
    model = scripted(reply_in_sequence(BrokenStream(), "Another's", "Done"))
    with gateway.session(model.endpoint(MODELS[api_format])) as session:
        with pytest.raises(httpx2.TransportError):
            send_prompt(session, stream=True)
        send_prompt(session, "Another conversation")
        assert "was interrupted" in session.error_message
        send_prompt(session, stream=True)
    assert (session.error_message, session.build_transcript().answer) == (None, "Done")


@pytest.mark.parametrize(
    "content", ["", "<html>Welcome</html>", '{"choices": []}', '{"error": {"message": "Busy"}}']
)
def test_malformed_success_response_is_retried_once(gateway, scripted, content):
    endpoint = scripted(str).endpoint(MODELS["chat"])
    with serve_raw_http(lambda _: [f"HTTP/1.1 200 OK\r\n\r\n{content}"]) as port:
        session = run_session(gateway, replace(endpoint, base_url=f"http://127.0.0.1:{port}"))
    assert "(2 attempts)" in session.error_message


def test_error_at_stream_start_is_retried_before_agent_sees_it(gateway, scripted):
    events = iter(['{"error": "Busy"}', '{"choices": [{"delta": {}, "finish_reason": "stop"}]}'])
    head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
    endpoint = scripted(str).endpoint(MODELS["chat"])
    with (
        serve_raw_http(lambda _: [f"{head}data: {next(events)}\n\n"]) as port,
        gateway.session(replace(endpoint, base_url=f"http://127.0.0.1:{port}")) as session,
    ):
        assert "Busy" not in send_prompt(session, stream=True).text
    assert session.error_message is None


def test_exhausted_quota_inside_stream_stops_run(gateway, scripted):
    event = '{"type": "error", "code": "insufficient_quota", "message": "Pay up"}'
    endpoint = scripted(str).endpoint(MODELS["responses"])
    with serve_raw_http(lambda _: [f"HTTP/1.1 200 OK\r\n\r\ndata: {event}\n\n"]) as port:
        run_session(gateway, replace(endpoint, base_url=f"http://127.0.0.1:{port}"))
    assert "is exhausted" in gateway.stopped.message


def test_hung_call_ends_at_session_timeout(gateway, scripted):
    endpoint = scripted(lambda request: Hang()).endpoint(MODELS["chat"])
    assert " 0.5 s" in run_session(gateway, endpoint, timeout=0.5).error_message


def test_hung_call_ends_at_read_timeout(gateway, scripted, monkeypatch):
    monkeypatch.setattr(upstream, "READ_TIMEOUT_SECONDS", 0.2)
    model = scripted(lambda request: Hang())
    assert (
        "sent no data for 0.2 s"
        in run_session(gateway, model.endpoint(MODELS["chat"])).error_message
    )


def test_agent_disconnect_during_call_is_error(gateway, scripted):
    endpoint = scripted(lambda request: Hang()).endpoint(MODELS["anthropic"])
    path, body = build_request(endpoint, tools=[{"name": "bash"}])
    with (
        gateway.session(endpoint) as session,
        create_session_client(session) as client,
        pytest.raises(httpx2.ReadTimeout),
    ):
        client.post(path, json=body, timeout=1)
    assert "waited for the model" in session.error_message


def test_gateway_stop_cancels_running_calls(gateway, scripted):
    model = scripted(lambda request: gateway.stop(Unmeasured("interrupted")) or Hang())
    assert run_session(gateway, model.endpoint(MODELS["chat"])).error_message == "interrupted"
