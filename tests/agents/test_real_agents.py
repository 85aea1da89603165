"""The pinned agents themselves, in real sandboxes. Only the model is scripted."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import partial

import pytest

from skill_tiers.checks import describe_script_failures
from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.sandbox import FileData
from skill_tiers.gateway.replay.recording import Recorder, Replayer
from skill_tiers.gateway.scripted import Failure, call, in_turn
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS
from tests.agents.running import GREET, make_mock_call, make_skill, make_task, run_scripted_agent

pytestmark = pytest.mark.integration

PROMPT = '--help {prompt} $ARGUMENTS "quoted"\n日本語'


def backdate(path):
    """Make the recording that of another year and another kernel."""
    now, then, text = datetime.now(UTC), date(2021, 3, 17), path.read_text()
    for day in (now, now - timedelta(minutes=10)):  # Midnight may have passed.
        for form in ("%F", "%A, %B %-d, %Y", "%a %b %d %Y", "%b %e"):
            text = text.replace(f"{day:{form}}", f"{then:{form}}")
    text = re.sub(r"OS Version: Linux [\w.-]+", "OS Version: Linux 4.0", text)
    path.write_text(re.sub(r"UTC \d{4}", "UTC 2021", text))


@pytest.mark.promise(number=10)
@pytest.mark.parametrize("agent", [*SHIPPED_AGENTS, "builtin"])
def test_agent_runs_script_and_replays_on_another_date(agent, tmp_path):
    script = partial(GREET, command="ls -la; date; {skill}/scripts/greet.sh")
    result, requests = run_scripted_agent(
        agent, make_task(PROMPT), script, "bubblewrap", Recorder(tmp_path)
    )
    assert result.failure is None
    assert PROMPT in requests[-1].text
    assert result.listings["greet"].status == ("name-only" if agent == "codex" else "whole")
    assert result.transcript.skills_loaded == ("greet",)
    assert result.transcript.commands[-1].endswith("/greet/scripts/greet.sh")
    assert result.transcript.answer == "Greeted."
    assert result.produced == {"greeting.txt"}
    assert result.snapshot.files["greeting.txt"].content == b"hello\n"
    assert result.transcript.refused_hosts == (), "it tried to reach a host of its own"

    backdate(*tmp_path.iterdir())
    elsewhere = "docker" if agent in ("claude", "codex") else "bubblewrap"
    replayed, requests = run_scripted_agent(
        agent, make_task(PROMPT), script, elsewhere, Replayer(tmp_path)
    )
    assert (replayed.failure, replayed.transcript.answer, requests) == (None, "Greeted.", [])
    assert replayed.snapshot.files["greeting.txt"].content == b"hello\n"


def test_replay_detects_broken_script(tmp_path):
    run_scripted_agent("claude", make_task(), GREET, "bubblewrap", Recorder(tmp_path))
    broken = make_skill(files={"scripts/greet.sh": FileData(b"#!/bin/sh\nehco hello\n", True)})
    result, _ = run_scripted_agent(
        "claude", make_task(skills=(broken,)), GREET, "bubblewrap", Replayer(tmp_path)
    )
    assert "the output of Bash changed" in result.failure.message
    assert "ehco: not found" in result.failure.message


@pytest.mark.parametrize("agent", ["claude", "codex", "codex:gpt-5.5", "pi"])
def test_agent_calls_mock_tool_and_keeps_history(agent):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    weather = MockTool("weather", "Tells the weather.", schema, (MockReturn("sleet, 2 C"),))

    def script(request):
        if "And now?" in request.prompt:
            return "Still sleet." if "sleet, 2 C" in request.text else "I do not know."
        return "Sleet." if request.turn else make_mock_call(request, "weather", city="Oslo")

    task = make_task(conversations=(("Weather?", "And now?"), ("And now?",)), tools=(weather,))
    result, _ = run_scripted_agent(agent, task, script, "bubblewrap")
    assert result.failure is None
    (made,) = (each for each in result.transcript.tool_calls if each.function_name == "weather")
    assert made.arguments == {"city": "Oslo"}
    answers = [step.message for step in result.transcript.steps if step.source == "agent"]
    assert answers[1:] == ["Sleet.", "Still sleet.", "I do not know."]


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_forced_prompt_loads_skill(agent):
    hidden = make_skill(body="Be brief.\n", extra="disable-model-invocation: true\n")
    task = make_task(PROMPT, skills=(hidden,), forced="greet")
    result, requests = run_scripted_agent(agent, task, in_turn("Hi."), "bubblewrap")
    assert (result.failure, result.transcript.skills_loaded) == (None, ("greet",))
    assert PROMPT in requests[0].text
    assert "<skill_content" not in requests[0].text


def test_refused_fetch_records_host():
    fetch = call("WebFetch", url="https://docs.invalid/page", prompt="Sum it up.")
    result, _ = run_scripted_agent("claude", make_task(), in_turn(fetch, "Done."), "bubblewrap")
    assert (result.failure, result.transcript.refused_hosts) == (None, ("docs.invalid",))


def test_plugin_skills_have_namespaced_names():
    result, _ = run_scripted_agent(
        "claude", make_task(skills=(make_skill(namespace="kit"),)), GREET, "bubblewrap"
    )
    assert result.listings["kit:greet"].status == "whole"
    assert (result.transcript.skills_loaded, result.produced) == (("kit:greet",), {"greeting.txt"})


def test_load_in_subagent_is_detected():
    forked = make_skill(body="Be brief.\n", extra="context: fork\n")

    def script(request):
        return "Done." if request.turn or request.subagent else call("Skill", skill="greet")

    result, requests = run_scripted_agent(
        "claude", make_task(skills=(forked,)), script, "bubblewrap"
    )
    assert any(request.subagent for request in requests)
    assert (result.failure, result.transcript.skills_loaded) == (None, ("greet",))


def test_built_in_load_stops_trigger_trial():
    script = in_turn(call("Skill", skill="simplify"), "Done.")
    result, requests = run_scripted_agent(
        "claude", make_task(stop_on_load=True), script, "bubblewrap"
    )
    assert (result.failure, result.built_ins_loaded, len(requests)) == (None, ("simplify",), 1)
    assert result.transcript.skills_loaded == ()


@pytest.mark.promise(number=2)
def test_provider_error_is_a_failure_despite_exit_code_zero():
    result, _ = run_scripted_agent(
        "pi", make_task(), in_turn(Failure(400, "too long")), "bubblewrap"
    )
    assert result.failure.stage == "provider"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_script_exit_code_is_read_from_tool_result(agent):
    failing = make_skill(
        files={"scripts/greet.sh": FileData(b"#!/bin/sh\necho no; exit 3\n", True)}
    )
    result, _ = run_scripted_agent(agent, make_task(skills=(failing,)), GREET, "bubblewrap")
    assert describe_script_failures(result.transcript) == (
        "scripts/greet.sh exited with code 3: no.",
    )
