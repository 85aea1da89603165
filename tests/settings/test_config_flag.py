"""The flags `--config`, `-v` and `--report-title`."""

import pytest

from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.settings import load_settings


def load_with_flags(project, *arguments):
    return load_settings(arguments, project.root, project.root / "ci")


@pytest.mark.parametrize("flags", [[], ["--no-config"]])
def test_config_flag_replaces_the_project_config(project, flags):
    project.write("skill-tiers.yaml", {"strict": True})
    project.write("ci/nightly.yaml", {"jobs": 3, "timeout": 9, "output": "results"})
    settings = load_with_flags(project, "--config", "nightly.yaml", "--jobs", "5", *flags)
    assert (settings.strict, settings.jobs, settings.timeout) == (False, 5, 9)
    assert settings.output == project.root / "results"


def test_config_flag_trusts_the_file(project):
    project.write("skill-tiers.yaml", {"output": "../out", "behavioral": {"login_file": "a.json"}})
    with pytest.raises(InvalidFileError):
        load_with_flags(project)
    settings = load_with_flags(project, "--config", "../skill-tiers.yaml")
    assert settings.output == project.root.parent / "out"


def test_config_flag_rejects_a_missing_or_invalid_file(project):
    with pytest.raises(UsageError, match=r"--config names .*absent\.yaml"):
        load_with_flags(project, "--config", "absent.yaml")
    project.write("typo.yaml", "jobs: 2\nstrikt: true\n")
    result = project.run("lint", "--config", "typo.yaml")
    assert result.code == 2
    assert "typo.yaml:2" in result.out + result.err


def test_change_summary_reports_a_weakened_config_file(project):
    project.skill()
    project.write("ci/strict.yaml", {"strict": True})
    project.commit()
    project.write("ci/strict.yaml", {"strict": True, "rules": {"ignore": ["name-matches-folder"]}})
    result = project.run("lint", "--config", "ci/strict.yaml", "--new-since", "HEAD")
    assert "ci/strict.yaml" in result.out


def test_short_verbose_flag_sets_verbose(project):
    assert load_with_flags(project, "-v").verbose


def test_report_title_is_escaped_in_html_and_markdown(project):
    project.skill()
    title = "--report-title", "Q3 <b>skills</b>"
    markdown = project.run("lint", "--html", "report.html", "--format", "markdown", *title).out
    assert "Q3 " in markdown.splitlines()[0]
    assert "<b>" not in markdown
    assert "<title>Q3 &lt;b&gt;skills" in (project.root / "report.html").read_text()
