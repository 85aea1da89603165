"""The declaration of every check kind: its arguments, their constraints and its grader.

The eval reader, the published schema and the grader registry all derive from `CHECK_DEFINITIONS`.
"""

import math
from typing import Any, NamedTuple

lazy from jsonschema import Draft202012Validator, SchemaError, validators

from skill_tiers.core.case import JUDGED
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.json_values import iter_json_scalars, walk_json
from skill_tiers.core.regexes import InvalidPatternError, compile_pattern

Schema = dict[str, Any]


VERIFIER = "verifier"
PYTHON = "python"
UNSUPPORTED = "unsupported"


class CheckKind(NamedTuple):
    schema: Schema
    """The JSON Schema of the kind's arguments."""
    grader: str
    """`module:function` under `skill_tiers.checks.kinds`, imported on first use."""
    requires_any: tuple[str, ...]
    """Optional arguments of which at least one must be given."""

    @property
    def is_builtin_function(self) -> bool:
        """Whether `grader` decides it from the `Work` alone, with no judge, sandbox or plugin."""
        return bool(self.grader)


def _declare_kind(
    description: str,
    *required: str,
    grader: str = "",
    requires_any: tuple[str, ...] = (),
    **properties: Schema,
) -> CheckKind:
    schema = {
        "description": description,
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }
    return CheckKind(schema, grader, requires_any)


def _make_string(description: str) -> Schema:
    return {"description": description, "type": "string", "minLength": 1}


def _make_string_list(
    description: str, *, allow_string: bool = False, min_items: int = 1
) -> Schema:
    return {
        "description": description,
        "type": ["string", "array"] if allow_string else "array",
        "items": {"type": "string", "minLength": 1},
        "minItems": min_items,
        "minLength": 1,
    }


def _make_boolean(description: str) -> Schema:
    return {"description": description, "type": "boolean"}


def _make_number(description: str, json_type: str = "number") -> Schema:
    return {"description": description, "type": json_type, "minimum": 0}


_FILE_ARGUMENTS: dict[str, Any] = {
    "file": _make_string("A path in the workspace, or in its `outputs/` directory."),
    "file_glob": _make_string_list("A glob, or several, in place of `file`.", allow_string=True),
}
_SUBJECT_ARGUMENTS: dict[str, Any] = {
    **_FILE_ARGUMENTS,
    "log": _make_boolean(
        "Search the agent's messages, tool calls and results, except a skill's text."
    ),
    "trace": _make_boolean("Search the agent's messages, calls and results, as JSON lines."),
    "file_names": _make_boolean("Search the names of the files that the agent produced."),
    "any_file": _make_boolean("Search every file that matches. With no file, nothing is found."),
}
_LITERAL_ARGUMENTS: dict[str, Any] = {
    "value": _make_string("The text to look for."),
    "ignore_case": _make_boolean("Ignore letter case."),
}
_PATTERN_ARGUMENTS: dict[str, Any] = {
    "pattern": _make_string("A regular expression, searched for anywhere."),
    "flags": {
        "description": "JavaScript's flags, such as `i`, `m` and `s`.",
        "type": "string",
        "pattern": "^[dgimsuvy]*$",
    },
}
_TOOL_NAME = _make_string("The tool's name. Letter case and an MCP server's prefix do not matter.")
_COMMAND_ARGUMENTS: dict[str, Any] = {
    "value": _make_string("Text that the command contains."),
    **_PATTERN_ARGUMENTS,
}
_CALL_PATTERNS: Schema = {
    "description": "Regular expressions that a call must all match.",
    "type": "object",
    "properties": {
        "name": _make_string("For the tool's name, in any letter case."),
        "input": _make_string("For all arguments, as compact JSON."),
        "arguments": {
            "description": "For single arguments, by name. `a|b` means either name.",
            "type": "object",
            "additionalProperties": {"type": "string"},
        },
    },
    "additionalProperties": False,
}
_SKILL_ARGUMENTS: dict[str, Any] = {
    "skill": _make_string("The skill's name. The default is the skill under test."),
    "namespace_required": _make_boolean("Count only a load by a plugin's `namespace:name`."),
}

