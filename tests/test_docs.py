"""The docs' commands work, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.test_init import SKILLS, replace_placeholders
from tests.project import require

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def read_code_blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


def read_shell_commands(page):
    return [line for block in read_code_blocks(page, "sh") for line in block.splitlines()]


def run_shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "NOX_SCRIPT_MODE": "none"}
    return subprocess.run(command, shell=True, env=env, capture_output=True, text=True)


@pytest.mark.integration
def test_readme_commands_succeed(project):
    """.ci/run calls the bootstrap script itself, and its test command is running now."""
    require(shutil.which("bwrap") or shutil.which("docker"), "bubblewrap or Docker")
    for name in ("agent_skills", "evals"):
        shutil.copytree(ROOT / name, project.root / name)
    project.write("noxfile.py", "import skill_tiers\n\nskill_tiers.register()\n")
    for command in read_shell_commands("README.md"):
        if "-s tests" in command:
            assert command.partition("#")[0].strip() in (ROOT / ".ci/run").read_text()
        elif not command.startswith("uv pip install"):  # tests/test_packaging.py installs it.
            completed = run_shell(command.replace("python3 tools/run_nox.py", "nox"))
            assert completed.returncode == 0, completed


def test_the_readme_shows_real_output(project):
    project.skill(
        "release-notes", body="# Release notes\n\nFollow [the style guide](references/style.md).\n"
    )
    project.write("skills/release-notes/references/styles.md", "Be brief.\n")
    project.write("evals/release-notes/triggers.json", [{"query": "a", "should_trigger": True}])
    assert project.run("lint").out == read_code_blocks("README.md", "text")[0]


@pytest.mark.integration
def test_getting_started_commands_succeed(project):
    description, prompts = SKILLS["csv-table"]
    project.skill("csv-table", description)
    for command in read_shell_commands("docs/getting-started.md"):
        completed = run_shell(command)
        assert completed.returncode == 0, completed
        if command == "skill-tiers init csv-table":
            replace_placeholders(project.root / "evals/csv-table/triggers.json", prompts)
            replace_placeholders(
                project.root / "evals/csv-table/evals.json", [prompts[0], "file_exists: out.md"]
            )
    assert (project.root / "report.html").exists()


def test_extending_examples_work(project):
    project.skill()
    project.write("skill-tiers.yaml", read_code_blocks("docs/extending.md", "yaml")[0])
    project.write(
        "tools/house_rules.py", "\n".join(read_code_blocks("docs/extending.md", "python"))
    )
    result = project.nox("-s", "lint", "--", "--select=house-licence", "--format=count")
    assert (result.code, result.out) == (1, "1 findings\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
