"""A judge for the scripted model, used in rehearsals and tests."""

import json
import re
from collections.abc import Callable

from skill_tiers.checks.judge.quotes import is_informative
from skill_tiers.checks.judge.request import INSTRUCTIONS, VERDICT_TOOL
from skill_tiers.core.gateway import Reply, Request
from skill_tiers.core.transcript import ToolCall

_CHECK_PATTERN = re.compile(r"^(c\d+): (.*)", re.MULTILINE)
_PART_PATTERN = re.compile(r'^<(work[\w-]*) name=".*?">\n(.*?)\n</\1>', re.MULTILINE | re.DOTALL)


def is_judge_request(request: Request) -> bool:
    """Return whether `request` is the judge's. One from an agent CLI has no tools."""
    return VERDICT_TOOL in request.tools or (not request.tools and INSTRUCTIONS in request.text)


def make_scripted_judge(
    decide: Callable[[str, str], bool] = lambda sentence, work: True,
) -> Callable[[Request], Reply]:
    """Return a script that calls `decide(sentence, work)` for each check and quotes a line."""

    def respond(request: Request) -> Reply:
        preamble, _, work_section = request.prompt.partition("\n# The agent's work\n")
        work = "\n".join(text for _, text in _PART_PATTERN.findall(work_section))
        lines = [line[:120] for line in work.strip().split("\n")]
        quote = next(filter(is_informative, lines), lines[0])
        verdicts = [
            {
                "id": check_id,
                "reasoning": "A scripted verdict.",
                "passed": decide(sentence, work),
                "quote": quote,
                "examined": ["answer"],
            }
            for check_id, sentence in _CHECK_PATTERN.findall(preamble.rpartition("\n# Checks\n")[2])
        ]
        if VERDICT_TOOL not in request.tools:
            return Reply(json.dumps({"verdicts": verdicts}))
        return Reply(tool_calls=(ToolCall("verdicts", VERDICT_TOOL, {"verdicts": verdicts}),))

    return respond
