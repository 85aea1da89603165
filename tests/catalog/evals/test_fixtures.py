import os

import pytest

from skill_tiers.settings.behavioral import BehavioralSettings, Fixture


@pytest.mark.parametrize(
    ("stored", "written", "placed"),
    [
        ("evals/csv-table/files/é a.bin", "files/é a.bin", "é a.bin"),
        ("evals/csv-table/files/src/a.py", "files\\src\\a.py", "src/a.py"),
        ("evals/csv-table/files/a.csv", "evals/csv-table/files/a.csv", "a.csv"),
        ("skills/csv-table/assets/a.csv", "assets/a.csv", "assets/a.csv"),
        ("docs/a.md", "docs/a.md", "docs/a.md"),
        ("evals/common/a.csv", "../common/a.csv", "common/a.csv"),
    ],
)
def test_fixture_path_resolves_from_the_file_the_skill_or_the_root(
    read_case, project, stored, written, placed
):
    origin = project.write(stored, b"\xff\0")
    (file,) = read_case(files=[written]).case.files
    assert (file.path, file.origin) == (placed, origin)


def test_fixture_destination_follows_the_prompt(read_case, project):
    project.write("evals/csv-table/files/a.csv", "a")
    case = read_case(prompt="Convert files/a.csv", files=["files/a.csv"]).case
    assert case.files[0].path == "files/a.csv"


def test_inline_files_and_directories_are_resolved(read_case, project):
    directory = project.write("evals/csv-table/fixtures/repo/a.py", "a").parent
    files = [{"path": "a/b.txt", "content": "é"}, {"source": "fixtures/repo", "path": "copy"}]
    found = read_case(files=files, workspace="fixtures/repo", fixture="repo").case.files
    assert [(file.path, file.origin, file.content) for file in found] == [
        (".", directory, b""),
        ("a/b.txt", None, "é".encode()),
        ("copy", directory, b""),
    ]


@pytest.mark.promise(number=6)
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("files/none.csv", "does not exist"),
        ("~/notes.txt", "absolute"),
        ("C:\\notes.txt", "absolute"),
        ("../host.txt", "outside the project"),
        ("link.txt", "outside the project"),
        ("linked", "holds 'link.txt', which is outside the project"),
        ("evals.json", "with the answers"),
        ("../csv-table", "with the answers"),
        ("skills", "the baseline must not see"),
        (".env", "private to this checkout"),
        (".env.local", "private to this checkout"),
        ("pipe", "not a regular file"),
        ({"path": "../up.txt", "content": ""}, "not a path inside the workspace"),
    ],
)
def test_unsafe_fixture_is_rejected(read_case, project, entry, cause):
    host = project.write("../host.txt", "private")
    project.write(".env", "A=1")
    project.write(".env.local", "A=1")
    (project.root / "linked").mkdir()
    for link in ("link.txt", "linked/link.txt"):
        (project.root / link).symlink_to(host)
    os.mkfifo(project.root / "pipe")
    found = read_case(files=[entry])
    assert (found.only_diagnostic[0], cause in found.only_diagnostic[1]) == ("BAD_FIXTURE", True)
    assert found.cases[0].files == ()


def test_two_fixtures_cannot_share_a_path(read_case):
    files = [{"path": "a", "content": "1"}, {"path": "a", "content": "2"}]
    assert "two fixtures" in read_case(files=files).only_diagnostic[1]


@pytest.mark.promise(number=6)
def test_verifier_files_are_not_given_to_the_agent(read_case, project):
    origin = project.write("evals/csv-table/files/check.py", "")
    checks = [{"kind": "verifier", "command": "python3 check.py", "files": ["files/check.py"]}]
    case = read_case(checks=checks).case
    assert [(file.path, file.origin) for file in case.checks[0].files] == [("check.py", origin)]
    assert case.files == ()
    assert (
        "also given to the agent" in read_case(checks=checks, workspace="files").only_diagnostic[1]
    )


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("repos", "Did you mean 'repo'?"),
        ("repo", "needs 'branch'"),
        ({"name": "repo", "args": {"branch": "a", "dept": 2}}, "Did you mean 'depth'?"),
    ],
)
def test_named_fixture_is_validated_against_the_config(read_case, use, words):
    fixtures = {"repo": Fixture(args={"branch": None, "depth": 1})}
    found = read_case({"behavioral": BehavioralSettings(fixtures=fixtures)}, fixture=use)
    assert words in found.only_diagnostic[1]
