import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skill_tiers.catalog.evals import detection, grammar, rows
from skill_tiers.catalog.evals.node import get_field_types
from skill_tiers.core.check_kinds import CHECK_KINDS
from skill_tiers.core.findings import Severity

CASE = {"id": 0, "prompt": "Convertis « ça » 表", "expectations": ["It is a table"]}


@pytest.mark.parametrize(
    "content",
    [
        [CASE],
        {"skill_name": "csv-table", "evals": [CASE]},
        {"evaluations": [CASE]},
        {"tests": [CASE]},
        {"scenarios": [CASE]},
        [{"eval_id": 0, "user_prompt": CASE["prompt"], "success_criteria": ["It is a table"]}],
        [
            {
                "id": 0,
                "prompt": CASE["prompt"],
                "rubric": [{"name": "a", "criteria": "It is a table"}],
            }
        ],
        [{"id": "0", "question": CASE["prompt"], "assertions": [{"text": "It is a table"}]}],
        {"id": 0, "query": CASE["prompt"], "expected_behavior": "It is a table"},
        [{"id": 0, "prompt": CASE["prompt"], "ground_truth": "It is a table", "files": None}],
        b"\xef\xbb\xbf" + json.dumps([CASE], indent=1).replace("\n", "\r\n").encode(),
        json.dumps([CASE], ensure_ascii=False).encode("utf-16"),
    ],
)
def test_every_form_gives_the_same_case(read, content):
    case = read(content).case
    assert (case.id, case.prompt) == ("0", CASE["prompt"])
    assert [(check.kind, check.text) for check in case.checks] == [("judged", "It is a table")]


def test_expected_output_is_a_check_only_when_it_is_alone(read_case):
    case = read_case(expectations=["a"], assertions=["b"]).case
    assert [check.text for check in case.checks] == ["a", "b"]
    assert case.expected_output == "A table."


@pytest.mark.parametrize(
    ("key", "meant"),
    [("asertions", "assertions"), ("Expectatons", "expectations"), ("minPas", "min_pass")],
)
def test_misspelled_key_is_reported_and_not_corrected(read_case, key, meant):
    found = read_case(**{key: ["It is a table"]})
    assert found.only_diagnostic == (
        "MISSPELLED",
        f"unknown key {key!r} in evals[0]. Did you mean {meant!r}?",
    )
    assert [check.text for check in found.cases[0].checks] == ["A table."]


def test_misspelled_case_list_key_is_reported(read):
    assert read({"evls": [CASE]}, "more.json").only_diagnostic[0] == "MISSPELLED"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model", "large"),
        ("inputs", {"a": 1}),
        ("unexpected_output", "x"),
        ("user_replies", ["yes"]),
        ("expected_repo_state", {"clean": True}),
        ("setup", "Start from an empty repository."),
        ("setup", {"branch": "main"}),
        ("mode", "interactive"),
        ("tools", ["Bash", "Read"]),
        ("workspace", {"kind": "git"}),
        ("task", "a second prompt"),
        ("rubric", {"clarity": 5}),
        ("criteria", [{"dimension": "tone", "points": 2}]),
    ],
)
def test_custom_key_is_reported_once_without_blocking(read, key, value):
    found = read([CASE | {key: value}, CASE | {"id": 1, key: value}])
    kind, words = found.only_diagnostic
    assert (kind, repr(key) in words) == ("IGNORED", True)
    assert [case.mode for case in found.cases] == [None, None]


