import pytest

from tests.trigger.catalogs import (
    SKILLS,
    add_cases,
    get_active_severities,
    write_cases,
    write_catalog,
)


@pytest.mark.parametrize(
    ("cases", "rule"),
    [
        ({"near_misses": ["Convert this CSV to a Markdown table!"]}, "prompt-labelled-both-ways"),
        ({"positives": ["convert this CSV to a markdown table please"]}, "near-duplicate-prompt"),
        ({"positives": ["Please run the csv-table skill"]}, "prompt-only-names-skill"),
        ({"positives": ["/csv-table"]}, "prompt-only-names-skill"),
    ],
)
def test_weak_case_is_reported(project, cases, rule):
    write_catalog(project)
    add_cases(project, "csv-table", **cases)
    [finding] = project.findings("trigger", rule=rule)
    assert next(iter(cases.values()))[0] in finding["excerpt"]


def test_case_quality_accepts_minimal_pair_and_named_task(project):
    write_catalog(project)
    add_cases(
        project, "csv-table", ["csv-table the sales rows"], ["convert this XML to a Markdown table"]
    )
    assert get_active_severities(project.report("trigger")).keys() <= {"near-miss-drawn"}


def test_too_few_cases_are_reported(project):
    write_catalog(project)
    write_cases(project, "csv-table", SKILLS["csv-table"][1][:1])
    found = get_active_severities(project.report("trigger"))
    assert found == {"no-near-misses": "warning", "too-few-positives": "note"}
