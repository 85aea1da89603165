import json
import re

import pytest

from skill_tiers.behavioral.model_calls.trial import REPLY_TOOL
from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import call
from tests.behavioral.harness import FAILING_ANSWER, SKILL, build_case

ANSWER = "The TABLE is ready."
OLD_RULE, NEW_RULE = "Handle tables 1 and 2.", "Handle tables 2, 3 and 4 <b>now</b>."
FLAGS = ("--mode", "loaded", "--no-baseline")


def answer_listed_cases(request):
    rule = re.search("Handle tables (.*)", request.text)[1]
    return ANSWER if re.search(r"Make table (\d)", request.text)[1] in rule else FAILING_ANSWER


def run_iteration(harness, rule, *arguments):
    harness.project.skill(SKILL, body=f"# Steps\n\n{rule}\n")
    harness.agent = answer_listed_cases
    return harness.run(*FLAGS, *arguments)


@pytest.fixture
def second_run(harness):
    """Store two iterations, of which the second breaks case 1 and fixes cases 3 and 4."""
    harness.write_cases(*map(build_case, range(1, 5)))
    assert "against iteration" not in run_iteration(harness, OLD_RULE).out
    return run_iteration(harness, NEW_RULE)


def run_pairwise(harness, judge, *arguments):
    harness.agent = judge
    return harness.run("--pairwise", "--json", *arguments, command="compare")


def prefer_table(request):
    first = request.text.index(ANSWER) < request.text.index(FAILING_ANSWER)
    return call(REPLY_TOOL, reasoning="It has a table.", winner="A" if first else "B")


def test_compare_shows_cases_delta_and_diff_in_every_format(harness, second_run):
    line = "against iteration 1: 2 fixed (case 3 and 4), 1 broken (case 1); +25 points ("
    assert line in second_run.out
    root, _ = harness.project.root, harness.model.requests.clear()
    result = harness.project.run("compare", "--html", "a.html", "--markdown", "a.md")
    (row,) = json.loads((root / ".skill-tiers/report.json").read_bytes())["iteration_comparisons"]
    assert (result.code, harness.model.requests) == (0, [])
    assert (row["fixed"], row["broken"], row["delta"]["direction"]) == (
        ["3", "4"],
        ["1"],
        "inconclusive",
    )
    assert row["new_tokens"] > row["old_tokens"] > 0
    page, markdown = (root / "a.html").read_text(), (root / "a.md").read_text()
    assert all(f"-{OLD_RULE}" in text for text in (row["diff"], result.out, page, markdown))
    assert (line in page, line in markdown, "<b>now" in page) == (True, True, False)
    assert '<span class="status">1 broken</span>' in page


def test_flags_select_the_iterations(harness, second_run):
    run_iteration(harness, OLD_RULE)
    (row,) = harness.project.report("compare", "--against", "1")["iteration_comparisons"]
    assert (row["new_iteration"], row["fixed"], row["broken"], row["diff"]) == (3, [], [], "")
    (row,) = harness.project.report("compare", "--iteration", "2")["iteration_comparisons"]
    assert (row["old_iteration"], row["broken"]) == (1, ["1"])
    for flags in (["--iteration", "1"], ["--against", "3"], ["--against", "9"]):
        assert harness.project.run("compare", *flags).code == 2


def test_large_gain_is_improved(harness):
    run_iteration(harness, "Handle tables 0.", "--repeat", "8", "--no-early-stop")
    result = run_iteration(harness, OLD_RULE, "--repeat", "8", "--no-early-stop", "--json")
    assert result.json["iteration_comparisons"][0]["delta"]["direction"] == "improved"


def test_cases_with_other_inputs_or_checks_are_left_out(harness, second_run):
    weaker = build_case(1, {"kind": "contains", "value": "not"})
    harness.write_cases(weaker, build_case(2), build_case(3, prompt="Make table 9."), build_case(5))
    (row,) = run_iteration(harness, NEW_RULE, "--json").json["iteration_comparisons"]
    assert ([case["case"] for case in row["cases"]], row["fixed"], row["broken"]) == (["2"], [], [])
    assert "4 cases left out" in row["summary"]


