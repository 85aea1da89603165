"""A small paid suite, run through the console script in a process that can be killed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from skill_tiers.agents.rehearsal import follow_skill
from skill_tiers.checks.judge.scripted import is_judge_request, make_scripted_judge
from tests.project import Result

SCRIPT = Path(sys.executable).with_name("skill-tiers")
SKILL = "csv-table"
_judge = make_scripted_judge(lambda sentence, work: "It is done" in work)


def write_suite(project, case_count, *checks):
    project.skill(SKILL)
    evals = [
        {
            "id": number,
            "prompt": f"Do task {number}.",
            "expectations": ["file_exists: out.md", "The answer says that it is done", *checks],
        }
        for number in range(1, case_count + 1)
    ]
    project.write(f"evals/{SKILL}/evals.json", {"skill_name": SKILL, "evals": evals})


def respond_as_agent(request, command="true"):
    """Reply so that a trial passes with the skill and fails without it."""
    if is_judge_request(request):
        return _judge(request)
    return follow_skill(request, SKILL, f"{command}; echo table >out.md", "It is done, as asked.")


def get_trial_key(request):
    """Return the case and arm to which an agent's `request` belongs."""
    case = re.search(r"Do task (\d+)", request.text)[1]
    return case, "with_skill" if SKILL in request.text else "without_skill"


def list_started_trials(model):
    """Return the case and arm of each trial, once for each time that it started."""
    requests = list(model.requests)
    return [
        get_trial_key(request)
        for request in requests
        if not is_judge_request(request) and request.turn == 0
    ]


def build_model_flags(model, sandbox=("--sandbox", "local")):
    return [
        "--model",
        "openai-chat:scripted",
        "--base-url",
        model.base_url("openai-chat"),
        *sandbox,
    ]


def start_behavioral(project, *arguments, env=(), prefix=()):
    return subprocess.Popen(
        [*prefix, SCRIPT, "behavioral", "--format", "json", *map(str, arguments)],
        cwd=project.root,
        env=os.environ | dict(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_result(process):
    try:
        stdout, stderr = process.communicate(timeout=300)
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    return Result(process.returncode, stdout, stderr)


def get_statuses(report):
    return {(trial["case"], trial["arm"]): trial["status"] for trial in report["trials"]}


def build_expected_statuses(case_count):
    return {
        (str(number), arm): status
        for number in range(1, case_count + 1)
        for arm, status in (("with_skill", "passed"), ("without_skill", "failed"))
    }