CHECK_DEFINITIONS: dict[str, CheckKind] = {
    JUDGED: _declare_kind(
        "A model judges whether the check's sentence is true.",
        absent=_make_boolean("The sentence names something that must not happen."),
        artifacts=_make_string_list(
            "Paths or globs that the judge is shown first, changed or not."
        ),
    ),
    "contains": _declare_kind(
        "The answer or a file contains the text.",
        "value",
        grader="content:check_contains",
        **_LITERAL_ARGUMENTS,
        **_SUBJECT_ARGUMENTS,
    ),
    "not_contains": _declare_kind(
        "The answer or a file does not contain it.",
        "value",
        grader="content:check_not_contains",
        **_LITERAL_ARGUMENTS,
        **_SUBJECT_ARGUMENTS,
    ),
    "regex": _declare_kind(
        "The answer or a file matches.",
        "pattern",
        grader="content:check_regex",
        **_PATTERN_ARGUMENTS,
        **_SUBJECT_ARGUMENTS,
    ),
    "not_regex": _declare_kind(
        "The answer or a file does not match.",
        "pattern",
        grader="content:check_not_regex",
        **_PATTERN_ARGUMENTS,
        **_SUBJECT_ARGUMENTS,
    ),
    "equals": _declare_kind(
        "The answer or a file equals the text, ignoring surrounding whitespace.",
        "value",
        grader="content:check_equals",
        value={"description": "The whole text.", "type": "string"},
        **_FILE_ARGUMENTS,
    ),
    "json_schema": _declare_kind(
        "The answer or a file is JSON that matches the schema.",
        "schema",
        grader="content:check_json_schema",
        schema={"description": "A JSON Schema with no outside `$ref`.", "type": "object"},
        **_FILE_ARGUMENTS,
    ),
    "file_exists": _declare_kind(
        "The file or directory is in the final workspace.",
        grader="files:check_file_exists",
        requires_any=("file", "file_glob"),
        **_FILE_ARGUMENTS,
    ),
    "file_produced": _declare_kind(
        "The agent created or changed the file.",
        grader="files:check_file_produced",
        requires_any=("file", "file_glob"),
        **_FILE_ARGUMENTS,
    ),
    "file_not_exists": _declare_kind(
        "The file or directory is not in the final workspace.",
        grader="files:check_file_not_exists",
        requires_any=("file", "file_glob"),
        **_FILE_ARGUMENTS,
    ),
    "file_not_produced": _declare_kind(
        "The agent neither created nor changed the file.",
        grader="files:check_file_not_produced",
        requires_any=("file", "file_glob"),
        **_FILE_ARGUMENTS,
    ),
    "tool_called": _declare_kind(
        "The agent called the tool.", "tool", grader="tools:check_tool_called", tool=_TOOL_NAME
    ),
    "tool_not_called": _declare_kind(
        "The agent never called the tool.",
        "tool",
        grader="tools:check_tool_not_called",
        tool=_TOOL_NAME,
    ),
    "tool_order": _declare_kind(
        "The tools were called in this order. Other calls may come between.",
        "tools",
        grader="tools:check_tool_order",
        tools=_make_string_list("The tools' names."),
    ),
    "tool_count": _declare_kind(
        "The number of calls to one tool, or to all, is within bounds.",
        grader="tools:check_tool_count",
        requires_any=("min", "max"),
        tool=_TOOL_NAME,
        min=_make_number("The minimum call count.", "integer"),
        max=_make_number("The maximum call count.", "integer"),
    ),
    "tool_args": _declare_kind(
        "The tool was called with the given arguments.",
        "tool",
        grader="tools:check_tool_args",
        requires_any=("equals", "contains", "pattern"),
        tool=_TOOL_NAME,
        path=_make_string("One argument, as in `a.b[0].c`. The default is all of them."),
        equals={"description": "The exact JSON value. The order of keys does not matter."},
        contains={"description": "Some of a mapping's keys with their values, or part of a text."},
        **_PATTERN_ARGUMENTS,
        every=_make_boolean("Every call to the tool must match, and there must be one."),
    ),
    "call_count": _declare_kind(
        "The number of tool calls that match the patterns is within bounds.",
        "call",
        grader="call_patterns:check_call_count",
        requires_any=("min", "max"),
        call=_CALL_PATTERNS,
        min=_make_number("The minimum call count.", "integer"),
        max=_make_number("The maximum call count.", "integer"),
    ),
    "call_order": _declare_kind(
        "Tool calls that match the patterns were made in this order.",
        "calls",
        grader="call_patterns:check_call_order",
        calls={"type": "array", "items": _CALL_PATTERNS, "minItems": 1},
        first_only=_make_boolean("Compare only the first call that matches each."),
    ),
    "command_ran": _declare_kind(
        "The agent ran a shell command that matches.",
        grader="commands:check_command_ran",
        requires_any=("value", "pattern"),
        **_COMMAND_ARGUMENTS,
    ),
    "command_not_ran": _declare_kind(
        "The agent ran no shell command that matches.",
        grader="commands:check_command_not_ran",
        requires_any=("value", "pattern"),
        **_COMMAND_ARGUMENTS,
    ),
    "script_ran": _declare_kind(
        "The script started. Reading it, or failing to launch it, does not count.",
        "script",
        grader="commands:check_script_ran",
        script=_make_string("The script's name, or the end of its path."),
    ),
    "skill_loaded": _declare_kind(
        "The agent loaded the skill. A built-in does not count.",
        grader="skills:check_skill_loaded",
        **_SKILL_ARGUMENTS,
    ),
    "skill_not_loaded": _declare_kind(
        "The agent did not load the skill.",
        grader="skills:check_skill_not_loaded",
        **_SKILL_ARGUMENTS,
    ),
    "skills_used": _declare_kind(
        "The agent loaded these skills and no others.",
        "skills",
        grader="skills:check_skills_used",
        skills=_make_string_list("The skills' names, in any order.", min_items=0),
    ),
    "budget": _declare_kind(
        "The trial stayed within its budget. One that cannot be measured does not pass.",
        grader="budget:check_budget",
        requires_any=("max_tokens", "max_cost_usd", "max_seconds"),
        max_tokens=_make_number("Input and output tokens together.", "integer"),
        max_cost_usd=_make_number("US dollars."),
        max_seconds=_make_number("The agent's running time."),
    ),
    VERIFIER: _declare_kind(
        "A shell command exits 0 on the final workspace, in a fresh sandbox.",
        "command",
        command=_make_string("The command."),
        files=_make_string_list(
            "Files or directories to add to the workspace, which the agent never sees."
        ),
        timeout={"description": "Seconds (120).", "type": "number", "exclusiveMinimum": 0},
        answer_on_stdin=_make_boolean("Pass the agent's answer as standard input."),
    ),
    UNSUPPORTED: _declare_kind(
        "Replaces what another tool's case needs and we cannot run. It is always errored.",
        "reason",
        grader="unsupported:check_unsupported",
        reason=_make_string("What cannot run."),
    ),
    PYTHON: _declare_kind(
        "A function of the project's own, marked with `@skill_tiers.check`, passes.",
        "name",
        name=_make_string("The function's name."),
        args={"description": "Keyword arguments for it.", "type": "object"},
    ),
}
CHECK_KINDS: dict[str, Schema] = {name: kind.schema for name, kind in CHECK_DEFINITIONS.items()}

