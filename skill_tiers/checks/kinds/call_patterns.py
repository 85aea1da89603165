"""Checks that select tool calls by regular expressions."""

import json
import math
from collections.abc import Mapping
from typing import Any

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.tool_calls import format_argument, format_call
from skill_tiers.checks.work import Work
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.regexes import search_pattern
from skill_tiers.core.transcript import ToolCall


def check_call_count(
    work: Work, call: Mapping[str, Any], min: int = 0, max: float = math.inf
) -> CheckResult:
    matching = [each for each in work.tool_calls if _matches_call(each, call)]
    example = f": {truncate_line(format_call(matching[0]), 160)}" if matching else ""
    evidence = f"{len(matching)} of {format_count(len(work.tool_calls), 'call')} match{example}"
    return CheckResult(min <= len(matching) <= max, evidence)


def check_call_order(
    work: Work, calls: list[Mapping[str, Any]], first_only: bool = False
) -> CheckResult:
    actual_calls = work.tool_calls
    names = format_list(
        (call.function_name for call in actual_calls), max_items=20, conjunction="then"
    )
    evidence, previous_index = f"the calls were: {names or 'none'}", -1
    for expected in calls:
        candidates = range(0 if first_only else previous_index + 1, len(actual_calls))
        index = next((i for i in candidates if _matches_call(actual_calls[i], expected)), -1)
        if index <= previous_index:
            return CheckResult(False, evidence)
        previous_index = index
    return CheckResult(True, evidence)


def _matches_call(call: ToolCall, patterns: Mapping[str, Any]) -> bool:
    """Return whether `call` matches every regular expression in `patterns`.

    `name` is searched for in the tool's name, `input` in the arguments as compact JSON, and each
    entry of `arguments` in the value of that argument.
    """
    serialized = json.dumps(call.arguments, ensure_ascii=False, separators=(",", ":"))
    return bool(
        search_pattern(patterns.get("name", ""), call.function_name, "i")
        and search_pattern(patterns.get("input", ""), serialized)
        and all(
            _matches_argument(call, names, pattern)
            for names, pattern in patterns.get("arguments", {}).items()
        )
    )


def _matches_argument(call: ToolCall, names: str, pattern: str) -> bool:
    """Return whether an argument with one of `names`, separated by `|`, matches `pattern`."""
    values = (call.arguments[name] for name in names.split("|") if name in call.arguments)
    return any(search_pattern(pattern, format_argument(value)) for value in values)
