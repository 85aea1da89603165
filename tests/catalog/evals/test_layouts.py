"""Tests are found by the skill's name in any test tree, and never ship."""

import pytest

from skill_tiers.catalog.shipping import collect_shipped_files

CASE = {"prompt": "Make the table.", "expectations": ["It is a table"]}


def count_cases(project, **settings):
    catalog = project.catalog(**settings)
    return [len(catalog.tests.get_cases(skill)) for skill in catalog.skills]


@pytest.fixture(autouse=True)
def _write_skills(project):
    project.skill("csv-table")
    project.skill("pdf")


@pytest.mark.parametrize(
    "directory",
    [
        "tests/office/csv-table",
        "evals/office/csv-table",
        "testing/csv-table",
        "misc/evals/csv-table",
        "tests/csv-table/v2/regression",
        "skills/csv-table/evaluations",
    ],
)
def test_cases_are_found_in_layout(project, directory):
    project.write(f"{directory}/evals.json", [CASE])
    assert count_cases(project) == [1, 0]
    assert project.catalog().tests.get_orphan_diagnostics() == []


@pytest.mark.parametrize("directory", ["evals/csv-table/fixtures/a", "evals/pdf/csv-table/results"])
def test_fixtures_and_results_hold_no_cases(project, directory):
    project.write(f"{directory}/evals.json", [CASE])
    assert count_cases(project) == [0, 0]


def test_plugin_directory_selects_between_skills_with_one_name(project):
    text = (project.root / "skills/pdf/SKILL.md").read_text()
    project.write("plugins/office/skills/pdf/SKILL.md", text)
    project.write("tests/office/pdf/evals.json", [CASE])
    assert count_cases(project) == [1, 0, 0]


def test_setting_maps_another_layout(project):
    project.write("qa/a/pdf-suite/evals.json", [CASE])
    project.write("qa/shared/csv-table.json", [CASE])
    assert count_cases(project) == [0, 0]
    assert count_cases(project, test_directories=("qa/*/{skill}-suite", "qa/shared")) == [1, 1]


def test_waza_config_names_a_test_tree(project):
    project.write(".waza.yaml", "paths:\n  evals: quality/suites/\n")
    project.write("quality/suites/pdf/evals.json", [CASE])
    assert count_cases(project) == [0, 1]


def test_one_case_file_tests_each_skill_that_it_lists(project):
    project.write("eval/scenarios/both.json", {"skills": ["pdf", "csv-table"], **CASE})
    assert count_cases(project) == [1, 1]


def test_json_lines_negatives_serve_the_skills_beside_them(project):
    project.write("tests/activation/pdf.jsonl", '{"prompt": "a", "expected_skill": "pdf"}\r\n\r\n')
    project.write("tests/activation/negative.jsonl", '{"prompt": "b", "expected_skill": ""}\n')
    catalog = project.catalog()
    cases = catalog.tests.get_trigger_cases(catalog.skills[1])
    assert {case.prompt: case.should_trigger for case in cases} == {"a": True, "b": False}


def test_broken_json_line_is_located(project):
    project.write(
        "evals/pdf/triggers.jsonl", '{"prompt": "a", "should_trigger": true}\n{"prompt": }'
    )
    catalog = project.catalog()
    (diagnostic,) = catalog.tests.get_diagnostics(catalog.skills[1])
    assert (diagnostic.is_error, diagnostic.problem.location.line) == (True, 2)


def test_fixture_is_found_in_the_shared_fixtures_directory(project):
    project.write("evals/fixtures/report/a.csv", "a")
    project.write("evals/cases/pdf.json", {"evals": [{**CASE, "files": ["report"]}]})
    catalog = project.catalog()
    assert catalog.tests.get_diagnostics(catalog.skills[1]) == []


def test_suite_in_a_skill_does_not_ship(project):
    project.write("skills/pdf/eval/first/task.md", "Merge them.")
    project.write("skills/pdf/eval/first/criteria.json", {"checklist": [{"description": "Merges"}]})
    project.write("skills/pdf/eval/notes.txt", "The answer is 4.")
    project.write("skills/pdf/testing/guide.md", "How to test a PDF.")
    catalog = project.catalog()
    shipped = collect_shipped_files(catalog, catalog.skills[1]).files
    assert sorted(shipped) == ["SKILL.md", "testing/guide.md"]


@pytest.mark.parametrize("name", ["graders/one.md", "graders/new.md", "prompt.md"])
def test_changed_selects_the_skill_of_a_case_directory(project, name):
    project.write("evals/pdf-merge/prompt.md", "Merge them.")
    project.write("evals/pdf-merge/graders/one.md", "---\ntype: llm\n---\nMerges")
    project.commit()
    project.write(f"evals/pdf-merge/{name}", "---\ntype: llm\n---\nKeeps the order")
    assert [skill.name for skill in project.catalog(changed="HEAD").selected] == ["pdf"]
