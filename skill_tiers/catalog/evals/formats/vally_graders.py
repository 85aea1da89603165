"""Convert Vally's graders to checks."""

import json
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from skill_tiers.catalog.evals.formats.draft import CaseDraft, GraderReader
from skill_tiers.catalog.evals.formats.patterns import COMMAND_ARGUMENTS, PATH_ARGUMENTS
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.core.case import InputFile
from skill_tiers.core.formatting import truncate_line

JUDGE_TYPES = ("prompt", "panel")
DEFAULT_COMMAND_TIMEOUT_SECONDS = 30
DEFAULT_CRITERION = "The agent completed the task correctly and completely."

_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h)")
_TRAJECTORY_VARIABLE = re.compile(r"EVALUATE_(?:GRADER_INPUT|ASSETS|ARTIFACT_DIR)")
_SECONDS_BY_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

# Runs a command and checks its exit code and output. It runs on the sandbox's python3.
_COMMAND_CHECKER = """import json, re, subprocess, sys
command, expected_code, rules = json.loads(sys.argv[1])
result = subprocess.run(["bash", "-c", command], capture_output=True, text=True, errors="replace")
print(result.stdout, result.stderr)
if result.returncode != expected_code:
    sys.exit(result.returncode or "expected the exit code %d" % expected_code)
for stream, pattern, is_expected in rules:
    if bool(re.search(pattern, getattr(result, stream))) != is_expected:
        sys.exit("%s must %smatch /%s/" % (stream, "" if is_expected else "not ", pattern))
"""


def build_grader_readers(
    stimulus: EvalNode, grading_files: list[InputFile]
) -> dict[str, GraderReader]:
    """Return the reader of each grader type, for the graders of `stimulus`."""
    return {
        **_STATIC_READERS,
        **dict.fromkeys(JUDGE_TYPES, partial(_read_judge, rubric=stimulus["rubric"])),
        "run-command": partial(_read_run_command, files=grading_files),
        "program": partial(_read_program, files=grading_files),
    }


def add_constraint_checks(draft: CaseDraft, constraints: EvalNode) -> None:
    """Add the checks that earlier versions of the format keep among a case's limits."""
    draft.add_listed_checks(
        constraints, "skill", expect_skills="skill_loaded", reject_skills="skill_not_loaded"
    )
    draft.add_listed_checks(
        constraints, "tool", expect_tools="tool_called", reject_tools="tool_not_called"
    )


def _parse_duration(node: EvalNode) -> float | None:
    """Return the seconds in a value such as `90s` or `1m30s`, or None if there is no value."""
    if not isinstance(node.value, str):
        return node.get_number(None)
    if _DURATION_PART.sub("", node.value).strip():
        raise UnsupportedValueError(node, f"{node.value!r} is not a duration")
    parts = _DURATION_PART.findall(node.value)
    return sum(float(amount) * _SECONDS_BY_UNIT[unit] for amount, unit in parts)


def _choose_kind(kind: str, config: EvalNode, is_negated: bool) -> str:
    return f"not_{kind}" if config["negate"].get_boolean(is_negated) else kind


def _read_contains(draft: CaseDraft, config: EvalNode, is_negated: bool, **subject: Any) -> None:
    draft.add_check(
        config,
        _choose_kind("contains", config, is_negated),
        value=config["substring"].get_text() or config["value"].get_text(),
        ignore_case=not config["case_sensitive"].get_boolean(False) or None,
        **subject,
    )


def _read_matches(draft: CaseDraft, config: EvalNode, is_negated: bool, **subject: Any) -> None:
    kind = _choose_kind("regex", config, is_negated)
    draft.add_check(config, kind, pattern=config["pattern"].get_text(), **subject)


def _read_file_contains(draft: CaseDraft, config: EvalNode, is_negated: bool) -> None:
    kind, glob = _choose_kind("contains", config, is_negated), config["path"].get_text()
    draft.add_check(config, kind, value=config["value"].get_text(), file_glob=glob, any_file=True)


def _read_file_matches(draft: CaseDraft, config: EvalNode, is_negated: bool) -> None:
    _read_matches(draft, config, is_negated, file_glob=config["path"].get_text(), any_file=True)


def _read_file_exists(draft: CaseDraft, config: EvalNode, is_negated: bool) -> None:
    kind = f"file_{_choose_kind('exists', config, is_negated)}"
    draft.add_check(config, kind, file_glob=config["path"].get_text())


def _read_skill_invocation(draft: CaseDraft, config: EvalNode) -> None:
    draft.add_listed_checks(config, "skill", required="skill_loaded", disallowed="skill_not_loaded")


def _read_tool_calls(draft: CaseDraft, config: EvalNode) -> None:
    draft.reject_keys(config, "parallel")
    for item in config["required"]:
        min_count = item["min_count"].get_number(1) if isinstance(item.value, dict) else 1
        draft.add_check(item, "call_count", call=_read_call(item), min=min_count)
    for item in config["disallowed"]:
        draft.add_check(item, "call_count", call=_read_call(item), max=0)
    if calls := list(map(_read_call, config["sequence"])):
        draft.add_check(config["sequence"], "call_order", calls=calls)


