"""A script for the scripted model that loads and uses a skill, for any agent.

It reads only the request, so it cannot use a skill that the agent did not list.
"""

import json
import re
import shlex
from typing import Any

from skill_tiers.agents.definitions import BUILTIN
from skill_tiers.agents.traffic_analysis.listing import extract_listing_texts, iter_listing_entries
from skill_tiers.core.gateway import Reply, Request
from skill_tiers.gateway.scripted.script import call
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

NO_SKILL_ANSWER = "I cannot do this: I have no skill for it."

_KNOWN_AGENTS = [*SHIPPED_AGENTS.values(), BUILTIN]
# An absolute path that ends in /skills/NAME.
_SKILL_DIRECTORY_PATTERN = re.compile(r"""(?<![\w.])/[^\s"'`<>:]*/skills/[\w-]+(?:\.[\w-]+)*""")
# Codex shortens the paths in its listing, and defines each alias in such a line.
_PATH_ALIAS_PATTERN = re.compile(r"^- `(\w+)` = `(.+)`$", re.MULTILINE)


def follow_skill(request: Request, skill: str, command: str, answer: str) -> str | Reply:
    """Return the next reply: load `skill`, then run `command`, then give `answer`.

    `{skill}` in `command` is replaced by the skill's directory.
    """
    if not request.tools:  # A request for a title, or for a model choice in JSON.
        return "{}" if "application/json" in request.strings else answer
    load_call = _make_load_call(request, skill)
    call_count = sum(len(message.tool_calls) for message in request.messages)
    if load_call and not call_count:
        return load_call
    directory = _find_skill_directory(request, skill)
    if not (load_call or directory or f'<skill_content name="{skill}"' in request.text):
        return NO_SKILL_ANSWER
    if not command or call_count > bool(load_call):
        return answer
    if "{skill}" in command and not directory:
        return NO_SKILL_ANSWER
    return (
        make_shell_call(request, command.replace("{skill}", shlex.quote(directory)))
        or NO_SKILL_ANSWER
    )


def make_shell_call(request: Request, command: str) -> Reply | None:
    """Return a call to the requesting agent's shell tool, or None if it has no known one."""
    for agent in _KNOWN_AGENTS:
        for tool, argument in agent.shell_tools.items():
            if agent.code_tool in request.tools:
                code = (
                    f"const result = await tools.{tool}({json.dumps({argument: command})});"
                    "text(`${result.output}\\n[exit code ${result.exit_code}]`)"
                )
                return call(agent.code_tool, input=code)
            if tool in request.tools:
                return call(
                    tool, **_fill_required_arguments(request.tools[tool]) | {argument: command}
                )
    return None


def _fill_required_arguments(schema: dict[str, Any]) -> dict[str, str | None]:
    """Return a placeholder for each required argument: a description for a string, else null."""
    properties = schema.get("properties", {})
    return {
        name: "Run it" if properties.get(name, {}).get("type") == "string" else None
        for name in schema.get("required", ())
    }


def _make_load_call(request: Request, skill: str) -> Reply | None:
    markers = {agent.listing_marker for agent in _KNOWN_AGENTS}
    listing = [text for marker in markers for text in extract_listing_texts(request, marker)]
    names = (name for text in listing for name, _ in iter_listing_entries(text))
    name = next((name for name in names if skill in (name, name.partition(":")[2])), None)
    if name is None:
        return None
    for tool in (agent.skill_tool for agent in _KNOWN_AGENTS if agent.skill_tool in request.tools):
        parameter, *_ = request.tools[tool].get("required") or ["name"]
        return call(tool, **{parameter: name})
    path = _find_listed_path("\n".join(listing), name)
    return make_shell_call(request, f"cat {shlex.quote(path)}") if path else None


def _find_listed_path(listing: str, name: str) -> str:
    name = re.escape(name)
    if match := re.search(rf"<name>{name}</name>.*?<location>(.*?)</location>", listing, re.DOTALL):
        return match[1]
    if paths := re.findall(rf"^- {name}: .*\(file: (.+)\)$", listing, re.MULTILINE):
        root, _, rest = paths[-1].partition("/")  # Built-in skills come first.
        return f"{dict(_PATH_ALIAS_PATTERN.findall(listing)).get(root, root)}/{rest}"
    return ""


def _find_skill_directory(request: Request, skill: str) -> str:
    """Return the directory named by the load's call, its result or the prompt that forced it."""
    messages = [message for message in request.messages if message.role != "system"]
    texts = [
        message.text + str([call.arguments for call in message.tool_calls]) for message in messages
    ]
    first_reply = next(
        (index for index, each in enumerate(messages) if each.tool_calls), len(messages)
    )
    before = _SKILL_DIRECTORY_PATTERN.findall(" ".join(texts[:first_reply]))
    after = _SKILL_DIRECTORY_PATTERN.findall(" ".join(texts[first_reply:]))
    matching = [directory for directory in (*after, *before) if directory.endswith(f"/{skill}")]
    return str(next(iter([*matching, *after]), ""))
