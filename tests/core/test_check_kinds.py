import inspect

import pytest
from jsonschema import Draft202012Validator

from skill_tiers.checks.grader import CHECKS
from skill_tiers.core.check_kinds import CHECK_DEFINITIONS, CHECK_KINDS, find_argument_error


@pytest.mark.parametrize("kind", CHECK_KINDS)
def test_check_kind_has_valid_schema_and_matching_grader(kind):
    Draft202012Validator.check_schema(CHECK_KINDS[kind])
    if CHECK_DEFINITIONS[kind].is_builtin_function:
        inspect.signature(CHECKS[kind]).bind(None, **CHECK_KINDS[kind]["properties"])


@pytest.mark.parametrize(
    ("kind", "args", "cause"),
    [
        ("budget", {}, "needs 'max_tokens'"),
        ("tool_count", {"min": 3, "max": 2}, "never pass"),
        ("tool_args", {"tool": "t", "equals": 1, "pattern": "1"}, "cannot be used together"),
        ("contains", {"value": "a", "file": "../a"}, "inside the workspace"),
        ("file_exists", {"file_glob": ["a", "/etc/*"]}, "inside the workspace"),
        ("regex", {"pattern": "(a"}, "not valid"),
        ("json_schema", {"schema": {"type": "strng"}}, "not valid at $.type"),
        ("json_schema", {"schema": {"items": {"$ref": "other.json"}}}, "never fetched"),
    ],
)
def test_find_argument_error_reports_cause(kind, args, cause):
    assert cause in find_argument_error(kind, args)


def test_find_argument_error_accepts_valid_arguments():
    assert find_argument_error("regex", {"pattern": "(?<=a)b", "file": "out/a..b.txt"}) is None
    schema = {"$defs": {"n": {"type": "number"}}, "items": {"$ref": "#/$defs/n"}}
    assert find_argument_error("json_schema", {"schema": schema}) is None
