"""`skill-tiers package`."""

import os
import shutil
import zipfile


def list_modes(path):
    with zipfile.ZipFile(path) as archive:
        return {entry.filename: entry.external_attr >> 16 & 0o777 for entry in archive.infolist()}


def test_package_holds_only_what_ships_and_passes_check(project):
    directory = project.skill(body="Run `scripts/run.sh`.\n")
    project.write(directory / "scripts/run.sh", "#!/bin/sh\necho done\n").chmod(0o700)
    for name in ("evals/notes.txt", ".env", "__pycache__/a.pyc", "draft.log"):
        project.write(directory / name, "private\n")
    project.write(".gitignore", "*.log\n")
    result = project.run("package", "csv-table")
    assert (result.code, ".env (dotenv)" in result.out) == (0, True)
    assert list_modes(project.root / "csv-table.skill") == {
        "csv-table/SKILL.md": 0o644,
        "csv-table/scripts/run.sh": 0o755,
    }
    assert project.run("check", "csv-table.skill", "--target", "claude-ai", "--strict").code == 0


def test_package_is_reproducible_and_never_holds_an_earlier_one(project, monkeypatch):
    directory = project.skill()
    monkeypatch.chdir(directory)
    package = directory / "csv-table.skill"
    assert project.run("package", ".").code == 0
    expected = package.read_bytes()
    shutil.copy(package, directory / "version-1.zip")
    os.utime(directory / "SKILL.md", (1e9, 1e9))
    (directory / "SKILL.md").chmod(0o600)
    assert project.run("package", ".", "--ship", "*").code == 0
    assert package.read_bytes() == expected


def test_lint_error_writes_nothing(project):
    project.skill(body="See [the guide](references/missing.md).\n")
    result = project.run("package", "skills/csv-table")
    assert (result.code, "dead-link" in result.out) == (1, True)
    assert not (project.root / "csv-table.skill").exists()


def test_file_of_another_tool_is_not_overwritten(project):
    project.skill()
    with zipfile.ZipFile(path := project.root / "csv-table.skill", "w") as archive:
        archive.writestr("notes.txt", "mine")
    result = project.run("package", "csv-table")
    assert (result.code, "refusing to overwrite" in result.err) == (2, True)
    assert list(list_modes(path)) == ["notes.txt"]


def test_unknown_ambiguous_or_unsafe_name_is_a_usage_error(project):
    project.skill()
    assert "Did you mean 'csv-table'" in project.run("package", "csv-tabel").err
    project.skill(at="drafts")
    assert "2 skills are named" in project.run("package", "csv-table").err
    project.write("other/SKILL.md", "---\nname: ../escaped\ndescription: Text.\n---\nText\n")
    assert "cannot be a file name" in project.run("package", "other", "--ignore", "*").err