_MUTUALLY_EXCLUSIVE_ARGUMENTS = (
    ("file", "file_glob", "log", "trace", "file_names"),
    ("equals", "contains", "pattern"),
    ("value", "pattern"),
)


def find_argument_error(kind: str, args: dict[str, Any]) -> str | None:
    """Return an error message for `args` that pass the schema of `kind` but are invalid."""
    alternatives = CHECK_DEFINITIONS[kind].requires_any
    if alternatives and not args.keys() & alternatives:
        return f"a {kind} check needs {format_list(map(repr, alternatives), conjunction='or')}"
    for group in _MUTUALLY_EXCLUSIVE_ARGUMENTS:
        if len(conflicting := [repr(key) for key in group if key in args]) > 1:
            return f"{format_list(conflicting)} cannot be used together"
    if args.get("min", 0) > args.get("max", math.inf):
        return f"'min' ({args['min']}) is above 'max' ({args['max']}), so the check can never pass"
    for path in get_referenced_paths(args):
        if path.startswith("/") or "\\" in path or ".." in path.split("/"):
            return f"{path!r} must be a path inside the workspace, with forward slashes"
    calls = args.get("calls") or ([args["call"]] if "call" in args else [])
    for pattern in [args["pattern"]] if "pattern" in args else iter_json_scalars(calls):
        try:
            compile_pattern(pattern, args.get("flags", ""))
        except InvalidPatternError as error:
            return str(error)
    return _find_schema_error(args["schema"]) if "schema" in args else None


def get_referenced_paths(args: dict[str, Any]) -> list[str]:
    """Return the workspace paths and globs that a check's `args` name."""
    paths = args.get("file") or args.get("file_glob") or args.get("artifacts") or []
    return [paths] if isinstance(paths, str) else list(paths)


def _find_schema_error(schema: Schema) -> str | None:
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"the schema is not valid at {error.json_path}: {truncate_line(error.message, 200)}"
    references = (node.get("$ref") for _, node in walk_json(schema) if isinstance(node, dict))
    external = (url for url in references if isinstance(url, str) and not url.startswith("#"))
    return next((f"the schema refers to {url!r}, which is never fetched" for url in external), None)
