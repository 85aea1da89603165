import pytest

from skill_tiers.core.case import MockReturn
from skill_tiers.settings.behavioral import BehavioralSettings, Fixture, Library


@pytest.mark.parametrize(
    ("item", "kind", "args"),
    [
        ("file_exists: out/a.md", "file_exists", {"file": "out/a.md"}),
        ("contains_text: a.md: x: y ", "contains", {"file": "a.md", "value": "x: y"}),
        ("matches_text: a.md:^#+", "regex", {"file": "a.md", "pattern": "^#+"}),
        ("Note: it is a table", "judged", {}),
        ({"id": "a", "text": "It is a table", "type": "content"}, "judged", {}),
        ({"name": "shape", "description": "It is a table"}, "judged", {}),
        ({"text": "It is cheap", "type": "budget"}, "judged", {}),
        (
            {"type": "content_contains", "value": "|", "description": "a"},
            "contains",
            {"value": "|"},
        ),
        ({"type": "content_regex", "value": "a+"}, "regex", {"pattern": "a+"}),
        ({"type": "contains_pattern", "pattern": "a", "text": "b"}, "regex", {"pattern": "a"}),
        ({"type": "not_contains_pattern", "pattern": "a"}, "not_regex", {"pattern": "a"}),
        ({"kind": "skill_loaded", "text": "It loads"}, "skill_loaded", {}),
        ({"kind": "python", "name": "tidy"}, "python", {"name": "tidy"}),
    ],
)
def test_check_item_is_parsed_to_its_kind_and_arguments(read_case, item, kind, args):
    assert read_case(assertions=[item]).checks == [(kind, args)]


@pytest.mark.parametrize(
    ("item", "kind", "words"),
    [
        ("matches_text: a.md:(", "BAD_REGEX", "'('"),
        ({"kind": "regex", "pattern": "["}, "BAD_REGEX", "'['"),
        ("file_exists: ../a", "INVALID", "inside the workspace"),
        ("file_exist: a.md", "MISSPELLED", "Did you mean 'file_exists'?"),
        ("contains_text: total", "IGNORED", "a model judges"),
        ({"kind": "contans", "value": "a"}, "INVALID", "Did you mean 'contains'?"),
        ({"kind": "contains"}, "INVALID", "'value'"),
        ({"kind": "contains", "value": 5}, "INVALID", "Put it in quotes"),
        ({"kind": "contains", "value": "a", "fiel": "b"}, "MISSPELLED", "'file'"),
        ({"type": "starts_with", "value": "a"}, "IGNORED", "'starts_with'"),
        ({"text": "It is a table", "check": "It has a header"}, "IGNORED", "'check'"),
        ({"id": 1}, "INVALID", "does not say what to check"),
        ("TODO: a claim", "PLACEHOLDER", "placeholder"),
    ],
)
def test_unusable_check_item_is_reported(read_case, item, kind, words):
    said = read_case(assertions=[item]).only_diagnostic
    assert (said[0], words in said[1]) == (kind, True)


def test_judged_operator_keeps_its_operands(read_case):
    case = read_case(assertions=[{"type": "not_contains", "text": "Traceback"}]).case
    assert case.checks[0].text == "not_contains: Traceback"


def test_check_keeps_its_threshold_and_location(read):
    text = '[{"prompt": "a", "checks": [\n"b",\n{"text": "c", "min_pass": 0.5}]}]'
    checks = read(text).case.checks
    assert [(check.location.line, check.min_pass) for check in checks] == [(1, None), (3, 0.5)]


def test_common_key_variants_are_parsed(read_case):
    found = read_case(
        unexpected_behavior=["It deletes the file"],
        expected_script="table.py",
        files_exist=["a.md"],
        logs_contain=["done"],
    )
    assert found.checks == [
        ("judged", {"absent": True}),
        ("script_ran", {"script": "table.py"}),
        ("file_exists", {"file": "a.md"}),
        ("contains", {"value": "done", "log": True}),
    ]


SKILL_LENS = """
    tool_libraries: [tools.yaml]
    cases:
      - name: refund
        sessions: [Refund order 7., Check it.]
        workspace: {files: {notes/a.md: hello}}
        tools:
          - ref: lookup
            returns: [{when: {id: 7}, value: shipped}, {value: unknown}]
          - {name: refund, parameters: {id: integer}, returns: [wait, done]}
        assertions:
          - {kind: contains, value: yes}
          - {kind: regex, value: a+, file_glob: "*.md"}
          - {kind: file-produced, file: a.md}
          - {kind: json-schema, json_schema: {type: object}}
        trajectory:
          called: [lookup]
          forbidden: [delete]
          order: [lookup, refund]
          max_calls: 3
          skill_triggered: true
          call_args: [{tool: refund, equals: {id: 7}, every: true}]
        budget: {max_tokens: 900, max_latency_ms: 1500}
        judge: {expected: A refund., rubric: [It is polite], artifacts: [a.md, {glob: "*.txt"}]}
"""


