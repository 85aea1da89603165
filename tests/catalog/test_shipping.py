from pathlib import Path

import pytest

from skill_tiers.catalog.file_kinds import is_dotenv_name
from skill_tiers.catalog.history import check_out_skills
from skill_tiers.catalog.shipping import collect_shipped_files, find_fixture_omissions
from skill_tiers.core.errors import InvalidFileError

pytestmark = pytest.mark.promise(number=6)

ROOT_SKILL = "---\nname: top\ndescription: Converts tables. Use for CSV files.\n---\nText.\n"
RELEASED = Path(__file__).parent.parent / "golden/0.1.0"


def collect(project, **settings):
    catalog = project.catalog(**settings)
    return collect_shipped_files(catalog, catalog.named[0])


def write_files(project, directory, *names):
    for name in names:
        project.write(directory / name, "text")


@pytest.mark.parametrize("in_repository", [True, False])
def test_tests_dotenv_and_ignored_files_are_omitted_at_any_depth(project, in_repository):
    directory = project.skill(body="Run scripts/test_connection.py first.")
    project.write(".gitignore", "*.key\nbuild/\n")
    if in_repository:
        project.commit()
    shipped = [".env.example", "scripts/run.py", "scripts/test_connection.py"]
    omitted = {
        ".env.local": "dotenv",
        "scripts/.env": "dotenv",
        "scripts/id.key": "git-ignored",
        "scripts/test_run.py": "tests",
        "references/deep/evals.json": "tests",
    }
    write_files(project, directory, *shipped, *omitted, "lib/tests/a.txt", "lib/build/a.txt")
    write_files(project, directory, "scripts/__pycache__/run.pyc", "lib/a.txt")
    files, omissions = collect(project)
    assert sorted(files) == sorted(["SKILL.md", "lib/a.txt", *shipped])
    assert omissions == omitted | {"lib/tests": "tests", "lib/build": "git-ignored"}


def test_tracked_file_ships_despite_an_ignore_rule_unless_it_is_dotenv(project):
    write_files(project, project.skill(), "public.key", ".env")
    project.commit()
    project.write(".gitignore", "*.key\n")
    assert sorted(collect(project).files) == ["SKILL.md", "public.key"]


def test_skill_in_an_ignored_directory_obeys_only_its_own_ignore_file(project):
    project.write(".gitignore", "built/\n")
    project.commit()
    directory = project.skill(at="built")
    write_files(project, directory, "notes.txt", "id.key")
    project.write(directory / ".gitignore", "*.key\n")
    assert collect(project, paths=(directory,)).omissions == {"id.key": "git-ignored"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, True) for name in (".env", ".ENV", ".env.production", "prod.env", ".envrc")),
        (".env.example.local", True),
        *((name, False) for name in (".env.sample", "example.env", ".env.local.template")),
        *((name, False) for name in ("env.py", ".environment.md", "setup.env.md")),
    ],
)
def test_is_dotenv_name_excludes_templates(name, expected):
    assert is_dotenv_name(name) is expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "report_format", ["text", "json", "jsonl", "github", "html", "markdown", "sarif", "junit"]
)
def test_report_is_omitted_under_any_name(project, report_format, encoding):
    project.write("SKILL.md", ROOT_SKILL)
    report = project.run("lint", "--format", report_format).out
    project.write("assets/notes.dat", report.encode(encoding))
    project.write("references/output.md", f"It prints:\n\n```\n{report}```\n".encode())
    files, omissions = collect(project)
    assert sorted(files) == ["SKILL.md", "references/output.md"]
    assert omissions["assets/notes.dat"] == "reports"


@pytest.mark.parametrize("name", ["recording", "trigger-run", "task-shards"])
def test_released_results_are_omitted(project, name):
    (RELEASED / name).copy(project.skill() / "old")
    files = collect(project).files
    assert [name for name in files if not name.endswith("gitignore")] == ["SKILL.md"]


def test_symlink_targets_obey_the_same_rules(project):
    directory = project.skill()
    project.skill("other")
    project.write(".gitignore", "private/\n")
    write_files(project, directory, "evals/evals.json")
    write_files(project, project.root, "private/a.txt", "evals/other/answer.txt")
    write_files(project, project.root, "common/style.md", "common/.env", "common/tests/a.txt")
    project.write(directory / "run.sh", "true").chmod(0o755)
    project.commit()
    targets = ["evals/evals.json", "../../private/a.txt", "../../evals/other/answer.txt"]
    for index, target in enumerate(targets):
        (directory / f"link-{index}").symlink_to(target)
    (directory / "common").symlink_to("../../common")
    files = collect(project).files
    assert sorted(files) == ["SKILL.md", "common/style.md", "run.sh"]
    assert [name for name, file in files.items() if file.executable] == ["run.sh"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("../../../outside.txt", "out of the repository"),
        ("../../.env", "credentials"),
        ("../../.git/config", "credentials"),
        ("missing", "to nothing"),
        ("..", "a directory that holds it"),
    ],
)
def test_unsafe_symlink_is_rejected(project, target, message):
    directory = project.skill()
    write_files(project, project.root, "../outside.txt", ".env")
    project.git("init")
    (directory / "link").symlink_to(target)
    with pytest.raises(InvalidFileError, match=message):
        collect(project)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("dist", ["dist/app.js", "dist/app.map"]),
        ("dist/*.js", ["dist/app.js"]),
        ("skills/csv-table/dist/app.map", ["dist/app.map"]),
        ("dist/.env", ["dist/.env"]),
    ],
)
def test_ship_setting_restores_paths_but_dotenv_only_by_exact_name(project, pattern, expected):
    write_files(project, project.skill(), "dist/app.js", "dist/app.map", "dist/.env")
    project.write(".gitignore", "dist/\n")
    project.commit()
    assert sorted(collect(project, ship=(pattern,)).files) == ["SKILL.md", *expected]


def test_old_version_obeys_the_same_rules_and_keeps_its_links(project):
    directory = project.skill()
    write_files(project, directory, ".env.local", "id.key", "tests/a.txt", "../../common/a.md")
    (directory / "common").symlink_to("../../common")
    project.commit()
    project.write(".gitignore", "*.key\n")
    project.git("rm", "--cached", directory / "id.key")
    catalog = project.catalog()
    with check_out_skills(catalog.named, "HEAD") as copies:
        [(skill, old_version)] = copies.items()
        files = collect_shipped_files(catalog, skill, old_version).files
    assert sorted(files) == ["SKILL.md", "common/a.md"]


@pytest.mark.parametrize(("parent", "dotenv"), [("examples", [".env"]), ("evals/files", [])])
def test_fixture_keeps_tests_but_no_reports_or_private_files(project, parent, dotenv):
    project.skill()
    directory = project.root / parent
    project.write(".gitignore", "*.local\n")
    write_files(project, directory, "tests/test_app.py", ".env", ".env.local")
    project.commit()
    project.run("lint", "--junit", directory / "out.xml")
    omitted = sorted(path.name for path in find_fixture_omissions(project.catalog(), directory))
    assert omitted == [*dotenv, ".env.local", "out.xml"]
