import pytest

from skill_tiers.agents.drivers import builtin, builtin_tools
from skill_tiers.checks.judge import client
from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import (
    JUDGED_CHECK,
    PASSING_ANSWER,
    SKILL,
    SKILL_INSTRUCTION,
    build_case,
    get_statuses,
    harness,  # noqa: F401
)

ARGUMENTS = ("--no-baseline", "--replay", "recording")


@pytest.fixture
def recorded(harness):  # noqa: F811
    load = call("load_skill", name=SKILL)
    harness.agent = in_turn(load, load, call("bash"), PASSING_ANSWER)
    harness.write_cases(build_case(1, JUDGED_CHECK, expected_output="A table."))
    assert get_statuses(harness.report("--no-baseline", "--record", "recording")) == ["passed"]
    return harness


def test_replay_ignores_reworded_harness_prompts(recorded, monkeypatch):
    build_prompt = client.build_prompt

    def build_reworded_prompt(*arguments):
        prompt = build_prompt(*arguments).replace("# What a good result", "# What success")
        return prompt.replace("Each part is in", "A part is in") + "\n\n# Reminder\nBe strict."

    monkeypatch.setattr(client, "build_prompt", build_reworded_prompt)
    monkeypatch.setattr(client, "INSTRUCTIONS", "Grade the work.")
    monkeypatch.setattr(client, "build_reply_schema", lambda *_, **__: {"type": "object"})
    monkeypatch.setattr(builtin, "INSTRUCTIONS", "Do the task.")
    monkeypatch.setattr(builtin, "SKILL_INSTRUCTIONS", "Load a skill that matches.")
    monkeypatch.setattr(builtin_tools, "_ALREADY_LOADED_TEXT", "See above.")
    monkeypatch.setattr(builtin_tools.BUILTIN_TOOLS["bash"], "description", "Run Bash.")
    assert get_statuses(recorded.report(*ARGUMENTS)) == ["passed"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (f"evals/{SKILL}/evals.json", JUDGED_CHECK, "The answer presents a list"),
        (f"evals/{SKILL}/evals.json", "A table.", "A list."),
        (f"*/{SKILL}/SKILL.md", SKILL_INSTRUCTION, "Print a list."),
        (f"*/{SKILL}/SKILL.md", "Use when", "Use only when"),
    ],
)
def test_replay_detects_changed_project_text(recorded, path, old, new):
    (file,) = recorded.project.root.glob(path)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    (trial,) = recorded.report(*ARGUMENTS)["trials"]
    assert trial["status"] == "failed"
    assert "differs from the recording" in trial["checks"][-1]["evidence"]


def test_replay_detects_changed_judge_parameters(recorded):
    recorded.write_config(judge_params={"temperature": 0.5})
    assert get_statuses(recorded.report(*ARGUMENTS)) == ["failed"]
