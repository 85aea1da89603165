import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.core.gateway import Exchange, Reply, Request, Tokens
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.replay.request_matching import split_request
from skill_tiers.gateway.scripted.writers import WRITERS, encode_event_stream
from skill_tiers.gateway.transcripts import build_transcript

API_FORMATS = st.sampled_from(list(WRITERS))
LEAVES = st.sampled_from([None, True, -1, 1.5, 10**30, "", "x", [], {}, [[]], [{}], {"type": []}])
CALLS = st.builds(
    ToolCall,
    st.uuids().map(str),
    st.sampled_from(["a", "b"]),
    st.dictionaries(st.text(max_size=3), st.text(max_size=5) | st.integers(0, 9), max_size=2),
)
REPLIES = st.builds(Reply, st.text(), st.lists(CALLS, max_size=3).map(tuple), st.booleans())
TOKENS = Tokens(100, 20, 30)
TEXT = {"type": "text", "text": "Task"}
REQUESTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "Rules"}],
        "tools": [{"name": "run", "description": "Runs.", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": [TEXT]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "tool_use", "id": "1", "name": "run", "input": {"a": 1}},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Out"}],
            },
        ],
    },
    "chat": {
        "tools": [
            {
                "type": "function",
                "function": {
                    "name": "run",
                    "description": "Runs.",
                    "parameters": {"type": "object"},
                },
            }
        ],
        "messages": [
            {"role": "developer", "content": "Rules"},
            {"role": "user", "content": [TEXT]},
            {
                "role": "assistant",
                "tool_calls": [{"id": "1", "function": {"name": "run", "arguments": '{"a": 1}'}}],
            },
            {"role": "tool", "tool_call_id": "1", "content": "Out"},
        ],
    },
    "responses": {
        "instructions": "Rules",
        "input": [
            {
                "type": "additional_tools",
                "tools": [
                    {
                        "type": "namespace",
                        "name": "functions",
                        "tools": [
                            {
                                "type": "function",
                                "name": "run",
                                "description": "Runs.",
                                "parameters": {"type": "object"},
                            }
                        ],
                    }
                ],
            },
            {"role": "user", "content": [{"type": "input_text", "text": "Task"}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "1", "name": "run", "arguments": '{"a": 1}'},
            {"type": "function_call_output", "call_id": "1", "output": "Out"},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Rules"}]},
        "tools": [
            {
                "functionDeclarations": [
                    {
                        "name": "run",
                        "description": "Runs.",
                        "parametersJsonSchema": {"type": "object"},
                    }
                ]
            }
        ],
        "contents": [
            {"role": "user", "parts": [{"text": "Task"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "run", "args": {"a": 1}}}]},
            {"parts": [{"functionResponse": {"name": "run", "response": {"output": "Out"}}}]},
        ],
    },
}


def parse_body(api_format, body):
    return api_formats.parse_request(api_formats.Route(api_format, "", False, False), body, {})


def serialize_reply(api_format, reply):
    return WRITERS[api_format](Request(api_format, "m", ()), reply, TOKENS, "1")


def corrupt_value(value, random, leaf):
    if random.random() < 0.08:
        return leaf
    if isinstance(value, dict):
        return {key: corrupt_value(item, random, leaf) for key, item in value.items()}
    return (
        [corrupt_value(item, random, leaf) for item in value] if isinstance(value, list) else value
    )


@pytest.mark.parametrize("api_format", REQUESTS)
def test_conversation_parses_identically_in_every_api(api_format):
    request = parse_body(api_format, REQUESTS[api_format])
    actual = [(message.role, message.text) for message in request.messages]
    assert actual == [("system", "Rules"), ("user", "Task"), ("assistant", ""), ("tool", "Out")]
    [call] = request.messages[2].tool_calls
    assert call == ToolCall(request.messages[3].tool_call_id, "run", {"a": 1})
    assert request.tools == {"run": {"type": "object", "description": "Runs."}}


@given(API_FORMATS, REPLIES, st.sampled_from([b"\n", b"\r\n"]))
def test_reply_parses_identically_streamed_or_complete(api_format, reply, newline):
    serialized = serialize_reply(api_format, reply)
    complete = api_formats.parse_reply(api_format, json.dumps(serialized.document).encode())
    stream = b": ping\n\n" + b"".join(encode_event_stream(api_format, serialized.events))
    assert api_formats.parse_reply(api_format, stream.replace(b"\n", newline)) == complete
    assert complete == Reply(reply.text, complete.tool_calls, reply.truncated, TOKENS, "m")
    assert [(item.function_name, item.arguments) for item in complete.tool_calls] == [
        (item.function_name, item.arguments) for item in reply.tool_calls
    ]


@given(API_FORMATS, REPLIES, st.floats(0, 1))
def test_truncated_stream_never_parses_as_different_reply(api_format, reply, fraction):
    stream = b"".join(encode_event_stream(api_format, serialize_reply(api_format, reply).events))
    complete, truncated = (
        api_formats.parse_reply(api_format, stream[: int(len(stream) * n)]) for n in (1, fraction)
    )
    assert truncated.error or (truncated.text, truncated.tool_calls) == (
        complete.text,
        complete.tool_calls,
    )


