"""Rules for what Claude Code runs, rewrites or refuses when a skill is loaded."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from skill_tiers.catalog import Catalog
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.skill import Skill
from skill_tiers.lint.file_index import SkillFileIndex
from skill_tiers.lint.markdown import find_code_block_at
from skill_tiers.lint.mentions import CONTEXT_CHARS, get_sentence_prefix
from skill_tiers.lint.registry import catalog_rule, file_rule, rule
from skill_tiers.lint.shell_commands import ShellCommand, iter_hook_commands, iter_load_commands

_POSITIONAL_ARGUMENT = re.compile(
    r"\$(?<![^\\]\\\$)(?<![A-Z]\$)\d(?!\w|\.\d|,\d{3}(?!\d))", re.ASCII
)
_SIMPLE_AWK_PREFIX = re.compile(r"awk(?: +-F *\S+)? +'\{ *print *(?:\$\d+[ ,]*)*\Z")
_SIMPLE_AWK_SUFFIX = re.compile(r"(?:[ ,]*\$\d+)* *\}'")
_LITERAL_CONTEXT = re.compile(
    r"(?i:\b(?:awk|sed|perl|replace|where|values|costs?|prices?|fees?|per|million|billion)\b)"
    r"|\w\(\) *\{|\blocal \w+=|\$\d(?:\d|[.,]\d|/(?:mo|month|day|year|user|seat|hour)\b)"
)
"""Marks a line in which `$1` is a price, or belongs to another language."""

_READ_ONLY_PROGRAM = re.compile(
    r"\[\[?|basename|cat|cd|cut|date|df|diff|dirname|du|echo|false|file|find|grep|head|hostname|id"
    r"|jq|ls|printf|pwd|readlink|realpath|rg|sed|sleep|sort|stat|tail|test|tr|tree|true|type|uname"
    r"|uniq|wc|which|whoami"
)
_READ_ONLY_GIT_COMMAND = re.compile(
    r"blame|branch|config|describe|diff|for-each-ref|grep|log|ls-files|merge-base|reflog|remote"
    r"|rev-list|rev-parse|shortlog|show|stash|status|tag|worktree"
)
_BASH_PERMISSION = re.compile(r"\bBash\b(?:\(((?:[^()]|\([^()]*\))*)\))?")
_SKILL_DIRECTORY = re.compile(r"\$(?:CLAUDE_SKILL_DIR\b|\{CLAUDE_SKILL_DIR\})")
_PLUGIN_PATH = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\}?/([\w./-]+)")

_MAX_PREFILTER_NAMES = 100
"""With more, searching for each name costs more than `_SKILL_CALL`."""
_SKILL_CALL = re.compile(
    r"""\bSkill\(\s*(?:skill\s*[:=]\s*)?["']?/?(?:[\w-]+:)?(?P<tool>[\w-]+)"""
    r"""|\b(?i:invoke|call|use|load|activate|run|delegate to)(?: the)? [`*"']*/?(?:[\w-]+:)?"""
    r"""(?P<prose>[\w-]+)[`*"']*(?= skill\b| (?:with|via|using|through) the \W*Skill\W* tool)"""
    r"""|\b(?i:invoke|call)(?: the)?(?: skill)? (?:\**`/?|/)(?:[\w-]+:)?"""
    r"""(?!Skill\b)(?P<quoted>[\w-]+)"""
    r"""|\bSkill\W* tool\W[^.\n`"]{0,40}[`"]/?(?:[\w-]+:)?(?P<argument>[\w-]+)"""
)
_NOT_A_MODEL_CALL = re.compile(
    r"(?i)\b(?:user|human|they|suggest|recommend|tell|ask|offer|not|never|cannot)s?\b|n['’]t\b"
)


@rule("argument-substitution", Severity.WARNING, fold_from=5)
def check_argument_substitution(skill: Skill) -> Iterator[Problem]:
    """Claude Code replaces `$0` to `$9` in the body with words of the arguments, even in code.

    It leaves `$10`, `$1.50`, `US$1` and a `$1` after a backslash alone. If the skill declares
    arguments, only a price, or a parameter of awk, sed, SQL or a shell function, is reported.
    """
    text = skill.source.text
    matches = [
        match
        for match in _POSITIONAL_ARGUMENT.finditer(text, skill.body_offset)
        if not _is_simple_awk_field(match)
    ]
    if matches and ({"argument-hint", "arguments"} & skill.fields.keys() or "$ARGUMENTS" in text):
        matches = [match for match in matches if _LITERAL_CONTEXT.search(_get_line(match))]
    if matches:
        first, other_count = matches[0], len(matches) - 1
        yield Problem(
            skill.source.at(first.start(), 2),
            f"Claude Code replaces {first[0]} with word {int(first[0][1]) + 1} of the arguments",
            f"Write \\{first[0]}, or move the text to another file. "
            "If it stands for an argument, add `argument-hint`.",
            details=(f"{format_count(other_count, 'more occurrence')} here",) * bool(other_count),
        )


@file_rule("load-command", Severity.WARNING)
def check_load_command(index: SkillFileIndex) -> Iterator[Problem]:
    """Claude Code runs each load-time command first, and loads no skill whose command fails.

    A command is an exclamation mark before inline code, even in a code block. One that is not
    read-only needs an entry in `allowed-tools` or in the user's own permissions. It starts in the
    user's project, so a relative path to a bundled file is not found.
    """
    for command in iter_load_commands(index.skill):
        if path := _find_relative_bundled_path(index, command):
            yield Problem(
                command.location,
                f"Claude Code runs this in the user's project at load, where {path} is not found",
                f"Write ${{CLAUDE_SKILL_DIR}}/{path}.",
            )
        elif denied := _find_denied_command(index.skill, command):
            yield Problem(
                command.location,
                f"Claude Code runs {truncate_line(command.text, 60)!r} at load, "
                "and refuses the skill since allowed-tools does not allow it",
                f"Add `Bash({denied[0]} *)` to allowed-tools. "
                "If this is an example, put a backslash before the exclamation mark.",
            )


@file_rule("hook-command", Severity.ERROR)
def check_hook_command(index: SkillFileIndex) -> Iterator[Problem]:
    """A hook whose command is not found never runs, and Claude Code carries on without it.

    Hooks start in the user's project, with CLAUDE_SKILL_DIR unset. CLAUDE_PLUGIN_ROOT is the
    directory of the skill's plugin or, without a plugin, of the skill.
    """
    help_text = "Start the path with ${CLAUDE_PLUGIN_ROOT}: the plugin's directory, or the skill's."
    for command in iter_hook_commands(index.skill):
        # The author of a command with a fallback may know that the first path can be missing.
        severity = Severity.WARNING if re.search(r"\|\||\bif\b|:-", command.text) else None
        if _SKILL_DIRECTORY.search(command.text):
            message = "CLAUDE_SKILL_DIR is empty in a hook, so this command is not found"
            yield Problem(command.location, message, help_text, severity)
        elif path := _find_relative_bundled_path(index, command):
            message = f"a hook starts in the user's project, where {path} is not found"
            yield Problem(command.location, message, help_text, severity)
        for path in _PLUGIN_PATH.findall(command.text):
            root = index.plugin_root or index.skill.folder
            if not os.path.exists(root / path) and (
                index.plugin_root or not index.find_in_ancestors(path)
            ):
                owner = "plugin" if index.plugin_root else "skill"
                message = f"the hook's {path} is not in the {owner}'s directory"
                is_certain = "." in path[1:] and not index.exists(path)
                yield Problem(
                    command.location,
                    message,
                    "Add the file, or fix the path.",
                    severity if is_certain else Severity.WARNING,
                )


@catalog_rule("calls-hidden-skill", Severity.WARNING)
def check_calls_hidden_skill(catalog: Catalog) -> Iterator[Problem]:
    """Claude Code refuses the model's call to a skill that sets `disable-model-invocation`.

    A sentence that tells the user to run that skill is not reported.
    """
    hidden_names = {skill.folder.name for skill in catalog.skills if not skill.model_invocable}
    if not hidden_names:
        return
    hidden_names -= {skill.folder.name for skill in catalog.skills if skill.model_invocable}
    for skill in catalog.selected:
        pending_names = hidden_names - {skill.folder.name}
        text = skill.source.text
        if len(pending_names) <= _MAX_PREFILTER_NAMES and not any(
            name in text for name in pending_names
        ):
            continue
        for match in _SKILL_CALL.finditer(text, skill.body_offset):
            name = match[str(match.lastgroup)]
            if name in pending_names and _is_model_call(skill, match):
                pending_names.remove(name)
                yield Problem(
                    skill.source.at(match.start(), len(match[0])),
                    f"the model is told to invoke {name}, which sets disable-model-invocation",
                    f"Have the user run /{name}, or remove that key from it.",
                    skill=skill.name,
                )


def _get_line(match: re.Match[str]) -> str:
    """Return the line of `match`, within `CONTEXT_CHARS` of it."""
    before = match.string[max(match.start() - CONTEXT_CHARS, 0) : match.start()]
    after = match.string[match.start() : match.start() + CONTEXT_CHARS]
    return before.rpartition("\n")[2] + after.partition("\n")[0]


def _is_simple_awk_field(match: re.Match[str]) -> bool:
    """Return whether `match` is in `awk '{print $1}'`, the one form that Claude Code preserves."""
    return bool(
        _SIMPLE_AWK_SUFFIX.match(match.string, match.end())
        and _SIMPLE_AWK_PREFIX.search(match.string, max(match.start() - 80, 0), match.start())
    )


def _find_relative_bundled_path(index: SkillFileIndex, command: ShellCommand) -> str | None:
    """Return a bundled file that `command` names by a path relative to the working directory."""
    commands = command.split_simple_commands()
    if any(words[0] == "cd" for words in commands):
        return None
    for word in (word for words in commands for word in words[:3]):
        path = word.removeprefix("./")
        if path in index.authored_files and ("/" in word or path in index.scripts):
            return None if index.is_project_skill and index.find_in_ancestors(path) else path
    return None


def _find_denied_command(skill: Skill, command: ShellCommand) -> list[str] | None:
    """Return the words of the first part of `command` that needs a permission `skill` lacks."""
    tools = skill.fields.get("allowed-tools")
    patterns = _BASH_PERMISSION.findall(
        " ".join(map(str, tools)) if isinstance(tools, list) else str(tools)
    )
    if "" in patterns:
        return None
    globs = [re.sub(r"[: ]\*$", "*", re.sub("[\"']", "", pattern)) for pattern in patterns]
    return next(
        (
            words
            for words in command.split_simple_commands()
            if not _is_read_only(words)
            and not any(fnmatchcase(" ".join(words), f"{glob}*") for glob in globs)
        ),
        None,
    )


def _is_read_only(words: list[str]) -> bool:
    """Return whether Claude Code may run the command `words` without a permission."""
    if words[0] == "git":
        return any(map(_READ_ONLY_GIT_COMMAND.fullmatch, words[1:4]))
    return bool(_READ_ONLY_PROGRAM.fullmatch(words[0])) or words[1:2] in (["--version"], ["-v"])


def _is_model_call(skill: Skill, match: re.Match[str]) -> bool:
    """Return whether `match` instructs the model, as opposed to the user or a sample's reader."""
    if _NOT_A_MODEL_CALL.search(get_sentence_prefix(match.string, match.start())):
        return False
    return match.lastgroup == "tool" or not find_code_block_at(skill.source, match.start())
