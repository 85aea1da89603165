"""Parse mock tools: our form, skill-lens's, OpenAI's, and references into a tool library."""

import json
import re
from typing import Any

from msgspec.structs import replace

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.context import EvalFileContext
from skill_tiers.catalog.evals.diagnostics import Diagnostic, DiagnosticKind
from skill_tiers.catalog.evals.fixtures import resolve_existing_path
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.documents import parse_yaml, read_source

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def read_tools(
    node: EvalNode, tools: list[grammar.ToolSchema], library: dict[str, MockTool]
) -> tuple[MockTool, ...]:
    """Return a mock for each of `tools`, resolving each `ref` in `library`."""
    mocks: dict[str, MockTool] = {}
    for item, tool in zip(node, tools, strict=True):
        if tool.ref and tool.ref not in library:
            help = format_suggestion(tool.ref, library) or "List its file under 'tool_libraries'."
            item["ref"].report_diagnostic(
                DiagnosticKind.INVALID, f"no tool library defines {tool.ref!r}", help
            )
            continue
        mock = library[tool.ref] if tool.ref else _build_mock_tool(tool)
        if tool.returns is not None:
            mock = replace(mock, returns=_build_mock_returns(tool.returns))
        if not _TOOL_NAME.fullmatch(mock.name):
            help = "Model APIs take up to 64 letters, digits, '_' and '-'."
            item.report_diagnostic(DiagnosticKind.INVALID, f"{item.name} has no usable name", help)
        elif mock.input_schema.get("type") != "object":
            message = f"the schema of the tool {mock.name!r} does not describe an object"
            item.report_diagnostic(DiagnosticKind.INVALID, message, "Set its 'type' to 'object'.")
        elif mock.name in mocks:
            item.report_diagnostic(
                DiagnosticKind.INVALID, f"the tool {mock.name!r} is defined twice", "Keep one."
            )
        mocks[mock.name] = mock
    return tuple(mocks.values())


def read_tool_library(node: EvalNode, context: EvalFileContext) -> dict[str, MockTool]:
    """Return the tools, by name, of the file that one entry of `tool_libraries` names."""
    path = resolve_existing_path(node.document.source.path.parent, node.value)
    if path is None or not path.is_relative_to(context.project):
        message = f"the tool library {node.value!r} is not in the project"
        node.report_diagnostic(
            DiagnosticKind.BAD_FIXTURE, message, "Its path starts at the eval file's directory."
        )
        return {}
    try:
        document = parse_yaml(read_source(path))
    except InvalidFileError as error:
        node.diagnostics += [
            Diagnostic(DiagnosticKind.INVALID, problem) for problem in error.problems
        ]
        return {}
    root = EvalNode(document, (), document.data, node.diagnostics)
    root.report_yaml_pitfalls()
    if not root.validate_type(grammar.ToolLibrarySchema) or not (
        tools := root.parse_struct(grammar.ToolLibrarySchema).tools
    ):
        return {}
    return {tool.name: tool for tool in read_tools(root["tools"], tools, {})}


def _build_mock_tool(tool: grammar.ToolSchema) -> MockTool:
    definition = tool.function or tool
    schema = tool.function.parameters if tool.function else tool.input_schema
    shorthand_schema = {
        "properties": {name: {"type": kind} for name, kind in tool.parameters.items()},
        "required": list(tool.parameters),
    }
    schema = {"type": "object", **(schema or shorthand_schema)}
    return MockTool(definition.name, definition.description, schema, (MockReturn(""),))


def _build_mock_returns(
    returns: str | dict[str, Any] | list[str | grammar.ReturnSchema],
) -> tuple[MockReturn, ...]:
    return tuple(
        MockReturn(serialize_value(each.value), each.when)
        if isinstance(each, grammar.ReturnSchema)
        else MockReturn(serialize_value(each))
        for each in (returns or [""] if isinstance(returns, list) else [returns])
    )


def serialize_value(value: Any) -> str:
    """Return a string as it is, and any other `value` as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
