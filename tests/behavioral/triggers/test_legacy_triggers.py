"""Version 1 trigger runs give the reports that release 0.1.0 gave, and are not modified."""

import json
import shutil
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[2] / "golden/0.1.0"


@pytest.fixture
def run_directory(project):
    source = GOLDEN / "trigger-run/trigger.runs"
    return next(shutil.copytree(source, project.root / ".skill-tiers/trigger.runs").iterdir())


def get_results(report):
    fields = ("skill", "case", "prompt", "status", "loaded", "miss", "lexical")
    return [[row[field] for field in fields] for row in report["activations"]]


def load_expected_results():
    return get_results(json.loads((GOLDEN / "trigger-run/report.json").read_bytes()))


def test_report_stored_opens_version_1_run(project, run_directory):
    contents = {path: path.read_bytes() for path in run_directory.iterdir()}
    report = project.report("report", "--stored")
    assert (report["outcome"], get_results(report)) == ("passed", load_expected_results())
    assert {path: path.read_bytes() for path in run_directory.iterdir()} == contents


def test_report_stored_finds_trials_reused_from_another_run(project, run_directory):
    scorecard = json.loads((run_directory / "scorecard.json").read_bytes())
    for trial in scorecard["trials"]:
        trial["rows"][0]["reused"] = True
    project.write(".skill-tiers/trigger.runs/live-20990101-000000-abcdef/scorecard.json", scorecard)
    report = project.report("report", "--stored")
    assert get_results(report) == load_expected_results()
    assert all(row["reused"] for row in report["activations"])


def test_report_stored_shows_unfinished_version_1_run_as_errored(project, run_directory):
    scorecard = json.loads((run_directory / "scorecard.json").read_bytes())
    del scorecard["trials"][1]
    (run_directory / "scorecard.json").write_text(json.dumps(scorecard))
    report = project.report("report", "--stored")
    assert report["outcome"] == "errored"
    assert "--resume runs the 1 left" in report["tiers"][0]["summary"]
