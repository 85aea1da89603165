"""Find the paths that a document or a script names, and tell use from mention."""

import re
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.catalog.file_kinds import (
    CACHE_NAMES,
    FIXTURE_DIRECTORIES,
    JAVASCRIPT_SUFFIXES,
    SCRIPT_SUFFIXES,
    SHELL_SUFFIXES,
    TEST_DIRECTORIES,
    is_project_document_name,
    is_test_file_name,
)

MODULE_SUFFIXES = (*JAVASCRIPT_SUFFIXES, "/index.js", "/index.ts")
_SCRIPT_DIRECTORIES = ("scripts", "hooks", "bin", "tools")
UNWALKED_NAMES = {
    *(".git", ".venv", "node_modules", "site-packages"),
    *(CACHE_NAMES | TEST_DIRECTORIES | FIXTURE_DIRECTORIES),
}

_SEPARATORS = b"`'\"()[]<>,;|&=!#\0"
_WORD_TRANSLATION = bytes.maketrans(_SEPARATORS + b"\\", b" " * len(_SEPARATORS) + b"/")
_PATH_WORD = re.compile(rb"\n([^\n/.]{0,300}+[/.][^\n]{1,300}+)(?=\n)")
_QUOTED_PATH = re.compile(r"\$\{?\w++\}?\"?/[^\"'`\n\\]{1,200}+(?=[\"'\\])")
"""A path after a variable, up to the closing quote, so that it may contain spaces."""
_VARIABLE_PREFIX = re.compile(r"^(?:.*(?:\}|\$\w+|%\w+%)/|/(?=.))")
"""A leading slash is what remains of `$(dirname "$0")/` and `"$ROOT"/`."""
_SEGMENT_SEPARATOR = re.compile(r"['\"] ?[,/] ?['\"]")
_JOINED_PATH = re.compile(r"['\"][\w./-]++(?:['\"] ?[,/] ?['\"][\w./-]++)++")
"""As in `join(root, "lib", "a.js")` and `root / "lib" / "a.py"`."""
_INVOCATION = re.compile(
    r"\b(?:(?:ba|z)?sh|source|python3?|node|bun|deno|tsx|ruby|perl|run|execute|follow)"
    r"(?: -\S+)* [`'\"]*\Z",
    re.IGNORECASE,
)
"""The text before a path that is run, or followed as instructions."""
_COMMENT_LINE = re.compile(r"\n[ \t]*+(?:#|//|\* )[^\n]*+")
_PYTHON_IMPORT = re.compile(r"\n[ \t]*+(?:from +([\w.]+) +)?import +\(?\s*([\w., ]*)")
_PYTHON_MODULE = re.compile(r"-m[\s\",]+([\w.]+)")
_PACKAGE_MANAGER = re.compile(r"\b(?:npm|pnpm|yarn|bun)\b")


def find_path_words(text: str) -> set[str]:
    """Return the words of `text` that have a slash or an inner dot."""
    words = set(text.encode(errors="replace").translate(_WORD_TRANSLATION).split())
    matches = _PATH_WORD.findall(b"\n".join([b"", *words, b""]))
    return {
        *b" ".join(matches).decode(errors="replace").split(),
        *(match.replace('"', "") for match in _QUOTED_PATH.findall(text)),
    }


def strip_word(word: str) -> str:
    """Return `word` without a leading variable, a glob, Markdown emphasis or punctuation."""
    if word[0] == "/" or "$" in word or "}" in word or "%" in word:
        word = _VARIABLE_PREFIX.sub("", word)
    return word.lstrip("*@").partition("*")[0].rstrip(".:?")


def has_plugin_variable(text: str) -> bool:
    return "PLUGIN_ROOT" in text or "PLUGIN_DIR" in text or "extensionPath" in text


def is_invoked(name: str, text: str) -> bool:
    start = text.find(name)
    while start >= 0 and not _INVOCATION.search(text, max(0, start - 60), start):
        start = text.find(name, start + (len(name) or 1))
    return start >= 0


def iter_module_paths(text: str, referrer: Path) -> Iterator[str]:
    """Yield the relative paths that the Python modules which `text` imports or runs would have."""
    modules = _PYTHON_MODULE.findall(text)
    for package, names in (
        _PYTHON_IMPORT.findall(f"\n{text}") if referrer.suffix in (".py", "") else ()
    ):
        separator = "." if package.strip(".") else ""
        modules += [package, *(package + separator + name for name in re.findall(r"[\w.]+", names))]
    for module in filter(None, dict.fromkeys(modules)):
        name = module.lstrip(".")
        path = "../" * (len(module) - len(name) - 1) + (name.replace(".", "/") or ".")
        yield from (f"{path}.py", f"{path}/__init__.py", f"{path}/__main__.py")


def is_used(word: str, path: Path, *, is_document: bool) -> bool:
    """Return whether `word` names `path` for use, and not a same-named file of the user's."""
    if is_project_document_name(path.name):
        return False
    is_explicit = word.startswith(("../", "/")) or "/../" in word
    if not is_document:
        is_script = path.name.endswith(SCRIPT_SUFFIXES) or (not path.suffix and "/" in word)
        return is_script or is_explicit or "$" in word
    if path.suffix and not path.name.endswith(SCRIPT_SUFFIXES):
        return False
    in_script_directory = "/" in word and path.parent.name in _SCRIPT_DIRECTORIES
    is_shell_script = "/" in word and path.name.endswith(SHELL_SUFFIXES) and not is_test_path(word)
    return is_explicit or in_script_directory or is_shell_script or word.startswith(("./", "$"))


def is_link_to_instructions(word: str, path: Path) -> bool:
    return "../" in word and path.suffix == ".md" and not is_project_document_name(path.name)


def may_leave_directory(code: str) -> bool:
    """Return whether `code` could name a path outside its skill."""
    return has_plugin_variable(code) or any(
        part in code for part in ("../", '".."', "'..'", ".parent", "dirname", "_ROOT", "_DIR")
    )


def remove_comments(code: str) -> str:
    return _COMMENT_LINE.sub("\n", code)


def find_joined_paths(code: str) -> Iterator[str]:
    """Yield each path that `code` builds from adjacent string literals."""
    return (_SEGMENT_SEPARATOR.sub("/", each[1:]) for each in _JOINED_PATH.findall(code))


def runs_package_manager(code: str) -> bool:
    """Return whether `code` may run a script of the plugin's package.json."""
    return has_plugin_variable(code) and bool(_PACKAGE_MANAGER.search(code))


def is_test_path(name: str) -> bool:
    *directories, file_name = name.split("/")
    return is_test_file_name(file_name) or not UNWALKED_NAMES.isdisjoint(directories)
