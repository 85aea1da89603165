"""Rules for bundled scripts that cannot be read or parsed. No script is executed."""

import re
import symtable
import warnings
from collections.abc import Callable, Iterator
lazy import ast
lazy import shutil
lazy import subprocess

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location, Source
from skill_tiers.lint.file_index import MAX_SCRIPT_CHARS, SkillFileIndex
from skill_tiers.lint.registry import file_rule
from skill_tiers.rules import UNREADABLE_FILE
lazy from skill_tiers.documents.grammars import get_parser

_HELP = "Fix the syntax, and add a test that runs the script."
_TEMPLATE_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\{%|<[A-Za-z][\w-]+>")
_SHELL_TERMINATOR = re.compile(r"(?m)^(?:exit(?: \S+)?|exec [\"$/a-z].*)$")
"""An unconditional command after which the shell reads no more of its script."""


@file_rule("script-syntax", Severity.ERROR)
def check_script_syntax(index: SkillFileIndex) -> Iterator[Problem]:
    """A script that does not parse fails each time that the agent runs it.

    Python, shell and JavaScript are checked, under `scripts/` or wherever SKILL.md names them. It
    is an error only if the script's interpreter rejects it (`bash -n`, `node --check`), and a
    warning if that interpreter is not installed or the line has a template placeholder.
    """
    for source, language in index.scripts.values():
        if language in _ERROR_FINDERS:
            yield from _check_script(source, language)


@file_rule.implement_rule(UNREADABLE_FILE)
def check_unreadable_file(index: SkillFileIndex) -> Iterator[Problem]:
    yield from index.read_errors


def _check_script(source: Source, language: str) -> Iterator[Problem]:
    if source.encoding != "utf-8":
        message = f"the script is saved as {source.encoding.upper()}, which cannot be run"
        yield Problem(source.at(0), message, "Save it as UTF-8.")
    elif len(source.text) > MAX_SCRIPT_CHARS:
        message = f"the syntax was not checked: over the limit of {MAX_SCRIPT_CHARS:,} characters"
        help_text = "Move data out of the script. If it is generated, suppress this."
        yield Problem(Location(source.path), message, help_text, Severity.WARNING)
    elif error := _ERROR_FINDERS[language](source):
        location, cause, is_confirmed = error
        is_error = is_confirmed and not _TEMPLATE_PLACEHOLDER.search(location.excerpt)
        message = f"this is not valid {language}: {cause}"
        yield Problem(location, message, _HELP, None if is_error else Severity.WARNING)


type _ParseFailure = tuple[Location, str, bool]
"""The location, the cause, and whether the script's own interpreter reported it."""


def _find_python_error(source: Source) -> _ParseFailure | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            try:
                symtable.symtable(source.text, "script", "exec")  # Half the cost of `compile`.
            except SyntaxError:  # Notebooks and other hosts allow a top-level `await`.
                compile(source.text, "script", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        except SyntaxError as error:
            return source.at_line(error.lineno or 1, error.offset or 1, 1), error.msg, True
        except (ValueError, RecursionError, MemoryError) as error:
            return source.at(0), str(error) or "too complex", True
    return None


def _find_shell_error(source: Source) -> _ParseFailure | None:
    """Return the syntax error of `source`, unless the shell exits before it reads that line.

    A launcher or a self-extracting archive has other content after its last command.
    """
    commands = [["bash", "--norc", "-n", "-O", "extglob"]]
    pattern = r"line (\d+): (?!warning)(.*)"
    failure = _find_confirmed_error(source, "bash", commands, pattern)
    if failure and (terminator := _SHELL_TERMINATOR.search(source.text)):
        executed = Source(source.path, source.text[: terminator.end()])
        return failure if _find_confirmed_error(executed, "bash", commands, pattern) else None
    return failure


def _find_javascript_error(source: Source) -> _ParseFailure | None:
    commands = [["node", "--check", f"--input-type={kind}"] for kind in ("module", "commonjs")]
    pattern = r"(?s)\[stdin\]:(\d+).*?\nSyntaxError: ([^\n]*)"
    return _find_confirmed_error(source, "javascript", commands, pattern)


def _find_confirmed_error(
    source: Source, grammar: str, commands: list[list[str]], error_pattern: str
) -> _ParseFailure | None:
    """Return the syntax error of `source`, unless `grammar` or one of `commands` accepts it.

    The grammar is fast but rejects some valid scripts, so the interpreter decides if installed.
    `error_pattern` captures the line number and the cause from its stderr.
    """
    data = source.text.encode()
    node = get_parser(grammar).parse(data).root_node
    if not node.has_error:
        return None
    stderr = ""
    for name, *arguments in commands:
        if program := shutil.which(name):
            process = subprocess.run([program, *arguments], input=data, capture_output=True, env={})
            if not process.returncode:
                return None
            stderr += process.stderr.decode(errors="replace")
    if error := re.search(error_pattern, stderr):
        return source.at_line(int(error[1])), error[2], True
    while not node.is_error and (children := [c for c in node.children if c.has_error]):
        node = children[0]
    cause = f"{node.type!r} is missing" if node.is_missing else "unexpected syntax"
    return source.at(len(data[: node.start_byte].decode(errors="ignore")), 1), cause, False


_ERROR_FINDERS: dict[str, Callable[[Source], _ParseFailure | None]] = {
    "Python": _find_python_error,
    "shell": _find_shell_error,
    "JavaScript": _find_javascript_error,
}
