from pathlib import Path

import pytest

from skill_tiers.behavioral.run_kinds import TASK_RUNS
from skill_tiers.reporters import FILE_FORMATS
from tests.behavioral.harness import PASSING_ANSWER, SKILL, build_case, get_statuses
from tests.sandboxing import get_sandbox_flags

REPOSITORY = Path(__file__).parents[2]


@pytest.mark.integration
def test_rehearsal_of_shipped_skills_needs_no_key(project):
    report = project.report(
        "behavioral", REPOSITORY / "agent_skills", "--rehearse", "--sandbox", "local"
    )
    assert set(get_statuses(report)) == {"passed"}
    assert set(get_statuses(report, "without_skill")) == {"failed"}
    assert {iteration["model"] for iteration in report["iterations"]} == {"rehearsal"}
    assert "rehearsal" in report["tiers"][0]["summary"]


def test_rehearsal_is_stored_apart_from_live_runs(harness):
    harness.write_cases(build_case(1, rehearsal={"answer": PASSING_ANSWER}))
    assert "This is a rehearsal" in harness.run("--rehearse").out
    assert harness.model.requests == []
    assert "rehearsal" in harness.read_stored_json("rehearsal-1/benchmark.json")["notes"][0]
    assert (
        TASK_RUNS.load_latest_report(harness.results_directory.parent, harness.project.root)
        .iterations[0]
        .model
        == "rehearsal"
    )
    assert harness.run(command="grade").code == 2

    real = harness.report("--resume")
    assert len(harness.agent_calls) == 2
    assert len(real["iterations"][0]["trend"]) == 2
    assert (
        TASK_RUNS.load_latest_report(harness.results_directory.parent, harness.project.root)
        .iterations[0]
        .model
        == "live"
    )


@pytest.mark.parametrize("format", ["text", "json", "jsonl", "github", *FILE_FORMATS])
def test_rehearsal_is_labelled_in_every_format(harness, format):
    assert "This is a rehearsal" in harness.run("--rehearse", "--format", format).out


@pytest.mark.integration
def test_rehearsal_supports_listing_by_directory_name(harness):
    harness.write_cases(
        build_case(1, rehearsal={"command": "test -d {skill}", "answer": PASSING_ANSWER}),
        skill="tables",
    )
    (harness.project.root / "evals" / SKILL / "evals.json").unlink()
    (harness.project.root / "skills" / SKILL).rename(harness.project.root / "skills/tables")
    flags = "--rehearse", "--agent", "claude", "--no-baseline", *get_sandbox_flags("bubblewrap")
    (trial,) = harness.project.report("behavioral", *flags)["trials"]
    assert (trial["skill"], trial["status"], trial["skill_loaded"]) == (SKILL, "passed", True)


def test_case_without_rehearsal_is_not_measured(harness):
    harness.write_cases(build_case(1), build_case(2, {"kind": "skill_loaded"}))
    result = harness.run("--rehearse", "--format", "json")
    trials = [trial for trial in result.json["trials"] if trial["arm"] == "with_skill"]
    assert (result.code, [trial["status"] for trial in trials]) == (3, ["errored", "passed"])
    assert "has no `rehearsal`" in trials[0]["error"]
    assert "has no `rehearsal`" in result.err
    assert "the check may be wrong" not in result.out
