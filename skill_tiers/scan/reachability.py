"""Find the test files that the rest of a skill refers to, which makes them part of the skill."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from skill_tiers.catalog.file_kinds import is_project_document_name
from skill_tiers.core.skill import FileKind, SkillFile
from skill_tiers.scan.files.contents import read_text
from skill_tiers.scan.files.file_set import FileSet
from skill_tiers.scan.frontends.prefilters import INSTALL_HOOK
from skill_tiers.scan.patterns import SearchableText

_TEST_FILE = re.compile(
    r"(?i)(?:^|/)(?:tests?|__tests__|evals?|_*(?:fixtures?|testdata)_*)/"
    r"|(?:^|[/._-])(?:self_?)?(?:tests?|spec)[._-]"
)
_FIXTURE_DATA = re.compile(
    r"(?:^|[/_-])(?:fixtures?|testdata|snapshots|evals?|tests?)_*/.*"
    r"(?:\.(?:txt|md|ya?ml|jsonl?|toml|csv|log|diff|patch|html|xml|eml)|Dockerfile)$"
)
_TEST_PROGRAM = re.compile(r"test_.*\.(?:py|sh)|conftest\.py|.*[._]test\.\w+")
_CHECKOUT_TOOL_FILE = re.compile(
    r"/(?:bin|Scripts)/(?:python|pip|activate)[\d.]*(?:exe)?$"
    r"|\.git/(?:config|HEAD|index|info/exclude)$"
)
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun) (?:run|start|test)\b")
_NAME = re.compile(r"[\w.-]*\w")
_IMPORT = re.compile(r"(?:import|from|require|-m)\W(?=(.{0,200}))")
_MODULE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts")
_DIRECTORY_GLOB = re.compile(r"(?<![\w./-])([\w./-]++)(?<=/)[*$]")
_DIRECTORY_USE = re.compile(
    r"(?i:\b(?:run|execute|source|read|load|follow|import|cd|bash|sh|python3?|node|for \w+ in)\b)"
    r"[^\n.]{0,60}?(?<![\w/-])"
    r"((?:\./)?(?:[\w-][\w.-]*+/)++(?![\w.-]*\w)|[\w-]++(?=`? (?:folder|directory)\b))"
)
"""As in `run every script in evals/`, but not a mere mention of the directory."""
_PROJECT_FILE_NAME = re.compile(
    r"(?:README|AGENTS|CLAUDE|GEMINI|SKILL|CHANGELOG|CONTRIBUTING)\.md|Makefile|Dockerfile"
    r"|(?:package|tsconfig|settings)\.json|pyproject\.toml|requirements\.txt|\.env|\.gitignore"
    r"|index\.html"
)
"""Names that most projects have, so a bare mention means the user's file and not a fixture."""


def is_test_file(name: str) -> bool:
    """Return whether the path `name` follows a naming convention for tests or their data."""
    return bool(_TEST_FILE.search(name))


def is_run_as_test(name: str) -> bool:
    """Return whether the scripts tier would execute the file `name`."""
    path = PurePosixPath(name)
    return bool(_TEST_PROGRAM.fullmatch(path.name)) and len(path.parts) <= 2


