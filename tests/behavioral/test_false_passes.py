"""Checks that must not pass without evidence, through the `behavioral` command."""

import pytest

from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import JUDGED_CHECK, PASSING_ANSWER, SKILL, build_case, get_statuses

LOAD_SKILL = call("load_skill", name=SKILL)
SCRIPT = f"~/.agents/skills/{SKILL}/scripts/table.py"


def run_with_skill(harness, check):
    harness.write_cases(build_case(1, check))
    [status] = get_statuses(harness.report("--no-baseline"))
    return status


@pytest.mark.parametrize(("kind", "expected"), [("contains", "failed"), ("not_contains", "passed")])
def test_log_check_does_not_read_skill_text(harness, kind, expected):
    harness.agent = in_turn(LOAD_SKILL, PASSING_ANSWER)
    assert run_with_skill(harness, {"kind": kind, "value": "pipes", "log": True}) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"python3 {SCRIPT}", "passed"),
        (f"false && python3 {SCRIPT}", "failed"),
        ("python3 scripts/table.py", "failed"),
        (SCRIPT, "failed"),
    ],
)
def test_script_ran_requires_script_to_start(harness, command, expected):
    harness.project.write(f"skills/{SKILL}/scripts/table.py", "print('rows')\n")
    harness.agent = in_turn(LOAD_SKILL, call("bash", command=command), PASSING_ANSWER)
    assert run_with_skill(harness, {"kind": "script_ran", "script": "scripts/table.py"}) == expected


@pytest.mark.parametrize(
    ("fields", "is_passed"),
    [
        (f'"passed": true, "quote": "{PASSING_ANSWER}"', True),
        ('"passed": true, "quote": "the"', False),
        (f'"passed": false, "passed": true, "quote": "{PASSING_ANSWER}"', False),
    ],
)
def test_judge_needs_specific_quote_and_one_verdict(harness, fields, is_passed):
    harness.judge = lambda _: f'{{"verdicts": [{{"id": "c1", "reasoning": "Yes.", {fields}}}]}}'
    assert (run_with_skill(harness, JUDGED_CHECK) == "passed") is is_passed


def test_yaml_value_cut_at_hash_stops_run_before_spending(harness):
    (harness.project.root / f"evals/{SKILL}/evals.json").unlink()
    harness.project.write(
        f"evals/{SKILL}/evals.yaml",
        """
        evals:
          - prompt: Write the commit message.
            checks:
              - kind: contains
                value: Fixes #12
        """,
    )
    result = harness.run()
    assert (result.code, harness.agent_calls) == (2, [])
    assert "evals.yaml:6" in result.err
