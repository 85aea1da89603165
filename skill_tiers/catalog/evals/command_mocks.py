"""Parse `command_mocks`: replacements for command-line programs, in our files and waza's."""

import re

from skill_tiers.catalog.evals.check_factories import make_check
from skill_tiers.catalog.evals.fixtures import FixtureResolver
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.catalog.evals.tools import serialize_value
from skill_tiers.core.case import Check, CommandMock, CommandOutput, CommandResponse

_PROGRAM_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_INTERPRETERS = ("sh", "bash", "env", "python3")
"""The mocks and the agents' shell tools run on these."""
_OUTPUT_KEYS = ("stdout", "stderr", "exit_code", "fixture")


def read_command_mocks(
    node: EvalNode, resolver: FixtureResolver
) -> tuple[tuple[CommandMock, ...], list[Check]]:
    """Return the mocks in `node`, and a check for each `expect_calls`.

    Raises `UnsupportedValueError` for an invalid mock.
    """
    mocks, checks = [], []
    for item in node:
        item.require_only_keys("name", "responses", "expect_calls")
        name, call_count = item["name"].get_text(), item["expect_calls"].convert_value(int | None)
        if not _PROGRAM_NAME.fullmatch(name) or name in _INTERPRETERS:
            raise UnsupportedValueError(item["name"], f"the program {name!r} cannot be mocked")
        responses = tuple(_read_response(each, resolver) for each in item["responses"])
        mocks.append(mock := CommandMock(name, responses, is_logged=call_count is not None))
        if call_count is not None:
            args = {"pattern": rf"\A(?:.*\n){{{call_count}}}\Z", "file": mock.log_path}
            if not call_count:
                del args["pattern"]
            kind = "regex" if call_count else "file_not_exists"
            checks.append(make_check(item, kind, args, f"Calls to {name}: {call_count}"))
    return tuple(mocks), checks


def _read_response(node: EvalNode, resolver: FixtureResolver) -> CommandResponse:
    node.require_only_keys("args", "args_regex", "sequence", *_OUTPUT_KEYS)
    if isinstance(node["args_regex"].value, list):  # One pattern for each argument.
        parts = (
            each.removeprefix("^").removesuffix("$") for each in node["args_regex"].get_texts()
        )
        pattern = "^" + " ".join(f"(?:{part})" for part in parts) + "$"
    else:
        pattern = node["args_regex"].get_text()
    try:
        re.compile(pattern)
    except re.PatternError as error:
        raise UnsupportedValueError(node, f"'args_regex' is not valid: {error}") from None
    return CommandResponse(
        outputs=tuple(_read_output(each, resolver) for each in list(node["sequence"]) or [node]),
        args=None if node["args"].value is None else tuple(node["args"].get_texts()),
        pattern=pattern,
    )


def _read_output(node: EvalNode, resolver: FixtureResolver) -> CommandOutput:
    stdout = "" if node["stdout"].value is None else serialize_value(node["stdout"].value)
    return CommandOutput(
        resolver.read_text(node["fixture"]) if node["fixture"].value else stdout,
        node["stderr"].get_text(),
        node["exit_code"].convert_value(int | None) or 0,
    )
