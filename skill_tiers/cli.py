"""The console script."""

import sys
from collections.abc import Sequence
from pathlib import Path
lazy from importlib.metadata import version

from skill_tiers.commands import (
    COMMANDS,
    CommandRunner,
    format_command_help,
    format_overview,
    restart_unless_utf8,
)
from skill_tiers.core.errors import Outcome
from skill_tiers.core.formatting import format_suggestion

_INTERRUPTED_EXIT_CODE = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (by default, `sys.argv`) and return its exit code."""
    restart_unless_utf8()
    name, *command_arguments = list(sys.argv[1:] if arguments is None else arguments) or [""]
    if name in ("-h", "--help", "help"):
        print(format_overview(), end="")
    elif name == "--version":
        print(f"skill-tiers {version('skill-tiers')}")
    elif name not in COMMANDS:
        message = f"error: there is no command {name!r}. {format_suggestion(name, COMMANDS)}\n\n"
        print(message if name else "", format_overview(), sep="", end="", file=sys.stderr)
        return Outcome.INVALID.exit_code
    elif {"-h", "--help"} & {*command_arguments}:
        print(format_command_help(name, f"skill-tiers {name}"), end="")
    else:
        return _run_command(name, command_arguments)
    return Outcome.PASSED.exit_code


def _run_command(name: str, arguments: Sequence[str]) -> int:
    working_directory = Path.cwd().resolve()
    runner = CommandRunner(arguments, root=working_directory, invoked_from=working_directory)
    try:
        outcome = runner.execute(name)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED_EXIT_CODE
    runner.close()
    return outcome.exit_code
