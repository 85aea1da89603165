"""Convert waza's graders to checks."""

import ast
import builtins
import re
import shlex
import warnings
from pathlib import Path
from typing import Any

from skill_tiers.catalog.evals.formats.draft import (
    STAGING_DIRECTORY,
    UNSTAGE_COMMAND,
    CaseDraft,
    GraderReader,
)
from skill_tiers.catalog.evals.formats.patterns import (
    COMMAND_ARGUMENTS,
    PATH_ARGUMENTS,
    build_tool_pattern,
)
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.core.formatting import format_list, truncate_line

DEFAULT_PROGRAM_TIMEOUT_SECONDS = 30

_TEXT_CHECKS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "contains": ("contains", "value", {"ignore_case": True}),
    "not_contains": ("not_contains", "value", {"ignore_case": True}),
    "contains_cs": ("contains", "value", {}),
    "not_contains_cs": ("not_contains", "value", {}),
    "regex_match": ("regex", "pattern", {}),
    "regex_not_match": ("not_regex", "pattern", {}),
}
# Evaluates one assertion on the answer. It runs on the sandbox's python3.
_ASSERTION_RUNNER = (
    "import re, sys; output = sys.stdin.buffer.read().decode(); sys.exit(not eval(sys.argv[1]))"
)
_ASSERTION_NAMES = frozenset(("output", "re", *dir(builtins)))


def _read_text(draft: CaseDraft, config: EvalNode) -> None:
    for key, (kind, argument, options) in _TEXT_CHECKS.items():
        for item in config[key]:
            draft.add_check(item, kind, **{argument: item.get_text()}, **options)
    config.require_only_keys(*_TEXT_CHECKS)


def _read_file(draft: CaseDraft, config: EvalNode) -> None:
    for key, kind in (("must_exist", "file_exists"), ("must_not_exist", "file_not_exists")):
        for item in config[key]:
            draft.add_check(item, kind, file=item.get_text().rstrip("/"))
    for entry in config["content_patterns"]:
        for key, kind in (("must_match", "regex"), ("must_not_match", "not_regex")):
            for item in entry[key]:
                draft.add_check(item, kind, pattern=item.get_text(), file=entry["path"].get_text())
    config.require_only_keys("must_exist", "must_not_exist", "content_patterns")


def _read_diff(draft: CaseDraft, config: EvalNode) -> None:
    for entry in config["expected_files"]:
        path = entry["path"].get_text()
        if entry["snapshot"].value:
            snapshot = draft.resolver.read_text(entry["snapshot"])
            text = f"{path} equals its snapshot"
            draft.add_check(entry, "equals", text, value=snapshot, file=path)
        elif not entry["contains"].value:
            draft.add_check(entry, "file_exists", file=path)
        for item in entry["contains"]:
            fragment = item.get_text()
            kind = "not_contains" if fragment.startswith("-") else "contains"
            draft.add_check(item, kind, value=re.sub(r"^[-+]", "", fragment).strip(), file=path)


def _read_code(draft: CaseDraft, config: EvalNode) -> None:
    if (language := config["language"].get_text()) not in ("", "python"):
        raise UnsupportedValueError(config, f"the language {language!r} is not supported")
    for item in config["assertions"]:
        expression = item.get_text().strip()
        if names := sorted(_find_free_names(item) - _ASSERTION_NAMES):
            reason = f"an assertion can read only 'output', not {format_list(map(repr, names))}"
            raise UnsupportedValueError(item, reason)
        command = shlex.join(["python3", "-I", "-c", _ASSERTION_RUNNER, expression])
        draft.add_verifier(item, command, expression, answer_on_stdin=True)


