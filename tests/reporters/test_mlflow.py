import os
from importlib.util import find_spec

import pytest
from msgspec import structs

from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.report import Report
from skill_tiers.core.results.trials import Iteration
from skill_tiers.core.transcript import Step, Usage
from skill_tiers.core.verdict import Verdict
from skill_tiers.reporters import mlflow as reporter
from tests.behavioral.verdicts.builders import make_trials
from tests.checks.trials import called
from tests.project import require

STEP = Step(source="agent", message="Looking.", tool_calls=(called("bash", "a.csv", command="ls"),))
CHECKS = (
    Verdict("Writes a.md.", "passed", "it is there", "judged"),
    Verdict("Writes a.md.", "failed", "it is empty", "contains"),
)
FAILED, ERRORED = make_trials("with_skill", "FE", prompt="Go", steps=(STEP,), usage=Usage(10, 5))
REPORT = Report(
    trials=[structs.replace(FAILED, checks=CHECKS), ERRORED],
    iterations=[Iteration(skill="s", number=1, folder="", model="rehearsal", finished=True)],
)


@pytest.fixture
def mlflow_environment(project, monkeypatch):
    require(find_spec("mlflow"), "the mlflow extra")
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.mark.integration
@pytest.mark.promise(number=10)
def test_export_trials_writes_traces_to_sqlite_store(mlflow_environment, project):
    assert reporter.export_trials(REPORT, f"sqlite:///{project.root}/mlflow.db") == 2
    import mlflow

    experiment = mlflow.get_experiment_by_name("skill-tiers/s").experiment_id
    stored_traces = mlflow.search_traces(locations=[experiment], return_type="list")
    traces = {trace.info.tags["status"]: trace for trace in stored_traces}
    failed = traces["failed"]
    assert [span.name for span in failed.data.spans] == ["1 with_skill", "agent", "bash"]
    assert failed.data.spans[2].inputs == {"command": "ls"}
    assert (failed.info.tags["traffic"], failed.info.token_usage["total_tokens"]) == (
        "rehearsal",
        15,
    )
    assert {each.name: each.value for each in failed.info.assessments} == {
        "passed": False,
        "Writes a_md": True,
        "Writes a_md (2)": False,
        "skills_used": [],
    }
    errored = {each.name: each for each in traces["errored"].info.assessments}["passed"]
    assert (errored.value, errored.error.error_code) == (None, "ERRORED")
    assert mlflow.telemetry.get_telemetry_client() is None


@pytest.mark.integration
def test_export_trials_reports_store_error(mlflow_environment):
    with pytest.raises(Unmeasured, match="export to MLflow failed"):
        reporter.export_trials(REPORT, "no-such-scheme://store")


def test_export_trials_requires_mlflow_extra(monkeypatch):
    monkeypatch.setattr(reporter, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match="not installed"):
        reporter.export_trials(REPORT, "sqlite:///mlflow.db")