def test_other_keys_are_kept_and_only_possible_checks_warn(read_case):
    found = read_case(category="basic", trap="It rounds")
    assert found.cases[0].extra == {"category": "basic", "trap": "It rounds"}
    assert [diagnostic.problem.severity for diagnostic in found.diagnostics] == [
        Severity.NOTE,
        None,
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('[{"prompt": "a",\n "expected_output": "b",\n}]', 2, "trailing comma"),
        ('[\n// why\n{"prompt": "a"}]', 2, "comment"),
        ('[{"prompt":\n “a”}]', 2, "curly quote"),
        ('[{"prompt": "a",\n "should_trigger": "true"}]', 2, "without quotes"),
        ('[{"prompt": "a", "assertions": ["b"],\n "assertions": ["c"]}]', 2, "repeated"),
        ('[{"prompt": "a", "assertions": [\n7]}]', 2, "assertions[0] must be"),
        ('[{"prompt": "a", "assertions": [\n" "]}]', 2, "is empty"),
        ('[{"prompt": "a", "assertions": ["b"],\n "min_pass": 80}]', 2, "min_pass"),
        ('[{"prompt": "a", "assertions": ["b"],\n "mode": "loded"}]', 2, "'loaded'"),
        ('[\n{"assertions": ["b"]}]', 2, "no prompt"),
        (
            '[{"prompt": "a", "checks": [\n{"kind": "skill_loded", "text": "b"}]}]',
            2,
            "skill_loaded",
        ),
        ('{"evals":\n "a"}', 2, "must be a list"),
        ('{"evals": []}', 1, "no cases"),
        ("", 1, "ends too early"),
    ],
)
def test_error_names_its_line_and_cause(read, text, line, cause):
    found = read(text.encode())
    [mistake] = [diagnostic.problem for diagnostic in found.diagnostics if diagnostic.is_blocking]
    assert cause in f"{mistake.message}. {mistake.help}"
    assert mistake.location.line == line


@pytest.mark.parametrize(
    "content",
    [
        {"positive_triggers": ["a"], "negative_triggers": ["b"]},
        {"trigger_tests": {"should_trigger": ["a"], "near_misses": ["b"]}},
        {"queries": {"should_activate": ["a"], "should_not_activate": ["b"]}},
        {
            "train": [{"query": "a", "expected_trigger": True}],
            "validation": [{"query": "b", "expected_skills": []}],
        },
    ],
)
def test_trigger_lists_are_parsed_under_other_keys(read, content):
    found = read(content, "triggers.json")
    assert [(case.prompt, case.should_trigger) for case in found.cases] == [
        ("a", True),
        ("b", False),
    ]
    assert found.diagnostics == []


def test_list_without_prompts_under_a_common_key_holds_no_cases(read):
    found = read({"evals": [CASE], "validation": [{"command": "make"}]})
    assert (len(found.cases), found.only_diagnostic[0]) == (1, "IGNORED")


def test_the_judge_gets_the_operands_of_an_unknown_operator(read_case):
    check = {"type": "mentions", "values": ["a", "b"], "description": "It names a letter"}
    found = read_case(assertions=[check])
    assert found.cases[0].checks[0].text == 'It names a letter, that is, mentions: ["a", "b"]'
    assert found.only_diagnostic[0] == "IGNORED"


def test_a_bare_file_name_is_found_among_the_fixtures(project, read_case):
    origin = project.write("evals/csv-table/files/a.csv", "a")
    [file] = read_case(input_files=["a.csv"]).case.files
    assert (file.path, file.origin) == ("a.csv", origin)


def test_default_ids_avoid_written_ids(read):
    unnumbered = {"prompt": "a", "expected_output": "b"}
    found = read([unnumbered, CASE | {"id": 1}, *[unnumbered | {"name": "x"}] * 2])
    assert ([case.id for case in found.cases], found.diagnostics) == (["1-1", "1", "x", "x-4"], [])


def test_turns_and_conversations_are_parsed_in_order(read_case):
    case = read_case(turns=["Sort it."], conversations=["Again.", ["One.", "Two."]]).case
    assert case.conversations == (("Convert it.", "Sort it."), ("Again.",), ("One.", "Two."))


