"""Skills that share a name keep their own results in every format."""

from xml.etree.ElementTree import fromstring

import pytest

PROMPTS = {"a": "convert my CSV file", "b": "a CSV as a table", "c": "Markdown from this CSV"}


@pytest.fixture
def same_name_skills(project):
    for plugin, prompt in PROMPTS.items():
        project.skill(at=f"{plugin}/skills")
        cases = [{"query": prompt, "should_trigger": True}]
        project.write(f"{plugin}/evals/csv-table/triggers.json", cases)
    return project


def test_html_panel_shows_only_its_own_prompts(same_name_skills):
    same_name_skills.run("trigger")
    same_name_skills.run("report")
    page = (same_name_skills.root / ".skill-tiers/report.html").read_text("utf-8")
    panels = page.split('<details class="skill"')[1:]
    for plugin, prompt in PROMPTS.items():
        [panel] = (panel for panel in panels if f"<code>{plugin}/skills/csv-table</code>" in panel)
        assert [each for each in PROMPTS.values() if each in panel] == [prompt]


def test_text_table_labels_each_row_with_its_path(same_name_skills):
    output = same_name_skills.run("trigger").out
    assert all(f"csv-table ({plugin}/skills/csv-table) " in output for plugin in PROMPTS)


@pytest.mark.parametrize(
    ("tier", "name", "content"), [("scripts", "test_a.sh", "exit 1"), ("lint", "evals.json", "{")]
)
def test_junit_fails_only_the_skill_that_owns_the_test_file(same_name_skills, tier, name, content):
    same_name_skills.write(f"b/evals/csv-table/{name}", content)
    suites = fromstring(same_name_skills.run(tier, "--format", "junit").out)
    failed = [case.get("name") for case in suites.findall(".//testcase[failure]")]
    assert failed == ["csv-table (b/skills/csv-table)"]
