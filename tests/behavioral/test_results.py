from xml.etree.ElementTree import fromstring

import pytest

from tests.behavioral.harness import FAILING_ANSWER, build_case


@pytest.mark.parametrize(("ids", "stored"), [([0, 1], [0, 1]), ([1, "Wide"], ["1", "Wide"])])
def test_store_layout_matches_skill_creator(harness, ids, stored):
    harness.write_cases(*map(build_case, ids))
    harness.run("--repeat", 2)
    evals = sorted(harness.results_directory.glob("iteration-1/eval-*"))
    assert [
        harness.read_stored_json(directory / "eval_metadata.json")["eval_id"] for directory in evals
    ] == stored
    arms = [directory / arm for directory in evals for arm in ("with_skill", "without_skill")]
    for arm in arms:
        assert sorted(path.name for path in arm.iterdir()) == [
            "eval_metadata.json",
            "run-1",
            "run-2",
        ]
        assert harness.read_stored_json(arm / "eval_metadata.json")["prompt"].startswith(
            "Make table"
        )
        assert harness.read_stored_json(arm / "run-2/timing.json")["total_tokens"] > 0
        assert set(harness.read_stored_json(arm / "run-2/grading.json")["expectations"][0]) == {
            "text",
            "passed",
            "evidence",
        }
        assert (arm / "run-2/outputs").is_dir()
    benchmark = harness.read_stored_json("iteration-1/benchmark.json")
    assert (len(benchmark["runs"]), benchmark["run_summary"]["delta"]["pass_rate"]) == (8, "+1.00")
    assert (harness.results_directory.parent / ".gitignore").read_text() == "*\n"


@pytest.mark.promise(number=9)
def test_reports_escape_case_and_agent_text(harness):
    hostile = "\x1b[2J\n::error::x ##[error]y"
    harness.write_cases(
        build_case(f"../../{hostile}", {"kind": "equals", "value": "x", "text": hostile})
    )
    harness.agent = lambda request: FAILING_ANSWER + hostile
    result = harness.run()
    assert result.code == 1
    for line in (result.out + result.err).splitlines():
        assert "\x1b" not in line
        assert "##[" not in line
        assert not line.lstrip().startswith("::")
    assert len(list(harness.results_directory.glob("iteration-1/eval-*/*/run-1"))) == 2


def test_unfinished_iteration_is_an_error_in_reports(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--max-trials", 2)
    suites = fromstring(harness.run("--format", "junit", command="grade").out)
    assert "unfinished" in suites.find(".//testcase[@name='csv-table']/error").text
