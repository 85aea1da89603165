import io
import json
import subprocess
import sys
import warnings
from contextlib import redirect_stdout

import pytest

from skill_tiers.commands import COMMANDS
from skill_tiers.commands.known_rules import load_all_rules
from skill_tiers.core.report import Report

PLUGIN = '''
from skill_tiers import Problem, Severity, rule

@rule("house-licence", Severity.ERROR)
def house_licence(skill):
    """Our skills name a licence."""
    if "license" not in skill.fields:
        yield Problem(skill.locate(), "no licence")
'''


def run_console_script(*arguments, env=None):
    command = [sys.executable, "-m", "skill_tiers", *arguments]
    return subprocess.run(command, capture_output=True, env=env)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(project, command):
    result = project.run(command, "--help")
    assert (result.code, result.out.startswith(f"usage: skill-tiers {command}")) == (0, True)


def test_unknown_command_exits_2(project):
    result = project.run("trigegr")
    assert (result.code, "Did you mean 'trigger'?" in result.err) == (2, True)


@pytest.mark.parametrize("arguments", [["--jobs", "many"], ["nowhere"], []])
def test_invalid_input_is_reported_as_json(project, arguments):
    project.write("skill-tiers.yaml", "" if arguments else "strcit: true")
    result = project.run("check", *arguments, "--format=json")
    assert (result.code, result.json["outcome"]) == (2, "invalid")
    assert len(result.json["findings"]) == 1


def test_check_makes_one_report_of_three_tiers(project):
    project.skill()
    report = project.report("check")
    assert [tier["tier"] for tier in report["tiers"]] == ["lint", "scan", "trigger"]
    assert [skill["path"] for skill in report["skills"]] == ["skills/csv-table"]
    assert json.loads((project.root / ".skill-tiers/report.json").read_text()) == report


def test_output_directory_is_git_ignored(project):
    project.skill()
    project.commit()
    project.run("lint")
    assert project.git("status", "--porcelain").stdout == ""


@pytest.mark.promise(number=2)
def test_crash_exits_3(project, monkeypatch):
    project.skill()
    monkeypatch.setattr("skill_tiers.lint.run", lambda *_: 1 / 0)
    result = project.run("lint")
    assert (result.code, "Traceback" in result.err) == (3, False)
    assert "Traceback" in project.run("lint", "--verbose").err


def test_plugin_is_loaded_by_nox_but_not_by_check(project):
    project.skill()
    project.write("house.py", PLUGIN + "open('loaded', 'w').close()\n")
    project.write("skill-tiers.yaml", "plugins: [house.py]")
    assert "house.py was not loaded" in project.run("check").err
    assert not (project.root / "loaded").exists()
    assert "error[house-licence]: no licence" in project.nox("-s", "lint").out


def test_plugin_exception_is_located(project):
    project.skill()
    project.write("house.py", "import os\nos.nothing\n")
    project.write("skill-tiers.yaml", "plugins: [house.py]")
    result = project.run("scripts")
    assert (result.code, "house.py:2" in result.err) == (2, True)


def test_explain_documents_every_rule(project):
    listing = project.run("explain").out
    for name, rule in load_all_rules().items():
        assert rule.rationale.endswith(".")
        assert name in listing
    assert "Claude Code lists a skill" in project.run("explain", "name-matches-folder").out
    assert project.run("explain", "dead-lnik").code == 2


def test_c_locale_gives_same_findings(project, monkeypatch):
    project.skill(
        "a", "Convertit les tableaux.", "[表](résumé.md) [b](déjà.md)", at="mes compétences"
    )
    project.write("mes compétences/a/déjà.md", "Texte.")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for env in ({"LC_ALL": "C"}, ascii_only):
        report = json.loads(run_console_script("lint", "--json", env=env).stdout)
        assert report["findings"] == project.findings("lint")
    for name, value in ascii_only.items():
        monkeypatch.setenv(name, value)
    assert project.nox("-s", "lint", "--", "--json").json["findings"] == report["findings"]


@pytest.mark.promise(number=9)
def test_text_output_escapes_terminal_and_ci_commands(project):
    project.skill(body="\x1b[2J ##[error]x \u202e [a](gone.md)", at="::error::x\n::warning::y")
    out = project.run("lint", "--verbose").out
    assert "<U+001B>" in out
    assert not any(mark in out for mark in ("\x1b", "\u202e", "##["))
    assert not any(line.lstrip().startswith("::") for line in out.split("\n"))


def test_entry_points_add_rules_and_formats(project):
    project.skill()
    project.write(
        "../site/house.py",
        PLUGIN + "\ndef tally(report, settings):\n    return str(len(report.findings))\n",
    )
    project.write("../site/house-1.dist-info/METADATA", "Name: house\nVersion: 1\n")
    entry_points = "[skill_tiers.rule]\nhouse = house\n[skill_tiers.format]\ntally = house:tally\n"
    project.write("../site/house-1.dist-info/entry_points.txt", entry_points)
    env = {"PYTHONPATH": str(project.root.parent / "site")}
    completed = run_console_script("lint", "--select=house-licence", "--format=tally", env=env)
    assert (completed.returncode, completed.stdout) == (1, b"1")


@pytest.mark.filterwarnings("always")
def test_library_warning_is_shown_without_source(project, monkeypatch):
    project.skill()
    monkeypatch.setattr(
        "skill_tiers.lint.run", lambda *_: warnings.warn("old", stacklevel=1) or Report()
    )
    assert project.run("lint").err == "skill-tiers > old\n"


@pytest.mark.parametrize("format", ["text", "json"])
def test_main_writes_to_redirected_stdout(project, format):
    project.skill()
    with redirect_stdout(io.StringIO()) as out:
        code = project.run("lint", "--format", format).code
    assert (code, "passed" in out.getvalue()) == (0, True)
