import difflib
import shutil

import pytest

from tests.trigger.catalogs import GENERIC, SKILLS, add_cases, get_active_severities, write_catalog

ROUTING_FILE = "skill-tiers.routing.json"
SHORTENED_DESCRIPTION = "Converts CSV to Markdown tables."
COMPETING_DESCRIPTION = (
    "Summarise merged pull requests since the last tag, or announce what shipped from commits."
)


@pytest.fixture(params=["ref", "record"])
def baseline_flags(project, request):
    """Store the catalog as the baseline, and return the flags that compare with it."""
    write_catalog(project)
    if request.param == "ref":
        project.commit()
        return ["--changed", "HEAD"]
    assert project.run("trigger", "--record-routing").code == 0
    return []


def get_regressions(project, *flags):
    return project.findings("trigger", *flags, rule="routing-lost-ground")


def test_ratchet_detects_shortened_description_above_minimum_threshold(project, baseline_flags):
    project.skill("csv-table", SHORTENED_DESCRIPTION)
    assert "description-misses-prompts" not in get_active_severities(
        project.report("trigger", *baseline_flags)
    )
    [regression] = get_regressions(project, *baseline_flags)
    assert (regression["skill"], regression["severity"]) == ("csv-table", "error")
    assert "spreadsheet" in regression["details"][-1]


def test_ratchet_detects_new_competitor(project, baseline_flags):
    project.skill("shipped-summary", COMPETING_DESCRIPTION)
    for flags in (baseline_flags, [*baseline_flags, "skills/shipped-summary"]):
        [regression] = get_regressions(project, *flags)
        assert regression["skill"] == "release-notes"
        assert "first on 1 of 3 positives, down from 3" in regression["message"]
        assert "now goes to shipped-summary" in regression["details"][0]


def test_ratchet_accepts_harmless_changes(project, baseline_flags):
    padding = " Maintained by the platform guild, tested nightly on Linux, Windows and macOS." * 2
    project.skill("csv-table", SKILLS["csv-table"][0].replace("Markdown ", "") + padding)
    project.skill("tea", "Brews tea.")
    add_cases(project, "release-notes", ["zzz", "qqq", "compress JPEG", "resize PNG"])
    assert get_regressions(project, *baseline_flags) == []


def test_ratchet_ignores_new_prompts(project, baseline_flags):
    project.skill("version-bump", "Bump the version number and push the version tag.")
    add_cases(project, "release-notes", ["bump the version number", "push the version tag"])
    assert get_regressions(project, *baseline_flags) == []


def test_ratchet_follows_moved_skill(project, baseline_flags):
    shutil.rmtree(project.root / "skills/csv-table")
    project.skill("csv-table", GENERIC, at="elsewhere")
    tests = project.root / "evals/csv-table"
    (tests / "trigger-cases.json").rename(tests / "triggers.json")
    assert [regression["skill"] for regression in get_regressions(project, *baseline_flags)] == [
        "csv-table"
    ]


def test_ratchet_detects_description_in_another_script(project, baseline_flags):
    project.skill("csv-table", "一个有用的技能")
    assert get_regressions(project, *baseline_flags)


def test_record_routing_accepts_regression(project, baseline_flags):
    project.skill("csv-table", SHORTENED_DESCRIPTION)
    project.run("trigger", "--record-routing")
    assert get_regressions(project, *baseline_flags) == []


@pytest.mark.promise(number=8)
def test_no_config_ignores_routing_file(project):
    write_catalog(project)
    project.commit()
    project.skill("csv-table", SHORTENED_DESCRIPTION)
    project.run("trigger", "--record-routing")
    assert get_regressions(project, "--changed", "HEAD", "--no-config")


def test_new_skill_only_adds_lines_to_routing_file(project):
    write_catalog(project, ["csv-table", "release-notes"])
    project.run("trigger", "--record-routing")
    before = (project.root / ROUTING_FILE).read_text().splitlines()
    write_catalog(project)
    assert get_active_severities(project.report("trigger")) == {"routing-record-behind": "note"}
    project.run("trigger", "--record-routing", "skills/csv-table")
    after = (project.root / ROUTING_FILE).read_text().splitlines()
    assert {line[0] for line in difflib.ndiff(before, after)} == {" ", "+"}
    assert get_active_severities(project.report("trigger")) == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"version": 2, "anything": 1}, "version 2"),
        ({"version": 1, "skills": {"a": {"name": "a"}}}, "'description'"),
        ("<<<<<<< HEAD\n", ROUTING_FILE),
        ([], "must be a mapping"),
    ],
)
def test_newer_or_corrupt_routing_file_is_usage_error(project, content, cause):
    write_catalog(project)
    project.write(ROUTING_FILE, content)
    result = project.run("trigger")
    assert result.code == 2
    assert cause in result.out + result.err
    assert project.run("trigger", "--no-config").code == 0
    assert project.run("trigger", "--record-routing").code == 0
