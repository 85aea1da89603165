"""Functions that the analyzed code defines, and which of their calls need interpreting."""

from collections import ChainMap
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.taint.local_files import CodeRelevance
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.system_modifications import UNAMBIGUOUS_PROGRAMS
from skill_tiers.scan.taint.values import (
    AbstractValue,
    ValueKind,
    collect_taints,
)

if TYPE_CHECKING:
    from skill_tiers.scan.taint.script import ScriptInterpreter

Scope = ChainMap[str, AbstractValue]

MAX_WRAPPER_CHARS = 800
"""A function up to this length may be a wrapper, and is interpreted for each call."""
MAX_VARIANTS = 3
"""How often a longer function is interpreted for arguments that differ only in text."""
_COMMAND_START = Pattern(rf"(?:sudo|rm|{UNAMBIGUOUS_PROGRAMS}) ")


@dataclass(eq=False)
class FunctionDefinition[Node]:
    interpreter: ScriptInterpreter[Node]
    node: Node
    scope: Scope
    length: int
    results: dict[tuple[object, ...], AbstractValue]

    def invoke(
        self,
        caller_state: AnalysisState,
        arguments: list[AbstractValue],
        keywords: dict[str, AbstractValue],
    ) -> AbstractValue:
        """Interpret the body. An imported function has its effects on `caller_state`."""
        interpreter = self.interpreter
        if interpreter.state is caller_state:
            return interpreter.invoke_function(self, arguments, keywords)
        inputs = [*arguments, *keywords.values()]
        if not any(_can_complete_flow(caller_state, value) for value in inputs):
            arguments, keywords = [], {}  # This call is cached.
        own_state, interpreter.state = interpreter.state, caller_state
        try:
            with caller_state.recorder.in_imported_code(interpreter.own_detections):
                return interpreter.invoke_function(self, arguments, keywords)
        finally:
            interpreter.state = own_state

    def get_cache_key(self, inputs: list[AbstractValue]) -> tuple[object, ...]:
        """Return a key that is equal for calls whose `inputs` have the same effects."""
        if not any(map(is_significant, inputs)):
            return ()
        has_variants_left = self.length <= MAX_WRAPPER_CHARS or len(self.results) < MAX_VARIANTS
        if has_variants_left and not self.interpreter.state.recorder.is_low_on_steps:
            return tuple(
                (v.text, v.taints, v.kind, v.name, v.function) if is_significant(v) else None
                for v in inputs
            )
        return tuple(value.taints for value in inputs) if collect_taints(inputs) else ()


def is_significant(value: AbstractValue) -> bool:
    """Return whether `value` can change a function's effects: a taint, path or command."""
    is_path = "/" in value.text or value.text[:1] in ("~", ".")
    if value.taints or value.items or is_path or value.kind is not ValueKind.DATA:
        return True
    return " " in value.text and bool(_COMMAND_START.match(value.text))


def _can_complete_flow(state: AnalysisState, value: AbstractValue) -> bool:
    """Return whether passing `value` to an imported function can make that function harmful."""
    if value.taints or value.kind is not ValueKind.DATA or value.name in ("eval", "exec"):
        return True
    if "://" in value.text or value.text.startswith(("~", "/")):
        return True
    command = value.text.replace("\n", " ")
    relevance = " " in command and state.local_files and state.local_files.classify_code(command)
    return relevance is CodeRelevance.SOURCE_OR_SINK
