"""Pair each shell command in a transcript with the output and exit code that the agent received."""

import json
import re
import shlex
from dataclasses import dataclass

from skill_tiers.checks.shell.parsing import ShellParser, SimpleCommand
from skill_tiers.core.transcript import ToolCall, Transcript

# How the supported agents report an exit code. Most omit a code of 0.
_EXIT_CODE_PATTERN = re.compile(
    r"^(?:\[exit code |Exit [Cc]ode:? |(?:Process|Command) exited with code "
    r"|<.*(?:exited|completed) with exit code )(-?\d+)[\]>]?$",
    re.MULTILINE,
)
# The result object of Codex's shell tool, when code prints it whole.
_RESULT_OBJECT_PATTERN = re.compile(
    r'^\{[^\n{]*"exit_code":(-?\d+),[^\n{]*?'
    r'"output":("(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*+")\}$',
    re.MULTILINE,
)
# What agents add around a command's own output.
_WRAPPER_PATTERN = re.compile(
    r"^(?:(?:Chunk ID|Wall time|Original token count|Process Group PGID)\b.*"
    r"|Script completed|Output: ?|</?untrusted_context>)"
    r"|\((?:no output|empty|Bash completed with no output)\)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ShellCall:
    """A tool call that ran one or more command lines."""

    tool_call: ToolCall
    command_line: str
    commands: list[SimpleCommand]
    output: str
    exit_code: int | None
    """None if the result does not show it."""


def read_shell_calls(transcript: Transcript) -> list[ShellCall]:
    """Return a `ShellCall` for each of `transcript.commands`, in order."""
    tool_calls, parser = transcript.tool_calls, ShellParser()
    shell_calls, start_index = [], 0
    for command_line in transcript.commands:
        for index in range(start_index, len(tool_calls)):
            call = tool_calls[index]
            is_argument = _has_argument(call, command_line)
            if is_argument or _has_code_literal(call, command_line):
                start_index = index + is_argument  # One piece of code can run several commands.
                commands = parser.parse_command_line(command_line)
                # Code decides for itself whether to print an exit code.
                omits_zero = is_argument and transcript.reports_exit_codes
                output, exit_code = _parse_result(call.result, 0 if omits_zero else None)
                shell_calls.append(ShellCall(call, command_line, commands, output, exit_code))
                break
    return shell_calls


def _has_argument(call: ToolCall, command_line: str) -> bool:
    return any(
        (shlex.join(map(str, value)) if isinstance(value, list) else value) == command_line
        for value in call.arguments.values()
    )


def _has_code_literal(call: ToolCall, command_line: str) -> bool:
    """Return whether `call` is JavaScript that passes `command_line` to a tool, as in Codex."""
    return any(
        _strip_escapes(command_line) in _strip_escapes(code)
        for code in call.arguments.values()
        if isinstance(code, str) and "tools." in code
    )


def _strip_escapes(text: str) -> str:
    return re.sub(r"\\[ntr]|\\u\w{4}|\W", "", text, flags=re.ASCII)


def _parse_result(result: str | None, default_exit_code: int | None) -> tuple[str, int | None]:
    """Return the command's output without the agent's wrapper, and its exit code."""
    if result is None:
        return "", None
    result = _RESULT_OBJECT_PATTERN.sub(
        lambda match: f"{json.loads(match[2], strict=False)}\n[exit code {match[1]}]", result
    )
    exit_codes = _EXIT_CODE_PATTERN.findall(result)
    output = _WRAPPER_PATTERN.sub("", _EXIT_CODE_PATTERN.sub("", result))
    return output.strip(), int(exit_codes[-1][:9]) if exit_codes else default_exit_code
