"""A project with one skill, a scripted model, and counts of what was asked of it."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, field

import pytest

from skill_tiers.checks.judge.preflight import PREFLIGHT_ANSWER
from skill_tiers.checks.judge.scripted import is_judge_request, make_scripted_judge
from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import call
from tests.project import DESCRIPTION, Project

SKILL = "csv-table"
SKILL_INSTRUCTION = "Always print each row between pipes, and end the table with the word TABLE."
PASSING_ANSWER, FAILING_ANSWER = "Here is the TABLE.", "I do not know how."
CONTAINS_TABLE_CHECK = {"kind": "contains", "value": "TABLE"}
JUDGED_CHECK = "The answer presents a table"
LOADING_MESSAGE = "Loading the skill before I answer."
KEY = "real-key-0123456789abcdef"


def is_offered(request):
    return DESCRIPTION in request.text


def answer_well_if_offered(request):
    return PASSING_ANSWER if is_offered(request) else FAILING_ANSWER


def is_judge_preflight(request):
    return is_judge_request(request) and PREFLIGHT_ANSWER in request.text


def is_implicit_load_result(request):
    return len(request.messages) > 1 and request.messages[-2].text == LOADING_MESSAGE


def build_case(id, *checks, **more):
    return {
        "id": id,
        "prompt": f"Make table {id}.",
        "checks": list(checks or [CONTAINS_TABLE_CHECK]),
        **more,
    }


def get_statuses(report, arm="with_skill"):
    return [trial["status"] for trial in report["trials"] if trial["arm"] == arm]


@dataclass
class BehavioralHarness:
    project: Project
    agent: object = answer_well_if_offered
    judge: object = field(
        default_factory=lambda: make_scripted_judge(lambda _, work: PASSING_ANSWER in work)
    )
    preflight_judge: object = field(default_factory=make_scripted_judge)
    model: object = None
    sandbox: tuple = ("--sandbox", "local")

    def build_reply(self, request):
        """Reply as `judge` or `agent`. Load the offered skill before a passing answer.

        A run that never loads its skill fails. The extra request is not in `agent_calls`.
        """
        if is_judge_preflight(request):
            return self.preflight_judge(request)
        if is_judge_request(request):
            return self.judge(request)
        if is_implicit_load_result(request):
            return PASSING_ANSWER
        reply = self.agent(request)
        names = re.findall(r"<name>(.*?)</name>", request.text)
        if (
            reply == PASSING_ANSWER
            and names
            and "load_skill" in request.tools
            and SKILL_INSTRUCTION not in request.text
        ):
            load = call("load_skill", name=SKILL if SKILL in names else names[0])
            return Reply(LOADING_MESSAGE, load.tool_calls)
        return reply

    def write_cases(self, *cases, skill=SKILL, **top):
        return self.project.write(f"evals/{skill}/evals.json", {"evals": list(cases), **top})

    def write_config(self, **behavioral):
        self.project.write("skill-tiers.yaml", {"behavioral": behavioral})

    @property
    def flags(self):
        url = self.model.base_url("openai-chat")
        return ["--model", "openai-chat:gpt-4o-mini", "--base-url", url, *self.sandbox]

    def run(self, *arguments, command="behavioral"):
        """Clear the recorded requests, and run `command` against the scripted model."""
        self.model.requests.clear()
        return self.project.run(command, *self.flags, *arguments)

    def report(self, *arguments, command="behavioral"):
        return self.run(*arguments, "--format", "json", command=command).json

    def spawn_run(self, *arguments):
        command = [sys.executable, "-m", "skill_tiers", "behavioral", *self.flags, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=self.project.root, text=True, **pipes)

    @property
    def agent_calls(self):
        requests = self.model.requests
        return [r for r in requests if not (is_judge_request(r) or is_implicit_load_result(r))]

    @property
    def judge_calls(self):
        return [r for r in self.model.requests if is_judge_request(r) and not is_judge_preflight(r)]

    @property
    def results_directory(self):
        return self.project.root / ".skill-tiers" / SKILL

    def read_stored_json(self, path):
        return json.loads((self.results_directory / path).read_bytes())

    def read_stored_files(self, directory="."):
        paths = (path for path in (self.results_directory / directory).rglob("*") if path.is_file())
        return {
            path.relative_to(self.results_directory).as_posix(): path.read_bytes() for path in paths
        }


@pytest.fixture
def harness(project, scripted):
    harness = BehavioralHarness(project)
    harness.model = scripted(harness.build_reply)
    project.skill(SKILL, body=f"# Steps\n\n{SKILL_INSTRUCTION}\n")
    harness.write_cases(build_case(1))
    return harness
