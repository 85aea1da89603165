"""Crashing scripts and incomplete replies, through the `behavioral` command."""

import pytest

from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import (
    FAILING_ANSWER,
    PASSING_ANSWER,
    SKILL,
    build_case,
    get_statuses,
    is_offered,
)

COMMAND = "python3 {skill}/scripts/table.py"


@pytest.mark.parametrize("suffix", ["", " | tee table.md"])
def test_rehearsal_fails_if_its_command_crashes(harness, suffix):
    harness.project.write(f"skills/{SKILL}/scripts/table.py", "import no_such_module\n")
    harness.write_cases(
        build_case(1, rehearsal={"command": COMMAND + suffix, "answer": PASSING_ANSWER}), min_pass=0
    )
    result = harness.run("--rehearse")
    assert result.code == 1
    assert "scripts/table.py crashed" in result.out
    assert "sandbox.python_packages" in result.out


def test_summary_shows_crashed_script_of_passing_trial(harness):
    harness.project.write(f"skills/{SKILL}/scripts/table.py", "1 / 0\n")
    command = COMMAND.replace("{skill}", f"~/.agents/skills/{SKILL}")
    harness.agent = in_turn(
        call("load_skill", name=SKILL), call("bash", command=command), PASSING_ANSWER
    )
    report = harness.report("--no-baseline")
    assert get_statuses(report) == ["passed"]
    assert "1 with a crashed or failed script" in report["tiers"][0]["summary"]
    assert "scripts/table.py crashed: ZeroDivisionError" in report["iterations"][0]["notes"][0]


@pytest.mark.parametrize("reply", [Reply(FAILING_ANSWER, truncated=True), Reply()])
def test_truncated_or_empty_baseline_reply_is_errored(harness, reply):
    harness.agent = lambda request: PASSING_ANSWER if is_offered(request) else reply
    result = harness.run("--format", "json")
    assert (result.code, get_statuses(result.json, "without_skill")) == (3, ["errored"])
