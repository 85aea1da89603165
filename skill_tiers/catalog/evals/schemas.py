"""Build the JSON Schemas of eval files, for editors, from the grammar that parses them."""

from typing import Any

import msgspec

from skill_tiers.catalog.evals import grammar
from skill_tiers.core.check_kinds import CHECK_KINDS, Schema

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SKILL_NAME_KEYS = ("skill_name", "skill")
_TRIGGER_KEYS = (
    "id",
    "name",
    "skill",
    "prompt",
    "query",
    "should_trigger",
    "expected_skill",
    "lexical",
)


def build_evals_schema() -> Schema:
    """Return the schema of evals.json."""
    definitions = _build_definitions()
    definitions["Check"] = _build_check_schema()
    for key in (*grammar.CHECK_LISTS, *grammar.ABSENT_LISTS):
        _, as_list = sorted(definitions["CaseSchema"]["properties"][key]["anyOf"], key=_is_list)
        as_list["items"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/Check"}]}
    header = definitions.pop("FileSchema")["properties"]
    return _build_file_schema("evals.json", header, "evals", definitions)


def build_triggers_schema() -> Schema:
    """Return the schema of a file of trigger cases."""
    definitions = _build_definitions()
    entry = {
        "description": "A prompt, and whether it should load the skill.",
        "type": "object",
        "properties": {key: definitions["CaseSchema"]["properties"][key] for key in _TRIGGER_KEYS},
        "anyOf": [{"required": ["should_trigger"]}, {"required": ["expected_skill"]}],
    }
    header = {key: definitions["FileSchema"]["properties"][key] for key in _SKILL_NAME_KEYS}
    return _build_file_schema("A trigger file", header, "cases", {"CaseSchema": entry})


def _build_definitions() -> dict[str, Any]:
    return msgspec.json.schema_components([grammar.FileSchema, grammar.CaseSchema])[1]


def _is_list(schema: Schema) -> bool:
    return schema.get("type") == "array"


def _build_file_schema(title: str, header: Schema, key: str, definitions: Schema) -> Schema:
    cases = {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/CaseSchema"}}
    return {
        "$schema": _DIALECT,
        "title": title,
        **cases,
        "type": ["object", "array"],
        "properties": {**header, key: {"description": "The cases.", **cases}},
        "$defs": definitions,
    }


def _build_check_schema() -> Schema:
    return {
        "description": "A check: a `text` for the judge, or a `kind` with its arguments.",
        "type": "object",
        "properties": {
            "kind": {"description": "What is checked.", "enum": list(CHECK_KINDS)},
            "text": {"description": "The check in words, as reports show it.", "type": "string"},
            "weight": {
                "description": "Its weight (1) in a case with a `pass_score`.",
                **msgspec.json.schema(grammar.Weight),
            },
            "min_pass": {
                "description": "The share of trials in which it must pass.",
                **msgspec.json.schema(grammar.Fraction),
            },
        },
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": {**arguments, "additionalProperties": True},
            }
            for kind, arguments in CHECK_KINDS.items()
        ],
    }
