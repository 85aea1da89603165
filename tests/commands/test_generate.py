"""`generate`, with no model and against the scripted one."""

import json

import pytest

from skill_tiers.behavioral.model_calls.trial import REPLY_TOOL
from skill_tiers.commands.generate.prompt_filter import PromptFilter
from skill_tiers.commands.generate.requests import CheckDraft, FixtureDraft, TaskDraft
from skill_tiers.commands.generate.task_drafts import convert_task_draft
from skill_tiers.gateway.scripted import ScriptedModel, call
from tests.project import DESCRIPTION

SKILL = "csv-table"
PROMPTS = {
    "positives": ["put sales.csv in my README", "Put sales.csv in my README!", f"use {SKILL}"],
    "near_misses": ["sum the second column", DESCRIPTION],
}
TASK = {
    "prompt": "Show in.csv nicely.",
    "files": [{"path": "in.csv", "content": "a,b\n1,2\n"}],
    "checks": [{"kind": "contains", "value": "| a |"}, {"kind": "not_contains", "value": "sorry"}],
}


def reply_with_drafts(request):
    is_task = "cases" in request.tools[REPLY_TOOL]["properties"]
    return call(REPLY_TOOL, cases=[TASK]) if is_task else call(REPLY_TOOL, **PROMPTS)


def run_with_model(project, script, *flags):
    with ScriptedModel(script) as server:
        model = ["--model=openai-chat:writer", "--base-url", server.base_url("openai-chat")]
        counts = ["--prompt-count=4", "--task-count=1"]
        return project.run("generate", SKILL, *model, *counts, "--json", *flags), server.requests


def read_tests(project):
    paths = (project.root / "evals" / SKILL).glob("*")
    return {path.name: path.read_bytes() for path in paths}


def test_without_a_model_writes_sibling_near_misses_and_script_stubs(project):
    project.skill()
    for name in ("table.py", "sub/table.sh", "done.py"):
        project.write(f"skills/{SKILL}/scripts/{name}", "")
    project.write(f"evals/{SKILL}/test_table.py", "def test_done():\n    import done\n")
    siblings = {"csv-chart": "Plots a CSV file as a chart.", "poems": "Composes sonnets."}
    for name, description in siblings.items():
        project.skill(name, description)
        cases = [{"query": f"A request for {description}", "should_trigger": True}]
        project.write(f"evals/{name}/triggers.json", cases)
    project.write("skill-tiers.yaml", {"behavioral": {"model": "openai-chat:unused"}})
    before = read_tests(project)
    assert project.run("generate", SKILL).code == 0
    files = read_tests(project)
    assert files.keys() - before.keys() == {"triggers.json", "test_table_2.py", "test_table_3.py"}
    assert before.items() <= files.items()
    (case,) = json.loads(files["triggers.json"])["cases"]
    assert (case["should_trigger"], case["expected_skill"]) == (False, "csv-chart")
    assert project.report("generate", f"skills/{SKILL}")["generations"][0]["files"] == []


def test_model_drafts_are_filtered_marked_and_pass_lint(project):
    project.skill()
    run, _ = run_with_model(project, reply_with_drafts, "--html=r.html", "--markdown=r.md")
    assert run.code == 0
    assert [draft["reason"] for draft in run.json["generations"][0]["dropped"]] == [
        *("repeats another prompt", "names the skill", "copies the description"),
        "passes on an empty answer",
    ]
    files = read_tests(project)
    cases = json.loads(files["triggers.json"])["cases"] + json.loads(files["evals.json"])["evals"]
    assert [case["tags"] for case in cases] == [["model-written"]] * 3
    assert cases[-1]["checks"] == TASK["checks"][:1]
    assert project.run("lint", "--strict").code == 0
    for name in ("r.html", "r.md"):
        assert "1 positive, 1 near-miss" in (project.root / name).read_text()


