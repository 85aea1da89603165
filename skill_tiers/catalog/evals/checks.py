"""Collect a case's checks from every key that can hold one."""

import json
from collections.abc import Iterator

import msgspec

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.assertions import read_checks
from skill_tiers.catalog.evals.check_factories import (
    ABSENT_ARGUMENTS,
    make_check,
    make_judged_check,
)
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.catalog.evals.keys import get_shape_mismatch
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.case import Check

_TEXT_LISTS = {
    **dict.fromkeys(("must_contain", "should_contain", "output_contains"), "contains"),
    **dict.fromkeys(
        ("must_not_contain", "should_not_contain", "output_not_contains"), "not_contains"
    ),
}
"""Other harnesses' lists of literal texts, and the kind of check that each makes."""
_EXPECTATION_MAPPINGS = ("expected", "expect")

_KINDS_BY_SCORER = {"skill_invoked": "skill_loaded", "answer_matches": "regex"}


def read_case_checks(node: EvalNode, entry: grammar.CaseSchema) -> Iterator[Check]:
    """Yield the checks of `entry`, except its scorers."""
    for key in (*grammar.CHECK_LISTS, "tool_assertions", *grammar.ABSENT_LISTS):
        if getattr(entry, key):
            yield from read_checks(node[key], absent=key in grammar.ABSENT_LISTS)
        elif isinstance(value := node.value.get(key), dict) and not get_shape_mismatch(key, value):
            yield from _read_check_mapping(node[key], absent=key in grammar.ABSENT_LISTS)
    for key in (*_TEXT_LISTS, *_EXPECTATION_MAPPINGS):
        if key in node.value:
            yield from _read_foreign_key(node, key)
    if entry.expected_script:
        for item in node["expected_script"]:
            yield make_check(item, "script_ran", {"script": item.value})
    if entry.files_exist:
        for item in node["files_exist"]:
            yield make_check(item, "file_exists", {"file": item.value})
    if entry.logs_contain:
        for item in node["logs_contain"]:
            yield make_check(item, "contains", {"value": item.value, "log": True})
    if entry.trajectory:
        yield from _read_trajectory_checks(node["trajectory"], entry.trajectory)
    if entry.budget:
        yield from _read_budget_checks(node["budget"], entry.budget)
    if entry.judge:
        yield from _read_rubric_checks(node["judge"], entry.judge)


def list_foreign_check_keys(node: EvalNode) -> list[str]:
    """Return the keys outside the grammar from which `read_case_checks` reads checks."""
    mappings = [key for key in _EXPECTATION_MAPPINGS if isinstance(node.value.get(key), dict)]
    return [*filter(lambda key: _is_text_list(node.value.get(key)), _TEXT_LISTS), *mappings]


def _read_foreign_key(node: EvalNode, key: str) -> Iterator[Check]:
    if key not in list_foreign_check_keys(node):
        return
    if key in _TEXT_LISTS:
        yield from (make_check(item, _TEXT_LISTS[key], {"value": item.value}) for item in node[key])
    else:
        yield from _read_check_mapping(node[key], absent=False)


def _read_check_mapping(node: EvalNode, *, absent: bool) -> Iterator[Check]:
    """Yield the checks of a mapping such as `{must_contain: [...], tone: "Is neutral"}`."""
    for key, item in node.list_items():
        if key in _TEXT_LISTS and _is_text_list(item.value):
            yield from _read_foreign_key(node, key)
        elif item.value not in (None, "", [], {}):
            text = item.value if isinstance(item.value, str) else json.dumps(item.value)
            yield make_judged_check(item, f"{key}: {text}", ABSENT_ARGUMENTS if absent else {})


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(each and isinstance(each, str) for each in value)


def read_scorer_checks(node: EvalNode, scorers: list[grammar.ScorerSchema]) -> Iterator[Check]:
    """Yield a check for each of skill-evals' `scorers`. An unknown name is a Python check."""
    for item, scorer in zip(node, scorers, strict=True):
        if scorer.name == "skills_used":
            message = "the scorer 'skills_used' is ignored: every trial records its skills"
            item.report_diagnostic(DiagnosticKind.IGNORED, message, "Remove it.")
        elif scorer.name in _KINDS_BY_SCORER:
            yield make_check(
                item, _KINDS_BY_SCORER[scorer.name], scorer.args, min_pass=scorer.min_pass
            )
        else:
            args = {"name": scorer.name, "args": scorer.args}
            yield make_check(item, "python", args, scorer.name, scorer.min_pass)


def _read_trajectory_checks(
    node: EvalNode, trajectory: grammar.TrajectorySchema
) -> Iterator[Check]:
    for key, kind in (("called", "tool_called"), ("forbidden", "tool_not_called")):
        for item in node[key]:
            yield make_check(item, kind, {"tool": item.value})
    if trajectory.order:
        yield make_check(node["order"], "tool_order", {"tools": trajectory.order})
    if trajectory.max_calls is not None:
        yield make_check(node["max_calls"], "tool_count", {"max": trajectory.max_calls})
    if trajectory.skill_triggered is not None:
        kind = "skill_loaded" if trajectory.skill_triggered else "skill_not_loaded"
        yield make_check(node["skill_triggered"], kind, {})
    for item in node["call_args"]:
        args = {key: value for key, value in item.value.items() if value is not None}
        yield make_check(item, "tool_args", args)


def _read_budget_checks(node: EvalNode, budget: grammar.BudgetSchema) -> Iterator[Check]:
    for key, limit in msgspec.structs.asdict(budget).items():
        if limit is not None:
            args = {"max_seconds": limit / 1000} if key == "max_latency_ms" else {key: limit}
            yield make_check(node[key], "budget", args)


def _read_rubric_checks(node: EvalNode, judge: grammar.JudgeSchema) -> Iterator[Check]:
    artifacts: list[str] = []
    for artifact in judge.artifacts:
        pattern = artifact if isinstance(artifact, str) else artifact.glob
        artifacts += [pattern] if isinstance(pattern, str) else pattern
    for item in node["rubric"] if judge.rubric else node["expected"]:
        yield make_judged_check(
            item, item.require_text(), {"artifacts": artifacts} if artifacts else {}
        )
