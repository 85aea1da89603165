"""Format tool calls as text, and separate the agent's actions from the skill's own text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from skill_tiers.checks.skill_paths import SkillPathMatcher
from skill_tiers.checks.work import Work
from skill_tiers.core.transcript import ToolCall
lazy from skill_tiers.checks.shell.calls import read_shell_calls
lazy from skill_tiers.checks.shell.execution import SILENT_PROGRAMS, find_script_argument
lazy from skill_tiers.checks.shell.parsing import SimpleCommand

MAX_WRAPPER_CHARS = 300
"""The most that a tool's name and other arguments add to a command that only loads a skill."""

_SKILL_TOOL_PATTERN = re.compile(r"(load_|activate_)?skill", re.IGNORECASE)
_READ_TOOL_PATTERN = re.compile(r"read|view", re.IGNORECASE)
_SEARCH_TOOL_PATTERN = re.compile(r"read|view|grep|search", re.IGNORECASE)
# A command that prints a SKILL.md, with nothing chained to it or substituted into it.
_LOAD_COMMAND_PATTERN = re.compile(
    r"(cat|sed -n|head|tail|nl|less) [^;&|<>`(\n]*/SKILL\.md['\"]?\s*"
)
_READ_PROGRAMS = ("cat", "sed", "head", "tail", "nl", "less", "more", "grep", "rg", "awk")
# Claude Code appends its own notes to results, and they can describe skills.
_REMINDER_START = "\n\n<system-reminder>\n"


def format_call(call: ToolCall) -> str:
    """Return `name(key: value, ...)`, with strings unescaped so that they can be searched."""
    arguments = (f"{key}: {format_argument(value)}" for key, value in call.arguments.items())
    return f"{call.function_name}({', '.join(arguments)})"


def format_argument(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def strip_system_reminder(result: str) -> str:
    has_reminder = result.rstrip().endswith("</system-reminder>")
    return result.partition(_REMINDER_START)[0] if has_reminder else result


def get_non_load_calls(work: Work) -> list[ToolCall]:
    """Return the tool calls except those that only load a skill, which a baseline cannot do."""
    matcher = SkillPathMatcher(work.snapshot.files)
    load_commands = list(filter(_LOAD_COMMAND_PATTERN.fullmatch, work.commands))
    other_commands = [command for command in work.commands if command not in load_commands]

    def is_load(call: ToolCall) -> bool:
        if _SKILL_TOOL_PATTERN.fullmatch(call.function_name):
            return True
        text = format_call(call)
        if "SKILL.md" not in matcher.find_skill_files(text):
            return False
        is_read_tool = bool(_READ_TOOL_PATTERN.search(call.function_name))
        return is_read_tool or _has_only_load_commands(text, load_commands, other_commands)

    return [call for call in work.tool_calls if not is_load(call)]


def iter_log_entries(work: Work) -> Iterator[str]:
    """Yield the agent's messages, tool calls and results, without the prompt or a skill's text.

    A check that either of those satisfies would measure nothing that the agent did.
    """
    matcher = SkillPathMatcher(work.snapshot.files)
    non_load_ids = set(map(id, get_non_load_calls(work)))
    commands_by_call: dict[int, list[SimpleCommand]] = {}
    for shell_call in read_shell_calls(work.transcript):
        commands_by_call.setdefault(id(shell_call.tool_call), []).extend(shell_call.commands)
    skill_lines = work.transcript.skill_text_lines
    for step in work.transcript.steps:
        if step.source != "agent":
            continue
        yield step.message
        for call in step.tool_calls:
            if id(call) not in non_load_ids:
                continue
            text, result = format_call(call), strip_system_reminder(call.result or "")
            yield text
            if id(call) in commands_by_call:
                yield _remove_skill_text(result, commands_by_call[id(call)], matcher, skill_lines)
            elif not (
                _SEARCH_TOOL_PATTERN.search(call.function_name) and matcher.find_skill_files(text)
            ):
                yield result


def iter_trace_lines(work: Work) -> Iterator[str]:
    """Yield each message and tool result as a line of compact JSON, in Anthropic's block form."""

    def format_line(role: str, *blocks: dict[str, Any]) -> str:
        line = {"type": role, "message": {"role": role, "content": blocks}}
        return json.dumps(line, ensure_ascii=False, separators=(",", ":"))

    for step in work.transcript.steps:
        if step.source != "agent":
            continue
        if step.message:
            yield format_line("assistant", {"type": "text", "text": step.message})
        for call in step.tool_calls:
            block = {"type": "tool_use", "name": call.function_name, "input": call.arguments}
            yield format_line("assistant", block)
            result = strip_system_reminder(call.result or "")
            yield format_line("user", {"type": "tool_result", "content": result})


def _has_only_load_commands(text: str, load_commands: list[str], other_commands: list[str]) -> bool:
    """Return whether the call in `text` runs nothing else, which dropping it would conceal."""
    remainder = text.replace('\\"', '"')  # Codex quotes its commands in JavaScript.
    for command in load_commands:
        remainder = remainder.replace(command, "")
    has_other = any(
        re.search(rf"(?<!\w){re.escape(command)}(?!\w)", remainder) for command in other_commands
    )
    return len(remainder) < MAX_WRAPPER_CHARS and "SKILL.md" not in remainder and not has_other


def _remove_skill_text(
    result: str,
    commands: list[SimpleCommand],
    matcher: SkillPathMatcher,
    skill_lines: tuple[str, ...] | None,
) -> str:
    """Return the part of `result` that `commands` did not copy from an installed skill's files."""
    readers = [command for command in commands if _may_print_skill_file(command, matcher)]
    if not readers:
        return result
    if skill_lines is not None:
        excluded_lines = set(skill_lines)
        return "\n".join(line for line in result.splitlines() if line not in excluded_lines)
    # An older trial does not record which lines came from the skill.
    has_reader = any(word in _READ_PROGRAMS for command in commands for word in command.words)
    return "" if has_reader else result


def _may_print_skill_file(command: SimpleCommand, matcher: SkillPathMatcher) -> bool:
    """Return whether `command` refers to a skill's files other than to execute a script."""
    if command.program in SILENT_PROGRAMS:
        return False
    script = find_script_argument(command) or ""
    if (
        script != command.program
        and matcher.find_skill_files(command.resolve_path(script))
        and script
    ):
        return False
    return any(
        "SKILL.md" in word
        or "/skills" in word
        or matcher.find_skill_files(command.resolve_path(word))
        for word in command.words[1:]
    )
