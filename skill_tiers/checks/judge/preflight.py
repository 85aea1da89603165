"""Check with one small request that the judge answers, before any agent is paid for."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from skill_tiers.checks.judge.client import MAX_ATTEMPTS, send_judge_request
from skill_tiers.checks.judge.inputs import build_judge_input
from skill_tiers.checks.judge.quotes import QuoteVerifier
from skill_tiers.checks.judge.reply import NO_VERDICT_REASON, parse_reply
from skill_tiers.checks.judge.request import build_prompt
from skill_tiers.checks.work import Work
from skill_tiers.core.case import JUDGED, Case, Check
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Snapshot
from skill_tiers.core.transcript import Transcript
from skill_tiers.gateway.structured import StructuredModel

PREFLIGHT_ANSWER = "Water boils at 100 degrees Celsius at sea level."


def check_judge_replies(model: StructuredModel, case: Case, params: Mapping[str, Any]) -> None:
    """Raise `Unmeasured` unless `model` returns a verdict, right or wrong, on a trivial answer.

    The prompt, the answer and the check are not those of `case`.
    """
    checks = {
        "c1": Check(kind=JUDGED, text="The answer gives a temperature", location=case.location)
    }
    case = structs.replace(case, conversations=(("When does water boil?",),), expected_output="")
    work = Work(case=case, transcript=Transcript(answer=PREFLIGHT_ANSWER), snapshot=Snapshot({}))
    judge_input = build_judge_input(work, list(checks.values()))
    rejections: dict[str, str] = {}
    for _ in range(MAX_ATTEMPTS):
        prompt = build_prompt(case, checks, judge_input, rejections)
        reply = send_judge_request(model, prompt, checks, judge_input, params)
        if parse_reply(reply.texts, checks, QuoteVerifier(judge_input))["c1"] != NO_VERDICT_REASON:
            return
        rejections = {"c1": NO_VERDICT_REASON}
    raise Unmeasured(f"it gave no verdict in {MAX_ATTEMPTS} attempts; {reply.describe()}")
