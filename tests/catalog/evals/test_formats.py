"""Each format's suite is read, passes on right work and fails on wrong work."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skill_tiers.catalog.evals.formats import SUITE_FORMATS
from skill_tiers.checks import Work, grade_work
from skill_tiers.core.verdict import get_overall_status
from tests.checks.trials import called, make_work

PROMPT = "Make the table."
SKILL_UP_SUITE = "schema_version: v1\ncases:\n  files:\n    - evals/cases/one.yaml\n"


@pytest.fixture
def load(project):
    project.skill("csv-table")
    project.skill("pdf")

    def load_files(files, skill="csv-table"):
        for path, content in files.items():
            project.write(path, content)
        catalog = project.catalog()
        (owner,) = (each for each in catalog.skills if each.name == skill)
        diagnostics = [
            *catalog.tests.get_diagnostics(owner),
            *catalog.tests.get_orphan_diagnostics(),
        ]
        assert not any(each.is_error for each in diagnostics)
        return catalog.tests.get_cases(owner), [each.problem.message for each in diagnostics]

    return load_files


def grade_case(case, **trial):
    work = make_work(**trial)
    work = Work(
        case=case, transcript=work.transcript, snapshot=work.snapshot, produced=work.produced
    )
    return get_overall_status(grade_work(work))


def build_vally_files(*graders, top=(), **stimulus):
    stimuli = [{"name": "one", "prompt": PROMPT, "graders": list(graders), **stimulus}]
    return {"tests/tables/csv-table/eval.yaml": {"stimuli": stimuli, **dict(top)}}


def build_waza_files(*graders, **task):
    return {
        "evals/csv-table/eval.yaml": "name: t\nskill: csv-table\ntasks:\n  - tasks/*.yaml\n",
        "evals/csv-table/tasks/one.yaml": {
            "inputs": {"prompt": PROMPT},
            "graders": list(graders),
            **task,
        },
    }


def build_skill_up_files(**case):
    return {
        "skills/csv-table/evals/eval.yaml": SKILL_UP_SUITE,
        "skills/csv-table/evals/cases/one.yaml": {"input": {"prompt": PROMPT}, **case},
    }


def build_claude_files(frontmatter, body=""):
    return {
        "evals/csv-table-totals/prompt.md": f"---\ntags: [a]\n---\n{PROMPT}\n",
        "evals/csv-table-totals/graders/one.md": f"---\n{frontmatter}\n---\n{body}\n",
    }


def build_scenario_files(name, text):
    header = f"scenarios:\n  - name: one\n    prompt: {PROMPT}\n"
    return {f"tests/scenarios/csv-table/{name}": header + text}


def make_grader(type, **config):
    return {"type": type, "config": config}


def make_rules(**rules):
    return {"type": "rule_based", **rules}


ANSWER_SUITES = [
    (build_vally_files(make_grader("output-contains", substring="total")), "TOTAL", "sum"),
    (build_vally_files(make_grader("output-matches", pattern="total")), "total", "TOTAL"),
    (build_vally_files(make_grader("output-matches", pattern="(?i)^a", negate=True)), "b", "A"),
    (build_vally_files(make_grader("exit-success")), "Done", " "),
    (
        build_waza_files(make_grader("text", contains=["total"], not_contains_cs=["X"])),
        "TOTAL x",
        "total X",
    ),
    (build_waza_files(expected={"output_contains": ["total"]}), "Total", "sum"),
    (build_skill_up_files(expect={"must_contain": ["Total"]}), "Total", "total"),
    (
        build_skill_up_files(
            judge=make_rules(success=[{"output_matches": {"any": ["(?i)a", "b"]}}])
        ),
        "A",
        "B",
    ),
    (
        build_skill_up_files(judge=make_rules(failure=[{"output_contains": {"all": ["a.", "b"]}}])),
        "ab",
        "b a.",
    ),
    (build_claude_files("type: regex\nflags: i", "total"), "TOTAL", "sum"),
    (build_claude_files("type: regex\npattern: a\nmatch: 'count:2'"), "a\na", "a a a"),
    (
        build_scenario_files(
            "scenarios.yaml", "    expected_patterns: ['f(']\n    forbidden_patterns: [x]\n"
        ),
        "f(X)",
        "f(x)",
    ),
    (
        build_scenario_files(
            "eval.yaml", "    assertions:\n      - {type: output_matches, pattern: total}\n"
        ),
        "TOTAL",
        "sum",
    ),
]


@pytest.mark.parametrize(("files", "right", "wrong"), ANSWER_SUITES)
def test_suite_passes_right_answer_and_fails_wrong_one(load, files, right, wrong):
    (case,), messages = load(files)
    assert (case.prompt, messages) == (PROMPT, [])
    assert (grade_case(case, answer=right), grade_case(case, answer=wrong)) == ("passed", "failed")


def run_shell(command):
    return {"calls": [called("Bash", command=command)]}


@pytest.mark.parametrize(
    ("files", "right", "wrong"),
    [
        (
            build_vally_files(make_grader("file-not-contains", path="**/*.md", value="TODO")),
            {},
            {"outputs": {"a.md": "ok", "b/c.md": "TODO"}},
        ),
        (
            build_waza_files(
                make_grader("file", content_patterns=[{"path": "a", "must_not_match": ["x"]}])
            ),
            {"outputs": {"a": "y"}},
            {},
        ),
        (
            build_vally_files(make_grader("file-not-exists", path="*.tmp")),
            {},
            {"outputs": {"a.tmp": ""}},
        ),
        (
            build_claude_files("type: file_exists\npath: '*.md'"),
            {"outputs": {"a.md": ""}},
            {"fixtures": {"a.md": ""}},
        ),
        (
            build_claude_files("type: regex\ntarget: files\npattern: '\\.md$'"),
            {"outputs": {"a.md": ""}},
            {"answer": "a.md"},
        ),
        (
            build_vally_files(
                make_grader("tool-calls", disallowed=[{"name": "bash", "command": "push"}])
            ),
            run_shell("git status"),
            run_shell("git push"),
        ),
        (
            build_claude_files('type: regex\ntarget: trace\npattern: \'"command":"ls\''),
            run_shell("ls"),
            run_shell("pwd; ls"),
        ),
        (
            build_claude_files("type: tool_order\nbefore: Read\nafter: Write"),
            {"calls": [called("Read"), called("Write")]},
            {"calls": [called("Write"), called("Read"), called("Write")]},
        ),
        (
            build_claude_files(
                "type: tool_used\ntool: Skill\ninput_match: csv-table\nmin: 0\nmax: 0"
            ),
            {"skills_loaded": ("pdf",)},
            {"skills_loaded": ("csv-table",)},
        ),
    ],
)
def test_suite_keeps_its_tools_meaning_of_files_and_calls(load, files, right, wrong):
    (case,), messages = load(files)
    assert (grade_case(case, **right), grade_case(case, **wrong), messages) == (
        "passed",
        "failed",
        [],
    )


def test_vally_score_averages_each_type_and_weighs_it(load):
    graders = [make_grader("output-contains", substring=word) for word in ("one", "two")]
    scoring = {"threshold": 0.6, "weights": {"output-contains": 0.8, "output-matches": 0.2}}
    graders.append(make_grader("output-matches", pattern="three"))
    (case,), _ = load(build_vally_files(*graders, top={"scoring": scoring}))
    statuses = [grade_case(case, answer=answer) for answer in ("one three", "one", "one two")]
    assert statuses == ["passed", "failed", "passed"]


def test_unknown_grader_is_named_and_its_case_never_passes(load):
    graders = (make_grader("exit-success"), make_grader("house-style"))
    (case,), messages = load(build_vally_files(*graders, top={"scoring": {"threshold": 0.1}}))
    assert messages == ["a case cannot pass: the grader 'house-style': this type is not supported"]
    assert grade_case(case, answer="Done") == "errored"


def test_skill_up_judge_has_its_own_pass_score(load):
    judge = {"type": "agent_judge", "criteria": ["Is short", "Is kind"]}
    (case,), _ = load(build_skill_up_files(expect={"must_contain": ["a"]}, judge=judge))
    assert [check.share and check.share.pass_score for check in case.checks] == [None, 0.7, 0.7]


def test_waza_task_with_only_a_trigger_grader_is_a_trigger_case(load):
    (case,), _ = load(build_waza_files(make_grader("trigger", mode="negative")))
    assert (case.should_trigger, case.trigger_only) == (False, True)


def test_missing_case_file_stops_a_paid_run(load, project):
    files = build_skill_up_files(expect={"must_contain": ["a"]})
    files["skills/csv-table/evals/eval.yaml"] += "    - evals/cases/gone.yaml\n"
    _, messages = load(files)
    catalog = project.catalog()
    assert "gone.yaml" in messages[0]
    assert catalog.tests.get_diagnostics(catalog.skills[0])[0].is_blocking


TESSL_FILES = {
    "evals/merge-pdf-pages/task.md": PROMPT,
    "evals/merge-pdf-pages/criteria.json": {
        "context": "Merging.",
        "checklist": [{"name": "order", "description": "Keeps the order", "max_score": 30}],
    },
    "evals/merge-pdf-pages/resources/a.txt": "a",
}


def test_tessl_scenario_belongs_to_the_skill_in_its_name(load):
    (case,), messages = load(TESSL_FILES, "pdf")
    assert (case.id, case.expected_output, messages) == ("merge-pdf-pages", "Merging.", [])
    assert [(check.text, check.share.weight) for check in case.checks] == [("Keeps the order", 30)]
    assert [file.path for file in case.files] == ["resources"]


def test_case_that_names_no_skill_is_reported(load):
    files = {path.replace("merge-pdf-pages", "first"): text for path, text in TESSL_FILES.items()}
    assert load(files) == ((), ["nothing says which skill this case tests, so it never runs"])


def test_setup_script_is_staged_without_the_answers(load):
    (case,), _ = load(TESSL_FILES | {"evals/merge-pdf-pages/setup.sh": "touch a"}, "pdf")
    assert {file.origin.name for file in case.files} == {"resources", "setup.sh"}


def test_registered_format_is_read(load, monkeypatch):
    class QuizFormat:
        def matches_file(self, path, text):
            return path.name == "quiz.yaml"

        def read_suite(self, suite):
            with suite.add_case(suite.root, "q", [suite.root["ask"].get_text()]) as draft:
                draft.add_check(suite.root, "contains", value="4")

    monkeypatch.setitem(SUITE_FORMATS._entries, "quiz", QuizFormat())
    (case,), _ = load({"evals/csv-table/quiz.yaml": "ask: 2 + 2?"})
    assert grade_case(case, answer="4") == "passed"


def _list_key_paths(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return [
        each
        for key, child in children
        for each in ((*path, key), *_list_key_paths(child, (*path, key)))
    ]


@settings(suppress_health_check=list(HealthCheck), max_examples=60)
@given(st.data(), st.sampled_from([None, 3, -1, True, "", "(", [], [[]], {}, {"a": [1]}]))
def test_value_of_another_type_gives_cases_or_a_warning(load, project, data, value):
    suites = [
        files for files, *_ in ANSWER_SUITES if any(isinstance(v, dict) for v in files.values())
    ]
    files = json.loads(json.dumps(data.draw(st.sampled_from(suites))))
    *parents, key = data.draw(st.sampled_from([p for p in _list_key_paths(files) if len(p) > 1]))
    holder = files
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    cases, messages = load(files)
    for path in files:
        (project.root / path).unlink()
    assert messages or (cases and all(case.checks or case.trigger_only for case in cases))


def build_vally_text(grader):
    header = f"stimuli:\n  - prompt: {PROMPT}\n    graders:\n      - type: output-contains\n"
    return {"evals/csv-table/eval.yaml": f"{header}        config:\n          {grader}\n"}


@pytest.mark.parametrize("word", ["no", "Off", "'false'"])
def test_boolean_in_another_spelling_keeps_its_meaning(load, word):
    (case,), messages = load(build_vally_text(f"{{substring: total, negate: {word}}}"))
    assert ([check.kind for check in case.checks], messages) == (["contains"], [])


def test_file_grader_with_exists_no_forbids_the_file(load):
    (case,), _ = load(build_claude_files("type: file_exists\npath: a.md\nexists: no"))
    assert [check.kind for check in case.checks] == ["file_not_produced"]


def test_unquoted_decimal_keeps_its_digits_as_text(load):
    (case,), _ = load(build_vally_text("substring: 3.10"))
    assert case.checks[0].args["value"] == "3.10"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (build_vally_text("substring: Fixes #12"), "substring is cut at '#'"),
        (build_vally_text("{substring: a, substring: b}"), "the key 'substring' is repeated"),
        (build_claude_files("type: regex\npattern: Fixes #12"), "pattern is cut at '#'"),
        (
            build_scenario_files(
                "scenarios.yaml", "    expected_patterns: [a]\n    forbiden_patterns: [b]\n"
            ),
            "the key 'forbiden_patterns' is ignored",
        ),
        (
            build_waza_files(make_grader("text", contains=["a"]), expeted={"output_contains": []}),
            "the key 'expeted' is ignored",
        ),
        (
            build_vally_text("{substring: a, negate: maybe}"),
            'negate must be true or false, but is "maybe"',
        ),
        (
            build_vally_files(make_grader("completed"), top={"scoring": {"threshold": "0.8"}}),
            'scoring.threshold must be a number, but is "0.8"',
        ),
        (build_claude_files("pattern: a"), "a grader has no 'type'"),
    ],
)
def test_value_without_effect_is_reported_without_blocking(load, project, files, expected):
    (_,), (message,) = load(files)
    catalog = project.catalog()
    assert expected in message
    assert not catalog.tests.get_diagnostics(catalog.skills[0])[0].is_blocking


def test_infinite_weight_is_reported(load):
    criteria = '{"checklist": [{"name": "order", "max_score": Infinity}]}'
    _, messages = load(TESSL_FILES | {"evals/merge-pdf-pages/criteria.json": criteria}, "pdf")
    assert messages == ["a case cannot pass: checklist[0].max_score must be a finite number"]


def test_empty_tessl_task_is_named(load):
    files = {"evals/csv-table/one/task.md": "\n", "evals/csv-table/one/criteria.json": {}}
    assert load(files) == ((), ["a case is not read: task.md is empty"])


def test_golden_file_is_decoded_like_an_eval_file(load):
    files = build_skill_up_files(expect={"golden_file": "golden.txt"})
    path = "skills/csv-table/evals/golden.txt"
    (case,), _ = load(files | {path: "café\r\n".encode("utf-16")})
    assert case.checks[0].args["value"] == "café\n"
    _, (message,) = load({path: "a\ncafé".encode("cp1252")})
    assert message.endswith("golden.txt is not UTF-8: byte 0xE9 is not valid on line 2")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"eval.yaml": ""}, ("eval.yaml", 1, "eval.yaml is empty")),
        ({"one/case.yaml": "\n"}, ("case.yaml", 1, "case.yaml is empty")),
        ({"cases.jsonl": ""}, ("cases.jsonl", 1, "cases.jsonl is empty")),
        (
            {"cases.jsonl": [{"prompt": PROMPT, "expectations": ["Is short"]}]},
            ("cases.jsonl", 1, "the value does not end on its line"),
        ),
        (
            {"eval.yaml": "schema_version:\xa0v1\ncases:\n  files: [a.yaml]\n"},
            ("eval.yaml", 1, "a no-break or wide space"),
        ),
        (
            {"one/task.md": PROMPT, "one/criteria.json": '{\n"context": "café"}'.encode("cp1252")},
            ("criteria.json", 2, "is not UTF-8"),
        ),
        (
            {
                "eval.yaml": "skill: csv-table\ntasks:\n  - tasks/*.yaml\n",
                "tasks/a.yaml": "inputs:\n\tprompt: a\nexpected: {}\n",
                "tasks/b.yaml": "inputs:\n  prompt: b\nexpected: {}\n",
            },
            ("a.yaml", 2, "a tab in the indentation"),
        ),
    ],
)
def test_unreadable_suite_file_gives_one_located_error(project, files, expected):
    project.skill("csv-table")
    for name, content in files.items():
        project.write(f"evals/csv-table/{name}", content)
    catalog = project.catalog()
    (diagnostic,) = catalog.tests.get_diagnostics(catalog.skills[0])
    name, line, cause = expected
    location = diagnostic.problem.location
    assert (diagnostic.is_error, location.path.name, location.line) == (True, name, line)
    assert cause in diagnostic.problem.message
