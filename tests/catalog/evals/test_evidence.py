"""An error needs evidence of a mistake. What we cannot run is a warning, and never passes."""

import pytest

from skill_tiers.core.findings import Severity

CASE = {"prompt": "Make the table.", "expectations": ["It is a table"]}


def list_errors(found):
    return [each.problem.message for each in found.diagnostics if each.is_error]


@pytest.mark.parametrize(
    "content",
    [
        {"schema": 2, "evals": [CASE]},
        {"testCases": [{"query": "Make it.", "expectedBehavior": ["It is a table"]}]},
        {"id": "one", "question": "Make it.", "ground_truth": "A table."},
        [{**CASE, "max_pass": 1, "min_mass": 2, "tabs": 4, "prompt2": "b"}],
        [
            {
                "prompt": "Make it.",
                "rubric": {"tone": "Is neutral"},
                "expected": {"must_contain": ["|"]},
            }
        ],
        [{"prompt": "Make it.", "assertions": [{"type": "output_contains", "pattern": "f(x"}]}],
        [{"prompt": "Make it.", "assertions": [{"type": "contains", "keywords": ["a", "b"]}]}],
        [{**CASE, "files": ["SKILL.md"]}],
    ],
)
def test_another_tools_file_gives_a_case_and_no_error(read, content):
    found = read(content)
    assert list_errors(found) == []
    (case,) = found.cases
    assert case.checks
    assert (case.files, "unsupported" in {check.kind for check in case.checks}) == ((), False)


def test_file_contains_with_a_pattern_is_a_regex(read_case):
    found = read_case(assertions=[{"type": "file_contains", "path": "a.ini", "pattern": "a *= *1"}])
    assert found.checks == [("regex", {"file": "a.ini", "pattern": "a *= *1"})]


def test_camel_case_key_keeps_its_location_and_the_users_data(read):
    text = '[{"prompt": "a", "files": {"skillName": "b"}, "expectedOutput": "c",\n"minPass": 7}]'
    found = read(text.encode())
    assert [each.problem.location.line for each in found.diagnostics] == [2]
    assert found.cases[0].files[0].path == "skillName"


@pytest.mark.parametrize(
    "keys",
    [
        {"must_mention": ["a"]},
        {"expectations": ["a"], "graders": [{"type": "house-style"}]},
        {"assertions": [{"type": "latency", "under_ms": 5}]},
        {"assertions": [{"kind": "child-count", "path": "a", "min": 3}]},
    ],
)
def test_check_that_cannot_run_is_a_warning_and_never_passes(read, keys):
    found = read([{"prompt": "Make it.", **keys}])
    assert list_errors(found) == []
    assert "UNSUPPORTED" in {each.kind.name for each in found.diagnostics}
    assert found.cases[0].checks[-1].kind == "unsupported"


def test_case_with_a_foreign_prompt_stops_only_a_paid_run(read):
    found = read([CASE, {"input": {"a": 1}, "assertions": ["b"]}])
    assert list_errors(found) == []
    assert any(each.is_blocking for each in found.diagnostics)


@pytest.mark.parametrize(
    ("files", "error_count"),
    [
        (["package.json", "src/a.ts", "src/b.ts"], 0),
        (["a.csv"], 1),
        (["files/a", "files/b", "files/c"], 3),
    ],
)
def test_missing_files_are_errors_unless_they_describe_a_project(read_case, files, error_count):
    found = read_case(files=files)
    assert len(list_errors(found)) == error_count
    assert all(each.is_blocking for each in found.diagnostics)


@pytest.mark.parametrize(
    ("key", "severity"), [("case_set", Severity.NOTE), ("needs_context", None)]
)
def test_ignored_key_is_a_warning_only_if_it_may_matter(read_case, key, severity):
    assert [each.problem.severity for each in read_case(**{key: "a"}).diagnostics] == [severity]


@pytest.mark.parametrize(
    ("line", "error_count"),
    [
        ("prompt: Fix #12", 1),
        ("prompt: Fix it #written by Ann", 0),
        ("prompt: a\n  ticket: see #12", 0),
    ],
)
def test_value_cut_at_a_hash_is_an_error_only_if_it_matters(read, line, error_count):
    found = read(f"- {line}\n  expectations: [b]\n", "evals.yaml")
    assert len(list_errors(found)) == error_count


def test_unknown_suite_is_named_under_its_own_rule(project):
    project.skill("csv-table")
    project.write(
        "evals/csv-table/tasks/a.yaml", {"initial_prompt": "a", "success_criteria": ["b"]}
    )
    project.write("evals/csv-table/package-lock.json", {"prompts": 1, "expect": 2})
    findings = project.run("lint", "--format", "json").json["findings"]
    assert [(each["rule"], each["path"]) for each in findings if "eval" in each["rule"]] == [
        ("eval-unread", "evals/csv-table/tasks/a.yaml")
    ]


def test_split_is_kept(read):
    found = read({"train": [CASE], "test": [{**CASE, "split": "holdout"}]})
    assert [case.split for case in found.cases] == ["train", "holdout"]
