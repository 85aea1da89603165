"""Find the SKILL.md files under a directory, and account for those that are left out."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from skill_tiers.catalog import git
from skill_tiers.catalog.file_kinds import FIXTURE_DIRECTORIES, TEST_DIRECTORIES
from skill_tiers.catalog.ignores import IgnoreIndex
from skill_tiers.catalog.manifests import MANIFEST_ENTRY_NAMES
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.results.skipped import SkipReason
from skill_tiers.documents import read_source

MAX_SKIPPED_DIRECTORIES = 10_000
"""How many skipped directories are listed to count the SKILL.md files in them."""

_SKIPPED_NAMES = {
    ".skill-tiers": SkipReason.OUTPUT,
    **dict.fromkeys((".git", ".hg", "__pycache__"), SkipReason.IGNORED),
    **dict.fromkeys((".nox", ".tox", "node_modules", "site-packages"), SkipReason.DEPENDENCY),
}
_ENVIRONMENT_MARKERS = {"pyvenv.cfg", "conda-meta"}
_ENVIRONMENT_DIRECTORIES = {"lib", "lib64", "Lib", "Library", "share", "pkgs", "envs"}
"""Where an environment keeps packages. A marker is easy to forge, so it skips only these."""
_DOCUMENT_DIRECTORIES = {"agents", "commands", "docs", "prompts", "references", "rules"}
"""Here a lower-case `skill.md` is one document among others, on the subject of skills."""
_SKILL_FRONTMATTER = re.compile(r"\s*---.*\n(?:(?!---).*\n)*?(?:name|description):")
_WORKSPACE_ENTRY = re.compile(r"[\w-]*snapshot[\w-]*|iteration-\d+")
"""Where skill-creator keeps a skill's old version and its outputs, in `NAME-workspace`."""

type _Entries = dict[str, os.DirEntry[str]]


def is_skill_file(name: str) -> bool:
    """Return whether `name` is SKILL.md in any letter case, so that lint can report the case."""
    return name.lower() == "skill.md"


def is_fixture(parts: Sequence[str]) -> bool:
    """Return whether the skill directory with the relative path `parts` is test data.

    A skill may itself be named `tests`, so the last part does not count.
    """
    for index, name in enumerate(parts[:-1]):
        # In `skills/test/write-specs`, `test` is a category, and in `plugins/e2e`, a plugin.
        parent = parts[index - 1] if index else ""
        is_category = parent.endswith(("skills", "plugins")) and name != "evals"
        if name in FIXTURE_DIRECTORIES or (name in TEST_DIRECTORIES and not is_category):
            return True
        if name.endswith("-workspace") and _WORKSPACE_ENTRY.fullmatch(parts[index + 1]):
            return True
    return False


class SearchResult(NamedTuple):
    skill_files: list[Path]
    """Each SKILL.md once, in its real directory."""
    skipped: dict[str, SkipReason]
    """The directories that were not searched, and the SKILL.md files of fixtures."""
    manifest_directories: set[Path]
    """The directories that may be the root of a plugin or a marketplace."""
    skills_entries: set[Path]
    """Each directory, file or symlink that is named `skills`."""


class _Visit(NamedTuple):
    directory: str
    parts: tuple[str, ...]
    """The path by which the search came here, which after a symlink is not the real one."""
    ignored: frozenset[str]


@dataclass
class Discovery:
    output_directory: Path
    ignores: IgnoreIndex
    unlistable: dict[Path, str] = field(default_factory=dict)
    """Directories that may hide skills, and why they could not be listed."""

    def search_directory(self, top: Path) -> SearchResult:
        """Find the skills under `top`. One counts if any path to it is not a fixture's."""
        ignored = self.ignores.get_ignored_paths(git.find_repository(top))
        if not ignored.isdisjoint(map(str, (top, *top.parents))):
            ignored = frozenset()  # The user named an ignored directory, so it is searched.
        found, skipped = set[Path](), dict[str, SkipReason]()
        manifest_directories, skills_entries = set[Path](), set[Path]()
        pending, visited = [_Visit(str(top), (), ignored)], set()
        while pending:
            directory, parts, ignored = pending.pop()
            in_fixture = is_fixture(parts), is_fixture((*parts, ""))
            if (directory, in_fixture) in visited:
                continue
            visited.add((directory, in_fixture))
            entries = self._list_directory(directory)
            if parts and ".git" in entries:
                ignored = self.ignores.get_ignored_paths(Path(directory))
            if path := _find_skill_file(directory, entries):
                if in_fixture[0]:
                    skipped[str(path)] = SkipReason.FIXTURE
                else:
                    found.add(path)
            if not in_fixture[0] and not MANIFEST_ENTRY_NAMES.isdisjoint(entries):
                manifest_directories.add(Path(directory))
            if not in_fixture[1] and "skills" in entries and entries["skills"].path not in ignored:
                skills_entries.add(Path(directory, "skills"))
            is_environment = bool(parts) and not path and _has_environment_marker(parts, entries)
            for name, entry in entries.items():
                if not entry.is_symlink() and not entry.is_dir():
                    continue
                target: str | None = entry.path
                if reason := self._get_skip_reason(entry, ignored, is_environment=is_environment):
                    skipped[entry.path] = reason
                    continue
                if entry.is_symlink():
                    target = None if in_fixture[1] else _resolve_alias(entry, top, parts)
                if target:
                    pending.append(_Visit(target, (*parts, name), ignored))
        if top.name == "skills":
            skills_entries.add(top)
        skill_files = sorted(found, key=lambda path: path.parts)
        return SearchResult(skill_files, skipped, manifest_directories, skills_entries)

    def _get_skip_reason(
        self, entry: os.DirEntry[str], ignored: frozenset[str], *, is_environment: bool
    ) -> SkipReason | None:
        if entry.path == str(self.output_directory):
            return SkipReason.OUTPUT
        reason = _SKIPPED_NAMES.get(entry.name)
        if is_environment and entry.name in _ENVIRONMENT_DIRECTORIES:
            reason = SkipReason.DEPENDENCY
        if entry.path in ignored:
            return reason or SkipReason.IGNORED
        # An agent loads a skill whatever its directory is named.
        return reason if reason and not _has_skill_file(entry.path) else None

    def _list_directory(self, directory: str) -> _Entries:
        try:
            return _scan_directory(directory)
        except OSError as error:
            self.unlistable[Path(directory)] = str(error.strerror).lower()
            return {}


