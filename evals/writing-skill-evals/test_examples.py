"""What the skill tells an agent to write must be what skill-tiers accepts."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SKILL = HERE.parents[1] / "agent_skills/writing-skill-evals"


@pytest.fixture
def lint(tmp_path):
    shutil.copytree(HERE / "files/unit-converter", tmp_path / "skills/unit-converter")
    tests = tmp_path / "evals/unit-converter"
    tests.mkdir(parents=True)

    def rules_broken_by(name, text):
        (tests / name).write_text(text.replace("SKILL", "unit-converter"), encoding="utf-8")
        command = [sys.executable, "-m", "skill_tiers", "lint", "--format", "json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        findings = json.loads(done.stdout)["findings"]
        return {finding["rule"] for finding in findings if finding["path"].startswith("evals/")}

    return rules_broken_by


@pytest.mark.parametrize("name", ["evals.json", "triggers.json"])
def test_a_template_fails_until_it_is_filled(lint, name):
    template = (SKILL / "assets" / name).read_text(encoding="utf-8")
    assert lint(name, template) == {"eval-unfilled"}
    assert lint(name, template.replace("TODO: ", "")) == set()


def test_every_check_in_the_reference_is_valid(lint):
    page = (SKILL / "references/checks.md").read_text(encoding="utf-8")
    checks = json.loads(re.search(r"```json(.*?)```", page, re.DOTALL)[1])
    assert lint("evals.json", json.dumps([{"prompt": "Convert it.", "checks": checks}])) == set()