class _TestFileIndex:
    """Test files by the names, module names and directories that can refer to them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._by_module: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._by_directory: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in map(PurePosixPath, names):
            self._by_name[["", *_NAME.findall(path.name)][-1]].append(path)
            if path.suffix in _MODULE_SUFFIXES:
                self._by_module[path.stem].append(path)
            for directory in path.parents[:-1]:
                self._by_directory[directory.name].append(path)

    def find_referenced(self, text: str, referrer: PurePosixPath) -> Iterator[PurePosixPath]:
        """Yield the files that `text`, the content of `referrer`, names, imports or runs."""
        words = {"", *_NAME.findall(text)}
        for word in words & self._by_name.keys():
            candidates, self._by_name[word] = self._by_name[word], []
            for path in candidates:
                is_ambiguous = _PROJECT_FILE_NAME.fullmatch(path.name) and not (
                    path.parent == referrer.parent
                    or f"{path.parent.name}/" in text
                    or (path.parent.name in words and f"{path.parts[0]}/" in text)
                )
                if path.name in text and not is_ambiguous:
                    yield path
                else:
                    self._by_name[word].append(path)
        for statement in _IMPORT.findall(text) if self._by_module else ():
            for word in re.findall(r"[\w-]+", statement):
                yield from self._by_module.pop(word, ())
        if not words.isdisjoint(self._by_directory):
            for directory in (*_DIRECTORY_GLOB.findall(text), *_DIRECTORY_USE.findall(text)):
                paths = self._by_directory.get(PurePosixPath(directory).name, ())
                yield from (path for path in paths if _is_below(path, directory))


def _is_below(path: PurePosixPath, directory: str) -> bool:
    """Return whether `directory`, with any prefix, is the full name of a parent of `path`."""
    return any(
        f"/{directory.removesuffix('/')}/".endswith(f"/{parent}/") for parent in path.parents[:-1]
    )


def find_unreachable_test_files(file_set: FileSet) -> set[str]:
    """Return the test files that no other file refers to, directly or transitively."""
    test_paths = set(file_set.test_paths)
    if not test_paths:
        return set()
    return _find_unreachable(
        file_set,
        lambda name: not test_paths.isdisjoint([name, *map(str, PurePosixPath(name).parents[:-1])]),
    )


def find_unreachable_fixtures(file_set: FileSet) -> set[str]:
    """Return the test data, wherever it is, that only files for maintainers refer to."""
    manifests = {
        file.name
        for file in file_set.files
        if file.name == "package.json"
        and not SearchableText(read_text(file_set, file)).contains(INSTALL_HOOK)
        and not (file_set.entry_point and _PACKAGE_SCRIPT.search(file_set.entry_point.text))
    }

    def is_for_maintainers(name: str) -> bool:
        is_test = is_fixture(name) or is_test_file(name)
        return name not in file_set.roles and (is_test or is_project_document_name(name))

    others = tuple(file for file in file_set.files if file.name not in manifests)
    unreached = _find_unreachable(replace(file_set, files=others), is_for_maintainers)
    return set(filter(is_fixture, unreached))


def is_fixture(name: str) -> bool:
    return bool(_FIXTURE_DATA.search(name)) and not name.lower().endswith("/skill.md")


def _find_unreachable(file_set: FileSet, is_candidate: Callable[[str], bool]) -> set[str]:
    """Return the candidates that no other file refers to, directly or transitively."""
    unreached = {file.name: file for file in file_set.files if is_candidate(file.name)}
    if file_set.entry_point:
        unreached.pop(file_set.entry_point.path.name, None)
    index = _TestFileIndex(unreached)
    pending = [file for file in file_set.files if file.name not in unreached]
    while pending and unreached:
        file = pending.pop()
        text = read_text(file_set, file)
        if file.kind is FileKind.LINK:
            text += f"\nread {(file_set.directory / file.name).readlink().as_posix()}"
        names = {str(path) for path in index.find_referenced(text, PurePosixPath(file.name))}
        pending += [unreached.pop(name) for name in names if name in unreached]
    return set(unreached)


def find_referenced_checkout_files(file_set: FileSet, text: str) -> Iterator[SkillFile]:
    """Yield the files in `file_set.excluded` directories that `text` names."""
    root = file_set.directory
    for directory in file_set.excluded:
        prefix = f"{directory.relative_to(root).as_posix()}/"
        names = re.findall(rf"{re.escape(prefix)}[\w./-]*\w", text)
        for name in filterfalse(_CHECKOUT_TOOL_FILE.search, names):
            path = Path(os.path.realpath(root / name))
            if path.is_relative_to(directory) and os.path.isfile(path):
                yield SkillFile(path.relative_to(root).as_posix(), FileKind.FILE)
            elif os.path.islink(root / name):
                yield SkillFile(name, FileKind.LINK)