def _find_free_names(item: EvalNode) -> set[str]:
    """Return the names that the Python expression in `item` reads and does not bind."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(item.get_text().strip(), mode="eval")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise UnsupportedValueError(item, f"{item.name} is not a Python expression") from None
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    return {name.id for name in names} - {n.id for n in names if isinstance(n.ctx, ast.Store)}


def _read_prompt(draft: CaseDraft, config: EvalNode) -> None:
    if config["mode"].value == "pairwise":
        raise UnsupportedValueError(config, "the mode 'pairwise' is not supported")
    draft.add_sentence(config, config["prompt"].get_text() or config["rubric"].get_text())


def read_behavior(draft: CaseDraft, config: EvalNode) -> None:
    """Add the limits of a `behavior` or `tool_calls` grader. A limit of 0 means none."""
    min_count = config["min_calls"].value or None
    max_count = config["max_tool_calls"].value or config["max_calls"].value or None
    if min_count or max_count:
        draft.add_check(config, "tool_count", min=min_count, max=max_count)
    if max_tokens := config["max_tokens"].value:
        draft.add_check(config, "budget", max_tokens=max_tokens)
    for key in ("max_duration_ms", "max_response_time_ms"):
        if milliseconds := config[key].get_number(0):
            draft.add_check(config, "budget", max_seconds=milliseconds / 1000)
    draft.add_listed_checks(
        config, "tool", required_tools="tool_called", forbidden_tools="tool_not_called"
    )
    config.require_only_keys(
        *("min_calls", "max_calls", "max_tool_calls", "max_tokens", "max_duration_ms"),
        *("max_response_time_ms", "required_tools", "forbidden_tools"),
    )


def _read_action_sequence(draft: CaseDraft, config: EvalNode) -> None:
    tools, mode = config["expected_actions"].get_texts(), config["matching_mode"].value
    if mode == "any_order_match":
        for tool in dict.fromkeys(tools):
            draft.add_check(config, "tool_count", tool=tool, min=tools.count(tool))
        return
    draft.add_check(config, "tool_order", tools=tools)
    if mode != "in_order_match":
        draft.add_check(config, "tool_count", max=len(tools))


def _read_skill_invocation(draft: CaseDraft, config: EvalNode) -> None:
    required, mode = config["required_skills"].get_texts(), config["mode"].value
    draft.add_listed_checks(
        config, "skill", required_skills="skill_loaded", forbidden_skills="skill_not_loaded"
    )
    if mode == "exact_match" or not config["allow_extra"].get_boolean(True):
        draft.add_check(config, "skills_used", skills=required)
    if len(required) > 1 and mode in ("exact_match", "in_order"):
        raise UnsupportedValueError(config["mode"], "the order of loads cannot be checked")


def _read_tool_constraint(draft: CaseDraft, config: EvalNode) -> None:
    for item in config["expect_tools"]:
        draft.add_check(item, "call_count", call=_read_call(item), min=1)
    for item in config["reject_tools"]:
        draft.add_check(item, "call_count", call=_read_call(item), max=0)
    config.require_only_keys("expect_tools", "reject_tools")


def _read_call(item: EvalNode) -> dict[str, Any]:
    if isinstance(item.value, str):
        return {"name": build_tool_pattern(item.value)}
    names_by_key = {"command_pattern": COMMAND_ARGUMENTS, "path_pattern": PATH_ARGUMENTS}
    item.require_only_keys("tool", *names_by_key)
    arguments = {
        name: item[key].get_text() for key, name in names_by_key.items() if item[key].value
    }
    return {"name": item["tool"].get_text(), "arguments": arguments}


def _read_json_schema(draft: CaseDraft, config: EvalNode) -> None:
    draft.add_check(config, "json_schema", schema=config["schema"].value)
    config.require_only_keys("schema", "extract_json")


def _read_program(draft: CaseDraft, config: EvalNode) -> None:
    """Run the program from a copy of the suite's directory, at its path in the project."""
    command = shlex.join([config["command"].get_text(), *config["args"].get_texts()])
    directory, project = draft.resolver.directory, draft.resolver.context.project
    relative = directory.relative_to(project) if directory.is_relative_to(project) else Path()
    files = draft.list_directory_inputs(directory, (STAGING_DIRECTORY / relative).as_posix())
    # waza runs it where it was started: in the project if it names the suite's path.
    start = "" if f"{relative.as_posix()}/" in command else relative.as_posix()
    steps = ['export WAZA_WORKSPACE_DIR="$PWD"']
    if files:
        steps.append(f'{UNSTAGE_COMMAND} && cd "$staged"/{shlex.quote(start)} || exit')
    draft.add_verifier(
        config,
        "\n".join([*steps, command]),
        f"`{truncate_line(command)}` exits with 0",
        files,
        timeout=config["timeout"].get_number(DEFAULT_PROGRAM_TIMEOUT_SECONDS),
        answer_on_stdin=True,
    )


GRADERS: dict[str, GraderReader] = {
    "text": _read_text,
    "file": _read_file,
    "diff": _read_diff,
    "code": _read_code,
    "prompt": _read_prompt,
    "llm": _read_prompt,
    "behavior": read_behavior,
    "tool_calls": read_behavior,
    "action_sequence": _read_action_sequence,
    "skill_invocation": _read_skill_invocation,
    "tool_constraint": _read_tool_constraint,
    "json_schema": _read_json_schema,
    "program": _read_program,
}
