"""Extract the shell commands from an agent's tool calls."""

import re
import shlex
from collections.abc import Iterable, Iterator

from skill_tiers.core.transcript import ToolCall
from skill_tiers.settings.agents import AgentDefinition

# A JavaScript string, in any of its three kinds of quotes.
_STRING_LITERAL = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_ESCAPE_PATTERN = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def iter_shell_commands(calls: Iterable[ToolCall], agent: AgentDefinition) -> Iterator[str]:
    for call in calls:
        if call.function_name == agent.code_tool:
            for code in call.arguments.values():
                yield from _extract_commands(str(code), agent)
        elif argument := agent.shell_tools.get(call.function_name):
            command = call.arguments.get(argument)
            if isinstance(command, list):
                yield shlex.join(map(str, command))
            elif isinstance(command, str):
                yield command


def _extract_commands(code: str, agent: AgentDefinition) -> list[str]:
    """Return the string literals that `code` passes to a shell tool, or else `code` itself."""
    tools = "|".join(map(re.escape, agent.shell_tools))
    keys = "|".join(map(re.escape, set(agent.shell_tools.values())))
    calls = len(re.findall(rf"\btools\.(?:{tools})\b", code))
    literals = re.findall(
        rf"""\b(?:{keys})["']?\s*:\s*({_STRING_LITERAL})\s*[,}}]""", code, re.DOTALL
    )
    if calls != len(literals):
        return [code] if calls else []
    return [_ESCAPE_PATTERN.sub(_decode_escape, literal[1:-1]) for literal in literals]


def _decode_escape(escape: re.Match[str]) -> str:
    text = escape[1]
    if len(text) == 1:
        return _ESCAPED_CHARACTERS.get(text, text)
    code = int(text[1:], 16)
    is_surrogate = 0xD800 <= code <= 0xDFFF
    return escape[0] if is_surrogate else chr(code)
