import pytest

BROKEN = '---\nname: a\ndescription: Use when: a "é"\n  runs on\nwhen_to_use: For #1\n---\n'
REPAIRED = (
    '---\nname: a\ndescription: "Use when: a \\"é\\"\n  runs on"\nwhen_to_use: "For #1"\n---\n'
)


@pytest.fixture
def skill_file(project):
    project.write("skills/a/scripts/run.py", "")
    return project.write("skills/a/SKILL.md", f"\ufeff{BROKEN}Run scripts\\run.py  \n\t".encode())


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_fix_preserves_all_other_bytes(project, skill_file, newline):
    skill_file.write_bytes(skill_file.read_bytes().replace(b"\n", newline))
    skill_file.chmod(0o640)
    assert project.run("lint", "--fix", "--strict").code == 0
    expected = f"{REPAIRED}Run scripts/run.py  \n\t".encode().replace(b"\n", newline)
    assert skill_file.read_bytes() == expected
    assert skill_file.stat().st_mode & 0o777 == 0o640


def test_diff_prints_fixes_without_writing(project, skill_file):
    before = skill_file.read_bytes()
    result = project.run("lint", "--fix", "--diff")
    assert '+when_to_use: "For #1"' in result.out
    assert (result.code, skill_file.read_bytes()) == (1, before)


def test_fix_skips_disabled_rule(project, skill_file):
    project.run("lint", "--fix", "--ignore", "backslash-path")
    assert b"scripts\\run.py" in skill_file.read_bytes()


def test_fix_keeps_intended_comment(project):
    text = b"---\nname: a\ndescription: Converts.  # to revise\n---\n`x`\n"
    path = project.write("skills/a/SKILL.md", text)
    project.run("lint", "--fix")
    assert path.read_bytes() == text


def test_fix_quotes_only_invalid_value_of_duplicate_key(project):
    path = project.write("a/SKILL.md", "---\nname: a\nlicense: a: b\nlicense: 'c'\n---\n")
    project.run("lint", "--fix")
    assert path.read_text() == "---\nname: a\nlicense: \"a: b\"\nlicense: 'c'\n---\n"


def test_fix_preserves_inode_and_hard_links(project, skill_file):
    hard_link = project.root / "hard-link.md"
    hard_link.hardlink_to(skill_file)
    assert project.run("lint", "--fix").code == 0
    assert hard_link.samefile(skill_file)
    assert hard_link.read_text().startswith(REPAIRED)


def test_fix_does_not_write_through_link_out_of_project(project, skill_file):
    target = skill_file.move(project.root.parent / "outside.md")
    skill_file.symlink_to(target)
    original = target.read_bytes()
    result = project.run("lint", "--fix")
    assert "1 linked from outside the project not fixed" in result.out
    assert (result.code, target.read_bytes()) == (1, original)
