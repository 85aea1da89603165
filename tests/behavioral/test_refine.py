import pytest

from skill_tiers.gateway.scripted import Failure
from tests.behavioral.harness import FAILING_ANSWER, build_case, get_statuses

WORDS = ["one", "two", "three"]
CHECKS = [{"kind": "contains", "value": word, "text": f"It says {word}"} for word in WORDS]


def make_improving_agent():
    answers = iter(" ".join(WORDS[:count]) or FAILING_ANSWER for count in range(4))
    return lambda request: next(answers)


def test_refine_reports_best_attempt_without_scoring_it(harness):
    harness.write_cases(build_case(1, *CHECKS))
    harness.agent = make_improving_agent()

    report = harness.report("--no-baseline", "--refine")

    refinement = report["trials"][0]["refinement"]
    assert (refinement["attempt"], refinement["status"]) == (3, "passed")
    assert (report["outcome"], get_statuses(report)) == ("failed", ["failed"])
    assert "It says three" in harness.agent_calls[-1].prompt
    assert "It says two" not in harness.agent_calls[-1].prompt
    assert (
        len(list(harness.results_directory.glob("iteration-1/eval-1/with_skill/run-1/fix-*"))) == 3
    )
    assert (
        harness.read_stored_json("iteration-1/benchmark.json")["runs"][0]["result"]["pass_rate"]
        == 0
    )


def test_refine_stops_without_progress_and_skips_baseline(harness):
    harness.agent = lambda request: FAILING_ANSWER
    assert "not scored" in harness.run("--refine", 5).out
    assert len(harness.agent_calls) == 3


def test_cap_reached_by_refine_does_not_change_outcome(harness):
    harness.write_cases(build_case(1, *CHECKS))
    harness.agent = make_improving_agent()
    assert harness.run("--no-baseline", "--refine", 3, "--max-trials", 2).code == 1
    assert len(harness.agent_calls) == 2


@pytest.mark.parametrize(
    ("arguments", "most"), [(["skills"], 3), (["."], 3), (["2", "skills"], 2), ([], 3)]
)
def test_refine_flag_does_not_consume_path(harness, arguments, most):
    assert f"up to {most} more trials" in harness.run("--dry-run", "--refine", *arguments).err


def test_errored_refinement_is_printed_and_not_scored(harness):
    harness.agent = lambda request: (
        Failure(400) if "earlier attempt" in request.text else FAILING_ANSWER
    )
    result = harness.run("--refine", "--no-baseline")
    assert (result.code, "fix-1: errored" in result.err) == (1, True)
