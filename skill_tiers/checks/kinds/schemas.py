"""JSON Schema validation that fetches nothing and cannot hang on a pattern."""

import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry

from skill_tiers.core.json_values import walk_json
from skill_tiers.core.regexes import search_pattern

_LITERAL_KEYWORDS = ("const", "enum")


def find_best_schema_error(schema: dict[str, Any], value: Any) -> ValidationError | None:
    """Return the most relevant violation of `schema` by `value`, or None if it is valid."""
    draft = validators.validator_for(schema, Draft202012Validator)
    validator_class = validators.extend(draft, {"pattern": _validate_pattern})  # type: ignore[no-untyped-call]
    validator = validator_class(
        _remove_untimed_patterns(schema, _collect_keys(value)), registry=Registry()
    )
    error: ValidationError | None = best_match(validator.iter_errors(value))
    return error


def _remove_untimed_patterns(schema: Any, keys: set[str]) -> Any:
    """Return `schema` without the keywords that make jsonschema run a regex with no timeout."""
    if isinstance(schema, list):
        return [_remove_untimed_patterns(part, keys) for part in schema]
    if not isinstance(schema, dict):
        return schema
    result = {
        key: part if key in _LITERAL_KEYWORDS else _remove_untimed_patterns(part, keys)
        for key, part in schema.items()
    }
    if isinstance(result.get("$schema"), str):  # It would select an unmodified validator.
        del result["$schema"]
    if isinstance(patterns := result.get("patternProperties"), dict):
        result["patternProperties"] = _expand_pattern_properties(patterns, keys)
    return result


def _expand_pattern_properties(patterns: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """Return equivalent `patternProperties` with one literal pattern for each matching key."""
    return {
        rf"\A{re.escape(key)}\Z": {"allOf": subschemas}
        for key in keys
        if (
            subschemas := [
                subschema for pattern, subschema in patterns.items() if search_pattern(pattern, key)
            ]
        )
    }


def _collect_keys(value: Any) -> set[str]:
    return {key for _, node in walk_json(value) if isinstance(node, dict) for key in node}


def _validate_pattern(_: Validator, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not search_pattern(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")
