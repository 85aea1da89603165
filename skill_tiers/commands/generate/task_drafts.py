"""Convert a drafted task to a case of an eval file, with only the checks that can fail."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from skill_tiers import checks
from skill_tiers.catalog.catalog import load_external_catalog
from skill_tiers.checks.judge.check_text import is_about_absence
from skill_tiers.commands.generate.requests import CheckDraft, TaskDraft
from skill_tiers.core.case import JUDGED, Case
from skill_tiers.core.findings import Severity
from skill_tiers.core.results.generations import DroppedDraft
from skill_tiers.core.sandbox import FileData, Snapshot
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.core.text import escape_surrogates
from skill_tiers.core.transcript import Transcript
from skill_tiers.settings import Settings

MAX_CHECKS_PER_CASE = 10
MAX_JUDGED_CHECKS_PER_CASE = 2

type JsonObject = dict[str, Any]

_ARGUMENT_BY_KIND = {
    "contains": "value",
    "not_contains": "value",
    "regex": "pattern",
    "file_produced": "file",
    "script_ran": "script",
    JUDGED: "text",
}
_SEARCHING_KINDS = ("contains", "not_contains", "regex")


class ConvertedTask(NamedTuple):
    case: JsonObject | None
    """None if the whole draft was dropped."""
    dropped: list[DroppedDraft]


class _InvalidDraftError(Exception):
    """A draft cannot be used. The message is a clause that says why."""


def convert_task_draft(draft: TaskDraft, script_names: Collection[str]) -> ConvertedTask:
    """Return the case for `draft`. `script_names` are the paths of the skill's scripts."""
    case: JsonObject = {"prompt": draft.prompt.strip()}
    if draft.files:
        case["files"] = [{"path": file.path, "content": file.content} for file in draft.files]
    kept, dropped = list[JsonObject](), []
    try:
        _parse_case(case | {"expected_output": "Anything"})
    except _InvalidDraftError as error:
        return ConvertedTask(None, [DroppedDraft("case", draft.prompt, str(error))])
    deterministic_first = sorted(dict.fromkeys(draft.checks), key=lambda each: each.kind == JUDGED)
    for check_draft in deterministic_first[:MAX_CHECKS_PER_CASE]:
        try:
            check = _convert_check(check_draft, script_names)
            if sum(each["kind"] == JUDGED for each in kept) == MAX_JUDGED_CHECKS_PER_CASE:
                raise _InvalidDraftError("is one LLM-judged check too many")
            if _passes_when_idle(_parse_case(case | {"checks": [check]})):
                raise _InvalidDraftError("passes on an empty answer")
            kept.append(check)
        except _InvalidDraftError as error:
            text = f"{check_draft.kind}: {check_draft.value}"
            dropped.append(DroppedDraft("check", text, str(error)))
    if not kept:
        dropped.append(DroppedDraft("case", draft.prompt, "has no check that can fail"))
    return ConvertedTask(case | {"checks": kept} if kept else None, dropped)


def _convert_check(draft: CheckDraft, script_names: Collection[str]) -> JsonObject:
    if draft.kind not in _ARGUMENT_BY_KIND:
        raise _InvalidDraftError("has a kind that a draft may not use")
    if draft.kind == "script_ran" and not any(
        f"/{name}".endswith(f"/{draft.value}") for name in script_names
    ):
        raise _InvalidDraftError("names no bundled script")
    value = draft.file if draft.kind == "file_produced" and draft.file else draft.value
    check = {"kind": draft.kind, _ARGUMENT_BY_KIND[draft.kind]: value}
    return check | {"file": draft.file} if draft.file and draft.kind in _SEARCHING_KINDS else check


def _parse_case(case: JsonObject) -> Case:
    """Return `case` as the eval reader reads it, so that whatever is written passes `lint`."""
    text = json.dumps({"evals": [case]}, ensure_ascii=False, indent=2)
    if escape_surrogates(text) != text or redact_secrets(text) != text:
        raise _InvalidDraftError("has invalid Unicode or a secret")
    with create_temp_directory() as temp_directory:
        directory = Path(temp_directory, "draft").resolve()
        (directory / "evals").mkdir(parents=True)
        (directory / "SKILL.md").write_text("---\nname: draft\n---\n", "utf-8")
        (directory / "evals/evals.json").write_text(text, "utf-8")
        catalog = load_external_catalog(directory, Settings(output=directory / "output"))
        (skill,) = catalog.named
        for diagnostic in catalog.tests.get_diagnostics(skill):
            if diagnostic.problem.severity is not Severity.NOTE:
                raise _InvalidDraftError(f"is invalid: {diagnostic.problem.message}")
        return catalog.tests.get_cases(skill)[0]


def _passes_when_idle(case: Case) -> bool:
    """Return whether the only check of `case` passes if the agent does and says nothing."""
    (check,) = case.checks
    if check.kind == JUDGED:
        return is_about_absence(check)
    fixtures = Snapshot({file.path: FileData(file.content) for file in case.files})
    (verdict,) = checks.grade_work(
        checks.Work(case=case, transcript=Transcript(), snapshot=fixtures)
    )
    return verdict.status == "passed"
