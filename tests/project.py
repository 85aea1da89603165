"""A temporary repository of skills, run through the console script or nox."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from skill_tiers.catalog import load_catalog
from skill_tiers.settings import Settings

DESCRIPTION = "Converts CSV tables to Markdown. Use when the user wants a CSV file as a table."
BODY = "# Steps\n\nRead the file, then print each row between pipes.\n"


def require(available, description):
    """Skip the test unless `available`. In CI, where everything is installed, fail instead."""
    if not available:
        (pytest.fail if os.environ.get("SKILL_TIERS_REQUIRE_ALL") else pytest.skip)(
            f"needs {description}"
        )


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Project:
    root: Path
    capsys: object

    def write(self, name, content):
        """Write a file and return its path. Text is dedented, and non-bytes become JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2, ensure_ascii=False)
        if isinstance(content, str):
            content = textwrap.dedent(content).encode()
        path.write_bytes(content)
        return path

    def skill(self, name="csv-table", description=DESCRIPTION, body=BODY, *, extra="", at="skills"):
        """Write a skill and return its directory. `extra` is additional frontmatter."""
        frontmatter = f"name: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n"
        frontmatter += textwrap.dedent(extra).strip("\n") + "\n" if extra else ""
        text = f"---\n{frontmatter}---\n{textwrap.dedent(body)}"
        return self.write(f"{at}/{name}/SKILL.md", text.encode()).parent

    def settings(self, **fields):
        return Settings(root=self.root, output=self.root / ".skill-tiers", **fields)

    def catalog(self, **fields):
        return load_catalog(self.settings(**fields))

    def run(self, *arguments):
        """Run the console script in this process."""
        from skill_tiers.cli import main

        self.capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Result(code, *self.capsys.readouterr())

    def report(self, *arguments):
        return self.run(*arguments, "--format", "json").json

    def findings(self, *arguments, rule=None):
        findings = self.report(*arguments)["findings"]
        return [finding for finding in findings if rule in (None, finding["rule"])]

    def nox(self, *arguments, cwd=None):
        """Run nox in a subprocess."""
        if not (self.root / "noxfile.py").exists():
            self.write("noxfile.py", "import skill_tiers\n\nskill_tiers.register()\n")
        command = [sys.executable, "-m", "nox", *map(str, arguments)]
        completed = subprocess.run(
            command, cwd=cwd or self.root, capture_output=True, encoding="utf-8"
        )
        return Result(completed.returncode, completed.stdout, completed.stderr)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change")
