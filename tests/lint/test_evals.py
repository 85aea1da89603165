import pytest

TASK = {"id": 1, "prompt": "Convert it.", "expectations": ["It is a table"]}


def get_eval_findings(project, *arguments):
    findings = project.findings("lint", *arguments)
    return [each for each in findings if each["rule"].startswith(("eval-", "no-tests"))]


@pytest.mark.promise(number=1)
@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("[,]", "eval-unreadable"),
        ([TASK | {"prompt": 5}], "eval-invalid"),
        ([TASK | {"asertions": ["a"]}], "eval-misspelled-key"),
        ([TASK | {"files": ["none.csv"]}], "eval-fixture"),
        ([TASK, TASK | {"id": "1"}], "eval-repeated-id"),
        ([TASK | {"expectations": ["matches_text: a.md:("]}], "eval-bad-regex"),
        ([TASK | {"expectations": []}], "eval-checks-nothing"),
        ([TASK | {"prompt": "TODO: a task"}], "eval-unfilled"),
    ],
)
def test_eval_error_is_reported_under_its_rule(project, content, rule):
    project.skill()
    project.write("evals/csv-table/evals.json", content)
    (finding,) = get_eval_findings(project)
    assert (finding["rule"], finding["skill"]) == (rule, "csv-table")
    assert finding["path"] == "evals/csv-table/evals.json"
    assert project.run("lint").code == 1


def test_ignored_eval_key_fails_only_with_strict(project):
    project.skill()
    project.write("evals/csv-table/evals.json", [TASK | {"must_mention": ["a"]}])
    assert [finding["rule"] for finding in get_eval_findings(project)] == ["eval-not-acted-on"]
    assert (project.run("lint").code, project.run("lint", "--strict").code) == (0, 1)


def test_orphaned_test_directory_is_reported(project):
    project.skill()
    project.write("evals/csv-tables/evals.json", [TASK])
    project.write("evals/tools/helper.py", "")
    found = {finding["rule"]: finding for finding in get_eval_findings(project)}
    assert found.keys() == {"eval-skill-missing", "no-tests"}
    assert found["eval-skill-missing"]["path"] == "evals/csv-tables"
    assert found["eval-skill-missing"]["help"] == "Did you mean 'csv-table'?"
    assert found["no-tests"]["severity"] == "note"


def test_invalid_shared_eval_file_is_reported_once_for_selected_skills(project):
    for name in ("x", "y", "z"):
        project.skill(name)
    project.write("evals/evals.json", "{")
    project.write("evals/z/evals.json", "{")
    assert [each["path"] for each in get_eval_findings(project, "--exclude", "z")] == [
        "evals/evals.json"
    ]


def test_no_tests_is_folded_into_one_finding_unless_verbose(project):
    for name in ("x", "y", "z"):
        project.skill(name)
    [finding] = get_eval_findings(project)
    assert finding["message"] == "the skill has no tests (and 2 more skills)"
    assert "x, y and z" in finding["details"][0]
    assert [finding["skill"] for finding in get_eval_findings(project, "--verbose")] == [*"xyz"]


@pytest.mark.parametrize("entry", [{"scorer": {"type": "graded"}}, {"expectation": "invoke"}])
def test_mapping_or_label_under_singular_key_is_not_misspelled(project, entry):
    project.skill()
    project.write("evals/csv-table/evals.json", [TASK | entry])
    assert {finding["severity"] for finding in get_eval_findings(project)} == {"warning"}


def test_other_verb_form_of_key_is_not_misspelled(project):
    project.skill()
    project.write("evals/csv-table/evals.json", [TASK | {"expect_output": "A table."}])
    (finding,) = get_eval_findings(project)
    assert (finding["severity"], finding["help"]) == ("warning", "Did you mean 'expected_output'?")


def test_fixture_resolves_from_directory_between_suite_and_project(project):
    project.skill(at="plugin/skills")
    project.write("plugin/data/rows.csv", "a,b")
    project.write("plugin/evals/csv-table/evals.json", [TASK | {"files": ["data/rows.csv"]}])
    assert get_eval_findings(project) == []


def test_own_report_and_golden_files_are_not_eval_files(project):
    project.skill()
    project.write("evals/csv-table/evals.json", [TASK])
    project.write("evals/last-run.json", project.run("lint", "--json").out.encode())
    project.write("tests/golden/old/evals/gone/evals.json", {"skill_name": "gone", "evals": [TASK]})
    assert get_eval_findings(project) == []


@pytest.mark.parametrize(
    ("fixture", "config", "severity"),
    [
        ({"source": "https://a.example.invalid/r.git"}, "", "warning"),
        ("sample-repo", "", "warning"),
        ("/tmp/sample-repo", "", "warning"),
        ("sample-repo", "behavioral: {fixtures: {other: {setup: [mkdir a]}}}", "error"),
    ],
)
def test_fixture_of_another_runner_is_warning(project, fixture, config, severity):
    project.skill("demo")
    case = {"prompt": "Convert it.", "expectations": ["It converts."], "fixture": fixture}
    project.write("skills/demo/evals/evals.json", {"skill_name": "demo", "evals": [case]})
    project.write("skill-tiers.yaml", config)
    findings = [each for each in project.findings("lint") if each["rule"].startswith("eval-")]
    assert {each["severity"] for each in findings} == {severity}


@pytest.mark.parametrize(("key_count", "severity"), [(2, "error"), (3, "warning")])
def test_error_in_file_of_another_harness_is_warning(project, key_count, severity):
    project.skill()
    foreign = dict.fromkeys(["shard", "lane", "profile"][:key_count], 1)
    project.write("evals/csv-table/evals.json", [TASK | foreign, TASK])
    findings = {finding["rule"]: finding["severity"] for finding in get_eval_findings(project)}
    assert findings["eval-repeated-id"] == severity


def test_sentence_under_fixture_is_no_fixture_name(project):
    project.skill()
    project.write("evals/csv-table/evals.json", [TASK | {"fixture": "The table has two rows."}])
    assert [finding["rule"] for finding in get_eval_findings(project)] == ["eval-not-acted-on"]


@pytest.mark.parametrize(("name", "rule"), [("evals", "eval-invalid"), ("table", "eval-unread")])
def test_file_with_no_readable_case_is_error_only_under_known_name(project, name, rule):
    project.skill()
    group = {"skill": "csv-table", "shouldTrigger": ["Convert it."]}
    project.write(f"evals/csv-table/{name}.json", [group, group])
    assert {finding["rule"] for finding in get_eval_findings(project)} == {rule}


def test_ignored_keys_in_many_files_fold_into_one_finding(project):
    project.skill()
    for number in range(10):
        project.write(f"evals/csv-table/{number}.json", [TASK | {"id": number, "checker": "a"}])
    (finding,) = get_eval_findings(project)
    assert finding["message"] == "the key 'checker' is ignored (and 9 more files)"
    assert len(get_eval_findings(project, "--verbose")) == 10
