"""The built-in agent's tools. An invalid call returns an error to the model.

Replay compares their results, apart from what `gateway/replay/harness_text.py` removes.
"""

import json
from collections.abc import Callable
from typing import Any

from msgspec import structs
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from skill_tiers.agents.definitions import BUILTIN
from skill_tiers.agents.drivers.environment import TrialEnvironment
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.placement import format_skill_content, get_skill_directory
from skill_tiers.agents.task import Task
from skill_tiers.core.formatting import format_list
from skill_tiers.core.sandbox import Completed
lazy from skill_tiers.gateway.session import GatewaySession

MAX_RESULT_CHARS = 50_000
"""The limit on a command's output or a file's text in one tool result."""

_ALREADY_LOADED_TEXT = "Already loaded, earlier in this conversation. Follow it, and do the task."


def _define_tool(name: str, description: str, /, **parameters: str) -> ToolDefinition:
    schema = {
        "type": "object",
        "properties": {
            key: {"type": "string", "description": help_text}
            for key, help_text in parameters.items()
        },
        "required": list(parameters),
        "additionalProperties": False,
    }
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema)


_PATH_DESCRIPTION = "Absolute, or relative to the workspace."
BUILTIN_TOOLS = {
    tool.name: tool
    for tool in (
        _define_tool(
            "load_skill", "Load a skill's instructions.", name="As in <available_skills>."
        ),
        _define_tool(
            "bash", "Run a command in the workspace, in a new shell.", command="Bash code."
        ),
        _define_tool("read_file", "Read a text file.", path=_PATH_DESCRIPTION),
        _define_tool(
            "write_file",
            "Create or replace a text file.",
            path=_PATH_DESCRIPTION,
            content="All its text.",
        ),
    )
}


class BuiltinTools:
    def __init__(self, task: Task, environment: TrialEnvironment, session: GatewaySession) -> None:
        self._environment = environment
        self._session = session
        self._skills = {skill.full_name: skill for skill in task.skills if skill.model_invocable}
        self.loaded_skill_names: set[str] = set()
        """The skills whose body the current conversation has."""
        self._mocks = {
            mock.name: ToolDefinition(
                name=mock.name,
                description=mock.description,
                parameters_json_schema=mock.input_schema,
                strict=False,
            )
            for mock in task.tools
        }
        self._handlers: dict[str, Callable[..., str]] = {
            "load_skill": self._load_skill,
            "bash": self._run_bash,
            "read_file": self._read_file,
            "write_file": self._write_file,
        }
        # A mock replaces a built-in tool of the same name.
        self.definitions = list((BUILTIN_TOOLS | self._mocks).values())

    def run_call(self, call: ToolCallPart) -> str:
        """Execute `call`, and return the result text for the model."""
        name = call.tool_name
        if (arguments := _parse_arguments(call)) is None:
            return "Error: the arguments are incomplete, or not a JSON object."
        if name in self._mocks:
            return self._session.mocks.call(name, arguments)
        if name not in BUILTIN_TOOLS:
            return f"Error: there is no tool named {name!r}."
        required = BUILTIN_TOOLS[name].parameters_json_schema["required"]
        values = [arguments.get(key) for key in required]
        if not all(isinstance(value, str) for value in values):
            return f"Error: {name} takes {format_list(required)}, as text."
        return self._handlers[name](*values)

    def _load_skill(self, name: str) -> str:
        if not (skill := self._skills.get(name)):
            return f"Error: there is no skill named {name!r}."
        if name in self.loaded_skill_names:
            return format_skill_content(structs.replace(skill, body=_ALREADY_LOADED_TEXT), "")
        self.loaded_skill_names.add(name)
        return format_skill_content(skill, self.get_directory(skill))

    def _run_bash(self, command: str) -> str:
        # Through stdin, since an argument is limited to 128 KB.
        script = command.encode(errors="replace")
        result = self._environment.run_command(
            ["bash", "-c", 'eval "$(cat)" </dev/null'], stdin=script
        )
        return _format_result(result) or "(no output)"

    def _read_file(self, path: str) -> str:
        return (
            _format_result(self._environment.run_command(["cat", "--", self._expand_home(path)]))
            or "(an empty file)"
        )

    def _write_file(self, path: str, content: str) -> str:
        result = self._environment.write_file(
            self._expand_home(path), content.encode(errors="replace")
        )
        return _format_result(result) or f"Wrote {path}."

    def get_directory(self, skill: InstalledSkill) -> str:
        """Return the skill's directory, or an empty string if it has only a SKILL.md.

        Such a skill can then be loaded without starting a sandbox.
        """
        has_files = len(skill.files) > 1
        return (
            f"{self._environment.home}/{get_skill_directory(skill, BUILTIN)}" if has_files else ""
        )

    def _expand_home(self, path: str) -> str:
        path = path.replace("\0", "")
        return self._environment.home + path[1:] if path.startswith("~/") else path


def _parse_arguments(call: ToolCallPart) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
    except ValueError, RecursionError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _format_result(result: Completed) -> str:
    text, half = result.stdout + result.stderr, MAX_RESULT_CHARS // 2
    if len(text) > MAX_RESULT_CHARS:
        text = f"{text[:half]}\n[The middle is left out: it is too long.]\n{text[-half:]}"
    return f"{text}\n[exit code {result.exit_code}]".lstrip("\n") if result.exit_code else text
