"""The tiers, and the commands that improve a skill, as nox sessions."""

import atexit
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import nox
import nox.registry
from nox.command import CommandFailed

from skill_tiers.commands import (
    SESSIONS,
    TIERS,
    CommandRunner,
    format_command_help,
    restart_unless_utf8,
)
from skill_tiers.core.errors import Outcome

# Plain `nox` and `nox -t skills` run the other tiers. Tags do not depend on the prefix.
_OPT_IN_TIER_TAGS = {"portability": ["skills-sandboxed"], "behavioral": ["skills-paid"]}


def register(*, prefix: str = "", only: Iterable[str] | None = None) -> None:
    """Register a nox session for each command in `only`, with `prefix` before its name.

    By default these are the tiers, and each other session whose name the noxfile has not taken.
    """
    if not any(argument.startswith(("-f", "--noxfile")) for argument in sys.argv):
        restart_unless_utf8()  # After -f, nox has changed the working directory.
    if only is None:
        only = [each for each in SESSIONS if each in TIERS or not _is_registered(prefix + each)]
    for command in [only] if isinstance(only, str) else only:
        name = prefix + command
        if command not in SESSIONS:
            raise ValueError(f"{command!r} is not one of the sessions {', '.join(SESSIONS)}.")
        if _is_registered(name):
            raise ValueError(
                f"This noxfile already has a session named {name!r}. "
                'Call skill_tiers.register(prefix="skills-").'
            )
        tags = _OPT_IN_TIER_TAGS.get(command, ["skills"]) if command in TIERS else []
        register_session = nox.session(
            name=name, venv_backend="none", default="skills" in tags, tags=tags
        )
        register_session(_build_session_function(command, name))


def _is_registered(session_name: str) -> bool:
    return session_name in nox.registry.get()


def _build_session_function(command: str, name: str) -> Callable[[nox.Session], None]:
    def run_session(session: nox.Session) -> None:
        if {"-h", "--help"} & {*session.posargs}:
            print(format_command_help(command, f"nox -s {name} --"))
            return
        runner = _get_shared_runner(tuple(session.posargs), session.invoked_from)
        outcome = runner.execute(command)
        if outcome is Outcome.FAILED:
            raise CommandFailed  # nox would report session.error() as "aborted".
        if outcome is not Outcome.PASSED:
            raise SystemExit(outcome.exit_code)  # nox itself can only exit 1.

    summary = SESSIONS[command].summary
    run_session.__doc__ = f"{summary}\n\n`nox -s {name} -- --help` shows the options."
    return run_session


@cache
def _get_shared_runner(arguments: tuple[str, ...], invoked_from: str) -> CommandRunner:
    """Return the one runner of this nox invocation, whose sessions share a catalog and a report.

    nox has already changed the working directory to the project's root.
    """
    runner = CommandRunner(
        arguments, Path.cwd().resolve(), Path(invoked_from).resolve(), trusts_project=True
    )
    atexit.register(runner.close)  # nox has no hook after its last session.
    return runner
