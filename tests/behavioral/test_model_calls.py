"""Model-only trials: replies are validated, stored, capped and resumed."""

import pytest
from msgspec import Struct

from skill_tiers.behavioral.model_calls.batch import run_model_calls
from skill_tiers.behavioral.model_calls.trial import REPLY_TOOL, ModelRequestSpec
from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import Failure, ScriptedModel, call
from skill_tiers.settings import load_settings


class Count(Struct, frozen=True):
    value: int

    def __post_init__(self):
        if self.value < 0:
            raise ValueError("value is negative")


def count_characters(request):
    return call(REPLY_TOOL, value=len(request.prompt))


def run_calls(project, server, prompts, *flags):
    requests = [
        ModelRequestSpec(
            title=f"call {index}",
            instructions="Count.",
            prompt=prompt,
            reply_type=Count,
            rehearsal_reply=Count(index),
        )
        for index, prompt in enumerate(prompts)
    ]
    settings = load_settings(
        ["--base-url", server.base_url("openai-chat"), *flags], project.root, project.root
    )
    return run_model_calls("count", requests, "openai-chat:scripted", settings)


def get_replies(batch):
    return [result.reply for result in batch.results]


def test_resume_sends_only_the_missing_or_changed_requests(project):
    with ScriptedModel(count_characters) as server:
        capped = run_calls(project, server, ["a", "bb"], "--max-trials=1", "--jobs=1")
        assert get_replies(capped) == [Count(1), None]
        assert "cap of 1 trial" in capped.stop_error.message
        resumed = run_calls(project, server, ["a", "bb"], "--resume")
        assert [result.usage.tokens > 0 for result in resumed.results] == [False, True]
        edited = run_calls(project, server, ["a", "ccc"], "--resume")
        assert get_replies(edited) == [Count(1), Count(3)]
        run_calls(project, server, ["a"])
    assert [request.prompt for request in server.requests] == ["a", "bb", "ccc", "a"]
    assert {*request.tools for request in server.requests} == {REPLY_TOOL}


def test_dry_run_rehearsal_and_replay_call_no_model(project):
    with ScriptedModel(count_characters) as server:
        run_calls(project, server, ["abc"], "--record=recording")
        assert get_replies(run_calls(project, server, ["abc"], "--replay=recording")) == [Count(3)]
        assert run_calls(project, server, ["a"], "--dry-run") is None
        rehearsed = run_calls(project, server, ["a", "b"], "--rehearse")
    assert get_replies(rehearsed) == [Count(0), Count(1)]
    assert len(server.requests) == 1


def test_invalid_reply_is_retried_with_the_reason(project):
    def respond(request):
        return '```json\n{"value": 2}\n```' if "negative" in request.prompt else '{"value": -1}'

    with ScriptedModel(respond) as server:
        assert get_replies(run_calls(project, server, ["a"])) == [Count(2)]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('It says {"value": 1}', "not one JSON object"),
        ('{"value": 1, "value": 2}', "set twice"),
        ('{"value":7}', "repeats JSON from the input"),
        (call(REPLY_TOOL, other=1), "missing required field"),
        (Reply(tool_calls=call(REPLY_TOOL, value=1).tool_calls * 2), "2 tool calls"),
        ("", "empty"),
        (Failure(400, "no such parameter"), "no such parameter"),
    ],
)
def test_unusable_reply_is_an_error(project, action, expected):
    with ScriptedModel(lambda request: action) as server:
        [result] = run_calls(project, server, ['Answer {"value": 7}']).results
    assert result.reply is None
    assert expected in result.error


def test_truncated_reply_is_retried_with_a_response_format_and_stored(project):
    def reply(request):
        return Reply("Let me count", truncated=True) if request.tools else '{"value": 3}'

    with ScriptedModel(reply) as server:
        assert get_replies(run_calls(project, server, ["abc"])) == [Count(3)]
        assert get_replies(run_calls(project, server, ["abc"], "--resume")) == [Count(3)]
    assert ["response_format" in request.body for request in server.requests] == [False, True]