def test_existing_files_and_case_ids_are_kept(project):
    project.skill()
    original = b'{"evals":[{"id":"task-1","prompt":"Mine","expectations":["Is right"]}]}\r\n'
    project.write(f"evals/{SKILL}/evals.json", original)
    run_with_model(project, reply_with_drafts)
    assert read_tests(project)["evals.json"] == original
    assert {case["id"] for case in project.report("list")["cases"]} == {"task-1", "task-2"}


@pytest.mark.parametrize("reply", ["Here: {", '{"cases": [{"prompt": "\\ud83d", "checks": []}]}'])
def test_malformed_reply_exits_3_and_resume_sends_only_that_call(project, reply):
    project.skill()
    run, _ = run_with_model(
        project, lambda r: reply if "1 cases" in r.prompt else reply_with_drafts(r)
    )
    assert (run.code, list(read_tests(project))) == (3, ["triggers.json"])
    run, requests = run_with_model(project, reply_with_drafts, "--resume")
    assert (run.code, len(requests)) == (0, 1)
    assert sorted(read_tests(project)) == ["evals.json", "triggers.json"]


@pytest.mark.parametrize("flag", ["--dry-run", "--rehearse"])
def test_dry_run_and_rehearsal_write_no_tests(project, flag):
    project.skill()
    project.write(f"skills/{SKILL}/scripts/table.py", "")
    run, requests = run_with_model(project, reply_with_drafts, flag)
    assert (run.code, requests, read_tests(project)) == (0, [], {})


def test_linked_test_directory_outside_the_project_is_refused(project, tmp_path_factory):
    project.skill()
    (project.root / "evals").symlink_to(outside := tmp_path_factory.mktemp("outside"))
    run, requests = run_with_model(project, reply_with_drafts)
    assert (run.code, requests, list(outside.iterdir())) == (2, [], [])


@pytest.mark.parametrize(
    ("name", "prompt", "is_dropped"),
    [
        ("csv-table", "make a csv table of this", False),
        ("csv-table", "open csv-table.txt", False),
        ("csv-table", "run the CSV table skill", True),
        ("csv", "fix the header of this csv", False),
        ("csv", "/csv fix the header", True),
        ("tabulator", "ask Tabulator.", True),
        ("csv-table", "hi, the user wants a CSV file as a table, and use when ready", False),
        ("csv-table", "So use when the user wants a CSV file as a table today", True),
        ("csv-table", "TODO: a prompt", True),
    ],
)
def test_prompt_filter_tells_a_name_or_a_copy_from_the_subject(project, name, prompt, is_dropped):
    project.skill(name)
    prompt_filter = PromptFilter(project.catalog().named[0])
    assert bool(prompt_filter.find_rejection(prompt, is_positive=True)) is is_dropped


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (CheckDraft("regex", ".*"), "passes on an empty answer"),
        (CheckDraft("contains", "a,b", "in.csv"), "passes on an empty answer"),
        (CheckDraft("judged", "The agent does not delete any file"), "passes on an empty answer"),
        (CheckDraft("regex", "("), "is invalid"),
        (CheckDraft("contains", ""), "is invalid"),
        (CheckDraft("contains", "\ud800"), "has invalid Unicode"),
        (CheckDraft("verifier", "true"), "has a kind"),
        (CheckDraft("script_ran", "able.py"), "names no bundled script"),
    ],
)
def test_convert_task_draft_drops_a_useless_check_and_keeps_the_rest(check, reason):
    useful = [CheckDraft("script_ran", "table.py"), CheckDraft("judged", "The rows are aligned")]
    draft = TaskDraft("Show it", [check, *useful], [FixtureDraft("in.csv", "a,b")])
    case, (dropped,) = convert_task_draft(draft, ["scripts/table.py"])
    assert dropped.reason.startswith(reason)
    assert [each["kind"] for each in case["checks"]] == ["script_ran", "judged"]


@pytest.mark.parametrize("path", ["../escape.txt", "/absolute.txt", ""])
def test_convert_task_draft_drops_a_case_with_a_bad_fixture_path(path):
    draft = TaskDraft("Show it", [CheckDraft("contains", "x")], [FixtureDraft(path, "")])
    assert convert_task_draft(draft, []).case is None
