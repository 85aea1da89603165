"""The rules that `--target` adds."""

import zipfile

import pytest

from tests.project import BODY

BOTH = {"claude-ai", "skills-api"}


def list_upload_rules(project, *arguments):
    findings = project.findings("lint", *arguments)
    return [each["rule"] for each in findings if each["rule"].startswith("upload-")]


@pytest.mark.parametrize(
    ("fields", "rule", "targets"),
    [
        ({"extra": "version: 2.1.0"}, "upload-unsupported-key", BOTH),
        ({"extra": "license: MIT\nmetadata: {version: '2'}"}, None, set()),
        ({"name": "claude-notes"}, "upload-name", BOTH),
        ({"name": "cloud-notes"}, None, set()),
        ({"description": "Animates with <Fade>. Use for pages."}, "upload-angle-brackets", BOTH),
        ({"description": "Converts CSV -> JSON."}, "upload-angle-brackets", {"claude-ai"}),
        ({"body": BODY + "```sh\npip install rich\n```\n"}, "upload-needs-network", {"skills-api"}),
        ({"body": BODY + "No pip install is needed for `python run.py`.\n"}, None, set()),
    ],
)
def test_rule_fires_only_for_its_targets(project, fields, rule, targets):
    project.skill(**fields)
    assert list_upload_rules(project) == []
    for target in BOTH:
        assert list_upload_rules(project, "--target", target) == [rule] * (target in targets)


def test_file_limit_counts_only_shipped_files(project):
    directory = project.skill()
    project.write("skill-tiers.yaml", "lint: {targets: [claude-ai]}")
    for name in (*(f"references/{index}.md" for index in range(199)), "evals/notes.txt"):
        project.write(directory / name, "zone\n")
    assert list_upload_rules(project) == []
    project.write(directory / "references/last.md", "zone\n")
    assert list_upload_rules(project) == ["upload-too-large"]


def test_size_limit_applies_to_the_skills_api(project):
    with (project.skill() / "data.bin").open("wb") as file:
        file.truncate(30_000_000)
    assert list_upload_rules(project, "--target", "skills-api") == ["upload-too-large"]


def test_layout_needs_one_skill_file_in_a_top_directory(project):
    directory = project.skill()
    with zipfile.ZipFile(project.root / "flat.zip", "w") as archive:
        archive.write(directory / "SKILL.md", "SKILL.md")
    assert list_upload_rules(project, "flat.zip", "--target", "claude-ai") == ["upload-layout"]
    assert list_upload_rules(project, "flat.zip", "--target", "skills-api") == []
    project.skill("inner", at="skills/csv-table")
    assert list_upload_rules(project, "--target", "claude-ai") == ["upload-layout"]


def test_unknown_target_is_a_usage_error(project):
    project.skill()
    result = project.run("lint", "--target", "claude")
    assert (result.code, "claude-ai" in result.err) == (2, True)
