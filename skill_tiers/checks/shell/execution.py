"""Decide from a shell call's syntax, output and exit code whether a script in it started."""

import posixpath
import re

from skill_tiers.checks.shell.calls import ShellCall
from skill_tiers.checks.shell.parsing import SHELL_PATTERN, Condition, SimpleCommand
from skill_tiers.core.formatting import truncate_line

STACK_TRACE_PATTERN = re.compile(
    r"^Traceback \(most recent call last\):|^ *File \".*\", line \d+"  # Python.
    r"|^ +at .*:\d+:\d+\)?(?: \{)?$"  # JavaScript.
    r"|^\S+:\d+:in [`']",  # Ruby.
    re.MULTILINE,
)
FILTER_PROGRAMS = frozenset(("head", "tail", "grep", "sort", "uniq", "tee", "cut", "jq", "sed"))
SILENT_PROGRAMS = frozenset(
    (
        *("cd", "pushd", "mkdir", "chmod", "cp", "mv", "rm", "touch", "set", "source", "sleep"),
        *("test", "[", ":", "true", "false", "exit"),
    )
)

_LAUNCHER_PATTERN = re.compile(
    r"(python|pypy|ruby|perl|php)[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|ts-node|npx|uvx?|pipx|poetry"
    r"|pwsh|Rscript|go|java|source|\.|env|exec|time|timeout|nohup|sudo|xargs|command"
)
_NON_LAUNCHERS = ("cat", "head", "tail", "grep", "ls", "chmod", "echo", "test", "wc", "stat")
# With one of these before the script, the launcher checks it, looks it up or ignores it.
_NO_RUN_OPTIONS = ("-c", "--check", "--version", "-V", "--help", "-h", "check", "lint", "fmt")
_NO_RUN_OPTIONS_BY_PROGRAM = {"bash": "-n", "sh": "-n", "zsh": "-n", "command": "-v", "php": "-l"}
_MODULES_THAT_RUN_SCRIPTS = ("pdb", "cProfile", "trace", "coverage")
# These report failure by exit code alone.
_PREDICATE_PROGRAMS = ("test", "[", "grep", "rg", "which", "command", "type", "cmp", "diff")
_EXEC_ERROR = (
    r"(?:No such file or directory|Permission denied|(?:command )?not found|[Ii]s a directory"
    r"|cannot execute.*|bad interpreter.*|Exec format error)$"
)
_OPEN_ERROR = (
    r"(?:can't open file|Cannot find module|Module not found|Can't open perl script|cannot open"
    r"|Can't open|Could not open input file:|Failed to spawn:|No such file or directory --)"
)
_ERROR_PATTERN = re.compile(
    r"\b(?:error|fatal|failed)\b|No such file|Permission denied|not found", re.IGNORECASE
)


def find_script_argument(command: SimpleCommand) -> str | None:
    """Return the word of `command` that names the program or script that it executes."""
    words = command.words
    for index, word in enumerate(words):
        name = posixpath.basename(word)
        if index and _disables_execution(words, index):
            return None
        is_option = index and (word.startswith("-") or re.match(r"\w+=", word))
        if is_option or _LAUNCHER_PATTERN.fullmatch(name):
            continue
        if not index or "/" in word or re.search(r"\.[a-zA-Z]+$", name) or word in _NON_LAUNCHERS:
            return word
    return words[-1] if len(words) == 2 else None


def explain_missing_start(call: ShellCall, command: SimpleCommand, script: str) -> str | None:
    """Return why there is no evidence that `command` started `script`, or None if there is."""
    if call.tool_call.result is None:
        return "the call has no result"
    if error := find_launch_error(call, command, script):
        return error
    outcomes = [_evaluate_condition(call, condition) for condition in command.conditions]
    if False in outcomes:
        return "the shell skipped it"
    if _appears_in_stack_trace(call, script) or (command.sets_exit_code and call.exit_code == 0):
        return None
    if (all(outcomes) and not command.hides_stderr) or _is_only_source_of_output(call, command):
        return None
    if all(outcomes):
        return "its errors were redirected, and neither output nor exit code shows that it started"
    return "it runs conditionally, and neither output nor exit code shows that it started"


