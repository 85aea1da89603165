from pathlib import Path

import pytest

from skill_tiers.lint.frontmatter_defects import FrontmatterDefect, format_reader_titles
from tests.lint.frontmatter_samples import SAMPLES, predict_defects


def test_messages_state_the_consequence_of_each_sample(project):
    actual = {name: d and d.consequence for name, d in predict_defects(project).items()}
    assert actual == {name: d and d.consequence for name, (d, _) in SAMPLES.items()}


def test_every_defect_has_a_sample():
    assert {defect.name for defect, _ in SAMPLES.values() if defect} == set(
        FrontmatterDefect.__members__
    )


def test_docs_table_lists_every_defect():
    rows = "".join(
        f"| {defect.title} | {'At least ' * defect.is_lower_bound}"
        f"{format_reader_titles(defect.dropped_by)} | {format_reader_titles(defect.misread_by)} |\n"
        for defect in FrontmatterDefect
    )
    text = (Path(__file__).parents[2] / "docs/lint.md").read_text(encoding="utf-8")
    assert f"---|\n{rows}\n" in text, f"the table in docs/lint.md must have these rows:\n{rows}"


@pytest.mark.parametrize("extra", ["license: a --- b\n", "# --- Claude Code\n"])
def test_dashes_in_frontmatter_names_lost_keys(project, extra):
    project.skill(extra=f"{extra}version: '1'\ndisable-model-invocation: true\n")
    [finding] = project.findings("lint", rule="dashes-in-frontmatter")
    assert finding["message"].endswith("Claude Code loses disable-model-invocation")


def test_claude_code_keys_are_known(project):
    project.skill(extra="disallowedTools: Write\nbackground: false\n")
    assert project.findings("lint", "--select", "*-key") == []


def test_autofix_removes_space_after_dashes(project):
    path = project.write("skills/a/SKILL.md", b"--- \t\r\nname: a\r\ndescription: b\r\n---\r\nc")
    project.run("lint", "--fix")
    assert path.read_bytes() == b"---\r\nname: a\r\ndescription: b\r\n---\r\nc"