def test_skill_lens_dialect_is_parsed(read, project):
    project.write("evals/csv-table/tools.yaml", "tools: [{name: lookup, description: Finds.}]")
    found = read(SKILL_LENS, "refund.eval.yaml")
    assert found.checks == [
        ("contains", {"value": "yes"}),
        ("regex", {"pattern": "a+", "file_glob": "*.md"}),
        ("file_produced", {"file": "a.md"}),
        ("json_schema", {"schema": {"type": "object"}}),
        ("tool_called", {"tool": "lookup"}),
        ("tool_not_called", {"tool": "delete"}),
        ("tool_order", {"tools": ["lookup", "refund"]}),
        ("tool_count", {"max": 3}),
        ("skill_loaded", {}),
        ("tool_args", {"tool": "refund", "equals": {"id": 7}, "every": True}),
        ("budget", {"max_tokens": 900}),
        ("budget", {"max_seconds": 1.5}),
        ("judged", {"artifacts": ["a.md", "*.txt"]}),
    ]
    case = found.case
    assert (case.id, case.mode, case.expected_output) == ("refund", "loaded", "A refund.")
    assert case.conversations == (("Refund order 7.",), ("Check it.",))
    assert [(file.path, file.content) for file in case.files] == [("notes/a.md", b"hello")]
    lookup, refund = case.tools
    assert lookup.description == "Finds."
    assert lookup.returns == (MockReturn("shipped", {"id": 7}), MockReturn("unknown"))
    assert refund.returns == (MockReturn("wait"), MockReturn("done"))
    assert refund.input_schema["properties"] == {"id": {"type": "integer"}}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"trajectory": {"caled": ["a"]}}, "Did you mean 'called'?"),
        ({"tools": [{"ref": "a"}]}, "no tool library defines 'a'"),
        ({"tools": [{"name": "a b"}]}, "no usable name"),
        ({"tools": [{"name": "a"}, {"name": "a"}]}, "defined twice"),
        ({"tools": [{"name": "a", "retruns": "b"}]}, "Did you mean 'returns'?"),
        ({"hosts": ["https://a.test/"]}, "hosts[0]"),
    ],
)
def test_nested_schema_errors_are_reported(read_case, keys, words):
    kind, said = read_case(**keys).only_diagnostic
    assert (kind, words in said) == ("INVALID", True)


def test_agent_skills_eval_dialect_is_parsed(read):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    defaults = {
        "target": {"params": {"temperature": 0, "seed": 1}},
        "judge": {"params": {"seed": 2}},
        "tools": [{"type": "function", "function": {"name": "w", "parameters": schema}}],
    }
    assertions = [
        {"type": "tool-called", "name": "w", "description": "It asks"},
        {"type": "tool-not-called", "name": "x"},
        {"type": "tool-arg-equals", "name": "w", "path": "a[0]", "value": None},
        {"type": "tool-arg-contains", "name": "w", "path": "city", "value": "Os"},
        {"type": "tool-arg-matches", "name": "w", "path": "city", "pattern": "o", "flags": "i"},
        {"type": "tool-call-count", "max": 2},
    ]
    entry = {"prompt": "a", "tool_choice": "auto", "tool_assertions": assertions}
    found = read({"defaults": defaults, "evals": [entry]})
    assert found.checks == [
        ("tool_called", {"tool": "w"}),
        ("tool_not_called", {"tool": "x"}),
        ("tool_args", {"tool": "w", "path": "a[0]", "equals": None}),
        ("tool_args", {"tool": "w", "path": "city", "contains": "Os"}),
        ("tool_args", {"tool": "w", "path": "city", "pattern": "o", "flags": "i"}),
        ("tool_count", {"max": 2}),
    ]
    case = found.case
    assert case.params == {"temperature": 0, "seed": 1, "tool_choice": "auto"}
    assert case.judge_params == {"seed": 2}
    assert [(tool.name, tool.input_schema) for tool in case.tools] == [("w", schema)]


SKILL_EVALS = """
    libraries: [team]
    baseline: false
    fixture: {name: repo, args: {branch: main}}
    scorers:
      - {name: skill_invoked, args: {skill: csv-table, namespace_required: true}, min_pass: 0.8}
      - {name: answer_matches, args: {pattern: '(?m)^\\|'}}
      - {name: tidy, args: {width: 80}}
    cases:
      - {id: plain, prompt: Convert it.}
"""


def test_skill_evals_dialect_is_parsed(read, project):
    behavioral = BehavioralSettings(
        libraries={"team": Library(path=project.root)},
        fixtures={"repo": Fixture(args={"branch": None})},
    )
    found = read(SKILL_EVALS, "tables.yaml", behavioral=behavioral)
    assert found.checks == [
        ("skill_loaded", {"skill": "csv-table", "namespace_required": True}),
        ("regex", {"pattern": "(?m)^\\|"}),
        ("python", {"name": "tidy", "args": {"width": 80}}),
    ]
    case = found.case
    assert (case.libraries, case.baseline, case.checks[0].min_pass) == (("team",), False, 0.8)
    assert [(use.name, use.args) for use in case.fixtures] == [("repo", {"branch": "main"})]


def test_sbx_kit_error_names_the_replacement(read, project):
    project.write("fixtures/repo/spec.yaml", "kind: mixin")
    text = SKILL_EVALS.replace("{name: repo, args: {branch: main}}", "repo")
    fixture, library = (
        diagnostic.problem.help for diagnostic in read(text, "tables.yaml").diagnostics
    )
    assert "behavioral.fixtures.repo" in fixture
    assert "behavioral.libraries.team" in library
