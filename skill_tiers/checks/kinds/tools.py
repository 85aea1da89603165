"""Checks on the agent's tool calls, its subagents' included."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.tool_calls import format_argument, format_call, get_non_load_calls
from skill_tiers.checks.work import Work
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.json_values import iter_json_scalars, matches_arguments
from skill_tiers.core.regexes import search_pattern
from skill_tiers.core.transcript import ToolCall

_ABSENT = sentinel("_ABSENT")


def check_tool_called(work: Work, tool: str) -> CheckResult:
    if calls := _find_calls(work, tool):
        return CheckResult(
            True, f"{format_count(len(calls), 'call')}: {truncate_line(format_call(calls[0]), 160)}"
        )
    return CheckResult(
        False, f"{tool} was never called; the agent called {_format_tool_names(work.tool_calls)}"
    )


def check_tool_not_called(work: Work, tool: str) -> CheckResult:
    return check_tool_called(work, tool).negate()


def check_tool_order(work: Work, tools: list[str]) -> CheckResult:
    remaining_calls = iter(work.tool_calls)  # Each search resumes after the previous match.
    is_in_order = all(any(_calls_tool(call, tool) for call in remaining_calls) for tool in tools)
    names = [call.function_name for call in work.tool_calls]
    return CheckResult(
        is_in_order,
        f"the calls were: {format_list(names, max_items=20, conjunction='then') or 'none'}",
    )


def check_tool_count(
    work: Work, tool: str = "", min: int = 0, max: float = math.inf
) -> CheckResult:
    calls = _find_calls(work, tool) if tool else get_non_load_calls(work)
    evidence = f"{format_count(len(calls), 'call')} to {tool or _format_tool_names(calls)}"
    return CheckResult(min <= len(calls) <= max, evidence)


def check_tool_args(
    work: Work, tool: str, path: str = "", every: bool = False, **expected: Any
) -> CheckResult:
    calls = _find_calls(work, tool)
    if not calls:
        return check_tool_called(work, tool)
    matches = [_matches_expected(_get_argument(call, path), expected) for call in calls]
    passed = all(matches) if every else any(matches)
    example = truncate_line(format_call(calls[matches.index(passed)]), 200)
    return CheckResult(
        passed, f"{sum(matches)} of {format_count(len(calls), 'call')} match: {example}"
    )


def _find_calls(work: Work, tool: str) -> list[ToolCall]:
    return [call for call in work.tool_calls if _calls_tool(call, tool)]


def _calls_tool(call: ToolCall, tool: str) -> bool:
    return _normalize_tool_name(call.function_name) == _normalize_tool_name(tool)


def _normalize_tool_name(name: str) -> str:
    """Return `name` in lower case, without its MCP server's prefix."""
    return re.sub(r"^mcp__.+?__", "", name).casefold()


def _format_tool_names(calls: list[ToolCall]) -> str:
    names = Counter(call.function_name for call in calls)
    return format_list(name for name, _ in names.most_common()) or "no tool"


def _get_argument(call: ToolCall, path: str) -> Any:
    """Return the argument at a `path` such as `items[0].name`, or `_ABSENT`."""
    value: Any = call.arguments
    if path in value:
        return value[path]
    for key in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return _ABSENT
    return value


def _matches_expected(value: Any, expected: dict[str, Any]) -> bool:
    if value is _ABSENT:
        return False
    if "equals" in expected:
        return matches_arguments(value, expected["equals"], extra_keys=False)
    if "pattern" in expected:
        return any(
            search_pattern(expected["pattern"], text, expected.get("flags", ""))
            for text in _iter_texts(value)
        )
    if isinstance(expected["contains"], str):
        return any(expected["contains"] in text for text in _iter_texts(value))
    return matches_arguments(value, expected["contains"], extra_keys=True)


def _iter_texts(value: Any) -> Iterator[str]:
    return map(format_argument, iter_json_scalars(value))
