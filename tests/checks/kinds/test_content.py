import pytest

from skill_tiers.core import regexes
from tests.checks.trials import called, get_status, get_verdict, make_check

NUMBERED = {"patternProperties": {"^n": {"type": "number"}}, "additionalProperties": False}
PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("checked", "passing", "failing"),
    [
        (make_check("contains", value="a.c"), "x a.c", "abc A.C"),
        (make_check("contains", value="total", ignore_case=True), "TOTAL", "sum"),
        (make_check("contains", value="café"), "cafe\u0301", "cafe"),
        (make_check("not_contains", value="TODO"), "done", "a TODO"),
        (make_check("regex", pattern=r"^\d+$", flags="m"), "a\n12", "a 12"),
        (make_check("not_regex", pattern=r"\d"), "none", "1"),
        (make_check("equals", value="42"), " 42\n", "42."),
        (make_check("json_schema", schema=PERSON), '{"age": 3}', '{"age": "3"}'),
        (make_check("json_schema", schema=NUMBERED), '{"n1": 1, "n.": 2}', '{"n1": "1"}'),
        (make_check("json_schema", schema=NUMBERED), "{}", '{"n1": 1, "other": 1}'),
        (make_check("json_schema", schema={"type": "number"}), "1.5", "NaN"),
        (make_check("json_schema", schema={"pattern": r"^\p{Lu}"}), '"É"', '"é"'),
    ],
)
def test_content_checks_apply_to_answer_and_file(checked, passing, failing):
    on_file = make_check(checked.kind, **checked.args, file="a/b.txt")
    assert get_status(checked, answer=passing) == "passed"
    assert get_status(checked, answer=failing) == "failed"
    assert get_status(on_file, answer=failing, outputs={"a/b.txt": passing}) == "passed"
    assert get_status(on_file, answer=passing, outputs={"a/b.txt": failing}) == "failed"


def test_missing_file_fails_negative_check():
    result = get_verdict(make_check("not_contains", value="x", file="a.md"), outputs={"b.md": ""})
    assert result.status == "failed"
    assert result.evidence == "there is no a.md; the agent produced b.md"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_equals_ignores_file_encoding_and_line_endings(encoding):
    outputs = {"a.txt": "é\r\nb\r\n".encode(encoding)}
    assert get_status(make_check("equals", value="é\nb", file="a.txt"), outputs=outputs) == "passed"


def test_file_glob_must_match_exactly_one_file():
    checked = make_check("contains", value="x", file_glob=["*.md", "a.*"])
    assert get_status(checked, outputs={"a.md": "x", "deep/b.md": ""}) == "passed"
    assert "exactly one" in get_verdict(checked, outputs={"a.md": "x", "b.md": "x"}).evidence


def test_log_includes_tool_calls_and_excludes_prompt():
    calls = [called("bash", "3 rows written", command='echo "hi"')]
    assert get_status(make_check("contains", value="3 rows", log=True), calls=calls) == "passed"
    assert get_status(make_check("contains", value='echo "hi"', log=True), calls=calls) == "passed"
    assert get_status(make_check("contains", value="quarterly", log=True), calls=calls) == "failed"


def test_json_schema_accepts_code_fence_only_in_answer():
    fenced = '```json\n{"age": 3}\n```'
    assert get_status(make_check("json_schema", schema=PERSON), answer=fenced) == "passed"
    assert (
        get_status(make_check("json_schema", schema=PERSON, file="a"), outputs={"a": fenced})
        == "failed"
    )


@pytest.mark.promise(number=10)
def test_json_schema_does_not_fetch_reference(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    schema = {"$ref": (tmp_path / "any.json").as_uri()}
    assert get_status(make_check("json_schema", schema=schema), answer="1") == "errored"


BACKTRACKING_PATTERN = "^(a|aa)+$"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("checked", "form"),
    [
        (make_check("not_regex", pattern=BACKTRACKING_PATTERN), "%s"),
        (make_check("json_schema", schema={"pattern": BACKTRACKING_PATTERN}), '"%s"'),
        (
            make_check(
                "json_schema",
                schema={"items": {"$schema": DRAFT_7, "pattern": BACKTRACKING_PATTERN}},
            ),
            '["%s"]',
        ),
        (
            make_check("json_schema", schema={"patternProperties": {BACKTRACKING_PATTERN: {}}}),
            '{"%s": 1}',
        ),
    ],
)
def test_pattern_timeout_errors_check(monkeypatch, checked, form):
    monkeypatch.setattr(regexes, "SEARCH_TIMEOUT_SECONDS", 0.02)
    assert "took over" in get_verdict(checked, answer=form % ("a" * 200 + "b")).evidence
