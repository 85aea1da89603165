"""The judge on a server that lets prose precede a forced tool call."""

import json

import pytest

from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import Failure
from tests.checks.judge.test_client import (
    RISE,
    make_pass,
    reply_in_sequence,
    run_judge,  # noqa: F401
)
from tests.scripted import gateway, scripted  # noqa: F401

CUT_PROSE = Reply("Let me think about each check", truncated=True)


@pytest.mark.parametrize("model", ["openai-chat:judge", "openai:judge"])
def test_prose_reply_is_retried_with_a_bounded_response_format(run_judge, model):  # noqa: F811
    def reply(request):
        return CUT_PROSE if request.tools else json.dumps({"verdicts": [make_pass("c1")]})

    assert run_judge(reply, RISE, model=model) == ["passed"]
    body = json.dumps(run_judge.requests[1].body)
    assert '"type": "json_schema"' in body
    assert '"maxLength": 200' in body


def test_rejected_response_format_falls_back_to_the_tool(run_judge):  # noqa: F811
    script = reply_in_sequence("Fine.", Failure(400, "no response_format"), [make_pass("c1")])
    assert run_judge(script, RISE) == ["passed"]
    assert [bool(request.tools) for request in run_judge.requests] == [True, False, True]
    assert run_judge.error_message is None


def test_missing_verdict_error_names_truncation_and_quotes_the_reply(run_judge):  # noqa: F811
    assert run_judge(lambda request: CUT_PROSE, RISE) == ["errored"]
    assert "cut at the output token limit, and began 'Let me" in run_judge.verdicts[0].evidence
