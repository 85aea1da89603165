"""Find the bundled scripts and rehearsal commands that failed, and name missing dependencies."""

import re
from collections.abc import Iterator

from skill_tiers.checks.shell.calls import ShellCall, read_shell_calls
from skill_tiers.checks.shell.execution import (
    STACK_TRACE_PATTERN,
    explain_missing_start,
    find_launch_error,
    find_script_argument,
)
from skill_tiers.checks.shell.parsing import SimpleCommand
from skill_tiers.checks.skill_paths import SkillPathMatcher
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.transcript import Transcript

MAX_ERROR_CHARS = 200

_MISSING_DEPENDENCY_HINTS = {
    re.compile(r"No module named '?(\w+)"): (
        "the Python module {!r}: add its package to `sandbox.python_packages`"
    ),
    re.compile(r"Cannot find (?:module|package) '([\w@][^']*)'"): (
        "the Node.js package {!r}: set `sandbox.image` to an image that has it"
    ),
    re.compile(r"([\w.+-]+\.so[\d.]*): cannot open shared object file"): (
        "the library {!r}: add its Debian package to `sandbox.packages`"
    ),
    re.compile(
        r"(?:: ([\w.+-]+): command not found|: \d+: ([\w.+-]+): not found"
        r"|env: ['‘]?([\w.+-]+)['’]?: No such file"
        # Python's subprocess module reports a missing program as a missing file.
        r"|in _execute_child\n(?:.*\n){1,4}FileNotFoundError: .*: '([\w.+-]+)')"
    ): "the program {!r}: add its Debian package to `sandbox.packages`",
}
_EXCEPTION_PATTERN = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_SHELL_ERROR_PATTERN = re.compile(
    r"^.*: (?:line )?\d+: .*(?:not found|syntax error|unbound variable).*",
    re.MULTILINE | re.IGNORECASE,
)


def describe_script_failures(transcript: Transcript) -> tuple[str, ...]:
    """Return one message for each distinct failure of a script in an installed skill."""
    if not any("skills/" in command for command in transcript.commands):
        return ()
    return tuple(dict.fromkeys(_iter_script_failures(transcript)))


def describe_command_failure(transcript: Transcript) -> str | None:
    """Return a message for the first shell command that crashed or exited with an error."""
    for call in read_shell_calls(transcript):
        if call.exit_code or _has_crashed(call):
            return _format_failure(f"`{truncate_line(call.command_line, 80)}`", call)
    return next(_iter_script_failures(transcript), None)


def suggest_missing_dependency(output: str) -> str:
    """Return the setting that adds the dependency that `output` reports as missing, if any."""
    for pattern, hint in _MISSING_DEPENDENCY_HINTS.items():
        if match := pattern.search(output):
            return (
                f"The sandbox lacks {hint.format(match[match.lastindex or 1])} "
                "(outside Docker, install it on the machine)."
            )
    return ""


def _iter_script_failures(transcript: Transcript) -> Iterator[str]:
    matcher = SkillPathMatcher(())
    for call in read_shell_calls(transcript):
        for command in call.commands:
            if script := find_script_argument(command):
                for path in matcher.find_skill_files(command.resolve_path(script)):
                    if message := _describe_failure(call, command, script, path):
                        yield message


def _describe_failure(call: ShellCall, command: SimpleCommand, script: str, path: str) -> str:
    if error := find_launch_error(call, command, script):
        return f"{path} did not start: {error}. {suggest_missing_dependency(error)}".strip()
    if explain_missing_start(call, command, script):
        return ""
    is_last = command.sets_exit_code and command is call.commands[-1]
    is_named = script.rpartition("/")[2] in call.output
    has_failed = (is_last and call.exit_code) or (is_named and _has_crashed(call))
    return _format_failure(path, call) if has_failed else ""


def _has_crashed(call: ShellCall) -> bool:
    """Return whether the output has a stack trace or shell error that no command just displays."""
    if not (STACK_TRACE_PATTERN.search(call.output) or _SHELL_ERROR_PATTERN.search(call.output)):
        return False
    # A log analyzer prints other programs' traces, which do not name the command that ran.
    scripts = (find_script_argument(command) for command in call.commands)
    names = [script.rpartition("/")[2] for script in scripts if script]
    return bool(call.exit_code) or any(
        re.search(
            rf'(?<![\w.-]){re.escape(name)}(?:", line \d|: (?:line )?\d|:\d|: command not)',
            call.output,
        )
        for name in names
    )


def _format_failure(subject: str, call: ShellCall) -> str:
    errors = _EXCEPTION_PATTERN.findall(call.output) or _SHELL_ERROR_PATTERN.findall(call.output)
    cause = (errors or call.output.splitlines() or ["no output"])[-1]
    outcome = "crashed" if _has_crashed(call) else f"exited with code {call.exit_code}"
    hint = suggest_missing_dependency(call.output)
    return (
        f"{subject} {outcome}: {truncate_line(cause, MAX_ERROR_CHARS).rstrip('.')}. {hint}".strip()
    )
