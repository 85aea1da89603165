import codecs

import pytest

from skill_tiers.agents import InstalledSkill
from skill_tiers.behavioral.mutation.parts import (
    PREAMBLE_TITLE,
    find_opened_files,
    list_skill_parts,
    remove_parts,
)
from skill_tiers.behavioral.planning.skills import load_installed_skill
from skill_tiers.core.transcript import Step, ToolCall, Transcript

BODY = """\
Read this first: café.

# Guide

## The `résumé` *step*

```sh
# A comment, not a heading
```

> ## Quoted

Underlined
----------
Text.

## Never use tabs
## Last
End."""
FILES = {
    "scripts/run.py": "import helper\nopen(ROOT / 'templates')",
    "scripts/helper.py": "VALUE = 1",
    "scripts/unused.py": "VALUE = 2",
    "templates/page.html": "<p>",
    "references/style guide.md": "Prefer short rows.",
    "references/other.md": "Something else.",
}


def load_skill(project):
    catalog = project.catalog()
    (skill,) = catalog.skills
    installed = load_installed_skill(catalog, skill)
    return installed, list_skill_parts(skill, installed)


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_sections_are_split_at_top_level_headings(project, encode):
    path = project.skill(body=BODY) / "SKILL.md"
    path.write_bytes(encode(path.read_text()))
    skill, parts = load_skill(project)
    assert [(part.title, part.line) for part in parts] == [
        (PREAMBLE_TITLE, 5),
        ("The résumé step", 9),
        ("Underlined", 17),
        ("Never use tabs", 21),
        ("Last", 22),
    ]
    mutant = remove_parts(skill, [parts[1], parts[2], parts[4]])
    assert mutant.body == "Read this first: café.\n\n# Guide\n\n## Never use tabs\n"
    assert InstalledSkill.from_files(mutant.folder, mutant.files) == mutant


def test_files_are_parts_except_an_unmentioned_license(project):
    directory = project.skill()
    for name, content in {
        "LICENSE.txt": "MIT",
        "a.png": b"\0",
        "b.md": "x" * 40,
        "c": "#!sh",
    }.items():
        project.write(directory / name, content)
    skill, (_, *parts) = load_skill(project)
    assert [(part.title, part.kind, part.tokens) for part in parts] == [
        ("a.png", "asset", 0),
        ("b.md", "reference", 10),
        ("c", "script", 1),
    ]
    assert remove_parts(skill, parts[:2]).files.keys() == {"SKILL.md", "LICENSE.txt", "c"}


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("echo hello", "", set()),
        ("python /s/scripts/run.py", "", {"run.py", "helper.py", "page.html"}),
        ("python -m scripts.helper", "", {"helper.py"}),
        (r"cat /s/references/style\ guide.md", "", {"style guide.md"}),
        ("cat /s/references/*.md", "", {"style guide.md", "other.md"}),
        ("cp -r /s/templates/ .", "", {"page.html"}),
        ("grep -r short /s", "/s/references/style guide.md:Prefer short", {"style guide.md"}),
        ("grep -rh short /s", "Prefer short rows.", {"style guide.md"}),
    ],
)
def test_opened_files_follow_commands_globs_and_imports(project, command, result, expected):
    directory = project.skill()
    for name, content in FILES.items():
        project.write(directory / name, content)
    step = Step(source="agent", tool_calls=(ToolCall("1", "bash", {"command": command}, result),))
    transcript = Transcript(steps=(step,), skill_text_lines=tuple(result.splitlines()))
    opened = find_opened_files(load_skill(project)[0], [transcript])
    assert {name.rpartition("/")[2] for name in opened} == expected