def test_case_overrides_header_defaults(read):
    top = {"hosts": ["a.test"], "mode": "loaded", "min_pass": 0.5, "params": {"a": 1}, "tags": "x"}
    own = {"id": 1, "hosts": [], "min_pass": 1, "params": {"b": 2}, "tags": ["y"], "setup": ["ls"]}
    first, second = read(top | {"evals": [CASE, CASE | own]}).cases
    assert (first.hosts, first.mode, first.min_pass) == (("a.test",), "loaded", None)
    assert (second.hosts, second.min_pass, second.skill_min_pass) == ((), 1, 0.5)
    assert (second.params, second.tags, second.setup) == ({"a": 1, "b": 2}, ("x", "y"), ("ls",))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trigger_report.json", [{"query": "a", "should_trigger": True, "trigger_rate": 1}]),
        ("trigger_results.json", {"results": [{"query": "a", "should_trigger": True}]}),
        ("eval_metadata.json", {"eval_id": 1, "prompt": "a", "assertions": []}),
        ("grading.json", {"expectations": [{"text": "a", "passed": True}]}),
        ("data.json", [{"input": "1+1", "expected_output": "2"}]),
        ("sentiment.json", {"positive": ["good"], "negative": ["bad"]}),
        ("promptfoo.yaml", "tests:\n- vars: {a: b}\n  assert: [{type: contains}]\n"),
        ("tsconfig.json", "{ // a comment\n}"),
        ("files/evals.json", "not ours: a fixture"),
    ],
)
def test_non_eval_files_are_skipped(read, name, content):
    found = read(content, name)
    assert (found.cases, found.diagnostics) == ((), [])


def test_a_broken_file_is_recognised_by_its_text(read):
    assert (
        read('[{"query": "a", "should_trigger": true},]', "x.json").only_diagnostic[0]
        == "UNREADABLE"
    )


def test_file_over_a_limit_is_rejected(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_CASE_COUNT", 1)
    assert "over the limit of 1 cases" in read([CASE, CASE]).only_diagnostic[1]
    monkeypatch.setattr(detection, "MAX_EVAL_FILE_BYTES", 10)
    assert "over the limit" in read([CASE]).only_diagnostic[1]


def _list_known_keys():
    shapes = [each for each in vars(grammar).values() if hasattr(each, "__struct_fields__")]
    keys = {key for shape in shapes for key in get_field_types(shape)}
    keys |= {key for kind in CHECK_KINDS.values() for key in kind["properties"]}
    return sorted(keys | {"kind", "text", "expect", "expected", "trigger", "graders", "owner"})


KEYS = st.sampled_from(_list_known_keys())
WORDS = ["", ".", "..", "(", "a\0b", "/", "pdf", "TODO:", "matches_text: a:(", "file_exists:"]
SCALARS = st.sampled_from([None, True, 0, -1, 0.5, 10**400, *WORDS, *CHECK_KINDS])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)
MAPPINGS = st.dictionaries(KEYS, VALUES, max_size=4)
LISTS = st.sampled_from([*grammar.CASE_LISTS, *grammar.LABELLED_LISTS])


@settings(suppress_health_check=list(HealthCheck))
@given(MAPPINGS, LISTS, MAPPINGS, st.sampled_from(list(CHECK_KINDS)), MAPPINGS, VALUES)
def test_random_file_gives_cases_or_a_located_error(read, top, key, entry, kind, args, anything):
    entries = [{"prompt": "a", **entry}, {"prompt": "b", "checks": [{**args, "kind": kind}]}]
    for content in ({**top, key: entries}, anything):
        found = read(json.dumps(content, indent=1).encode())
        sound = found.cases and all(case.checks or case.trigger_only for case in found.cases)
        assert sound or any(d.is_blocking or d.kind.name == "UNREAD" for d in found.diagnostics)
        assert all(
            diagnostic.problem.location.path.name == "evals.json"
            for diagnostic in found.diagnostics
        )


def test_yaml_value_cut_at_a_hash_is_an_error(project):
    project.skill()
    project.write(
        "evals/csv-table/evals.yaml",
        """
        evals:
          - prompt: Close issue #12 now
            should_trigger: true
            checks:
              - kind: contains
                value: Fixes #12
        """,
    )
    findings = [each for each in project.findings("lint") if "cut at '#'" in each["message"]]
    assert [(each["line"], each["severity"]) for each in findings] == [(3, "error"), (7, "error")]
    assert project.run("trigger").code == 2
