import pytest


def pair(prompt_key, label_key, yes, no):
    return [{prompt_key: "yes", label_key: yes}, {prompt_key: "no", label_key: no}]


def invocation(**config):
    return [{"type": "skill-invocation", "config": config}]


@pytest.mark.parametrize(
    "content",
    [
        pair("query", "should_trigger", True, False),
        pair("question", "should_trigger", True, False),
        pair("prompt", "expect_trigger", True, False),
        pair("prompt", "shouldInvokeSkill", True, False),
        pair("prompt", "should_not_fire", False, True),
        pair("question", "expected_skill", "csv-table", None),
        pair("input", "expected_skill", "tables:csv-table", "pdf"),
        pair("prompt", "expected_skill", ["pdf", "csv-table"], "none"),
        pair("input", "type", "trigger_positive", "trigger_negative"),
        pair("prompt", "expect", "csv-table", None),
        {"cases": pair("prompt", "should_trigger", True, False)},
        {"cases": pair("prompt", "expected", "csv-table", "pdf")},
        {"evals": pair("prompt", "should_activate", True, False)},
        {"queries": pair("q", "expect", "trigger", "no-trigger")},
        {"trigger_evals": pair("prompt", "should_trigger", True, False)},
        {"eval_queries": pair("query", "should_trigger", True, False)},
        {"evaluations": pair("prompt", "skill_should_trigger", True, False)},
        {"trigger": {"positive": [{"prompt": "yes"}], "negative": [{"prompt": "no"}]}},
        {"should_trigger": ["yes"], "should_not_trigger": ["no"]},
        {
            "should_trigger_prompts": [{"prompt": "yes"}],
            "should_not_trigger_prompts": [{"prompt": "no"}],
        },
        {
            "stimuli": pair(
                "prompt",
                "graders",
                invocation(required=["csv-table"]),
                invocation(disallowed=["csv-table"]),
            )
        },
    ],
)
def test_every_label_form_is_parsed_under_any_file_name(read, content):
    found = read(content, "anything.json")
    assert found.diagnostics == []
    labels = [(case.prompt, case.should_trigger, case.trigger_only) for case in found.cases]
    assert labels == [("yes", True, True), ("no", False, True)]


def test_near_miss_keeps_its_expected_skill(read):
    case = read([{"prompt": "a", "expected_skill": "pdf", "lexical": False}]).case
    assert (case.should_trigger, case.expected_skill, case.lexical) == (False, "pdf", False)


def test_misspelled_expected_skill_is_reported(read):
    kind, words = read([{"prompt": "a", "expected_skill": "csv-tabel"}]).only_diagnostic
    assert (kind, "Did you mean 'csv-table'?" in words) == ("UNKNOWN_SKILL", True)


def test_expected_answer_is_not_parsed_as_a_skill_name(read):
    case = read([{"prompt": "Capital of France?", "expected": "Paris"}]).case
    assert (case.should_trigger, case.checks[0].text) == (None, "Paris")


def test_a_labelled_case_with_checks_is_also_a_task(read_case):
    case = read_case(should_trigger=True).case
    assert (case.should_trigger, case.trigger_only) == (True, False)
