"""The files that release 0.1.0 stored open whole through the console script."""

import json
import re
import shutil
from pathlib import Path

import pytest

from skill_tiers.gateway.scripted import Failure, ScriptedModel, call
from tests.project import require

GOLDEN = Path(__file__).parent / "0.1.0"
MODEL = "openai-chat:gpt-4o-mini"

# The built-in agent's version is the package's, so a new package version changes its ids by design.
BUILTIN_TRIAL_IDS = {
    ("1", "with_skill"): "4eb929d25528d9f8c472ca1d",
    ("1", "without_skill"): "e590720538c60556f0c77a76",
    ("2", "with_skill"): "029ad31259dfeef04aabe76e",
    ("2", "without_skill"): "cb14a6879b0cb34ae3d3a49a",
}
CLAUDE_TRIAL_ID = "398c793fa7872d2167f725bb"
CLAUDE_DEFINITION = {"version": "2.1.358", "listing_budget": 8000}
"""The fields of 0.1.0's definition that have changed since. A trial id covers the definition."""

TRIAL_FIELDS = (
    *("skill", "case", "agent", "arm", "repeat", "id", "status", "skill_loaded", "skills_loaded"),
    *("prompt", "answer", "steps", "files", "usage", "seconds", "versions"),
)
ACTIVATION_FIELDS = (
    *("skill", "case", "prompt", "agent", "repeat", "should_trigger", "status", "as_labelled"),
    *("loaded", "miss"),
)


@pytest.fixture
def model():
    """A model that rejects every request, until a test replaces its script."""
    with ScriptedModel(lambda request: Failure(400, "unexpected model call")) as server:
        yield server


@pytest.fixture
def golden_project(project):
    shutil.copytree(GOLDEN / "project", project.root, dirs_exist_ok=True)
    return project


def restore_output(project, name, destination=".skill-tiers", model=None):
    """Copy a golden output directory into the project, as if `model` had served its run."""
    directory = shutil.copytree(GOLDEN / name, project.root / destination)
    for path in list(directory.rglob("gitignore")):
        path.rename(path.with_name(".gitignore"))
    for path in directory.rglob("iteration.json") if model else ():
        path.write_text(re.sub(r"http://127\.0\.0\.1:\d+", model.url, path.read_text()))
    return directory


def build_run_arguments(model, *arguments):
    endpoint = ["--model", MODEL, "--base-url", model.base_url("openai-chat")]
    return ["behavioral", *endpoint, "--sandbox", "local", "--no-probe", *arguments]


def load_golden_rows(name, section):
    """Return a section's rows from every report that release 0.1.0 wrote under `name`."""
    reports = (json.loads(path.read_bytes()) for path in (GOLDEN / name).rglob("report.json"))
    return [row for report in reports for row in report[section]]


