"""`behavioral --triggers`, with only the model scripted."""

from xml.etree.ElementTree import fromstring

import pytest

from skill_tiers.agents.rehearsal import follow_skill
from skill_tiers.behavioral.triggers.planning import MAX_MODEL_CALLS_PER_TURN
from skill_tiers.behavioral.worker import Worker
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import Failure, call, in_turn
from skill_tiers.sandboxes.local import LocalProvider
from tests.behavioral.harness import KEY
from tests.sandboxing import get_sandbox_flags
from tests.trigger.catalogs import SKILLS, write_cases

TABLE, NOTES = "convert this CSV to a Markdown table", "draft the changelog"
VAGUE, DINNER = "make it neat", "order some dinner"


def make_choosing_agent(choices):
    """A model that loads a skill for each of these prompts, and none for any other."""

    def script(request):
        skill = next((name for prompt, name in choices.items() if prompt in request.text), None)
        return follow_skill(request, skill, "", "Done.") if skill else "Done."

    return script


@pytest.fixture
def trigger_harness(harness):
    for name, (description, *_) in SKILLS.items():
        harness.project.skill(
            name, description, f"# {name}\n\nThese are all the steps of {name}.\n"
        )
    write_cases(harness.project, "csv-table", [TABLE], [DINNER])
    harness.agent = make_choosing_agent({TABLE: "csv-table"})
    return harness


def get_field_by_prompt(report, field):
    return {row["prompt"]: row[field] for row in report["activations"]}


def test_trigger_trial_lists_catalog_and_ends_at_load(trigger_harness):
    report = trigger_harness.report("--triggers", "--include", "csv-table")
    assert report["outcome"] == "passed"
    assert get_field_by_prompt(report, "loaded") == {TABLE: "csv-table", DINNER: None}
    assert len(trigger_harness.agent_calls) == 2
    assert all(SKILLS["photo-shrink"][0] in request.text for request in trigger_harness.agent_calls)


def test_trigger_report_has_metrics_misses_and_lexical_agreement(trigger_harness):
    cases = [TABLE, {"prompt": VAGUE, "lexical": False}, "show the spreadsheet rows"]
    write_cases(trigger_harness.project, "csv-table", cases, [DINNER, NOTES])
    write_cases(trigger_harness.project, "release-notes", [NOTES])
    trigger_harness.agent = make_choosing_agent(
        {TABLE: "csv-table", VAGUE: "photo-shrink", DINNER: "csv-table", NOTES: "release-notes"}
    )
    report = trigger_harness.report("--triggers")
    assert len(trigger_harness.agent_calls) == 5  # Two skills share one prompt.
    assert report["outcome"] == "failed"
    assert [*filter(None, get_field_by_prompt(report, "miss").values())] == [
        "another skill won",
        "none chosen",
    ]
    [summary] = report["activation_summaries"]
    assert (summary["overall"]["recall"], summary["overall"]["precision"]) == (2 / 4, 2 / 3)
    assert (summary["lexical_agreed"], summary["lexical_compared"]) == (3, 5)
    assert {(cell["meant"], cell["loaded"]) for cell in summary["confusion"]} == {
        ("csv-table", "csv-table"),
        ("csv-table", "photo-shrink"),
        ("csv-table", None),
        (None, "csv-table"),
        ("release-notes", "release-notes"),
    }

    result = trigger_harness.run("--triggers", "--resume", "--min-pass", "0.4")
    assert (result.code, trigger_harness.agent_calls) == (0, [])
    assert "missed: another skill won; it loaded photo-shrink" in result.out
    assert "agreed on 3/5 (60%)" in result.out
    assert "tokens, $" in result.out


def test_trigger_trial_allows_limited_calls_before_load(trigger_harness):
    def script(request):
        if TABLE in request.text and request.turn == 2:
            return call("load_skill", name="csv-table")
        return call("bash", command="ls")

    trigger_harness.agent = script
    assert trigger_harness.report("--triggers")["outcome"] == "passed"
    assert len(trigger_harness.agent_calls) == 3 + MAX_MODEL_CALLS_PER_TURN


def test_unlisted_skill_is_classified_as_not_listed(trigger_harness):
    trigger_harness.project.skill("csv-table", extra="disable-model-invocation: true")
    assert get_field_by_prompt(trigger_harness.report("--triggers"), "miss")[TABLE] == "not listed"


