"""Register, validate and run a project's Python checks."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from skill_tiers.checks.grader import CHECKS, CheckResult
from skill_tiers.checks.work import Work
from skill_tiers.core.case import Case, Check
from skill_tiers.core.check_kinds import CHECK_KINDS, PYTHON
from skill_tiers.core.errors import UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_suggestion


def check[Function: Callable[..., Any]](function: Function) -> Function:
    """Register `function` as a check that eval files can name.

    It takes the `Work` and the check's `args`, and returns a bool, or a bool and its evidence.
    If it raises, the check is errored.
    """
    if function.__name__ in CHECK_KINDS:
        raise UsageError(f"{function.__name__!r} is a built-in check", "Rename the function.")
    CHECKS.add(function.__name__, function)
    return function


def run_python_check(work: Work, name: str, args: dict[str, Any] | None = None) -> CheckResult:
    """Call the registered function `name`, and convert what it returns to a `CheckResult`."""
    match CHECKS[name](work, **args or {}):
        case bool(passed):
            return CheckResult(passed, f"{name} returned {passed}")
        case (bool(passed), str(evidence)):
            return CheckResult(passed, evidence)
        case other:
            raise TypeError(f"{name} must return a bool or (bool, evidence), not {other!r}")


def validate_python_checks(cases: Iterable[Case]) -> list[Problem]:
    """Return a problem for each unknown function name or wrong argument list in `cases`.

    The project's plugins must already be imported.
    """
    python_checks = (check for case in cases for check in case.checks if check.kind == PYTHON)
    return list(dict.fromkeys(filter(None, map(_find_problem, python_checks))))


def _find_problem(check: Check) -> Problem | None:
    name = check.args["name"]
    if name not in CHECKS:
        fix = "Mark it with @skill_tiers.check, in a file that `plugins` in the config names."
        message = f"there is no Python check named {name!r}"
        return Problem(check.location, message, format_suggestion(name, CHECKS.list_names()) or fix)
    signature = inspect.signature(CHECKS[name])
    try:
        signature.bind(None, **check.args.get("args", {}))
    except TypeError as error:
        message = f"`args` does not match the signature of {name}: {error}"
        return Problem(check.location, message, f"It is defined as {name}{signature}.")
    return None
