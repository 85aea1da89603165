"""Find the local files and directories that a script imports, without running it."""

import os
import posixpath
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
lazy import ast

from skill_tiers.core.files import is_inside
from skill_tiers.core.source import Location, Source
lazy from skill_tiers.documents.grammars import get_parser

_JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx", ".json")
_RELATIVE_SPECIFIER = re.compile(r"""\.(?<=["']\.)\.?/[^"'\n?#$`]*(?=["'])""")
_IMPORT_KEYWORD = re.compile(r"""(?:\b(?:from|import)\s*|\b(?:import|require)\s*\(\s*)["']\Z""")
_PYTHON_FROM_IMPORT = re.compile(r"\nfrom (\.*)([\w.]+) import ")
_SHELL_SOURCE = re.compile(
    r"""^(?:source|\.) +"?(?:(?P<directory>\$\(dirname [^()]*\))|\$\{?(?P<variable>\w+)\}?)"?"""
    r"""/(?P<path>[\w./-]+)"?[ \t]*(?:#.*)?$""",
    re.MULTILINE,
)
_SCRIPT_DIRECTORY_ASSIGNMENT = re.compile(
    r"""^(?:readonly )?(\w+)="?\$\((?:cd (?:-[-P] )*"?\$\()?dirname (?:-- )?"""
    r""""?\$(?:0|\{0\}|\{BASH_SOURCE(?:\[0\])?\})"?\)[^/\n]*(?:/dev/null[^/\n]*)?$""",
    re.MULTILINE,
)
_HEREDOC_START = re.compile(r"""(?<!<)<<-? ?["']?([A-Za-z_]\w*)""")
_MAX_STATEMENT_CHARS = 300
_PARENT_STEP = re.compile(r"\.parents\[(\d{1,3})|\.parent\b|dirname\(|\.\.(?=[\"'/])")
_PATH_FUNCTIONS = ("Path", "join", "str", "fspath", "abspath", "realpath", "normpath")
"""The functions that return their arguments joined as a path."""


class ScriptImport(NamedTuple):
    """An import whose target is missing, or outside the skill."""

    location: Location
    specifier: str
    target: Path
    exists: bool


def find_unbundled_imports(source: Source, language: str, root: Path) -> list[ScriptImport]:
    """Return the imports of `source` that resolve to nothing in the skill directory `root`.

    An import with a fallback, such as one in a `try` block, is left out.
    """
    finders = {"Python": _iter_python_imports, "shell": _iter_shell_imports}
    return list(finders.get(language, _iter_javascript_imports)(source, root))


def _find_unbundled_target(candidates: list[str], root: Path) -> tuple[Path, bool] | None:
    """Return the import's target and whether it exists, or None if it is a path in `root`."""
    paths = [os.path.normpath(candidate) for candidate in candidates]
    existing = next(filter(os.path.exists, paths), None)
    if existing and is_inside(existing, root):
        return None
    return Path(existing or paths[0]), bool(existing)


def _iter_javascript_imports(source: Source, root: Path) -> Iterator[ScriptImport]:
    text, tree = source.text, None
    for match in _RELATIVE_SPECIFIER.finditer(text):
        if not _IMPORT_KEYWORD.search(text, max(match.start() - 40, 0), match.start()):
            continue
        path = os.path.join(source.path.parent, match[0])
        stem, suffix = posixpath.splitext(path)
        # TypeScript imports `a.ts` as `a.js`, and CommonJS adds the suffix.
        stems = [path, stem] if suffix in _JAVASCRIPT_SUFFIXES else [path]
        variants = [stem + suffix for stem in stems for suffix in _JAVASCRIPT_SUFFIXES]
        if not (target := _find_unbundled_target([path, *variants, f"{stems[-1]}.d.ts"], root)):
            continue
        tree = tree or get_parser("typescript").parse(text.encode())
        byte_offset = len(text[: match.start()].encode())
        node = tree.root_node.descendant_for_byte_range(byte_offset, byte_offset + 1)
        if node and node.start_byte != byte_offset:  # The import is text inside a longer string.
            continue
        ancestors = []
        while node:
            ancestors.append(node.type)
            node = node.parent
        is_import = ancestors[1:3] in (
            ["string", "import_statement"],
            ["string", "export_statement"],
            ["string", "arguments"],
        )
        if is_import and {"try_statement", "if_statement", "ERROR"}.isdisjoint(ancestors):
            yield ScriptImport(source.at(match.start(), len(match[0])), match[0], *target)