def project_onto(actual, expected):
    """Return `actual` without the keys that `expected` lacks, since a release may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: project_onto(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(project_onto, actual, expected, strict=True))
    return actual


def assert_rows_equal(actual, expected, fields):
    def select_fields(rows):
        ordered = sorted(rows, key=lambda row: (row["skill"], row["case"], row.get("arm")))
        return [{field: row[field] for field in fields} for row in ordered]

    expected = select_fields(expected)
    assert expected
    assert project_onto(select_fields(actual), expected) == expected


def get_trial_ids(report):
    return {(trial["case"], trial["arm"]): trial["id"] for trial in report["trials"]}


def get_check_statuses(trials):
    return {
        (trial["case"], trial["arm"], check["kind"]): check["status"]
        for trial in trials
        for check in trial["checks"]
    }


def assert_trials_match(report, name, fields=TRIAL_FIELDS):
    expected = load_golden_rows(name, "trials")
    assert report["outcome"] == "passed", report["findings"]
    assert_rows_equal(report["trials"], expected, fields)
    assert get_check_statuses(report["trials"]) == get_check_statuses(expected)
    assert get_trial_ids(report) == BUILTIN_TRIAL_IDS


def assert_activations_match(report, name):
    assert report["outcome"] == "passed", report["findings"]
    expected = load_golden_rows(name, "activations")
    assert_rows_equal(report["activations"], expected, ACTIVATION_FIELDS)


def test_report_opens_stored_report(golden_project):
    restore_output(golden_project, "iteration")
    assert_trials_match(golden_project.report("report"), "iteration")


def test_report_opens_stored_trigger_report(golden_project):
    restore_output(golden_project, "trigger-run")
    assert_activations_match(golden_project.report("report"), "trigger-run")


def test_report_stored_rebuilds_report_from_iteration(golden_project):
    (restore_output(golden_project, "iteration") / "report.json").unlink()
    report = golden_project.report("report", "--stored")
    assert_trials_match(report, "iteration", (*TRIAL_FIELDS, "checks", "judge_usage"))


def test_grade_reads_stored_transcripts_and_workspaces(golden_project, model):
    def judge_answer(request):
        [tool] = request.tools
        verdict = {
            "id": "c1",
            "reasoning": "A scripted verdict.",
            "passed": "are in EUR" in request.prompt,
            "quote": "The totals in table.md are in EUR",
            "examined": ["answer"],
        }
        return call(tool, verdicts=[verdict])

    restore_output(golden_project, "iteration", model=model)
    model.script = judge_answer
    report = golden_project.report("grade", "--base-url", model.base_url("openai-chat"))
    assert_trials_match(report, "iteration")
    assert len(model.requests) == 2  # The judged check of case 1, in each arm.


def test_resume_reuses_every_trial_and_verdict(golden_project, model):
    output = restore_output(golden_project, "iteration", model=model)
    report = golden_project.report(*build_run_arguments(model, "--resume"))
    assert model.requests == []
    assert_trials_match(report, "iteration")
    assert [path.name for path in output.glob("csv-table/iteration-*")] == ["iteration-1"]


def test_resume_reuses_every_trial_of_a_shard(golden_project, model):
    restore_output(golden_project, "task-shards/1", model=model)
    report = golden_project.report(*build_run_arguments(model, "--resume", "--shard", "1/2"))
    assert model.requests == []
    assert_rows_equal(report["trials"], load_golden_rows("task-shards/1", "trials"), TRIAL_FIELDS)


@pytest.mark.integration
def test_resume_reuses_trial_of_cli_agent(golden_project, model, monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-the-scripted-model")
    golden_project.write("skill-tiers.yaml", {"agent_definitions": {"claude": CLAUDE_DEFINITION}})
    restore_output(golden_project, "claude-iteration", model=model)
    report = golden_project.report(
        *("behavioral", "--agent", "claude:claude-haiku-4-5", "--base-url", model.url),
        *("--case", "2", "--no-baseline", "--no-probe", "--resume", "--sandbox", "bubblewrap"),
    )
    assert model.requests == []
    assert report["outcome"] == "passed"
    assert get_trial_ids(report) == {("2", "with_skill"): CLAUDE_TRIAL_ID}


def test_resume_reuses_every_trigger_trial(golden_project, model):
    restore_output(golden_project, "trigger-run", model=model)
    report = golden_project.report(*build_run_arguments(model, "--triggers", "--resume"))
    assert model.requests == []
    assert_activations_match(report, "trigger-run")


def test_merge_joins_task_shards(project):
    restore_output(project, "task-shards", "shards")
    assert_trials_match(project.report("merge", "shards"), "task-shards")


def test_merge_joins_trigger_shards(project):
    restore_output(project, "trigger-shards", "shards")
    assert_activations_match(project.report("merge", "shards"), "trigger-shards")


def test_replay_serves_agent_and_judge_from_recording(golden_project, model):
    shutil.copytree(GOLDEN / "recording", golden_project.root / "recording")
    report = golden_project.report(*build_run_arguments(model, "--replay", "recording"))
    assert model.requests == []
    assert report["outcome"] == "passed", [trial["error"] for trial in report["trials"]]
    expected = load_golden_rows("iteration", "trials")
    fields = ("case", "arm", "status", "skill_loaded", "answer", "steps", "files")
    assert_rows_equal(report["trials"], expected, fields)
    assert get_check_statuses(report["trials"]) == get_check_statuses(expected)


def test_scan_suppresses_every_entry_of_findings_file(project):
    shutil.copytree(GOLDEN / "scanned-project", project.root, dirs_exist_ok=True)
    entries = json.loads((project.root / "skill-tiers.findings.json").read_bytes())["findings"]
    report = project.report("scan")
    suppressed = [finding for finding in report["findings"] if finding["suppressed"]]
    assert report["outcome"] == "passed"
    assert {(finding["path"], finding["rule"]) for finding in suppressed} == {
        (entry["path"], entry["rule"]) for entry in entries
    }


def test_scan_reports_finding_that_findings_file_lacks(project):
    shutil.copytree(GOLDEN / "scanned-project", project.root, dirs_exist_ok=True)
    script = project.root / "skills/tool-setup/scripts/setup.sh"
    script.write_text(script.read_text().replace("tools.example.com", "other.example.com"))
    findings = project.findings("scan", rule="download-and-run")
    assert {finding["path"] for finding in findings if not finding["suppressed"]} == {
        "skills/tool-setup/scripts/setup.sh"
    }


def test_trigger_detects_regression_against_routing_file(golden_project):
    shutil.copy(GOLDEN / "skill-tiers.routing.json", golden_project.root)
    assert golden_project.run("trigger").code == 0
    golden_project.skill("csv-table", "Resizes photos. Use when the user has a large picture.")
    assert golden_project.findings("trigger", rule="routing-lost-ground")
    (golden_project.root / "skill-tiers.routing.json").unlink()
    assert not golden_project.findings("trigger", rule="routing-lost-ground")
