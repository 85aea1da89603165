import pytest

SUPPRESS = """
rules:
  suppress:
    - rule: dead-link
      path: {}
      reason: Generated at install.
"""


@pytest.fixture(autouse=True)
def write_two_skills(project):
    project.skill("broken", body="[a](gone.md)\n\n[b](gone.md)\n")
    project.skill("valid", body="Run `it`.")


def test_duplicate_findings_are_grouped(project):
    [finding] = project.findings("lint", rule="dead-link")
    assert (finding["line"], finding["repeats"]) == (5, [7])


@pytest.mark.promise(number=8)
@pytest.mark.parametrize("path", ["skills/broken", "./skills/broken/SKILL.md", "**/broken/*.md"])
def test_suppressed_finding_has_reason_and_is_counted(project, path):
    project.write("skill-tiers.yaml", SUPPRESS.format(repr(path)))
    result = project.run("lint", "--strict")
    assert (result.code, "1 suppressed" in result.out) == (0, True)
    [finding] = project.findings("lint", rule="dead-link")
    assert (finding["suppressed"], finding["reason"]) == (True, "Generated at install.")


@pytest.mark.promise(number=8)
def test_config_inside_skill_is_ignored(project):
    project.write("skills/broken/skill-tiers.yaml", "rules: {ignore: [dead-link]}")
    assert project.run("lint", "skills/broken").code == 1


def test_stale_suppression_is_reported_by_runs_that_cover_it(project):
    project.write("skill-tiers.yaml", SUPPRESS.format("skills/valid"))
    [stale] = project.findings("lint", rule="stale-suppression")
    assert (stale["path"], stale["line"]) == ("skill-tiers.yaml", 4)
    assert project.findings("lint", "skills/broken", rule="stale-suppression") == []
    assert project.findings("scan", rule="stale-suppression") == []


def test_severity_override_changes_outcome(project):
    project.write("skill-tiers.yaml", "rules: {severity: {dead-link: warning}}")
    result = project.run("lint")
    assert (result.code, "1 rule lowered" in result.out) == (0, True)
    assert project.run("lint", "--strict").code == 1


def test_rules_can_be_selected_and_ignored(project):
    assert project.run("lint", "--select", "dead-*").code == 1
    assert project.run("lint", "--select", "name-format").code == 0
    assert "1 rule off" in project.run("lint", "--ignore", "dead-link").out


@pytest.mark.promise(number=1)
def test_misspelled_rule_name_is_rejected(project):
    result = project.run("lint", "--select", "dead-lnik")
    assert (result.code, "Did you mean 'dead-link'?" in result.err) == (2, True)


def test_fingerprint_survives_moved_lines(project):
    [before] = project.findings("lint", rule="dead-link")
    project.skill("broken", body="A new line.\n\n[a](gone.md)\n")
    [after] = project.findings("lint", rule="dead-link")
    assert (after["line"], after["fingerprint"]) == (7, before["fingerprint"])
