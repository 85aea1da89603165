"""The readable transcript file of each trial."""

import re

from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import FAILING_ANSWER

SECRET = "ghp_" + "a1B2" * 9


def read_named_transcript(harness, output):
    [path] = re.findall(r"\S+transcript\.txt", output)
    return (harness.project.root / path).read_text("utf-8")


def test_terminal_names_whole_redacted_transcript_of_failed_trial(harness):
    harness.agent = in_turn(call("bash", command="seq 2000"), f"{FAILING_ANSWER}\x1b[2J {SECRET}")
    text = read_named_transcript(harness, harness.run("--repeat", "1").out)
    headings = re.findall(r"^\[(.*)\]$", text, re.MULTILINE)
    assert headings[:6] == ["trial", "check failed", "user", "tool call", "tool result", "agent"]
    assert "command: seq 2000" in text
    assert "    1999\n    2000\n" in text
    assert "\x1b" not in text
    assert SECRET not in text


def test_terminal_names_transcript_of_missed_trigger(harness):
    harness.project.write(
        "evals/csv-table/triggers.json", [{"query": "Hi", "should_trigger": True}]
    )
    harness.agent = lambda _: FAILING_ANSWER
    output = harness.run("--triggers", "--repeat", "1").out
    assert FAILING_ANSWER in read_named_transcript(harness, output)
