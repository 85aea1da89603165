"""A scripted model that returns a greeting and, as a judge, passes every check."""

import re

from skill_tiers.checks.judge.scripted import is_judge_request, make_scripted_judge
from skill_tiers.core.gateway import Request
from skill_tiers.gateway.scripted import Action, call

ANSWER = "Hello, and welcome."


def respond_instantly(request: Request) -> Action:
    if is_judge_request(request):
        return make_scripted_judge()(request)
    for tool, schema in request.tools.items():
        if "checks" in schema.get("properties", ()):
            ids = re.findall(r"(?m)^(\w+\d+): ", request.prompt)
            return call(tool, checks=[{"id": id, "passed": True, "evidence": ANSWER} for id in ids])
    return ANSWER
