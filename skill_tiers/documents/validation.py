"""JSON Schema validation, with located and readable error messages."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

lazy from jsonschema import Draft202012Validator, ValidationError

from skill_tiers.core.document import Document, Keys
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list, format_suggestion, truncate_line
from skill_tiers.core.source import Location

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "a mapping",
    "string": "text",
}


def validate_document(
    document: Document, schema: Mapping[str, Any], *base_keys: str | int
) -> list[Problem]:
    """Return each violation of `schema` by the value at `base_keys` in `document`."""
    value = document.data
    for key in base_keys:
        value = value[key]
    problems = [
        problem
        for error in Draft202012Validator(schema).iter_errors(value)
        for problem in _translate_schema_error(error, document, base_keys)
    ]
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.location.line)


def describe_duplicate_key(
    key: str, location: Location, severity: Severity | None = None
) -> Problem:
    """Return the problem for a `key` at `location` that repeats another in its mapping."""
    help = "Merge the two: only the last one counts."
    return Problem(location, f"the key {key!r} is repeated", help, severity)


def list_duplicate_key_warnings(document: Document) -> list[Problem]:
    """Return a warning for each repeated key of `document`."""
    return [
        describe_duplicate_key(key, location, Severity.WARNING)
        for key, location in document.find_duplicate_keys()
    ]


def format_key_path(keys: Keys) -> str:
    """Format `keys` as a path such as `evals[2].prompt`."""
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return name.removeprefix(".") or "the file"


def _translate_schema_error(
    error: ValidationError, document: Document, base_keys: Keys
) -> Iterator[Problem]:
    keys: Keys = (*base_keys, *error.absolute_path)
    name = format_key_path(keys)
    value: Any = error.instance
    expected: Any = error.validator_value
    schema: Any = error.schema
    location = document.locate(*keys)
    match error.validator:
        case "anyOf" | "oneOf" if error.context:
            yield from _translate_union_error(error, document, base_keys)
        case "type":
            yield _build_type_problem(document, keys, value, _list_type_names(expected))
        case "additionalProperties":
            known_keys = list(schema.get("properties", ()))
            for key in (key for key in value if key not in known_keys):
                help = (
                    format_suggestion(key, known_keys)
                    or f"Known keys: {format_list(known_keys, max_items=30)}."
                )
                suffix = f" in {name}" if keys else ""
                yield Problem(document.locate_key(*keys, key), f"unknown key {key!r}{suffix}", help)
        case "required":
            for key in (key for key in expected if key not in value):
                yield Problem(location, f"{name} has no {key!r}", f"Add {key!r}.")
        case "enum":
            choices = [str(choice) for choice in expected]
            help = (
                format_suggestion(str(value or ""), choices)
                or f"Use {format_list(choices, max_items=30, conjunction='or')}."
            )
            yield Problem(location, f"{name} cannot be {_format_value(value)}", help)
        case "minLength" | "minItems" | "minProperties" | "pattern" if expected in (1, r"\S"):
            yield Problem(location, f"{name} is empty", "Fill it in.")
        case "pattern" if description := schema.get("description"):
            message = f"{name} has an invalid format: {_format_value(value)}"
            yield Problem(location, message, f"{description} It must match {expected}")
        case _:
            yield Problem(location, f"{name}: {truncate_line(error.message, 200)}")


def _translate_union_error(
    error: ValidationError, document: Document, base_keys: Keys
) -> Iterator[Problem]:
    """Yield the problems of the `anyOf` or `oneOf` branch that the value matches best."""
    branches: dict[object, list[ValidationError]] = {}
    for cause in error.context:
        branches.setdefault(cause.relative_schema_path[0], []).append(cause)
    expected_types = {
        branch: _list_type_names(cause.validator_value)
        for branch, causes in branches.items()
        for cause in causes
        if cause.validator == "type" and not cause.relative_path
    }
    if plausible := [causes for branch, causes in branches.items() if branch not in expected_types]:
        for cause in min(plausible, key=len):
            yield from _translate_schema_error(cause, document, base_keys)
    else:
        types = [*kinds for kinds in expected_types.values()]
        yield _build_type_problem(
            document, (*base_keys, *error.absolute_path), error.instance, types
        )


def _build_type_problem(document: Document, keys: Keys, value: Any, types: list[str]) -> Problem:
    names = dict.fromkeys(_TYPE_NAMES[kind] for kind in types if kind != "null" or len(types) == 1)
    help = ""
    if isinstance(value, str) and "boolean" in types and value.lower() in ("true", "false"):
        help = f"Write {value.lower()} without quotes."
    elif "boolean" in types:
        help = "Write true or false."
    elif isinstance(value, str) and {"integer", "number"} & {*types}:
        help = "Write a plain number, without quotes or units and with a point for decimals."
    elif isinstance(value, bool | int | float) and "string" in types:
        help = "Put it in quotes."
    elif value is not None and "array" in types:
        help = "Put it in square brackets."
    expected = format_list(names, conjunction="or")
    message = f"{format_key_path(keys)} must be {expected}, but is {_format_value(value)}"
    return Problem(document.locate(*keys), message, help)


def _list_type_names(types: Any) -> list[str]:
    return [types] if isinstance(types, str) else list(types)


def _format_value(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, dict | list):
        return _TYPE_NAMES["object" if isinstance(value, dict) else "array"]
    return truncate_line(json.dumps(value, ensure_ascii=False), 60)