def test_errored_iteration_is_not_compared(harness, second_run):
    harness.agent = lambda request: Reply("")
    assert "broken" not in harness.run(*FLAGS).out
    assert harness.project.report("compare")["iteration_comparisons"][0]["new_iteration"] == 2
    assert harness.project.run("compare", "--iteration", "3").code == 3


def test_iteration_without_a_skill_copy_is_compared_without_a_diff(harness, second_run):
    (harness.results_directory / "iteration-1/skill.json").unlink()
    (row,) = harness.project.report("compare")["iteration_comparisons"]
    assert (row["broken"], row["diff"]) == (["1"], None)
    assert "no diff: iteration-1 has no copy" in row["notes"][0]


def test_corrupt_previous_iteration_does_not_fail_behavioral(harness):
    run_iteration(harness, OLD_RULE)
    (harness.results_directory / "iteration-1/eval-1/with_skill/run-1/trial.json").write_text("{")
    assert run_iteration(harness, OLD_RULE).code == 0
    assert "trial.json is corrupt" in harness.project.run("compare").err


def test_diff_lists_added_and_binary_files_and_hides_secrets(harness):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    run_iteration(harness, OLD_RULE)
    harness.project.write(f"skills/{SKILL}/logo.png", b"\0\1")
    harness.project.write(f"skills/{SKILL}/notes.md", f"token {secret}\n")
    run_iteration(harness, OLD_RULE)
    diff = harness.project.report("compare")["iteration_comparisons"][0]["diff"]
    assert "+++ b/logo.png\nThe content differs" in diff
    assert "+token " in diff
    assert not any(secret.encode() in content for content in harness.read_stored_files().values())


def test_pairwise_is_blind_and_asks_in_both_orders(harness, second_run):
    pairwise = run_pairwise(harness, prefer_table).json["iteration_comparisons"][0]["pairwise"]
    assert [pair["preference"] for pair in pairwise["pairs"]] == ["old", "tie", "new", "new"]
    assert len(harness.model.requests) == 3 * 2  # The outputs of case 2 are identical.
    assert not any(re.search("iteration|Handle", each.text) for each in harness.model.requests)
    assert (run_pairwise(harness, prefer_table, "--resume").code, harness.model.requests) == (0, [])


def test_pairwise_takes_the_majority_of_several_judges(harness, second_run):
    def judge(request):
        return "No idea." if request.model == "c" else prefer_table(request)

    judges = [f"--judge=openai-chat:{name}" for name in "abc"]
    result = run_pairwise(harness, judge, *judges)
    pair = result.json["iteration_comparisons"][0]["pairwise"]["pairs"][0]
    assert (result.code, pair["preference"], pair["votes"]) == (0, "old", ["old", "old", "errored"])
    assert run_pairwise(harness, judge, *judges[1:]).code == 3


def test_position_bias_is_a_tie(harness, second_run):
    result = run_pairwise(harness, lambda _: call(REPLY_TOOL, reasoning="First.", winner="A"))
    assert result.json["iteration_comparisons"][0]["pairwise"]["ties"] == 4


@pytest.mark.parametrize("reply", ["A is better.", call(REPLY_TOOL, reasoning="", winner="C")])
def test_malformed_pairwise_reply_is_an_error_not_a_tie(harness, second_run, reply):
    result = run_pairwise(harness, lambda _: reply)
    (row,) = result.json["iteration_comparisons"]
    assert (result.code, row["pairwise"]["errors"], row["broken"]) == (3, 3, ["1"])


def test_pairwise_takes_no_url_from_stored_files(harness, second_run):
    result = harness.project.run("compare", "--pairwise", "--dry-run")
    assert (result.code, "--base-url" in result.err) == (2, True)
