"""Rules for bundled scripts that parse but cannot start. No script is executed."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.catalog import git
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.lint.file_index import BundledScript, SkillFileIndex
from skill_tiers.lint.markdown import SHELL_LANGUAGES, find_code_block_at
from skill_tiers.lint.mentions import CONTEXT_CHARS, MentionKind, classify_mention
from skill_tiers.lint.path_search import SKILL_DIRECTORY_VARIABLE
from skill_tiers.lint.registry import file_rule
from skill_tiers.lint.shell_commands import iter_hook_commands

_DIRECTORY = (
    rf"""["']?(?P<directory>\./|(?:{SKILL_DIRECTORY_VARIABLE})"?/|[$~][\w${{}}./"-]*/)?\Z"""
)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s(`"'])*"""
_BLOCK_COMMAND_PREFIX = re.compile(
    rf"(?:(?<!\\)\n[ \t]*(?:\$ )?|[|;&] +|\$\()(?:\w+={_VALUE} +)*{_DIRECTORY}"
)
_INLINE_COMMAND_PREFIX = re.compile(rf"(?P<load>!)?`{_DIRECTORY}")
_ARGUMENTS = re.compile(r"""["']? +[-<\[$"'\w.]""")
_END_OF_WORD = re.compile(r"""[\s`"');|]|\Z""")
_BUILD_DIRECTORIES = {"node_modules", "dist", "build", "generated"}


@file_rule("script-line-endings", Severity.ERROR)
def check_script_line_endings(index: SkillFileIndex) -> Iterator[Problem]:
    """On Linux and macOS, a carriage return breaks a shebang and most lines of a shell script.

    Scripts in other languages are reported only if SKILL.md runs them directly. Line endings that
    git converted at checkout are not reported.
    """
    for name, script in index.scripts.items():
        if not script.source.has_crlf:
            continue
        severity = Severity.ERROR if script.language == "shell" else None
        if not severity and script.source.text.startswith("#!"):
            call = _find_direct_call(index, name)
            severity = call[1] if call else None
        if severity and not git.is_committed_with_lf(script.source.path):
            yield Problem(
                script.source.at(0),
                "the script has CRLF line endings, so it cannot run on Linux or macOS",
                "Save it with LF, and keep it so with `eol=lf` in .gitattributes.",
                severity,
            )


@file_rule("script-not-executable", Severity.ERROR, fold_from=5)
def check_script_not_executable(index: SkillFileIndex) -> Iterator[Problem]:
    """A script that is run with no interpreter before it needs the executable bit and a shebang.

    It is an error in a shell code block, a hook or a load-time command, and after `./`. Other
    inline code is a warning or a note, since an agent may add the interpreter.
    """
    for name, script in index.scripts.items():
        if not (call := _find_direct_call(index, name)):
            continue
        location, severity = call
        if cause := _find_exec_error(index, script):
            yield Problem(
                location,
                f"{name} is run directly, but {cause[0]}",
                f"{cause[1]}, or put the interpreter before it.",
                severity,
            )


@file_rule("script-missing-import", Severity.ERROR)
def check_script_missing_import(index: SkillFileIndex) -> Iterator[Problem]:
    """A script that imports a local file which is not there stops before it does any work.

    This covers relative imports in JavaScript, TypeScript and Python, and `source` in shell. It is
    a warning if SKILL.md does not name the script, which may be a template, or if the path leads
    into a build directory.
    """
    for name, imports in index.unbundled_imports.items():
        for each in imports:
            if not each.exists:
                is_built = not _BUILD_DIRECTORIES.isdisjoint(each.specifier.split("/"))
                is_certain = name in index.skill.body and "/" in name and not is_built
                yield Problem(
                    each.location,
                    f"the script imports {each.specifier}, which does not exist",
                    "Add the file, or fix the path.",
                    None if is_certain else Severity.WARNING,
                )


def _find_direct_call(index: SkillFileIndex, name: str) -> tuple[Location, Severity] | None:
    """Return where SKILL.md runs the script `name` as a program, and how certain that is."""
    skill = index.skill
    text, call = skill.source.text, None
    if name not in text:
        return None
    for command in iter_hook_commands(skill):
        if any(f"/{words[0]}".endswith(f"/{name}") for words in command.split_simple_commands()):
            return command.location, Severity.ERROR
    start = skill.body_offset
    while (start := text.find(name, start + 1)) >= 0:
        if severity := _rate_call(index, start, start + len(name)):
            if severity is Severity.ERROR:
                return skill.source.at(start, len(name)), severity
            call = call or (skill.source.at(start, len(name)), severity)
    return call


def _rate_call(index: SkillFileIndex, start: int, end: int) -> Severity | None:
    """Return a severity if the path at `start:end` in SKILL.md is the first word of a command."""
    source = index.skill.source
    text, earliest = source.text, max(start - CONTEXT_CHARS, 0)
    if not _END_OF_WORD.match(text, end):
        return None
    line_start = max(text.rfind("\n", earliest, start), earliest)
    has_arguments = _ARGUMENTS.match(text, end)
    if prefix := _INLINE_COMMAND_PREFIX.search(text, line_start, start):
        is_command = has_arguments or (
            prefix["directory"] == "./"
            and classify_mention(text, prefix.start() + 1, end) is MentionKind.COMMAND
        )
        if prefix["load"] or (is_command and prefix["directory"] == "./"):
            return Severity.ERROR
        if not is_command:
            return None
        # Prose often shortens `python scripts/a.py --all` to `scripts/a.py --all`.
        is_abbreviated = not prefix["directory"] and not text.endswith(".sh", 0, end)
        return Severity.NOTE if is_abbreviated else Severity.WARNING
    prefix = _BLOCK_COMMAND_PREFIX.search(text, line_start, start)
    if prefix and (block := find_code_block_at(source, start)) and block.label in SHELL_LANGUAGES:
        # A block with no language may be a list of files.
        return Severity.ERROR if block.label or prefix["directory"] == "./" else None
    return None


def _find_exec_error(index: SkillFileIndex, script: BundledScript) -> tuple[str, str] | None:
    """Return why the operating system cannot execute `script`, and the fix."""
    source = script.source
    if source.has_bom:
        return "a byte order mark hides its shebang", "Save it without one"
    if script.language != "shell" and not source.text.startswith("#!"):
        return "it has no shebang", "Add a `#!` line"
    if "chmod" not in index.skill.body and not _is_executable(source.path):
        return "it is not executable", "Run `git add --chmod=+x` and `chmod +x` on it"
    return None


def _is_executable(path: Path) -> bool:
    """Return whether `path` has the executable bit. On Windows only git records one."""
    if os.name == "nt":
        return git.get_index_mode(path) in (git.EXECUTABLE_MODE, None)
    return bool(path.stat().st_mode & stat.S_IXUSR)
