from skill_tiers.gateway.scripted import Failure, call, in_turn
from tests.behavioral.harness import (
    JUDGED_CHECK,
    PASSING_ANSWER,
    SKILL_INSTRUCTION,
    build_case,
    get_statuses,
)


def test_grade_applies_edited_check_without_agent_call(harness):
    harness.agent = in_turn(call("write_file", path="a/b.txt", content="rows"), PASSING_ANSWER)
    harness.write_cases(build_case(1, "contains_text: a/b.txt:columns"))
    assert harness.run("--no-baseline").code == 1
    harness.write_cases(build_case(1, "contains_text: a/b.txt:rows", JUDGED_CHECK))

    assert harness.run(command="grade").code == 0

    assert (len(harness.agent_calls), len(harness.judge_calls)) == (0, 1)
    run = "iteration-1/eval-1/with_skill/run-1"
    assert harness.read_stored_json(f"{run}/grading.json")["summary"]["passed"] == 2
    assert (
        harness.read_stored_json(f"{run}/earlier-1-verdicts.json")["verdicts"][0]["status"]
        == "failed"
    )
    assert (
        harness.read_stored_json("iteration-1/benchmark.json")["runs"][0]["result"]["pass_rate"]
        == 1
    )


def test_grade_defaults_to_stored_gate(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--min-pass", 0.5)
    harness.write_cases(build_case(1), build_case(2, {"kind": "contains", "value": "never"}))
    assert harness.project.run("grade").code == 0
    assert harness.project.run("grade", "--min-pass", 1).code == 1


def test_grade_recovers_from_judge_error(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    judge, harness.judge = harness.judge, lambda request: Failure(500)
    assert harness.run().code == 3
    harness.judge = judge
    assert get_statuses(harness.report(command="grade")) == ["passed"]


def test_grade_exits_3_for_unfinished_iteration(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--max-trials", 2)
    result = harness.run(command="grade")
    assert result.code == 3
    assert "unfinished: 2 of 4 trials never ended" in result.out


def test_grade_rejects_changed_prompt(harness):
    harness.run()
    harness.write_cases(build_case(1, prompt="Do something else."))
    result = harness.run(command="grade")
    assert result.code == 3
    assert "case 1 have changed" in result.err


def test_grade_names_new_case_and_changed_skill(harness):
    harness.run()
    harness.write_cases(build_case(1), build_case(2))
    harness.project.skill(body=f"{SKILL_INSTRUCTION} Be brief.")
    out = harness.run(command="grade").out
    assert "never ran case 2" in out
    assert "The skill has changed since" in out


def test_grade_selects_existing_iteration_by_number(harness):
    assert harness.run(command="grade").code == 2
    harness.run()
    harness.run()
    assert harness.report(command="grade")["iterations"][0]["number"] == 2
    assert harness.report("--iteration", 1, command="grade")["iterations"][0]["number"] == 1
    assert harness.run("--iteration", 3, command="grade").code == 2


def test_grade_rejects_newer_or_corrupt_manifest(harness):
    harness.run()
    manifest = harness.results_directory / "iteration-1/iteration.json"
    for text, message in [('{"version": 99}', "Upgrade"), ('{"version": 1', "corrupt")]:
        manifest.write_text(text)
        result = harness.run(command="grade")
        assert result.code == 2
        assert message in result.err
    assert harness.run().code == 0


def test_grade_requires_base_url_when_judge_url_changed(harness, scripted, monkeypatch):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    harness.run()
    elsewhere = scripted(harness.build_reply)
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.base_url("openai-chat"))
    result = harness.project.run("grade")
    assert (result.code, elsewhere.requests) == (2, [])
    assert "--base-url" in result.err


def test_grade_invalidates_early_stop_after_check_changes(harness):
    flags = "--repeat", 5, "--no-baseline"
    harness.write_cases(build_case(1, {"kind": "contains", "value": "TYPO"}))
    assert harness.run(*flags).code == harness.run(command="grade").code == 1
    harness.write_cases(build_case(1))

    result = harness.run(command="grade")

    assert (result.code, "unfinished: 2 of 5" in result.out) == (3, True)
    assert (harness.run(*flags, "--resume").code, len(harness.agent_calls)) == (0, 2)


def test_grade_rejects_iteration_of_same_name_skill(harness):
    harness.project.skill(at="vendor")
    harness.run("vendor")
    result = harness.run("skills", command="grade")
    assert (result.code, "ran another skill of that name" in result.err) == (2, True)


def test_empty_directory_is_stored_with_workspace(harness):
    harness.agent = in_turn(call("bash", command="mkdir out"), PASSING_ANSWER)
    harness.run("--no-baseline")
    assert harness.read_stored_json("iteration-1/eval-1/with_skill/run-1/trial.json")[
        "empty_folders"
    ] == ["out"]


def test_grade_exits_3_for_case_that_never_ran(harness):
    harness.run()
    harness.write_cases(build_case(1), build_case(2))
    report = harness.report(command="grade")
    assert (report["outcome"], get_statuses(report)) == ("errored", ["passed"])
    assert "never ran case 2" in report["findings"][0]["message"]
    assert harness.run("--case", 1, command="grade").code == 0
    assert harness.run("--case", 2, command="grade").code == 3


def test_grade_exits_3_for_skill_with_cases_that_never_ran(harness):
    harness.run()
    harness.project.skill("charts", "Draws charts of numbers. Use when the user wants a chart.")
    assert harness.run(command="grade").code == 0
    harness.write_cases(build_case(1), skill="charts")
    result = harness.run(command="grade")
    assert (result.code, "charts has 1 case and never ran" in result.out) == (3, True)
    assert harness.run("skills/csv-table", command="grade").code == 0
