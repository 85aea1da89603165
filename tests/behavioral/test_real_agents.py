"""The whole tier, through the console script, with only the model scripted."""

import json
import subprocess
import sys
from functools import partial

import pytest

from skill_tiers.agents.rehearsal import follow_skill
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS
from tests.behavioral.harness import (
    JUDGED_CHECK,
    KEY,
    PASSING_ANSWER,
    SKILL_INSTRUCTION,
    build_case,
)
from tests.sandboxing import ISOLATING, get_sandbox_flags


@pytest.mark.parametrize("sandbox", ISOLATING)
@pytest.mark.parametrize(
    ("agent", "model"), [("claude", "anthropic:claude-haiku-4-5"), ("codex", "openai:gpt-5.5")]
)
def test_real_agent_loads_skill_runs_script_and_passes(harness, monkeypatch, agent, model, sandbox):
    monkeypatch.setenv("MY_KEY", KEY)
    harness.project.write("skills/csv-table/scripts/make.sh", "tr , '|' < in.csv > table.md")
    harness.write_cases(
        build_case(1, "contains_text: table.md:a|b", JUDGED_CHECK, files={"in.csv": "a,b\n"})
    )
    harness.agent = partial(
        follow_skill, skill="csv-table", command="sh {skill}/scripts/make.sh", answer=PASSING_ANSWER
    )
    url = harness.model.base_url(model.partition(":")[0])
    flags = ["--agent", agent, "--model", model, "--base-url", url, "--api-key-env", "MY_KEY"]
    command = [
        sys.executable,
        "-m",
        "skill_tiers",
        "behavioral",
        *flags,
        *get_sandbox_flags(sandbox),
    ]

    done = subprocess.run([*command, "--format", "json"], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    trials = json.loads(done.stdout)["trials"]
    assert [(trial["arm"], trial["status"], trial["skill_loaded"]) for trial in trials] == [
        ("with_skill", "passed", True),
        ("without_skill", "failed", False),
    ]
    assert trials[0]["versions"]["agent"] == SHIPPED_AGENTS[agent].version
    assert any(SKILL_INSTRUCTION in request.text for request in harness.agent_calls)
    assert all(KEY in str(request.headers) for request in harness.model.requests)
    assert not any(KEY.encode() in content for content in harness.read_stored_files().values())
