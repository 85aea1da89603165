"""Detects whether a test file must be run as a script, by pytest, or both."""

import ast
import re
import warnings
from enum import Enum, auto

_FRAMEWORK_MAIN_CALLS = ("unittest.main", "pytest.main", "absltest.main")
_SETUP_CALLS = ("os.environ.", "os.chdir", "logging.", "warnings.")
_NO_OP_SHELL_LINE = re.compile(r"\s*(?:#.*|set [-+][-+\w ]*(?:#.*)?)?\s*")
_SHELL_TEST = re.compile(r"^(?:function +)?(test\w*) *(?:\(\)|\{)", re.MULTILINE)
_SHELL_TEST_DISCOVERY = re.compile(
    r"declare -F|typeset -[fF]|compgen|shunit|\btest_?\$|^\s*(?:source|\.) ", re.MULTILINE
)


class RunnerKind(Enum):
    SCRIPT = auto()
    PYTEST = auto()


def detect_shell_runners(text: str) -> list[RunnerKind]:
    """Return the runners for a shell test file's `text`, or none if it would run no test."""
    is_no_op = all(_NO_OP_SHELL_LINE.fullmatch(line) for line in text.split("\n"))
    test_names = _SHELL_TEST.findall(text)
    has_only_uncalled_tests = test_names and all(text.count(name) == 1 for name in test_names)
    runs_no_test = is_no_op or (has_only_uncalled_tests and not _SHELL_TEST_DISCOVERY.search(text))
    return [] if runs_no_test else [RunnerKind.SCRIPT]


def detect_python_runners(text: str) -> list[RunnerKind]:
    """Return the runners that together run every test in `text`, or none if it has no test."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except SyntaxError, ValueError, RecursionError:
        # It may be for another Python. If it is broken, running it says so.
        return [
            RunnerKind.PYTEST
            if re.search(r"^\s*def test", text, re.MULTILINE)
            else RunnerKind.SCRIPT
        ]

    test_names = {name for node in module.body if (name := _get_test_name(node))}
    statements = [node for node in module.body if _has_side_effects(node)]
    names = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    if not test_names:
        functions = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
        if functions and functions.isdisjoint(names):  # Its checks may be in those.
            statements = [node for node in statements if not _is_assignment_or_print(node)]
        return [RunnerKind.SCRIPT] if statements else []

    calls = {ast.unparse(node.func) for node in ast.walk(module) if isinstance(node, ast.Call)}
    discovers_tests = bool(calls & {"globals", "dir", "inspect.getmembers"})
    has_own_runner = calls.isdisjoint(_FRAMEWORK_MAIN_CALLS) and any(
        map(_is_entry_point, statements)
    )
    if not has_own_runner or "import pytest" in text or "TestCase" in text:
        return [RunnerKind.PYTEST]
    # Such a runner may count failures without raising, which pytest would not see.
    runs_every_test = (test_names <= names or discovers_tests) and not _discards_test_result(
        module, test_names
    )
    return [RunnerKind.SCRIPT] if runs_every_test else [RunnerKind.SCRIPT, RunnerKind.PYTEST]


def _discards_test_result(module: ast.Module, test_names: set[str]) -> bool:
    """Return whether a test that can return False is called with its result unused."""
    statements = {ast.unparse(node) for node in ast.walk(module) if isinstance(node, ast.Expr)}
    return any(
        f"{node.name}()" in statements and "return False" in ast.unparse(node)
        for node in module.body
        if isinstance(node, ast.FunctionDef) and node.name in test_names
    )


def _get_test_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
        return node.name
    if isinstance(node, ast.ClassDef):
        is_case = any(ast.unparse(base).endswith("TestCase") for base in node.bases)
        if is_case or node.name.startswith("Test") or any(map(_get_test_name, node.body)):
            return node.name
    return None


def _has_side_effects(node: ast.AST) -> bool:
    """Return whether executing `node` does more than define names and set up tests."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
        return False
    if isinstance(node, ast.Assert | ast.Raise):
        return True
    if isinstance(node, ast.Call):
        call_text = ast.unparse(node)
        if call_text.startswith((*_FRAMEWORK_MAIN_CALLS, "sys.path.", "Path(", "os.path.")):
            return False
        if not call_text.startswith(_SETUP_CALLS):
            return True
    return any(map(_has_side_effects, ast.iter_child_nodes(node)))


def _is_assignment_or_print(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return not any(map(_has_side_effects, arguments))
    return isinstance(node, ast.Assign | ast.AnnAssign)


def _is_entry_point(node: ast.stmt) -> bool:
    """Return whether `node` is a main guard or a top-level call that runs tests."""
    if isinstance(node, ast.If):
        return "__name__" in ast.unparse(node.test) and not all(
            map(_is_assignment_or_print, node.body)
        )
    return isinstance(node, ast.For | ast.Raise) or bool(
        isinstance(node, ast.Expr) and re.match(r"(?:sys\.exit|main|run|test)", ast.unparse(node))
    )
