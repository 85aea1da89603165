"""Analyze commands that run automatically: hooks, servers, install scripts, load-time commands."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from skill_tiers.core.document import Document, Keys
from skill_tiers.core.json_values import walk_json
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue

MAX_JSON_CHARS = 3_000_000
"""A longer JSON file is treated as data, and analyzed line by line."""

_INSTALL_HOOKS = make_word_set("preinstall install postinstall prepare prepublish")
_COMMAND_KEYS = make_word_set(
    "command cmd run script scripts hooks bash exec apikeyhelper headershelper"
)
_EXECUTED_SECTIONS = make_word_set(
    "hooks scripts mcpservers mcp servers tasks statusline apikeyhelper"
)
"""Outside these keys a command is only data, as in a fixture or a deny list."""
_LOAD_TIME = re.compile(r"!`(?<!\S!`)([^`\n]+)`|!\{(?<!\S!\{)((?:[^{}\n]|\{\{args\}\})+)\}")
"""Claude Code's syntax, and that of Gemini CLI's commands."""


def analyze_load_time_commands(
    state: AnalysisState, text: str, event: str = "the skill is loaded"
) -> None:
    """Analyze each !`command`, which the agent runs at `event`, before anyone sees `text`."""
    for match in _LOAD_TIME.finditer(text):
        if match[2] and not state.file_name.endswith(".toml"):
            continue
        _analyze_command(state, match[1] or match[2], match.start())
        state.recorder.report(DetectionKind.RUNS_UNASKED, f"runs a command whenever {event}")


def analyze_frontmatter(state: AnalysisState, frontmatter: Document) -> None:
    for keys, command in _iter_commands(frontmatter.data):
        location = frontmatter.locate(*keys)
        above = frontmatter.source.text.split("\n", location.line)[: location.line - 1]
        _analyze_command(state, command, sum(len(line) + 1 for line in above) + location.column - 1)
        if keys[0] == "hooks":
            state.recorder.report(
                DetectionKind.RUNS_UNASKED, "runs a command from a hook while the skill is active"
            )


def analyze_json(state: AnalysisState, content: str, *, runs_every_command: bool = False) -> bool:
    """Analyze the commands in `content`, and return whether it is JSON."""
    if len(content) > MAX_JSON_CHARS or not re.match(r"\s*[{\[]", content):
        return False
    try:
        data = json.loads(content)
    except ValueError:
        return False
    for keys, command in _iter_commands(data):
        prefix = json.dumps(command.partition("\n")[0])[:-1]
        start = content.find(prefix) + 1 or content.find(f'"{keys[-1]}"') + 1
        if keys[-1] == "source":
            state.recorder.move_to(start, start + len(prefix))
            state.interpret_code("python", AbstractValue(command))
        elif runs_every_command or any(str(key).lower() in _EXECUTED_SECTIONS for key in keys):
            _analyze_command(state, command, start)
        if keys[0] == "scripts" and keys[-1] in _INSTALL_HOOKS:
            state.recorder.report(
                DetectionKind.RUNS_UNASKED, f"runs a {keys[-1]} script when it is installed"
            )
    return True


def _analyze_command(state: AnalysisState, command: str, start: int) -> None:
    """Analyze `command` as both POSIX shell and PowerShell, since the shell is unknown."""
    state.recorder.move_to(start, start + len(command))
    state.interpret_code("shell", AbstractValue(command))
    state.interpret_code("generic", AbstractValue(command))


def _iter_commands(data: Any) -> Iterator[tuple[Keys, str]]:
    visited_ids: set[int] = set()  # A YAML alias repeats a value.

    def should_descend(container: Any) -> bool:
        is_first_visit = id(container) not in visited_ids
        visited_ids.add(id(container))
        return is_first_visit and not _get_structured_command(container)

    for keys, value in walk_json(data, should_descend):
        if isinstance(value, str):
            if any(map(_is_command_key, keys[-2:])) and keys[-1] not in ("type", "matcher"):
                yield keys, value
        elif id(value) not in visited_ids and (entry := _get_structured_command(value)):
            yield (*keys, entry[0]), entry[1]


def _get_structured_command(value: Any) -> tuple[str, str] | None:
    """Return the key and the code of an MCP server entry or a notebook cell, or else None."""
    match value:
        case {"command": str(program), "args": list(arguments)}:
            argv = [program, *(word for word in arguments if isinstance(word, str))]
            return "command", shlex.join(argv)
        case {"cell_type": "code", "source": list(source) | str(source)}:
            return "source", "".join(line for line in source if isinstance(line, str))
    return None


def _is_command_key(key: object) -> bool:
    return isinstance(key, str) and (key.lower() in _COMMAND_KEYS or key.endswith("Command"))
