"""`--format jsonl` prints each row when it is known, and the stream equals the stored report."""

import json
import threading

import pytest

from tests.behavioral.harness import FAILING_ANSWER, answer_well_if_offered, build_case

SECRET = "ghp_" + "a1B2" * 9


def assert_stream_equals_report(lines, project):
    start, *events, end = map(json.loads, lines)
    report = json.loads((project.root / ".skill-tiers/report.json").read_bytes())
    assert start == {"event": "start", "version": report.pop("version")}
    assert end == {"event": "end", "outcome": report.pop("outcome")}
    expected = [{"event": name, **row} for name, rows in report.items() if rows for row in rows]
    assert sorted(map(json.dumps, events)) == sorted(map(json.dumps, expected))


@pytest.mark.parametrize(("flags", "event"), [((), "trials"), (("--triggers",), "activations")])
@pytest.mark.integration
def test_trial_is_printed_while_next_trial_is_running(harness, flags, event):
    harness.write_cases(build_case(1), build_case(2))
    prompts = [{"query": f"Make table {n}.", "should_trigger": True} for n in (1, 2)]
    harness.project.write("evals/csv-table/triggers.json", prompts)
    first_row_seen, waits = threading.Event(), []

    def hold_second_case(request):
        if "Make table 2." in request.text:
            waits.append(first_row_seen.wait(30))
        return answer_well_if_offered(request)

    harness.agent, lines = hold_second_case, []
    with harness.spawn_run("--format", "jsonl", "--jobs", "1", "--repeat", "1", *flags) as process:
        for line in process.stdout:
            lines.append(line)
            if json.loads(line)["event"] == event:
                first_row_seen.set()
    assert set(waits) == {True}
    assert_stream_equals_report(lines, harness.project)


@pytest.mark.parametrize("flags", [(), ("--refine", "1")])
def test_streamed_trials_are_redacted_and_not_repeated(harness, flags):
    harness.write_cases({**build_case(1), "prompt": f"Make a table with {SECRET}"})
    harness.agent = lambda _: FAILING_ANSWER
    for command, arguments in (("behavioral", flags), ("grade", ())):
        output = harness.run("--format", "jsonl", *arguments, command=command).out
        assert SECRET not in output
        assert_stream_equals_report(output.splitlines(), harness.project)


def test_check_prints_each_tier_before_the_next_and_each_skill_once(project):
    project.skill(body="[a](gone.md)")
    lines = project.run("check", "--format", "jsonl").out.splitlines()
    assert_stream_equals_report(lines, project)
    tiers = [event["tier"] for event in map(json.loads, lines) if "tier" in event]
    assert tiers == sorted(tiers)
