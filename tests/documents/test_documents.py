import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.source import Source
from skill_tiers.documents import (
    decode_source,
    parse_json,
    parse_yaml,
    read_source,
    source_files,
    validate_document,
)
from skill_tiers.documents.yaml_pitfalls import find_yaml_pitfalls

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=8,
)
PUNCTUATION = st.lists(
    st.sampled_from([*"{}[]:,\"'\\#&*!|>-? \n\té%@`0", "a", "!!int ", "<<", "---", "\x00", "\x85"]),
    max_size=25,
).map("".join)


def make_source(text):
    return Source(Path("file"), text)


def get_parse_problem(parse, text):
    with pytest.raises(InvalidFileError) as raised:
        parse(make_source(text))
    return raised.value.problems[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_decode_source_normalizes_encoding_and_newlines(encoding, newline):
    assert decode_source(Path("file"), f"é{newline}表".encode(encoding)).text == "é\n表"


def test_decode_source_locates_invalid_utf8():
    with pytest.raises(InvalidFileError, match="0xE9") as raised:
        decode_source(Path("file"), "one\ncafé\n".encode("cp1252"))
    assert raised.value.problems[0].location.line == 2


def test_read_source_rejects_oversized_file(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(source_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidFileError, match="over the limit of 100 MB"):
        read_source(tmp_path / "huge")


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('{"a": [1,\n2,\n]}', "trailing comma", 2),
        ('{\n"a": 1,\n}', "trailing comma", 2),
        ('{\n// why\n"a": 1}', "comment", 2),
        ("{\n“a”: 1}", "curly quote", 2),
        ("{'a': 1}", "single quote", 1),
        ('{"a":\nTrue}', "wrong case", 2),
        ('{"a": "one\ntwo"}', "line break", 1),
        ('{"a": "C:\\dir"}', "backslash", 1),
        ('{"a": 1\n"b": 2}', "expecting ','", 2),
        ('{"a": "\\ud83d"}', "half of a character", 1),
        ("", "ends too early", 1),
        ("[" * 100_000, "nests deeper", 1),
        ("[" * 101 + "]" * 101, "nests deeper", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_parse_json_names_syntax_errors(text, cause, line):
    problem = get_parse_problem(parse_json, text)
    assert cause in problem.message
    assert problem.location.line == line


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a: 1\nb: when: x\n", "without quotes", 2),
        ('a: 1\nb: "open\nc: 2\n', "never closed", 2),
        ("a:\n\tb: 1\n", "tab", 2),
        ("a: 1\nb: \x07\n", "U+0007", 2),
        ("a: &a [*a]\n", "over the limit", 1),
        ("a: " + "[" * 100_000, "nests deeper", 1),
        ("a: !!python/name:os.system\n", "constructor", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_parse_yaml_names_syntax_errors(text, cause, line):
    problem = get_parse_problem(parse_yaml, text)
    assert cause in problem.message
    assert problem.location.line == line


def test_parse_yaml_limits_alias_expansion():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 10)]
    assert "aliases" in get_parse_problem(parse_yaml, "\n".join(["l0: &l0 x", *levels])).message


def test_parse_yaml_returns_only_json_types():
    assert parse_yaml(make_source("on: 2027-01-02\n1: =\n")).data == {"on": "2027-01-02", "1": "="}


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_document_locates_values_keys_and_duplicates(parse):
    document = parse(make_source('{"é😀": [1,\n  {"b": "x",\n   "b": "yz"}]}'))
    location = document.locate("é😀", 1, "b")
    assert (location.line, location.excerpt[slice(*location.mark)]) == (3, '"yz"')
    assert document.locate_key("é😀", 1, "b").column == 4
    assert document.locate("é😀", 1, "absent").line == 2
    assert [(key, location.line) for key, location in document.find_duplicate_keys()] == [("b", 3)]


def test_validate_document_suggests_corrections():
    schema = {
        "properties": {"strict": {"type": "boolean"}, "mode": {"enum": ["offered", "loaded"]}},
        "additionalProperties": False,
    }
    document = parse_json(make_source('{"strict": "true",\n"mode": "laoded",\n"Strict": 1}'))
    assert [(p.location.line, p.help) for p in validate_document(document, schema)] == [
        (1, "Write true without quotes."),
        (2, "Did you mean 'loaded'?"),
        (3, "Did you mean 'strict'?"),
    ]


@given(VALUES, st.sampled_from([None, 2]))
def test_json_document_locates_every_member(value, indent):
    text = json.dumps({"key": [value]}, indent=indent)
    location = parse_json(make_source(text)).locate("key", 0)
    assert text.split("\n")[location.line - 1][location.column - 1] == json.dumps(value)[0]


@given(PUNCTUATION, st.sampled_from([parse_json, parse_yaml]))
def test_parser_returns_document_or_located_error(text, parse):
    try:
        document = parse(make_source(text))
        location = document.locate("a", 0)
        document.find_duplicate_keys()
        find_yaml_pitfalls(document)
    except InvalidFileError as error:
        location = error.problems[0].location
    assert 1 <= location.line <= text.count("\n") + 1


@given(st.text("a\n", max_size=12), st.lists(st.integers(0, 12)))
def test_source_locations_are_independent_of_query_order(text, offsets):
    file, lines = make_source(text), text.split("\n")
    for offset in (min(offset, len(text)) for offset in offsets):
        location = file.at(offset)
        assert location.line == text.count("\n", 0, offset) + 1
        around = lines[max(location.line - 3, 0) : location.line + 2]
        assert [*location.before, location.excerpt, *location.after] == around
        file.at(0)
        assert file.at_line(location.line, location.column) == location


def test_pattern_mismatch_is_explained_by_the_schema_description():
    schema = {"properties": {"url": {"pattern": "^https://", "description": "An HTTPS origin."}}}
    document = parse_yaml(decode_source(Path("a.yaml"), b"url: example.invalid"))
    (problem,) = validate_document(document, schema)
    assert problem.message == 'url has an invalid format: "example.invalid"'
    assert problem.help == "An HTTPS origin. It must match ^https://"