def find_skipped_skills(skipped: dict[str, SkipReason]) -> Iterator[tuple[Path, SkipReason]]:
    """Yield each SKILL.md at or under the `skipped` paths, with the reason for its path.

    The search is breadth-first and ends after `MAX_SKIPPED_DIRECTORIES`. Each skipped directory
    that was not finished by then is yielded as `UNSEARCHED`.
    """
    pending = deque((path, path) for path in sorted(skipped))
    for _ in range(MAX_SKIPPED_DIRECTORIES + len(skipped)):
        if not pending:
            return
        directory, origin = pending.popleft()
        if skipped[origin] is SkipReason.FIXTURE:
            yield Path(origin), SkipReason.FIXTURE
            continue
        try:
            entries = _scan_directory(directory)
        except OSError:
            continue
        if path := _find_skill_file(directory, entries):
            yield path, skipped[origin]
        if not (directory.endswith(".git") and "HEAD" in entries):
            pending += (
                (entry.path, origin)
                for entry in entries.values()
                if entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__"
            )
    for origin in dict.fromkeys(origin for _, origin in pending):
        yield Path(origin), SkipReason.UNSEARCHED


def _scan_directory(directory: str) -> _Entries:
    with os.scandir(directory) as entries:
        return {entry.name: entry for entry in entries}


def _has_skill_file(directory: str) -> bool:
    return any(os.path.isfile(f"{directory}/{name}") for name in ("SKILL.md", "skill.md"))


def _has_environment_marker(parts: tuple[str, ...], entries: _Entries) -> bool:
    return not _ENVIRONMENT_MARKERS.isdisjoint(entries) and not parts[-1].endswith("skills")


def _find_skill_file(directory: str, entries: _Entries) -> Path | None:
    """Return the directory's SKILL.md, or its target if the directory holds only symlinks."""
    names = [
        name
        for name in filter(is_skill_file, entries)
        if not entries[name].is_dir(follow_symlinks=False)
    ]
    if not names:
        return None
    path = Path(directory, min(names))  # SKILL.md sorts before its other spellings.
    if path.name != "SKILL.md" and _is_other_document(path):
        return None
    if all(entry.is_symlink() for entry in entries.values()):
        target = Path(os.path.realpath(path))
        if is_skill_file(target.name) and os.path.isfile(target):
            return target
    return path


def _is_other_document(path: Path) -> bool:
    """Return whether `path`, a SKILL.md in another letter case, is not meant as a skill."""
    directory = path.parent
    if directory.parent.name.endswith("skills"):
        return False
    if directory.name in _DOCUMENT_DIRECTORIES or directory.parent.name == ".github":
        return True
    if directory.parent.parent.name == "skills":  # In a category of skills.
        return False
    try:
        return not _SKILL_FRONTMATTER.match(read_source(path, errors="replace").text)
    except InvalidFileError:
        return False


def _resolve_alias(link: os.DirEntry[str], top: Path, parts: tuple[str, ...]) -> str | None:
    """Return the target of `link` if an agent could find skills through it."""
    target = Path(os.path.realpath(link))
    if not os.path.isdir(target) or top.is_relative_to(target):
        return None
    if _has_skill_file(str(target)) or link.name.endswith("skills"):
        return str(target)
    # A link to a category of skills is followed only within `top`: outside, it may lead anywhere.
    in_collection = any(name.endswith("skills") for name in (top.name, *parts))
    return str(target) if in_collection and target.is_relative_to(top) else None
