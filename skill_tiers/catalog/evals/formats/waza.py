"""Read waza's eval.yaml and the task files that it lists."""

import re
from pathlib import Path

from skill_tiers.catalog.evals.command_mocks import read_command_mocks
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.catalog.evals.formats.draft import CaseDraft
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.formats.waza_graders import GRADERS, read_behavior
from skill_tiers.catalog.evals.node import EvalNode

_TASKS_KEY = re.compile(
    r"^tasks_from:|^tasks:\s*+(?:#.*+\s*+)*+[-\[]\s*+[^\n:]*(?:\.ya?ml|\*)", re.MULTILINE
)
_VARIABLE = re.compile(r"\{\{\s*\.Vars\.(\w+)\s*\}\}")
_SKILL_CHECK_KINDS = ("skill_loaded", "skill_not_loaded", "skills_used")


def matches_file(path: Path, text: str) -> bool:
    return "\ntasks" in text and bool(_TASKS_KEY.search(text))


def read_suite(suite: Suite) -> None:
    root = suite.root
    if root["tasks_from"].value:
        message = "the cases in the CSV file of 'tasks_from' are not read"
        root["tasks_from"].report_diagnostic(DiagnosticKind.UNREAD, message)
    for task in suite.open_listed_files(root["tasks"], suite.path.parent):
        with suite.catch_case_errors(task):
            if task["enabled"].get_boolean(True):
                _read_task(suite, task)


def _read_task(suite: Suite, task: EvalNode) -> None:
    root, inputs, task_path = suite.root, task["inputs"], task.document.source.path
    task.report_misspelled_keys("expected", "graders")
    prompt = inputs["prompt"].get_text()
    if name := inputs["prompt_file"].get_text():
        paths = [task_path.parent / name, suite.path.parent / name]
        prompt = suite.read_text(next(filter(Path.is_file, paths), paths[0]))
    variables = root["inputs"].get_text_mapping()
    turns = [
        _VARIABLE.sub(lambda match: variables.get(match[1], match[0]), turn)
        for turn in (prompt, *inputs["follow_up_prompts"].get_texts())
    ]
    id = task["id"].get_text() or task_path.stem
    with suite.add_case(task, id, turns, root["skill"].get_texts()) as draft:
        draft.set_fields(name=task["name"].get_text(), tags=tuple(task["tags"].get_texts()))
        _read_expected(draft, task["expected"])
        _read_graders(draft, task["graders"])
        is_routing_test = draft.case.should_trigger is not None and not draft.checks
        if is_routing_test:
            draft.set_fields(trigger_only=True)
            return
        _read_graders(draft, root["graders"])
        if (should_trigger := task["expected"]["should_trigger"].get_boolean(None)) is not None:
            draft.add_check(task, "skill_loaded" if should_trigger else "skill_not_loaded")
        if task["expected"]["outcomes"].value and not draft.checks:
            draft.add_answer_check(task)
        tests_loading = draft.case.should_trigger is False or any(
            check.kind in _SKILL_CHECK_KINDS for check in draft.checks
        )
        if root["config"]["inject_skill_body"].get_boolean(True) and not tests_loading:
            draft.set_fields(mode="loaded")
        _read_inputs(draft, root, task)


def _read_graders(draft: CaseDraft, graders: EvalNode) -> None:
    for grader in graders:
        if grader["type"].value == "trigger":
            draft.set_fields(should_trigger=grader["config"]["mode"].value != "negative")
        else:
            draft.add_configured_grader(grader, GRADERS)


def _read_expected(draft: CaseDraft, expected: EvalNode) -> None:
    draft.set_fields(should_trigger=expected["should_trigger"].get_boolean(None))
    for key, kind in (("output_contains", "contains"), ("output_not_contains", "not_contains")):
        for item in expected[key]:
            draft.add_check(item, kind, value=item.get_text(), ignore_case=True)
    if alternatives := expected["output_contains_any"].get_texts():
        pattern = "|".join(map(re.escape, alternatives))
        draft.add_check(expected["output_contains_any"], "regex", pattern=pattern, flags="i")
    with draft.catch_unsupported():
        read_behavior(draft, expected["behavior"])
    known = ("output_contains", "output_not_contains", "output_contains_any", "should_trigger")
    others = (
        key for key, _ in expected.list_items() if key not in (*known, "behavior", "outcomes")
    )
    draft.reject_keys(expected, *others)


def _read_inputs(draft: CaseDraft, root: EvalNode, task: EvalNode) -> None:
    inputs = task["inputs"]
    draft.reject_keys(inputs, "repos", "responder")
    draft.reject_keys(root, "hooks", "mcp_mocks")
    draft.reject_keys(task, "checkpoints", "context_dir")
    for entry in inputs["files"]:
        path = entry.value if isinstance(entry.value, str) else entry["path"].get_text()
        if isinstance(entry.value, dict) and entry["content"].value is not None:
            draft.add_text_input(entry["content"], path)
        else:
            is_stored = (draft.resolver.directory / "fixtures" / path).exists()
            draft.add_input(entry, f"fixtures/{path}" if is_stored else path, path)
    holder = root if task["command_mocks"].value is None else task
    mocks, checks = read_command_mocks(holder["command_mocks"], draft.resolver)
    draft.set_fields(command_mocks=mocks)
    draft.checks += checks
