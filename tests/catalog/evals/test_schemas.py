import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.schemas import build_evals_schema, build_triggers_schema

SHIPPED = Path(__file__).parents[3] / "evals"


@pytest.mark.parametrize(
    ("schema", "name", "wrong"),
    [
        (build_evals_schema, "evals.json", {"evals": [{"checks": [{"kind": "contains"}]}]}),
        (build_triggers_schema, "triggers.json", [{"query": "a", "should_trigger": "true"}]),
    ],
)
def test_schema_accepts_shipped_files_and_rejects_an_invalid_one(schema, name, wrong):
    Draft202012Validator.check_schema(schema())
    validator = Draft202012Validator(schema())
    files = [json.loads(path.read_bytes()) for path in SHIPPED.glob(f"*/{name}")]
    assert files
    assert [error.message for file in files for error in validator.iter_errors(file)] == []
    assert not validator.is_valid(wrong)


def test_the_reference_names_every_key():
    page = (SHIPPED.parent / "docs/eval-files.md").read_text(encoding="utf-8")
    keys = (
        *grammar.CaseSchema.__struct_fields__,
        *grammar.FileSchema.__struct_fields__,
        *grammar.CASE_LISTS,
    )
    lists = (re.sub("_(prompts|queries|triggers|cases)$", "", k) for k in grammar.LABELLED_LISTS)
    keys += (*grammar.POSSIBLE_CASE_LISTS, *lists)
    assert [key for key in keys if f"`{key}`" not in page] == []