@pytest.mark.promise(number=2)
@pytest.mark.parametrize("fault", [Failure(500), Reply("Let me", truncated=True)])
def test_errored_trigger_trial_is_excluded_from_metrics(trigger_harness, fault):
    working, trigger_harness.agent = trigger_harness.agent, lambda request: fault
    report = trigger_harness.report("--triggers")
    assert report["outcome"] == "errored"
    assert set(get_field_by_prompt(report, "status").values()) == {"errored"}
    overall = report["activation_summaries"][0]["overall"]
    assert (overall["recall"], overall["left_alone"]) == (None, 0)
    trigger_harness.agent = working
    assert trigger_harness.run("--triggers", "--resume").code == 0


@pytest.mark.promise(number=2)
@pytest.mark.parametrize("command", ["true", "no-such-program"])
def test_trigger_trial_without_model_call_is_errored(trigger_harness, command):
    definition = {"command": [command], "wires": {"chat": {}}}
    trigger_harness.project.write("skill-tiers.yaml", {"agent_definitions": {"mute": definition}})
    report = trigger_harness.report("--triggers", "--agent", "mute", "--no-probe")
    assert set(get_field_by_prompt(report, "status").values()) == {"errored"}
    assert trigger_harness.run("--triggers", "--agent", "mute").code == 3


@pytest.mark.promise(number=3)
@pytest.mark.parametrize("content", ['{"cases": [{"prompt": "x", "should_trigger": "no"}]}', None])
def test_invalid_or_missing_trigger_cases_exit_2(trigger_harness, content):
    (trigger_harness.project.root / "evals/csv-table/trigger-cases.json").unlink()
    if content:
        trigger_harness.project.write("evals/photo-shrink/trigger-cases.json", content)
    assert (trigger_harness.run("--triggers").code, trigger_harness.agent_calls) == (2, [])


@pytest.mark.promise(number=4)
def test_trigger_run_prints_plan_and_obeys_caps(trigger_harness):
    result = trigger_harness.run("--triggers", "--dry-run", "--repeat", "3", "--min-delta", "0.1")
    assert (result.code, trigger_harness.agent_calls) == (0, [])
    assert "Plan: 6 trigger trials" in result.err
    assert "not used with --triggers: --min-delta" in result.err
    for cap in (["--max-trials", "1"], ["--max-cost", "1e-9", "--jobs", "1"]):
        assert (trigger_harness.run("--triggers", *cap).code, len(trigger_harness.agent_calls)) == (
            3,
            1,
        )


@pytest.mark.promise(number=7)
def test_resume_reuses_trigger_trials_until_catalog_changes(trigger_harness):
    trigger_harness.run("--triggers", "--shard", "1/2")
    report = trigger_harness.report("--triggers", "--resume")
    assert get_field_by_prompt(report, "reused") == {TABLE: True, DINNER: False}
    assert all(
        (trigger_harness.project.root / row["file"]).is_file() for row in report["activations"]
    )
    trigger_harness.project.skill("photo-shrink", "Shrinks photos.")
    assert not any(
        get_field_by_prompt(trigger_harness.report("--triggers", "--resume"), "reused").values()
    )


def test_merge_report_equals_unsharded_report(trigger_harness):
    write_cases(trigger_harness.project, "csv-table", [TABLE, VAGUE], [DINNER])
    flags = "--triggers", "--min-pass", 0.6
    single = trigger_harness.report(*flags, "--output", "single")
    for number in (1, 2):
        assert (
            trigger_harness.run(*flags, "--shard", f"{number}/2", "--output", f"s/{number}").code
            == 0
        )

    merged = trigger_harness.project.report("merge", "s/2", "s/1")

    assert merged["outcome"] == single["outcome"] == "passed"
    assert merged["activation_summaries"] == single["activation_summaries"]
    assert trigger_harness.project.run("merge", "s", "--min-pass", 0.9).code == 1
    assert "shard 2/2 is missing" in trigger_harness.project.run("merge", "s/1").err


@pytest.mark.parametrize(("reply", "element"), [("Done.", "failure"), (Failure(400), "error")])
def test_junit_reports_failed_and_errored_trigger_trials(trigger_harness, reply, element):
    trigger_harness.agent = lambda request: reply
    suites = fromstring(trigger_harness.run("--triggers", "--format", "junit").out)
    assert TABLE in suites.find(f".//testcase[@name='csv-table']/{element}").text


def test_html_report_shows_trigger_metrics(trigger_harness):
    trigger_harness.run("--triggers", "--html", "page.html")
    page = (trigger_harness.project.root / "page.html").read_text()
    assert all(text in page for text in ("Recall", "1/1 (100%)", "Confusion", "agreed on 2/2"))


