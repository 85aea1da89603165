"""Combine the regular expressions of other tools' graders."""

import re
from collections.abc import Iterable

_LEADING_FLAGS = re.compile(r"\(\?([ims]+)\)")

COMMAND_ARGUMENTS = "command|cmd"
PATH_ARGUMENTS = "path|file_path|filePath"
"""What the agents call the arguments of their shell and file tools."""


def group_pattern(pattern: str) -> str:
    """Return `pattern` as a group, with its leading flags applying to that group alone."""
    flags = _LEADING_FLAGS.match(pattern)
    return f"(?{flags[1]}:{pattern[flags.end() :]})" if flags else f"(?:{pattern})"


def join_alternatives(patterns: Iterable[str]) -> str:
    """Return a pattern that matches where any of `patterns` does."""
    return "|".join(map(group_pattern, patterns))


def build_count_pattern(pattern: str, count: int) -> str:
    """Return a pattern that matches a text with exactly `count` matches of `pattern`."""
    occurrence = rf"[\s\S]*?{group_pattern(pattern)}"
    return rf"\A(?>{occurrence}){{{count}}}(?!{occurrence})"


def build_tool_pattern(name: str) -> str:
    """Return a pattern for the tool `name`, under any MCP server."""
    return f"^(?:mcp__.+__)?{re.escape(re.sub(r'^mcp__.+?__', '', name))}$"
