import json
import re

import jsonschema
import junitparser
import pytest

from skill_tiers.commands.init import origin
from skill_tiers.commands.schemas import render_schema
from skill_tiers.settings import load_settings

SKILLS = {
    "csv-table": (
        "Converts CSV files to Markdown tables. Use when the user wants a CSV shown as a table.",
        ["convert this CSV to a Markdown table", "show data.csv as a table", "plot the sales"],
    ),
    "release-notes": (
        "Writes release notes from git commits. Use when the user asks for a changelog.",
        ["write the release notes for 2.0", "I need a changelog of these commits", "rebase this"],
    ),
}


def replace_placeholders(path, texts):
    texts = iter(texts)
    path.write_text(re.sub(r'"TODO:[^"]*"', lambda _: json.dumps(next(texts)), path.read_text()))


@pytest.mark.integration
def test_initialized_project_passes_then_reports_defect_location(project, monkeypatch):
    monkeypatch.setenv("NOX_SCRIPT_MODE", "none")  # tests/test_packaging.py runs the header.
    for name, (description, _) in SKILLS.items():
        project.skill(name, description)
    project.write("skills/csv-table/scripts/table.py", "print('usage: table FILE')\n")
    assert project.run("init").code == 0
    assert project.run("init", *SKILLS).code == 0
    assert [project.run(tier).code for tier in ("lint", "scripts")] == [1, 1]

    for name, (_, prompts) in SKILLS.items():
        replace_placeholders(project.root / f"evals/{name}/triggers.json", prompts)
        replace_placeholders(
            project.root / f"evals/{name}/evals.json", [prompts[0], "file_exists: out.md"]
        )
    replace_placeholders(project.root / "evals/csv-table/test_scripts.py", ["usage: table"])
    assert project.nox().code == 0

    project.skill("csv-table", SKILLS["csv-table"][0], body="# Steps\n\nRead [it](gone.md).\n")
    reports = [f"--{kind}=out/{kind}" for kind in ("sarif", "junit", "markdown", "html")]
    assert project.nox("--", *reports).code == 1

    out, path = project.root / "out", "skills/csv-table/SKILL.md"
    results = json.loads((out / "sarif").read_bytes())["runs"][0]["results"]
    [location] = [r["locations"][0]["physicalLocation"] for r in results if r["level"] == "error"]
    assert (location["artifactLocation"]["uri"], location["region"]["startLine"]) == (path, 7)
    suites = junitparser.JUnitXml.fromfile(str(out / "junit"))
    assert [suite.name for suite in suites] == ["lint", "scan", "trigger", "scripts"]
    [failure] = [
        result for suite in suites for case in suite if case.is_failure for result in case.result
    ]
    assert failure.text.startswith(f"{path}:7: error[dead-link]")
    assert f"`{path}:7`" in (out / "markdown").read_text("utf-8")
    assert f"<code>{path}:7</code>" in (out / "html").read_text("utf-8")


def test_init_keeps_existing_files_and_prints_instructions(project):
    project.skill()
    kept = [project.write(name, "# Mine\n") for name in ("noxfile.py", "skill-tiers.yaml")]
    out = project.run("init", "--github").out
    assert [path.read_text() for path in kept] == ["# Mine\n"] * 2
    assert 'skill_tiers.register(prefix="skills-")' in out
    assert (project.root / ".github/workflows/skills.yml").exists()


@pytest.mark.parametrize("name", ["evals", "triggers"])
def test_scaffold_matches_its_schema(project, name):
    project.skill()
    project.run("init", "skills/csv-table")
    path = project.root / f"evals/csv-table/{name}.json"
    scaffold = json.loads(path.read_text())
    assert (path.parent / scaffold["$schema"]).read_text("utf-8") == render_schema(
        f"{name}.schema.json"
    )
    jsonschema.validate(scaffold, json.loads(render_schema(f"{name}.schema.json")))


@pytest.mark.parametrize("flags", [[], ["--global"]])
def test_template_settings_are_valid_when_uncommented(project, monkeypatch, flags):
    monkeypatch.setenv("SKILL_TIERS_USER_CONFIG", str(project.root / "user/config.yaml"))
    project.run("init", *flags)
    path = project.root / ("user/config.yaml" if flags else "skill-tiers.yaml")
    path.write_text(re.sub(r"(?m)^# (?= |\w+:( |$))", "", path.read_text()))
    assert load_settings([], project.root, project.root).behavioral.max_cost == 5


def test_init_rejects_unknown_skill(project):
    project.skill()
    result = project.run("init", "csv-tabel")
    assert (result.code, "Did you mean 'csv-table'?" in result.err) == (2, True)


def test_install_requirement_pins_commit_and_drops_credentials(monkeypatch):
    record = {
        "url": "https://me:token@example.invalid/a.git",
        "vcs_info": {"vcs": "git", "commit_id": "abc"},
    }
    installed = type("Installed", (), {"read_text": lambda *_: json.dumps(record)})
    monkeypatch.setattr(origin, "distribution", lambda _: installed())
    assert origin.get_install_requirement() == "skill-tiers @ git+https://example.invalid/a.git@abc"


def test_root_skill_passes_after_init(project, monkeypatch):
    monkeypatch.setenv("NOX_SCRIPT_MODE", "none")
    description, prompts = SKILLS["csv-table"]
    project.skill("csv-table", description).joinpath("SKILL.md").move_into(project.root)
    project.commit()
    assert [project.run("init", *arguments).code for arguments in ([], ["csv-table"])] == [0, 0]
    replace_placeholders(project.root / "evals/triggers.json", prompts)
    replace_placeholders(project.root / "evals/evals.json", [prompts[0], "file_exists: out.md"])
    report = project.nox("-s", "lint", "scan", "--", "--strict", "--json").json
    assert (report["outcome"], len(report["cases"])) == ("passed", 1)


def test_init_writes_workflow_along_with_skill_tests(project):
    project.skill("a")
    assert "wrote  .github/workflows/skills.yml" in project.run("init", "a", "--github").out


def test_init_counts_findings_and_prints_command_that_accepts_them(project):
    project.skill(body="See [the guide](references/guide.md).\n")
    output = project.run("init").out
    assert "The skills have 1 error and 1 warning" in output
    [flags] = re.findall(r"^    nox (.*)", output, re.MULTILINE)
    (project.root / "noxfile.py").unlink()  # Its header would install this library again.
    assert project.nox(*flags.split()).code == 0
    assert project.run("check", "--strict").code == 0
    assert "--record-findings" not in project.run("init").out
