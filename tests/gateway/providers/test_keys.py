import json
import os
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.api_formats import parse_reply
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.keys import KeyRedactor, StreamKeyRedactor, build_key_header
from skill_tiers.gateway.scripted import Failure, call, in_turn
from tests.gateway.traffic import send_prompt

pytestmark = pytest.mark.promise(number=5)
KEY = "sk-real/key-0123456789"
ENDPOINT = Endpoint(
    provider="openai-chat", model="m", base_url="https://models.invalid", key_variable="THE_KEY"
)
LOOPBACK_ENDPOINT = replace(ENDPOINT, base_url="http://localhost:1234/v1")


def split_into_chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def relay_text(text, event_size, packet_size, key=KEY, endpoint=ENDPOINT):
    redactor = KeyRedactor()
    with mock.patch.dict(os.environ, THE_KEY=key):
        redactor.add_endpoint_key(endpoint)
    events = [
        {"choices": [{"delta": {"content": chunk}}]}
        for chunk in split_into_chunks(text, event_size)
    ]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    stream_redactor = StreamKeyRedactor(redactor)
    relayed = b"".join(
        map(stream_redactor.feed, split_into_chunks(stream, packet_size))
    ) + stream_redactor.feed(b"", last=True)
    return parse_reply("chat", relayed).text


@given(st.text('sk-"é\n', max_size=5), st.integers(1, 60), st.integers(1, 300))
def test_key_is_redacted_at_every_split_point(before, event_size, packet_size):
    text = relay_text(f"{before}{KEY}, {KEY}!", event_size, packet_size)
    assert text.startswith(before)
    assert text.endswith("!")
    assert not set(text) & set("/0123456789")


@given(st.integers(1, 30), st.integers(1, 300))
def test_key_prefix_is_not_redacted(event_size, packet_size):
    text = f"{KEY[:-1]} or {KEY[:9]}"
    assert relay_text(text, event_size, packet_size) == text


@pytest.mark.parametrize("endpoint", [ENDPOINT, LOOPBACK_ENDPOINT])
@pytest.mark.parametrize(
    "key", ["none", "anything", "lm-studio", "not-needed", "sk-no-key-required", "12345678"]
)
def test_placeholder_key_is_not_redacted(key, endpoint):
    text = f"Use {key} here."
    assert relay_text(text, 5, 500, key, endpoint) == text


@pytest.mark.parametrize("key", ["open-webui", "Workstation"])
def test_plain_word_key_is_placeholder_only_on_loopback(key):
    assert relay_text(key, 50, 500, key, LOOPBACK_ENDPOINT) == key
    assert relay_text(key, 50, 500, key) == "[key removed]"


@pytest.mark.parametrize(
    "key",
    ["k3y9Zq7w", "qWeRtZuIoP", "zqxjkvbwpfmgyhdl", "my-secret", "correct-horse-battery-staple"],
)
def test_secret_key_is_redacted_on_loopback(key):
    assert relay_text(key, 50, 500, key, LOOPBACK_ENDPOINT) == "[key removed]"


def test_placeholder_key_is_redacted_from_error_response(gateway, scripted, monkeypatch):
    monkeypatch.setenv("THE_KEY", "open-webui")
    model = scripted(lambda request: Failure(400, request.headers["authorization"]))
    endpoint = replace(model.endpoint("openai-chat:m"), key_variable="THE_KEY")
    with gateway.session(endpoint) as session:
        send_prompt(session)
    assert session.error_message.endswith("Bearer [key removed]")


def test_behavioral_grades_answer_that_contains_placeholder_key(project, scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    project.skill()
    case = {"prompt": "Which server?", "checks": [{"kind": "contains", "value": "lm-studio"}]}
    project.write("evals/csv-table/evals.json", {"evals": [case]})
    model = scripted(in_turn(call("load_skill", name="csv-table"), "Start lm-studio."))
    report = project.report(
        *("behavioral", "--model", "openai-chat:m", "--base-url", model.base_url("openai-chat")),
        *("--sandbox", "local", "--no-baseline"),
    )
    assert [(trial["status"], trial["answer"]) for trial in report["trials"]] == [
        ("passed", "Start lm-studio.")
    ]


def test_invalid_key_error_names_variable_but_not_key(monkeypatch):
    monkeypatch.setenv("THE_KEY", f"{KEY}\nsecond line")
    with pytest.raises(UsageError, match="THE_KEY holds a line break") as caught:
        build_key_header(ENDPOINT)
    assert KEY not in str(caught.value.args)