def find_launch_error(call: ShellCall, command: SimpleCommand, script: str) -> str | None:
    """Return the line of output that says that `script` or its interpreter could not start."""
    output_names = (*map(posixpath.basename, command.words), "/usr/bin/env")
    if not any(name in call.output for name in output_names):  # A fast prefilter.
        return None
    launchers = command.words[: command.words.index(script)]
    name = rf"\S*(?<![\w.-]){re.escape(posixpath.basename(script))}"
    patterns = [rf"{_OPEN_ERROR} .*(?<![\w.-]){re.escape(posixpath.basename(script))}(?![\w.-])"]
    if not launchers:
        patterns.append(rf"^/usr/bin/env: .*{_EXEC_ERROR}")
    if all(_is_direct_launch_word(word) for word in launchers):
        patterns.append(rf"(?:^|[ /]){name}['’]?: (?:\S+: (?=bad interpreter))?{_EXEC_ERROR}")
    patterns += [rf"[ '‘]{re.escape(word)}['’]?: {_EXEC_ERROR}" for word in launchers]
    pattern = re.compile("|".join(patterns))
    lines = (line[:1000] for line in call.output.splitlines())
    return next((truncate_line(line, 200) for line in lines if pattern.search(line)), None)


def _is_direct_launch_word(word: str) -> bool:
    """Return whether `word` is a shell, `source`, a wrapper such as `env`, or an argument of one.

    After such words, the shell or the kernel opens the script and reports a failure to start it.
    """
    is_wrapper = word in ("source", ".", "env", "exec", "time", "timeout", "nohup", "sudo")
    return is_wrapper or bool(SHELL_PATTERN.fullmatch(word) or re.match(r"-|\d|\w+=", word))


def _disables_execution(words: tuple[str, ...], index: int) -> bool:
    previous, word = posixpath.basename(words[index - 1]), words[index]
    if previous == "-m":
        return word not in _MODULES_THAT_RUN_SCRIPTS
    return word in _NO_RUN_OPTIONS or _NO_RUN_OPTIONS_BY_PROGRAM.get(previous) == word


def _evaluate_condition(call: ShellCall, condition: Condition) -> bool | None:
    """Return whether `condition` held, or None if the call does not show it."""
    succeeded = _infer_success(call, condition.command) if condition.command else None
    return None if succeeded is None else succeeded == condition.succeeds


def _infer_success(call: ShellCall, command: SimpleCommand) -> bool | None:
    if command.program in ("true", ":", "exit", "false"):
        return command.program != "false"
    script = None if command.program in SILENT_PROGRAMS else find_script_argument(command)
    if script and find_launch_error(call, command, script):
        return False
    if command.hides_stderr or command.program in _PREDICATE_PROGRAMS:
        return None
    if command.program in SILENT_PROGRAMS | {"echo", "printf", "ls", "cat"}:
        # These print an error under their own name when they fail.
        return None if f"{command.program}: " in call.output else True
    return None if call.exit_code or _ERROR_PATTERN.search(call.output) else True


def _appears_in_stack_trace(call: ShellCall, script: str) -> bool:
    name = re.escape(posixpath.basename(script))
    return bool(re.search(rf'(?<![\w.-]){name}(?:", line |: line |: ?)\d', call.output))


def _is_only_source_of_output(call: ShellCall, command: SimpleCommand) -> bool:
    """Return whether the call printed something that no other command of it can have printed."""
    lines = {line.strip() for line in call.output.splitlines()} - {""}
    for other in call.commands:
        if other.program == "echo" and not any("$" in word for word in other.words):
            lines.discard(" ".join(other.words[1:]))
        elif other is not command and other.program not in SILENT_PROGRAMS | FILTER_PROGRAMS:
            return False
    return not command.hides_stdout and any(not _ERROR_PATTERN.search(line) for line in lines)
