"""Weighted scores, command mocks and other tools' scripts, through whole runs."""

from functools import partial

import pytest

from skill_tiers.agents.rehearsal import follow_skill
from tests.behavioral.harness import (
    FAILING_ANSWER,
    KEY,
    PASSING_ANSWER,
    SKILL,
    SKILL_INSTRUCTION,
    build_case,
    get_statuses,
)
from tests.sandboxing import ISOLATING, get_sandbox_flags


def write_suite(harness, files):
    (harness.project.root / f"evals/{SKILL}/evals.json").unlink()
    for path, content in files.items():
        harness.project.write(path, content)


@pytest.mark.parametrize(("weight", "status"), [(3, "passed"), (1, "failed")])
def test_pass_score_decides_the_trial_and_the_gate(harness, weight, status):
    checks = [
        {"kind": "contains", "value": "TABLE", "weight": weight},
        {"kind": "contains", "value": "absent"},
    ]
    harness.write_cases({**build_case(1), "checks": checks, "expectations": []}, pass_score=0.75)
    report = harness.report()
    assert (get_statuses(report), report["outcome"]) == ([status], status)


def test_unsupported_check_is_named_in_the_plan_and_errors_the_run(harness):
    harness.write_cases(build_case(1, graders=[{"type": "house-style"}]))
    result = harness.run()
    assert result.code == 3
    assert "checks under 'graders' are not supported" in result.err


def test_invalid_files_come_with_the_flags_that_run_the_rest(harness):
    harness.write_cases(build_case(1))
    harness.project.skill("pdf")
    harness.write_cases(build_case(1, files=["files/gone.csv"]), skill="pdf")
    assert "--exclude pdf" in harness.run().err
    assert harness.run("--exclude", "pdf").code == 0


GH_MOCK = {
    "name": "gh",
    "expect_calls": 4,
    "responses": [
        {"args": ["pr", "list"], "sequence": [{"stdout": "it's open\n"}, {"stdout": "merged\n"}]},
        {"args_regex": "^pr merge", "stderr": "denied", "exit_code": 4},
    ],
}
GH_COMMAND = "{ gh pr list; bash -lc 'gh pr list'; gh pr merge 1; echo $?; gh api; echo $?; } > out"


def write_mocked_case(harness):
    expected = {"kind": "equals", "file": "out", "value": "it's open\nmerged\n4\n1"}
    harness.write_cases(build_case(1, expected, command_mocks=[GH_MOCK]))
    harness.agent = partial(follow_skill, skill=SKILL, command=GH_COMMAND, answer="Done.")


def test_command_mock_answers_in_order_and_counts_calls(harness):
    write_mocked_case(harness)
    (trial,) = harness.report("--no-baseline")["trials"]
    assert [check["status"] for check in trial["checks"]] == ["passed", "passed"]


@pytest.mark.integration
@pytest.mark.parametrize("sandbox", ISOLATING)
def test_command_mock_reaches_claude_code(harness, monkeypatch, sandbox):
    write_mocked_case(harness)
    assert get_statuses(run_claude_code(harness, monkeypatch, sandbox)) == ["passed"]


@pytest.mark.integration
@pytest.mark.parametrize(("mode", "status"), [("loaded", "passed"), ("offered", "failed")])
def test_skill_with_paths_runs_on_claude_code(harness, monkeypatch, mode, status):
    harness.project.skill(SKILL, body=SKILL_INSTRUCTION, extra="paths: ['*.csv']\n")
    harness.write_cases(build_case(1))
    harness.agent = lambda r: PASSING_ANSWER if SKILL_INSTRUCTION in r.text else FAILING_ANSWER
    report = run_claude_code(harness, monkeypatch, "bubblewrap", "--mode", mode)
    assert get_statuses(report) == [status]


def run_claude_code(harness, monkeypatch, sandbox, *arguments):
    monkeypatch.setenv("MY_KEY", KEY)
    return harness.project.report(
        *("behavioral", "--agent", "claude", "--model", "anthropic:claude-haiku-4-5"),
        *("--base-url", harness.model.base_url("anthropic"), "--api-key-env", "MY_KEY"),
        *("--no-baseline", *get_sandbox_flags(sandbox), *arguments),
    )


WAZA_FILES = {
    "evals/csv-table/eval.yaml": "skill: csv-table\ntasks: [tasks/*.yaml]\n",
    "evals/csv-table/graders/check.sh": 'grep -q TABLE && test -f "$WAZA_WORKSPACE_DIR/a.csv"',
    "evals/csv-table/fixtures/a.csv": "a",
    "evals/csv-table/tasks/one.yaml": {
        "inputs": {"prompt": "Make it.", "files": [{"path": "a.csv"}]},
        "graders": [
            {"type": "code", "config": {"assertions": ["any(w in output for w in ['TABLE'])"]}},
            {"type": "program", "config": {"command": "sh", "args": ["graders/check.sh"]}},
        ],
    },
}
SKILL_UP_FILES = {
    "skills/csv-table/evals/eval.yaml": "schema_version: v1\ncases:\n  files: [evals/cases/a.yaml]",
    "skills/csv-table/evals/scripts/check.sh": '#!/bin/sh\necho "$EVAL_FINAL_MESSAGE" | grep TABLE',
    "skills/csv-table/evals/cases/a.yaml": {
        "input": {"prompt": "Make it."},
        "judge": {"type": "script", "script_path": "evals/scripts/check.sh"},
    },
}


@pytest.mark.parametrize("files", [WAZA_FILES, SKILL_UP_FILES])
@pytest.mark.parametrize(("answer", "status"), [("A TABLE.", "passed"), ("No.", "failed")])
def test_script_grader_reads_the_answer(harness, files, answer, status):
    write_suite(harness, files)
    harness.agent = lambda request: answer
    (trial,) = harness.report("--no-baseline")["trials"]
    assert {check["status"] for check in trial["checks"]} == {status}


def test_scaffold_script_runs_with_its_files_outside_the_workspace(harness):
    graders = [{"type": "regex", "target": {"source": "file", "path": "a"}, "pattern": "^seed$"}]
    case = {"execution": {"prompt": "Make it."}, "context": {"scaffold_script": "s.sh"}}
    write_suite(harness, {"evals/first/case.yaml": {**case, "graders": graders}})
    harness.project.write("evals/first/s.sh", 'test -z "$(ls -A)"; cp "$(dirname "$0")/seed" a')
    harness.project.write("evals/first/seed", "seed")
    assert get_statuses(harness.report("--no-baseline")) == ["passed"]


def test_vally_command_grader_checks_exit_code_and_output(harness):
    configs = [
        {"command": "echo 'a.b'; exit 3", "expected_exit_code": 3, "stdout_contains": "a.b"},
        {"command": "echo", "args": ["a-b"], "stdout_contains": "a.b"},
    ]
    graders = [{"type": "run-command", "config": config} for config in configs]
    stimuli = [{"prompt": "Make it.", "graders": graders}]
    write_suite(harness, {"evals/csv-table/eval.yaml": {"stimuli": stimuli}})
    (trial,) = harness.report("--no-baseline")["trials"]
    assert [check["status"] for check in trial["checks"]] == ["passed", "failed"]


def test_skill_that_a_check_requires_is_installed(harness):
    harness.project.skill("pdf", description="Merges PDF files. Use when the user has several.")
    harness.write_cases(build_case(1, {"kind": "skill_loaded", "skill": "pdf"}))
    harness.agent = partial(follow_skill, skill="pdf", command="", answer="Done.")
    assert get_statuses(harness.report("--no-baseline")) == ["passed"]