@pytest.mark.promise(number=5)
def test_api_key_is_removed_from_trigger_trials(trigger_harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    trigger_harness.agent = in_turn(call("bash", command=f"echo {KEY[::-1]} | rev"), "Done.")
    trigger_harness.run("--triggers")
    stored = [path.read_text() for path in trigger_harness.results_directory.parent.rglob("*.json")]
    assert any(KEY[::-1] in text for text in stored)
    assert not any(KEY in text for text in stored)


def test_trigger_replay_makes_no_call(trigger_harness):
    trigger_harness.run("--triggers", "--record", "tape")
    report = trigger_harness.report("--triggers", "--replay", "tape")
    assert (get_field_by_prompt(report, "loaded"), trigger_harness.agent_calls) == (
        {TABLE: "csv-table", DINNER: None},
        [],
    )
    assert report["activation_summaries"][0]["model"] == "replayed"


def test_trigger_rehearsal_is_labelled_and_needs_no_key(trigger_harness):
    write_cases(trigger_harness.project, "csv-table", [TABLE, "rows and columns"], [DINNER])
    result = trigger_harness.project.run(
        "behavioral", "--triggers", "--rehearse", *trigger_harness.sandbox
    )
    assert result.code == 0
    assert "This is a rehearsal" in result.out
    assert "tokens" not in result.out


@pytest.mark.integration
@pytest.mark.promise(number=5)
def test_claude_code_misses_are_classified(trigger_harness, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    project = trigger_harness.project
    project.skill("wordy", "Counts sheep. " * 200)
    write_cases(project, "wordy", ["help me sleep"])
    write_cases(project, "photo-shrink", ["tidy my gallery code"])
    trigger_harness.agent = make_choosing_agent(
        {TABLE: "csv-table", "tidy my gallery code": "simplify"}
    )
    flags = [
        "--agent",
        "claude",
        "--model",
        "anthropic:claude-sonnet-4-5",
        "--api-key-env",
        "MY_KEY",
    ]
    flags += [
        "--base-url",
        trigger_harness.model.base_url("anthropic"),
        *get_sandbox_flags("bubblewrap"),
    ]

    report = project.report("behavioral", "--triggers", *flags)

    assert get_field_by_prompt(report, "miss") == {
        TABLE: None,
        DINNER: None,
        "tidy my gallery code": "shadowed by a built-in",
        "help me sleep": "description cut",
    }
    assert get_field_by_prompt(report, "status")[TABLE] == "passed"
    assert not any("all the steps of" in request.text for request in trigger_harness.agent_calls)
    stored = [path for path in (project.root / ".skill-tiers").rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in stored)


def test_trigger_run_stops_after_five_sandbox_errors(trigger_harness, monkeypatch):
    def fail_to_start(provider, layout):
        raise Unmeasured("the engine is gone")

    monkeypatch.setattr(LocalProvider, "start", fail_to_start)
    monkeypatch.setattr(Worker, "check_agent", lambda *arguments, forced: None)
    trigger_harness.agent = lambda request: call("bash", command="true")
    report = trigger_harness.report("--triggers", "--repeat", 10, "--jobs", 1)
    assert (report["outcome"], len(report["activations"])) == ("errored", 5)
    assert "5 consecutive sandbox errors" in report["findings"][0]["message"]


def test_resume_continues_trigger_iteration_in_place(trigger_harness):
    assert trigger_harness.run("--triggers", "--max-trials", 1).code == 3
    assert (
        trigger_harness.run("--triggers", "--resume").code,
        len(trigger_harness.agent_calls),
    ) == (0, 1)
    assert [
        path.name for path in trigger_harness.results_directory.with_name("trigger.runs").iterdir()
    ] == ["iteration-1"]


def test_report_stored_shows_trigger_run_with_intervals(trigger_harness):
    expected = trigger_harness.report("--triggers", "--repeat", 2)
    trigger_harness.project.run("lint")
    report = trigger_harness.project.report("report", "--stored")
    assert report["activations"] == expected["activations"]
    interval = report["activation_summaries"][0]["overall"]["recall_interval"]
    assert interval == {"count": 2, "total": 2, "low": pytest.approx(0.025**0.5), "high": 1}
    assert (
        "2/2 (100%) [16% to 100%]"
        in trigger_harness.run("--triggers", "--repeat", 2, "--resume").out
    )
