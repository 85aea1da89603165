import os

import pytest

from skill_tiers.catalog.frontmatter import read_skill
from skill_tiers.catalog.skill_edits import SkillEditor
from skill_tiers.core.errors import InvalidFileError


def open_editor(project, content, part="description"):
    path = project.write("a/SKILL.md", content if isinstance(content, bytes) else content.encode())
    return SkillEditor.open(read_skill(path), part)


@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        ("description: {}  # Keep this.\nname: a", "Old text", "New text"),
        ("name: é😀\ndescription: {}", "'Old text'", '"New text"'),
        ("description: {}\n\n# Keep this.\nname: a", ">-\n  Old\n\n  text", "New text"),
        ("name: a\ndescription: {}", "|\n  Old\n  text", "New text"),
        ("description:\n  {}\nname: a", "Old\n  text", "New text"),
        ("description: {}\nhint: [x] or [y]", "Use when: old\n  text", "New text"),
        ('metadata:\n  description: Other\n"description": {}', "Old text", "New text"),
        ("{{name: a, description: {}}}", "Old text", '"New text"'),
    ],
)
def test_replace_description_preserves_every_other_byte(
    project, template, old, new, prefix, newline
):
    def render_file(value):
        text = f"{prefix}---\n{template.format(value)}\n---\n\ndescription: Body.  \n"
        return text.replace("\n", newline).encode()

    edited = open_editor(project, render_file(old)).replace_part("New text")
    edited.rewrite.apply()
    assert edited.skill.description == "New text"
    assert edited.rewrite.path.read_bytes() == render_file(new)


@pytest.mark.parametrize(
    "text", ["Use when: x", "a #b", "true", "- a b", 'x"\n---\nname: b', "é \\ '"]
)
def test_replace_description_keeps_any_text_as_one_string(project, text):
    editor = open_editor(project, "---\nname: a\ndescription: Old text\n---\nBody\n")
    skill = editor.replace_part(text).skill
    assert (skill.fields, skill.unquoted) == ({"name": "a", "description": text}, ())


@pytest.mark.parametrize(
    ("old", "new"),
    [("\r\n\r\nOld\r\n", "\r\n\r\nA\r\nB\r\n"), ("\r\n", "\r\nA\r\nB"), ("", "\r\nA\r\nB")],
)
def test_replace_body_keeps_the_frontmatter_and_line_endings(project, old, new):
    head = "---\r\nname: a\r\n---"
    assert open_editor(project, head + old, "body").replace_part("A\nB").rewrite.after == head + new


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("---\ndescription: &d Old text\ntitle: *d\n---\n", "without changing the rest"),
        ("---\ntitle: &d Old text\ndescription: *d\n---\n", "without changing the rest"),
        ("---\nname: a\n---\n", "no description"),
        ("---\ndescription: Old text\n---\n".encode("utf-16"), "only UTF-8"),
    ],
)
def test_open_refuses_a_description_that_cannot_be_replaced_alone(project, content, message):
    with pytest.raises(InvalidFileError, match=message):
        open_editor(project, content)


def test_apply_keeps_hard_links_and_refuses_a_changed_file(project):
    rewrite = open_editor(project, "---\ndescription: Old text\n---\n").replace_part("A b").rewrite
    os.link(rewrite.path, link := project.root / "link")
    rewrite.apply()
    assert link.read_text() == "---\ndescription: A b\n---\n"
    with pytest.raises(InvalidFileError, match="changed during the run"):
        rewrite.apply()
