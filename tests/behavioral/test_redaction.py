"""The store redacts recognised secrets, and grading is not changed by that."""

from zipfile import ZipFile

import pytest

from skill_tiers.gateway.scripted import Failure, call, in_turn
from tests.behavioral.harness import JUDGED_CHECK, PASSING_ANSWER, build_case, get_statuses

TOKEN = "ghp_" + "aB3dE5" * 6
PASSWORD = "correct7horse9battery"
FLAGS = "--no-baseline", "--mode", "loaded"
WRITE_SECRETS = call(
    "bash", command=f"echo {TOKEN} | tee token.txt; echo DB_PASSWORD={PASSWORD}; mkdir {TOKEN}"
)


def find_files_with_secrets(project):
    paths = [path for path in (project.root / ".skill-tiers").rglob("*") if path.is_file()]
    contents = {str(path): path.read_bytes() for path in paths}
    for path in (path for path in paths if path.suffix == ".zip"):
        with ZipFile(path) as archive:
            contents |= {f"{path}/{name}": archive.read(name) for name in archive.namelist()}
    assert any(name.endswith("trial.json") for name in contents)
    secrets = TOKEN.encode(), PASSWORD.encode()
    return [name for name, data in contents.items() if any(each in data for each in secrets)]


def get_check_statuses(report):
    return [check["status"] for check in report["trials"][0]["checks"]]


@pytest.fixture
def leaking_harness(harness):
    harness.agent = in_turn(
        WRITE_SECRETS, f"{PASSING_ANSWER} Use {TOKEN} and then {PASSWORD} to log in."
    )
    return harness


def test_store_redacts_secrets_and_grade_repeats_verdicts(leaking_harness):
    checks = [
        {"kind": "contains", "value": TOKEN},
        {"kind": "not_contains", "value": TOKEN},
        {"kind": "regex", "pattern": r"ghp_\w{36}"},
        {"kind": "verifier", "command": "grep -q aB3dE5 token.txt"},
        JUDGED_CHECK,
    ]
    leaking_harness.write_cases(build_case(1, *checks, prompt=f"Make a table with {TOKEN}."))
    expected = ["passed", "failed", "passed", "passed", "passed"]

    assert get_check_statuses(leaking_harness.report(*FLAGS)) == expected
    assert find_files_with_secrets(leaking_harness.project) == []
    assert get_check_statuses(leaking_harness.report(command="grade")) == expected
    assert get_check_statuses(leaking_harness.report(*FLAGS, "--resume")) == expected
    assert leaking_harness.model.requests == []
    assert find_files_with_secrets(leaking_harness.project) == []


def test_grade_errors_only_new_checks_that_can_depend_on_a_secret(leaking_harness):
    leaking_harness.run(*FLAGS)
    checks_and_statuses = [
        ({"kind": "contains", "value": "log in"}, "passed"),
        ({"kind": "contains", "value": "absent"}, "failed"),
        ("file_exists: token.txt", "passed"),
        ({"kind": "not_contains", "value": TOKEN}, "errored"),
        ({"kind": "not_contains", "value": PASSWORD}, "errored"),
        ({"kind": "regex", "pattern": r"ghp_[A-Za-z0-9]{36}"}, "errored"),
        ({"kind": "verifier", "command": "! grep -q aB3dE5 token.txt"}, "errored"),
    ]
    checks, expected = zip(*checks_and_statuses, strict=True)
    leaking_harness.write_cases(build_case(1, *checks))
    assert get_check_statuses(leaking_harness.report(command="grade")) == list(expected)


def test_grade_restores_redacted_fixture_for_new_verifier(harness):
    files = {"config.txt": f"token: {TOKEN}\n"}
    harness.write_cases(build_case(1, files=files))
    harness.run(*FLAGS)
    assert find_files_with_secrets(harness.project) == []
    harness.write_cases(
        build_case(1, {"kind": "verifier", "command": "grep -q aB3dE5 config.txt"}, files=files)
    )
    assert get_statuses(harness.report(command="grade")) == ["passed"]


def test_resume_reruns_redacted_trial_that_was_not_graded(leaking_harness):
    leaking_harness.write_cases(build_case(1, JUDGED_CHECK, {"kind": "contains", "value": TOKEN}))
    judge, leaking_harness.judge = leaking_harness.judge, lambda request: Failure(400)
    assert get_statuses(leaking_harness.report(*FLAGS)) == ["errored"]
    leaking_harness.judge = judge
    assert get_statuses(leaking_harness.report(*FLAGS, "--resume")) == ["passed"]


def test_store_keeps_names_that_only_resemble_base64(harness):
    text = "DEBUG=\nsrc/Components/Button2\n"
    harness.agent = in_turn(call("write_file", path="list.txt", content=text), PASSING_ANSWER)
    harness.run(*FLAGS)
    assert (
        harness.results_directory / "iteration-1/eval-1/with_skill/run-1/outputs/list.txt"
    ).read_text() == text


def test_trigger_run_is_stored_without_secrets(leaking_harness):
    cases = [{"prompt": f"log in with {TOKEN}", "should_trigger": False}]
    leaking_harness.project.write("evals/csv-table/triggers.json", {"cases": cases})
    assert leaking_harness.run("--triggers").code == 0
    assert find_files_with_secrets(leaking_harness.project) == []