def _read_call(item: EvalNode) -> dict[str, Any]:
    if isinstance(item.value, str):
        return {"name": item.value}
    item.require_only_keys("name", "command", "path", "args", "pattern", "min_count")
    arguments = item["args"].get_text_mapping()
    for key, names in (("command", COMMAND_ARGUMENTS), ("path", PATH_ARGUMENTS)):
        if item[key].value:
            arguments[names] = item[key].get_text()
    call = {"name": item["name"].get_text(), "arguments": arguments}
    return call | {"input": item["pattern"].get_text()} if item["pattern"].value else call


def _read_judge(draft: CaseDraft, config: EvalNode, rubric: EvalNode) -> None:
    """Add a check for each criterion. The grader's `prompt` is then context for the judge."""
    instructions = config["prompt"].get_text()
    criteria = [
        (each, each["description"].get_text() or each["name"].get_text())
        for each in config["criteria"]
    ] or [(item, item.get_text()) for item in rubric]
    if criteria and instructions:
        context = filter(None, [draft.case.expected_output, instructions])
        draft.set_fields(expected_output="\n\n".join(context))
    for node, sentence in criteria or [(config, instructions or DEFAULT_CRITERION)]:
        draft.add_sentence(node, sentence)


def _read_run_command(draft: CaseDraft, config: EvalNode, files: list[InputFile]) -> None:
    """Add a verifier that runs `command`, and checks its exit code and output."""
    command = config["command"].get_text()
    if config["args"].value:
        command = shlex.join([command, *config["args"].get_texts()])
    rules = [
        (key.partition("_")[0], re.escape(text) if "contains" in key else text, "not" not in key)
        for key in ("stdout_contains", "stderr_contains", "stdout_matches", "stdout_not_matches")
        for text in config[key].get_texts()
    ]
    _add_command(draft, config, command, rules, files)


def _read_program(draft: CaseDraft, config: EvalNode, files: list[InputFile]) -> None:
    """Add a verifier for a program that fails by its exit code, or by a JSON result."""
    words = [config["program"].get_text(), *config["args"].get_texts()]
    command = " ".join(words) if config["shell"].get_boolean(False) else shlex.join(words)
    scripts = (
        file.origin.read_text(errors="replace")
        for file in (*draft.files, *files)
        if file.origin and file.path in command and file.origin.is_file()
    )
    if variable := _TRAJECTORY_VARIABLE.search("\n".join([command, *scripts])):
        raise UnsupportedValueError(config, f"its program reads {variable[0]}, which is not set")
    _add_command(draft, config, command, [("stdout", r'"passed"\s*:\s*false', False)], files)


def _add_command(
    draft: CaseDraft,
    config: EvalNode,
    command: str,
    rules: list[tuple[str, str, bool]],
    files: list[InputFile],
) -> None:
    """Add a verifier. Each of `rules` is a stream, a pattern and whether it must match."""
    text = f"`{truncate_line(command)}` gives the expected result"
    if (exit_code := config["expected_exit_code"].get_number(0)) or rules:
        arguments = json.dumps([command, exit_code, rules])
        command = shlex.join(["python3", "-I", "-c", _COMMAND_CHECKER, arguments])
    variables = config["env"].get_text_mapping().items()
    steps = [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables]
    steps.append('export EVALUATE_WORKSPACE="$PWD"')
    if directory := config["sub_path"].get_text():
        steps.append(f"cd {shlex.quote(directory)} || exit")
    timeout = _parse_duration(config["timeout"]) or DEFAULT_COMMAND_TIMEOUT_SECONDS
    draft.add_verifier(config, "\n".join([*steps, command]), text, files, timeout=timeout)


def _read_token_budget(draft: CaseDraft, config: EvalNode) -> None:
    draft.add_check(config, "budget", max_tokens=config["max"].value)


def _read_wall_time(draft: CaseDraft, config: EvalNode) -> None:
    draft.add_check(config, "budget", max_seconds=_parse_duration(config["max"]))


def _read_tool_call_count(draft: CaseDraft, config: EvalNode) -> None:
    draft.reject_keys(config, "tools")
    draft.add_check(config, "tool_count", max=config["max"].value)


_NEGATABLE_READERS: dict[tuple[str, str], Callable[..., None]] = {
    ("output", "contains"): _read_contains,
    ("output", "matches"): _read_matches,
    ("transcript", "contains"): partial(_read_contains, log=True),
    ("transcript", "matches"): partial(_read_matches, log=True),
    ("file", "contains"): _read_file_contains,
    ("file", "matches"): _read_file_matches,
    ("file", "exists"): _read_file_exists,
}
_STATIC_READERS: dict[str, GraderReader] = {
    **{
        f"{subject}-{negation}{verb}": partial(reader, is_negated=bool(negation))
        for (subject, verb), reader in _NEGATABLE_READERS.items()
        for negation in ("", "not-")
    },
    "exit-success": CaseDraft.add_answer_check,
    "completed": CaseDraft.add_answer_check,
    "skill-invocation": _read_skill_invocation,
    "tool-calls": _read_tool_calls,
    "token-budget": _read_token_budget,
    "wall-time": _read_wall_time,
    "tool-call-count": _read_tool_call_count,
}
