"""The tiers, run on our own skills, and the project's own sessions."""

import sys

import nox

import skill_tiers

skill_tiers.register()

own_session = nox.session(venv_backend="none", default=False, tags=["project"])


@own_session
def tests(session: nox.Session) -> None:
    """The everyday tests. `-- -m integration` runs those with real sandboxes and agents."""
    session.run(
        sys.executable, "-m", "pytest", "-n", "auto", "-m", "not integration", *session.posargs
    )


@own_session
def style(session: nox.Session) -> None:
    """ruff, the import layers, and whether the generated files are current."""
    session.run(sys.executable, "-m", "ruff", "check")
    session.run(sys.executable, "-m", "ruff", "format", "--check")
    session.run("lint-imports")
    session.run(sys.executable, "tools/generate.py", "--check")


@own_session
def types(session: nox.Session) -> None:
    """mypy --strict on the source."""
    session.run(sys.executable, "-m", "mypy", "--strict")


@own_session
def generate(session: nox.Session) -> None:
    """Write the rule and settings references and the JSON Schemas."""
    session.run(sys.executable, "tools/generate.py")


@own_session
def bench(session: nox.Session) -> None:
    """Time the commands through both doors. `-- --help` shows how to add peers."""
    session.run(sys.executable, "-m", "tools.bench", *session.posargs)
