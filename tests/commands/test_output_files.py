"""No command writes outside the project or replaces a user's file, unless a flag names it."""

import pytest

from skill_tiers.commands.schemas import SCHEMAS
from skill_tiers.core.output_files import is_report_content

USER_CONTENT = '{"version": 1, "sales": 12}'


@pytest.fixture
def outside(project, tmp_path_factory):
    project.skill()
    project.write("evals/csv-table/evals.json", {"evals": [{"prompt": "p", "expectations": ["x"]}]})
    return tmp_path_factory.mktemp("outside")


@pytest.mark.parametrize(
    ("link", "command"),
    [
        (".skill-tiers", ["check"]),
        (".skill-tiers", ["check", "--no-such-flag"]),
        (".skill-tiers", ["init"]),
        (".skill-tiers/schemas", ["init"]),
        (".github", ["init", "--github"]),
        (".skill-tiers/csv-table", ["behavioral", "--rehearse", "--sandbox", "local"]),
        (".skill-tiers/csv-table/rehearsal-1/eval-1", ["grade", "--rehearse"]),
    ],
)
def test_link_out_of_project_is_refused(project, outside, link, command):
    (project.root / link).parent.mkdir(parents=True, exist_ok=True)
    (project.root / link).symlink_to(outside)
    result = project.run(*command)
    assert (result.code, list(outside.iterdir())) == (2, [])
    assert link in result.err or "--no-such-flag" in command


def test_report_does_not_write_through_linked_page(project, outside):
    project.run("lint")
    (project.root / ".skill-tiers/report.html").symlink_to(outside / "profile")
    assert (project.run("report").code, list(outside.iterdir())) == (2, [])


def test_output_directory_may_link_within_project_but_not_into_git(project, outside):
    link = project.root / ".skill-tiers"
    for target, code in ((".git/hooks", 2), ("build", 0)):
        (project.root / target).mkdir(parents=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        assert project.run("scan").code == code
        assert (project.root / target / "report.json").exists() == (code == 0)


def test_output_flag_may_name_directory_outside_project(project, outside):
    assert project.run("scan", "--output", outside).code == 0
    assert (outside / "report.json").is_file()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("report.json", "scan"),
        ("report.html", "report"),
        *((f"schemas/{name}", "init") for name in SCHEMAS),
    ],
)
def test_output_flag_replaces_only_our_files(project, outside, name, command):
    for each in ("scan", command, command):
        assert project.run(each, "--output", "out").code == 0
    path = project.write(f"out/{name}", USER_CONTENT)
    result = project.run(command, "--output", "out")
    assert (result.code, path.read_text(), f"out/{name}" in result.err) == (2, USER_CONTENT, True)


def test_record_routing_does_not_replace_file_that_config_names(project, outside):
    project.write("skill-tiers.yaml", {"trigger": {"record": "notes"}})
    assert [project.run("trigger", "--record-routing").code for _ in range(2)] == [0, 0]
    path = project.write("notes", USER_CONTENT)
    assert (project.run("trigger", "--record-routing").code, path.read_text()) == (2, USER_CONTENT)


@pytest.mark.parametrize("format_name", ["json", "jsonl", "html", "markdown", "sarif", "junit"])
def test_is_report_content_recognises_each_format(project, outside, format_name):
    content = project.run("lint", "--format", format_name).out.encode()
    assert is_report_content(content)
    assert not is_report_content(b"Our report:\n" + content)


@pytest.mark.parametrize("format_name", ["html", "markdown", "sarif", "junit"])
def test_config_replaces_only_our_reports(project, outside, format_name):
    project.write("skill-tiers.yaml", {"reports": {format_name: "notes"}})
    assert [project.run("scan").code for _ in range(2)] == [0, 0]
    path = project.write("notes", USER_CONTENT)
    assert (project.run("scan").code, path.read_text()) == (2, USER_CONTENT)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("skill-tiers.findings.json", ["scan", "--record-findings"]),
        ("skill-tiers.routing.json", ["trigger", "--record-routing"]),
        ("skill-tiers.yaml", ["init"]),
        ("noxfile.py", ["init"]),
    ],
)
def test_linked_project_file_is_not_written_through(project, outside, name, command):
    (project.root / name).symlink_to(outside / "target")
    project.run(*command)
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(
    "uri", ["sqlite:///../runs.db", "sqlite:////runs.db", "file:///runs", ".."]
)
def test_config_cannot_put_mlflow_store_outside_project(project, outside, uri):
    project.write("skill-tiers.yaml", {"reports": {"mlflow": uri}})
    result = project.run("report")
    assert (result.code, "reports.mlflow must be inside the project" in result.err) == (2, True)