def _iter_shell_imports(source: Source, root: Path) -> Iterator[ScriptImport]:
    if "dirname" not in source.text:
        return
    variables = _SCRIPT_DIRECTORY_ASSIGNMENT.findall(source.text)
    for match in _SHELL_SOURCE.finditer(source.text):
        is_relative = match["variable"] in variables or re.search(
            r"\$\{?(?:0|BASH_SOURCE)", match["directory"] or ""
        )
        path = os.path.join(source.path.parent, match["path"])
        target = is_relative and _find_unbundled_target([path], root)
        if target and not _is_in_heredoc(source.text, match.start()):
            location = source.at(match.start("path"), len(match["path"]))
            yield ScriptImport(location, match["path"], *target)


def _is_in_heredoc(text: str, offset: int) -> bool:
    """Return whether `offset` is in a here-document, such as a script that this one writes."""
    return any(
        not re.search(rf"(?m)^\s*{start[1]}$", text[start.end() : offset])
        for start in _HEREDOC_START.finditer(text, 0, offset)
    )


def _iter_python_imports(source: Source, root: Path) -> Iterator[ScriptImport]:
    """Yield unresolved `from` imports of local packages, and `sys.path` entries outside `root`."""
    has_search_path = "sys.path." in source.text
    if has_search_path and _may_search_outside(source, root):
        yield from _iter_search_path_imports(source, root)
    for match in _PYTHON_FROM_IMPORT.finditer(f"\n{source.text}"):
        dots, parts = match[1], match[2].split(".")
        if not dots and (len(parts) == 1 or has_search_path):
            continue
        directory = os.path.join(source.path.parent, *[".."] * (len(dots) - 1))
        # Only a directory with an __init__.py shadows an installed package of the same name.
        if not dots and not os.path.isfile(os.path.join(directory, parts[0], "__init__.py")):
            continue
        path = os.path.join(directory, *parts)
        if target := _find_unbundled_target([f"{path}.py", path, f"{path}.so"], root):
            location = source.at(match.start(1) - 1, len(dots + match[2]))
            statements = _parse_python(source)
            if any(isinstance(s, ast.ImportFrom) and s.lineno == location.line for s in statements):
                yield ScriptImport(location, dots + match[2], *target)


def _may_search_outside(source: Source, root: Path) -> bool:
    """Return whether the code up to the last `sys.path` entry has enough steps to leave `root`.

    This spares most scripts a parse.
    """
    text = source.text
    head = text[: text.rfind("sys.path.") + _MAX_STATEMENT_CHARS]
    step_count = sum(int(level or 0) + 1 for level in _PARENT_STEP.findall(head))
    return step_count > len(source.path.parts) - len(root.parts)


def _iter_search_path_imports(source: Source, root: Path) -> Iterator[ScriptImport]:
    """Yield each top-level import that only a `sys.path` entry outside `root` provides."""
    variables, directories = {"__file__": source.path}, [source.path.parent]
    for statement in _parse_python(source):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if path := _evaluate_path(value, variables):
                    variables[name] = path
            case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(str(module), level=0):
                paths = [os.path.join(each, *module.split(".")) for each in directories]
                paths.sort(key=lambda path: not is_inside(path, root))
                candidates = [path + suffix for path in paths for suffix in (".py", "")]
                if (target := _find_unbundled_target(candidates, root)) and target[1]:
                    yield ScriptImport(source.at_line(statement.lineno), module, *target)
            case ast.Expr() | ast.If():
                directories += _iter_search_path_entries(statement, variables)


def _iter_search_path_entries(statement: ast.stmt, variables: dict[str, Path]) -> Iterator[Path]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(
                ast.Attribute(ast.Attribute(ast.Name("sys"), "path"), "insert" | "append"),
                [*_, argument],
            ) if (path := _evaluate_path(argument, variables)) and path.is_absolute():
                yield path


def _evaluate_path(node: ast.expr | None, variables: dict[str, Path]) -> Path | None:
    """Return the value of a `pathlib` or `os.path` expression, or None if it is unknown."""
    parts: list[ast.expr | Path]
    match node:
        case ast.Constant(str(text)):
            return Path(text)
        case ast.Name(name):
            return variables.get(name)
        case ast.Attribute(value, "parent"):
            parts = [value, Path("..")]
        case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(level))):
            parts = [value, *[Path("..")] * min(level + 1, 100)]
        case ast.BinOp(left, ast.Div(), right):
            parts = [left, right]
        case ast.Call(ast.Attribute(value, "resolve" | "absolute" | "as_posix"), []):
            parts = [value]
        case ast.Call(ast.Name("dirname") | ast.Attribute(_, "dirname"), [value]):
            parts = [value, Path("..")]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [_, *_] as arguments) if (
            name in _PATH_FUNCTIONS
        ):
            parts = list(arguments)
        case _:
            return None
    values = [part if isinstance(part, Path) else _evaluate_path(part, variables) for part in parts]
    known_values = [value for value in values if value]
    return Path(os.path.normpath(Path(*known_values))) if known_values == values else None


def _parse_python(source: Source) -> list[ast.stmt]:
    """Return the top-level statements of `source`, or none if it does not parse."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source.text).body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            return []
