"""A real model on llama.cpp, as the agent and the judge. `.ci/local-model` installs both.

The model is too small to follow a skill, so the test asserts on the plumbing and not on a pass.
"""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.project import require

pytestmark = pytest.mark.integration

CHAT_TEMPLATE = Path(__file__).parents[2] / ".ci/model/chat_template.jinja"
# The CPU build has no fast 16-bit arithmetic, so the cache is 32-bit.
SERVER_FLAGS = "-c 4096 -np 1 -t 1 -ctk f32 -ctv f32 -fa off --temp 0 --jinja"


@pytest.fixture
def base_url():
    directory = os.environ.get("SKILL_TIERS_LOCAL_MODEL")
    require(directory, "SKILL_TIERS_LOCAL_MODEL, which .ci/local-model sets")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        host, port = placeholder.getsockname()
    command = [
        *(f"{directory}/llama/bin/llama-server", "-m", f"{directory}/model.gguf"),
        *("--host", host, "--port", str(port), "--chat-template-file", CHAT_TEMPLATE),
        *SERVER_FLAGS.split(),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace") as server:
        try:
            assert any("server is listening" in line for line in server.stderr)
            yield f"http://{host}:{port}/v1"
        finally:
            server.kill()


def test_real_model_runs_a_trial_and_judges_it_and_replays(project, base_url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused-by-the-server")
    project.skill("tickets", body="Every ticket id starts with the prefix ZEBRA.\n")
    case = {
        "id": 1,
        "prompt": "What is the prefix of our ticket ids? Answer in one word.",
        "checks": ["The answer names a prefix"],
    }
    project.write("evals/tickets/evals.json", {"evals": [case]})
    # The stop sequences end the answer before its token limit, which would error the trial.
    params = {
        "params": {"max_tokens": 200, "stop": [".", "\n"]},
        "judge_params": {"max_tokens": 200},
    }
    project.write("skill-tiers.yaml", {"behavioral": params})
    arguments = (
        *("behavioral", "--model", "openai-chat:smol", "--base-url", base_url),
        *("--sandbox", "local", "--mode", "loaded", "--no-baseline", "--timeout", "600"),
        "--no-probe",  # The judge's preflight check would double the time.
    )

    (trial,) = project.report(*arguments, "--record", "recording")["trials"]
    assert trial["skill_loaded"]
    assert trial["answer"].strip()
    assert trial["usage"]["prompt_tokens"] > 400  # The tools are over half of it.
    assert trial["usage"]["cost_usd"] is None
    assert trial["judge_usage"]["completion_tokens"] > 0
    # The verdict was parsed. It may still be rejected, for a pass with an invented quotation.
    (verdict,) = trial["checks"]
    assert verdict["status"] != "errored" or "its pass" in verdict["evidence"]

    (replayed,) = project.report(*arguments, "--replay", "recording")["trials"]
    for key in ("status", "answer", "checks", "usage", "judge_usage"):
        assert replayed[key] == trial[key]