@given(REPLIES, st.randoms(use_true_random=True), LEAVES, st.binary(max_size=40))
def test_arbitrary_traffic_builds_valid_transcript(reply, random, leaf, noise):
    for api_format, body in REQUESTS.items():
        body = lenient_json.parse_json_or_none(
            json.dumps({key: corrupt_value(v, random, leaf) for key, v in body.items()})
        )
        api_formats.remove_hosted_tools(api_format, body)
        request, serialized = parse_body(api_format, body), serialize_reply(api_format, reply)
        contents = [
            json.dumps(corrupt_value(item, random, leaf))
            for item in (serialized.document, serialized.events)
        ]
        replies = [
            api_formats.parse_reply(api_format, item)
            for item in (*map(str.encode, contents), noise)
        ]
        transcript = build_transcript([Exchange(request, item) for item in replies])
        assert msgspec.json.decode(msgspec.json.encode(transcript), type=type(transcript))
        assert all(isinstance(section.text, str) for section in split_request(request))


@pytest.mark.parametrize(
    ("api_format", "document", "tokens"),
    [
        (
            "anthropic",
            '{"content": [], "usage": {"input_tokens": 10, "output_tokens": 5,'
            '"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30,'
            '"cache_creation": {"ephemeral_1h_input_tokens": 20}}}',
            Tokens(100, 5, 60, 30, 20),
        ),
        (
            "chat",
            '{"usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 125,'
            '"prompt_cache_hit_tokens": 60}}',
            Tokens(100, 25, 60),
        ),
        (
            "responses",
            '{"output": [], "usage": {"input_tokens": 100, "output_tokens": 25,'
            '"input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},'
            '"output_tokens_details": {"reasoning_tokens": 20}}}',
            Tokens(100, 25, 60, 30),
        ),
        (
            "gemini",
            '{"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60,'
            '"candidatesTokenCount": 5, "thoughtsTokenCount": 20}}',
            Tokens(100, 25, 60),
        ),
    ],
)
def test_tokens_include_cache_and_reasoning(api_format, document, tokens):
    assert api_formats.parse_reply(api_format, document.encode()).tokens == tokens


@pytest.mark.parametrize(
    ("api_format", "event", "expected"),
    [
        ("anthropic", '{"type": "error", "error": {"message": "Overloaded"}}', "Overloaded"),
        (
            "responses",
            '{"type": "response.failed", "response": {"error": {"message": "No"}}}',
            "No",
        ),
        ("responses", '{"type": "error", "message": "Busy"}', "Busy"),
        ("chat", '{"choices": [{"delta": {}, "finish_reason": "content_filter"}]}', "filter"),
        ("gemini", '{"promptFeedback": {"blockReason": "SAFETY"}}', "SAFETY"),
    ],
)
def test_error_inside_stream_is_found(api_format, event, expected):
    assert expected in api_formats.parse_reply(api_format, f"data: {event}\n\n".encode()).error


def test_compaction_tokens_are_added_to_call():
    own = {"input_tokens": 10, "output_tokens": 1}
    iterations = [own | {"type": "message"}, {"type": "compaction", "input_tokens": 900}]
    document = {"content": [], "usage": own | {"iterations": iterations}}
    assert api_formats.parse_reply("anthropic", json.dumps(document).encode()).tokens == Tokens(
        910, 1
    )


@pytest.mark.promise(number=2)
@pytest.mark.parametrize(
    ("api_format", "document"),
    [
        ("anthropic", {"content": [TEXT], "stop_reason": "refusal"}),
        ("chat", {"choices": [{"message": {"content": "A"}, "finish_reason": "content_filter"}]}),
        ("responses", {"output": [], "incomplete_details": {"reason": "content_filter"}}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
    ],
)
def test_blocked_reply_is_error(api_format, document):
    assert api_formats.parse_reply(api_format, json.dumps(document).encode()).error


def test_commentary_is_excluded_from_answer():
    output = [{"phase": phase, "content": phase} for phase in ("commentary", "final_answer")]
    reply = api_formats.parse_reply("responses", json.dumps({"output": output}).encode())
    assert reply.text == "final_answer"


def test_json_parser_survives_lone_surrogate_and_deep_nesting():
    assert lenient_json.parse_json_or_none(rb'{"a": "\ud83d"}') == {"a": "<U+D83D>"}
    assert lenient_json.parse_json_or_none(b"[" * 100_000) is None


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"x-claude-code-agent-id": "a1"}, True),
        ({"x-interaction-type": "conversation-compaction"}, True),
        ({"x-interaction-type": "conversation-user"}, False),
    ],
)
def test_subagent_is_detected_from_headers(headers, expected):
    assert (
        api_formats.parse_request(api_formats.match_route("/v1/messages"), {}, headers).subagent
        == expected
    )
