"""The gates on loading and on regression, through the commands."""

from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import FAILING_ANSWER, PASSING_ANSWER, SKILL, build_case, is_offered

UNASSISTED = "A TABLE, with no help."


def get_gate_messages(report):
    return [f["message"] for f in report["findings"] if f["rule"] == "gate-failed"]


def test_run_and_grade_fail_when_skill_is_never_loaded(harness):
    harness.agent = lambda request: UNASSISTED
    report = harness.report()
    assert [trial["status"] for trial in report["trials"]] == ["passed", "passed"]
    assert (report["outcome"], "never loaded" in get_gate_messages(report)[0]) == ("failed", True)
    assert harness.run(command="grade").code == 1
    assert harness.run("--mode", "loaded").code == 0


def test_near_miss_case_passes_without_loading_the_skill(harness):
    harness.agent = lambda request: UNASSISTED
    harness.write_cases(build_case(1, should_trigger=False))
    assert harness.run().code == 0


def test_load_gate_is_left_to_merge_in_a_sharded_run(harness):
    harness.agent = lambda request: UNASSISTED
    harness.write_cases(build_case(1), build_case(2))
    assert [harness.run("--shard", f"{n}/2", "--output", f"shards/{n}").code for n in (1, 2)] == [
        0,
        0,
    ]
    assert harness.project.run("merge", "shards").code == 1


def test_regression_fails_though_min_pass_is_met(harness):
    def answer(request):
        if is_offered(request) and "table 0" not in request.text:
            return in_turn(call("load_skill", name=SKILL), FAILING_ANSWER)(request)
        return PASSING_ANSWER

    harness.agent = answer
    harness.write_cases(*map(build_case, range(7)))
    report = harness.report("--min-pass", "0.1")
    [message] = get_gate_messages(report)
    assert (report["outcome"], "regressed against without_skill" in message) == ("failed", True)
    assert harness.run("--min-delta", "-1", command="grade").code == 0
