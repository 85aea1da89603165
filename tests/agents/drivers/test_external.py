"""An agent that is defined in config alone."""

import sys

import pytest

from skill_tiers.agents import resolve_agent, run_preflight_check
from skill_tiers.core.case import MockTool
from skill_tiers.core.errors import Unmeasured
from skill_tiers.gateway.scripted import call, in_turn
from skill_tiers.settings import Settings
from skill_tiers.settings.agents import AgentDefinition, Launch
from tests.agents.running import make_task, run_scripted_agent
from tests.sandboxing import create_provider

PROGRAM = """
import json, pathlib, sys, urllib.request
home = pathlib.Path.home()
config = json.loads((home / "tiny.json").read_text())
heads = [path.read_text().split("---")[1] for path in home.glob(".agents/skills/*/SKILL.md")]
prompt = " ".join(sys.argv[1:]) or sys.stdin.read()
messages = [{"role": "system", "content": "".join(heads)}, {"role": "user", "content": prompt}]
body = json.dumps({"model": config["model"], "messages": messages}).encode()
urllib.request.urlopen(config["url"], body).read()
"""
PROMPT = '--help {model} {prompt} $HOME `id` "é"\n'


def make_definition(*arguments, **fields):
    defaults = {
        "command": (sys.executable, "-ISc", PROGRAM, *arguments),
        "files": {"tiny.json": {"model": "{model}"}},
        "wires": {"chat": Launch(files={"tiny.json": {"url": "{gateway}/v1/chat/completions"}})},
    }
    return AgentDefinition(**defaults | fields)


@pytest.mark.promise(number=9)
@pytest.mark.parametrize(("arguments", "repeats"), [((), 20_000), (("{prompt}",), 1)])
def test_prompt_is_passed_verbatim(arguments, repeats):
    prompt = PROMPT * repeats
    result, (request,) = run_scripted_agent(
        "tiny", make_task(prompt), in_turn("Hi."), tiny=make_definition(*arguments)
    )
    assert (result.failure, result.transcript.answer) == (None, "Hi.")
    assert (request.model, request.prompt) == ("scripted", prompt)
    assert result.listings["greet"].status == "whole"


def test_forced_skill_body_is_prepended_without_forced_prompt():
    result, _ = run_scripted_agent(
        "tiny", make_task(forced="greet"), in_turn("Hi."), tiny=make_definition()
    )
    assert result.is_loaded("greet")
    with_command = make_definition(forced_prompt="/{skill} {prompt}")
    result, (request,) = run_scripted_agent(
        "tiny", make_task(forced="greet"), in_turn("Hi."), tiny=with_command
    )
    assert (request.prompt, result.is_loaded("greet")) == ("/greet Say hello.", False)


@pytest.mark.promise(number=2)
@pytest.mark.parametrize(
    ("command", "action", "stage", "words"),
    [
        (("no-such-agent",), "Hi.", "launch", "exited with 127"),
        (("echo", "Not logged in"), "Hi.", "launch", "before it called the model: Not logged in"),
        ((sys.executable, "-ISc", PROGRAM + "sys.exit('crash')"), "Hi.", "agent", "with 1: crash"),
        ((sys.executable, "-ISc", PROGRAM), call("bash"), "agent", "before the model had answered"),
    ],
)
def test_unfinished_agent_is_a_failure(command, action, stage, words):
    result, _ = run_scripted_agent(
        "tiny", make_task(), in_turn(action), tiny=make_definition(command=command)
    )
    assert result.failure.stage == stage
    assert words in result.failure.message


@pytest.mark.promise(number=2)
def test_missing_mock_tools_are_a_failure():
    task = make_task(tools=(MockTool("weather", "", {}, ()),))
    result, _ = run_scripted_agent(
        "tiny", task, in_turn("Hi."), tiny=make_definition(mock_tools=Launch())
    )
    assert "did not offer the mock tools" in result.failure.message


@pytest.mark.parametrize(
    ("change", "forced", "words"),
    [
        ({"skills_folder": ".moved/skills"}, False, "did not list a known-good skill"),
        ({"forced_prompt": "/{skill} {prompt}"}, True, "did not send the model the body"),
        ({"command": ("false",)}, False, "could not be run against the scripted model"),
    ],
)
def test_preflight_check_rejects_broken_agent(change, forced, words):
    settings = Settings(
        agent_definitions={"good": make_definition(), "changed": make_definition(**change)}
    )
    good, changed = (resolve_agent(name, settings, scripted=True) for name in ("good", "changed"))
    run_preflight_check(good, create_provider("local"), forced=forced)
    with pytest.raises(Unmeasured, match=words):
        run_preflight_check(changed, create_provider("local"), forced=forced)
