"""A case's mock tools, and what each call to one returns."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from skill_tiers.core.case import MockTool
from skill_tiers.core.json_values import matches_arguments
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway.api_formats.lenient_json import dump_json


class MockToolSet:
    """One trial's mock tools. Each trial starts every sequence of returns from the beginning."""

    def __init__(
        self, tools: Sequence[MockTool], on_call: Callable[[ToolCall], None] = lambda _: None
    ) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._on_call = on_call
        self._call_counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        if name not in self.tools:
            return f"Error: there is no tool named {name}."
        with self._lock:
            result = self._select_result(self.tools[name], arguments)
            self._on_call(ToolCall("", name, arguments, result))
        return result

    def _select_result(self, tool: MockTool, arguments: dict[str, Any]) -> str:
        """Return the first value whose `when` matches, else the next unconditional one.

        The last unconditional value repeats.
        """
        for mock_return in tool.returns:
            if mock_return.when is not None and matches_arguments(
                arguments, mock_return.when, extra_keys=True
            ):
                return mock_return.value
        sequence = [mock_return.value for mock_return in tool.returns if mock_return.when is None]
        if not sequence:
            return (
                f"Error: {tool.name} has no result for {dump_json(arguments)}."
                if tool.returns
                else ""
            )
        self._call_counts[tool.name] += 1
        return sequence[min(self._call_counts[tool.name], len(sequence)) - 1]
