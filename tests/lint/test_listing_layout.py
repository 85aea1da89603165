import pytest

from tests.lint.test_manifests import CODEX, GEMINI, make_marketplace, make_plugin

RULES = ("skill-too-deep", "skill-not-in-plugin", "*-skill-file", "dead-skill-link")
SELECT = [f"--select={rule}" for rule in RULES]
SKILL_TEXT = "---\nname: flat\ndescription: Drafts a bill.\n---\nDraft it.\n"


def lint_layout(project, files):
    for name, content in files.items():
        project.write(name, content)
    findings = project.findings("lint", *SELECT)
    return [(each["rule"], each["severity"], each["path"]) for each in findings]


@pytest.mark.parametrize(
    ("directory", "severity"), [(".claude", "error"), (".gemini", "error"), (".agents", "warning")]
)
def test_skill_in_a_category_is_too_deep(project, directory, severity):
    project.skill("deep", at=f"{directory}/skills/money")
    path = f"{directory}/skills/money/deep/SKILL.md"
    assert lint_layout(project, {}) == [("skill-too-deep", severity, path)]


def test_linked_bundled_and_installer_copied_skills_are_not_too_deep(project):
    project.skill("linked", at=".claude/skills/money")
    (project.root / ".claude/skills/linked").symlink_to("money/linked")
    project.skill("outer", at=".claude/skills")
    project.skill("sample", at=".claude/skills/outer/examples")
    project.skill("copied", at="skills/money")
    project.skill("found", at=".github/skills/money")
    assert lint_layout(project, {}) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (make_plugin(), ["skills/misc/deep"]),
        (make_plugin(skills=["./skills/misc"]), []),
        (make_plugin(skills=["./skills/misc/deep"]), []),
        (make_marketplace(skills=["./skills/misc/deep"]), ["skills/top"]),
        (make_marketplace(source="./skills/misc/deep"), []),
        ({CODEX: {"name": "depot"}}, []),
        ({CODEX: {"name": "depot", "skills": "./skills/misc"}}, ["skills/top"]),
        ({GEMINI: {"name": "depot", "version": "1"}}, ["skills/misc/deep"]),
    ],
)
def test_skill_that_no_manifest_leads_to_is_a_warning(project, files, expected):
    project.skill("top")
    project.skill("deep", at="skills/misc")
    project.skill("private", at=".claude/skills")
    assert lint_layout(project, files) == [
        ("skill-not-in-plugin", "warning", f"{path}/SKILL.md") for path in expected
    ]


def test_plugin_that_loads_none_of_its_skills_is_an_error(project):
    project.skill("deep", at="skills/misc")
    expected = ("skill-not-in-plugin", "error", "skills/misc/deep/SKILL.md")
    assert lint_layout(project, make_plugin()) == [expected]


def test_flat_file_needs_skill_frontmatter_to_be_reported(project):
    project.skill(at=".claude/skills")
    files = {
        ".claude/skills/flat.md": SKILL_TEXT,
        ".claude/skills/README.md": SKILL_TEXT,
        ".claude/skills/notes.md": "Notes.",
        "docs/skills/flat.md": SKILL_TEXT,
    }
    assert lint_layout(project, files) == [("flat-skill-file", "error", ".claude/skills/flat.md")]


def test_pointer_file_and_broken_symlink_are_reported(project):
    project.skill("a")
    files = {".github/skills/a": "../../skills/a", ".agents/skills": "../skills\n"}
    project.write(".github/skills/VERSION", "1/2")
    (project.root / ".github/skills/b").symlink_to("../../skills/b")
    (project.root / ".github/skills/c").symlink_to("../../skills/a")
    assert sorted(lint_layout(project, files)) == [
        ("dead-skill-link", "error", ".agents/skills"),
        ("dead-skill-link", "error", ".github/skills/a"),
        ("dead-skill-link", "warning", ".github/skills/b"),
    ]


def test_linked_skill_file_is_reported_where_codex_reads_it(project):
    project.write("skills/flat/README.md", SKILL_TEXT)
    (project.root / "skills/flat/SKILL.md").symlink_to("README.md")
    target = project.skill("a") / "SKILL.md"
    for directory in (".agents", ".claude"):
        (project.root / directory / "skills/a").mkdir(parents=True)
        (project.root / directory / "skills/a/SKILL.md").symlink_to(target)
    assert sorted(lint_layout(project, {})) == [
        ("linked-skill-file", "error", ".agents/skills/a/SKILL.md"),
        ("linked-skill-file", "warning", "skills/flat/SKILL.md"),
    ]


def test_flat_copy_beside_its_skill_is_warning(project):
    project.skill("notes", at=".agents/skills")
    project.write(".agents/skills/01-notes.md", "---\nname: notes\ndescription: Use it.\n---\nA")
    findings = project.findings("lint", rule="flat-skill-file")
    assert [finding["severity"] for finding in findings] == ["warning"]
