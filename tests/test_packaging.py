"""The library as its users get it: installed outside the checkout, or through a CI file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.project import require

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[1]
WORKFLOWS = [
    ROOT / ".github/workflows/skills.yml",
    ROOT / "skill_tiers/commands/init/templates/workflow.yml",
]
UV = [sys.executable, "-m", "uv"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


def succeed(*command, **options):
    code, output = call(*command, **options)
    assert code == 0, output
    return output


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A git repository of the working tree, so that what is not yet committed is tested too."""
    copy = tmp_path_factory.mktemp("library")
    shutil.copytree(
        ROOT / "skill_tiers", copy / "skill_tiers", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]):
        succeed("git", *arguments, cwd=copy)
    return copy


@pytest.fixture(autouse=True)
def pinned(monkeypatch):
    for installer in ("UV", "PIP"):
        monkeypatch.setenv(f"{installer}_CONSTRAINT", str(ROOT / "constraints.txt"))


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_installs_outside_the_checkout_and_init_installs_it_again(project, library, form):
    for name in ("agent_skills", "evals"):
        shutil.copytree(ROOT / name, project.root / name)
    source, programs = f"git+{library.as_uri()}", project.root / "../env/bin"
    if form == "wheel":
        succeed(*UV, "build", "--wheel", "--out-dir", project.root / "../dist", library)
        [source] = (project.root / "../dist").glob("*.whl")
    succeed(*UV, "venv", "--python", sys.executable, programs.parent)
    succeed(*UV, "pip", "install", "--python", programs / "python", source)

    assert "trigger: passed" in succeed(programs / "skill-tiers", "check", "--html", "report.html")
    succeed(programs / "skill-tiers", "init")
    # As on a colleague's clone: this nox has only the header to go by.
    assert "scripts: passed" in succeed(*UV, "tool", "run", "--python", sys.executable, "nox")


def test_pre_commit_hooks_check_commit_that_only_deletes_linked_file(project, library, monkeypatch):
    """pre-commit installs the library itself; to save minutes, the dependencies are ours."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(project.root / "../pre-commit"))
    monkeypatch.setenv("PIP_NO_DEPS", "1")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # pip reads this one backwards.
    monkeypatch.setenv("PYTHONPATH", str(Path(pytest.__file__).parents[1]))
    project.skill(body="[a](gone.md)")
    linked_file = project.write("skills/csv-table/gone.md", "Notes.\n")
    project.commit()
    project.git("rm", linked_file)
    code, output = call(sys.executable, "-m", "pre_commit", "try-repo", library)
    verdicts = [
        line.rpartition(".")[2] for line in output.split("\n") if line.startswith("skill-tiers ")
    ]
    assert (code, verdicts) == (1, ["Failed", "Passed", "Passed"]), output
    assert "error[dead-link]" in output


def test_the_workflows_pass_actionlint():
    require(shutil.which("actionlint"), "actionlint on PATH")
    assert call("actionlint", *WORKFLOWS, cwd=ROOT) == (0, "")


@pytest.mark.promise(number=9)
def test_the_action_takes_its_inputs_as_words_and_never_as_shell(project):
    steps = yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"]
    jobs = [job for path in WORKFLOWS for job in yaml.safe_load(path.read_bytes())["jobs"].values()]
    every_step = steps + [step for job in jobs for step in job["steps"]]
    assert not [step for step in every_step if "${{" in step.get("run", "")]

    project.skill(body="[a](gone.md)", at="$(touch pasted) skills")
    (project.root / "../skill-tiers").symlink_to(sys.prefix)
    env = {
        "COMMAND": "lint",
        "ARGUMENTS": "$(touch pasted) skills\n--strict\n",
        "RUNNER_TEMP": str(project.root.parent),
        "RUNNER_OS": "Linux",
        "NEW_SINCE": "",
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    code, output = call("bash", "-eo", "pipefail", "-c", steps[-1]["run"], env=os.environ | env)
    assert (code, "::error file=$(touch pasted) skills/" in output) == (1, True)
    assert "dead-link" in (project.root / "summary.md").read_text("utf-8")
    assert not (project.root / "pasted").exists()


def test_action_fetches_history_and_passes_old_findings(project, tmp_path_factory):
    project.skill(body="[a](references/gone.md)")
    project.commit()
    project.git("switch", "--create", "topic")
    project.skill(body="Edited. [a](references/gone.md)")
    project.commit()
    project.git("switch", "main")
    project.skill()
    project.commit()
    runner = tmp_path_factory.mktemp("runner")
    (runner / "skill-tiers").symlink_to(sys.prefix)
    succeed("git", "clone", "--depth=1", "--branch=topic", project.root.as_uri(), runner / "clone")
    env = os.environ | {
        "COMMAND": "check",
        "NEW_SINCE": "origin/main",
        "RUNNER_TEMP": str(runner),
        "GITHUB_SERVER_URL": "https://github.invalid",
        "GITHUB_STEP_SUMMARY": str(runner / "summary.md"),
    }
    for step in yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"][-2:]:
        succeed("bash", "-eo", "pipefail", "-c", step["run"], env=env, cwd=runner / "clone")
    assert "0 new, 0 fixed" in (runner / "summary.md").read_text("utf-8")
