"""Checks on the shell commands that the agent ran, under any name of its shell tool."""

from pathlib import PurePosixPath

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.work import Work
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.regexes import search_pattern
lazy from skill_tiers.checks.shell.calls import read_shell_calls
lazy from skill_tiers.checks.shell.execution import explain_missing_start, find_script_argument


def check_command_ran(
    work: Work, value: str = "", pattern: str = "", flags: str = ""
) -> CheckResult:
    for command in work.commands:
        if search_pattern(pattern, command, flags) if pattern else value in command:
            return _make_match_result(command)
    return _make_no_match_result(work)


def check_command_not_ran(work: Work, **args: str) -> CheckResult:
    return check_command_ran(work, **args).negate()


def check_script_ran(work: Work, script: str) -> CheckResult:
    """Pass if a command executes `script` and its result shows that the script started."""
    failure = None
    for call in read_shell_calls(work.transcript) if work.commands else ():
        for command in call.commands:
            path = find_script_argument(command)
            if path and _is_same_script(path, script):
                if not (reason := explain_missing_start(call, command, path)):
                    return _make_match_result(call.command_line)
                command_line = truncate_line(call.command_line, 200)
                failure = CheckResult(False, f"`{command_line}` did not run {script}: {reason}")
    return failure or _make_no_match_result(work)


def _is_same_script(path: str, script: str) -> bool:
    """Return whether the shorter path is a suffix of the longer. After `cd`, `path` is shorter."""
    actual, expected = PurePosixPath(path).parts, PurePosixPath(script).parts
    part_count = min(len(actual), len(expected))
    return part_count > 0 and actual[-part_count:] == expected[-part_count:]


def _make_match_result(command: str) -> CheckResult:
    return CheckResult(True, f"the agent ran `{truncate_line(command, 200)}`")


def _make_no_match_result(work: Work) -> CheckResult:
    if not work.commands:
        return CheckResult(False, "the agent ran no command")
    commands = format_list((f"`{truncate_line(each, 60)}`" for each in work.commands), max_items=4)
    total = format_count(len(work.commands), "command")
    return CheckResult(False, f"none of {total} matches: {commands}")
