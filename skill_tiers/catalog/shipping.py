"""Decide which files a skill ships, for every sandbox and package."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NoReturn

from skill_tiers.catalog import git
from skill_tiers.catalog.catalog import Catalog, load_external_catalog
from skill_tiers.catalog.checkout import is_local_environment
from skill_tiers.catalog.file_kinds import (
    CACHE_NAMES,
    FIXTURE_DIRECTORIES,
    TEST_DIRECTORIES,
    is_dotenv_name,
    is_report,
    is_run_directory,
    is_test_file_name,
)
from skill_tiers.catalog.packages import PACKAGE_SUFFIX
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_list
from skill_tiers.core.output_files import DEFAULT_OUTPUT_DIRECTORY, format_package_comment
from skill_tiers.core.patterns import matches_path
from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.settings import Settings
from skill_tiers.settings.config import CONFIG_NAME, get_project_config_path, get_user_config_path

_NEVER_SHIPPED = CACHE_NAMES | {".git", ".hg", ".svn"}
_CONFIG_NAMES = (CONFIG_NAME, "skill-tiers.findings.json", Settings().trigger.record.name)
_GLOB_CHARACTER = re.compile(r"[*?\[]")


class OmissionReason(StrEnum):
    TEST = "tests"
    DOTENV = "dotenv"
    IGNORED = "git-ignored"
    REPORT = "reports"
    PACKAGE = "its own package"
    TOOLING = "tooling"
    """Our config and plugins, and virtual environments."""


type Omissions = dict[str, OmissionReason]
"""Why each file or whole directory was left out, by its relative path."""


class ShippedFiles(NamedTuple):
    files: Files
    omissions: Omissions


def collect_shipped_files(
    catalog: Catalog, skill: Skill, old_version: Skill | None = None, *, only: Sequence[str] = ()
) -> ShippedFiles:
    """Read the files that `skill` ships, and name the paths that it leaves out.

    Tests, dotenv files, git-ignored files and our own reports and config are left out at any depth,
    unless the `ship` setting names them. An earlier package of `skill` is always left out. A
    symlink is replaced by its target, to which the same rules apply.

    With `old_version`, an exported copy of `skill`, the files are read from that copy.
    With `only`, just the files with those relative paths are considered.

    Raises `InvalidFileError` for an unreadable path, and for a symlink that must not be followed.
    """
    known = _list_known_omissions(catalog, skill)
    if old_version:
        old_catalog = load_external_catalog(old_version.folder, catalog.settings)
        known = {_move_path(path, skill, old_version): known[path] for path in known}
        known |= _list_known_omissions(old_catalog, old_version)
    return _SkillReader(catalog, skill, old_version or skill, known, only).read_files()


def find_fixture_omissions(catalog: Catalog, directory: Path) -> dict[Path, OmissionReason]:
    """Return the paths in the fixture `directory` that must not enter a workspace.

    These are our reports, git-ignored files, and dotenv files that are not test data. Unlike a
    skill, a fixture may hold tests.
    """
    settings, project, omissions = catalog.settings, catalog.find_project(directory), {}
    parts = Path(format_path(directory, settings.root)).parts
    is_test_data = not (TEST_DIRECTORIES | FIXTURE_DIRECTORIES).isdisjoint(parts)
    for parent, subdirectories, names in directory.walk():
        for entry in [parent / name for name in (*subdirectories, *names)]:
            path, reason = Path(os.path.realpath(entry)), None
            if is_run_directory(path) or (path.is_file() and is_report(read_bytes(path))):
                reason = OmissionReason.REPORT
            elif catalog.ignores.is_ignored_within(path, directory, project):
                reason = OmissionReason.IGNORED
            elif is_dotenv_name(path.name) and not is_test_data:
                reason = OmissionReason.DOTENV
            if reason and not _is_restored(
                [format_path(entry, settings.root)], reason, settings.ship
            ):
                omissions[path] = reason
                if entry.name in subdirectories:
                    subdirectories.remove(entry.name)
    return omissions


def format_omissions(omissions: Mapping[str, OmissionReason]) -> str:
    """Return text such as `evals (tests); .env.local and scripts/.env (dotenv)`."""
    groups = {
        reason: [name for name in omissions if omissions[name] is reason]
        for reason in OmissionReason
    }
    return "; ".join(
        f"{format_list(names)} ({reason})" for reason, names in groups.items() if names
    )


@dataclass
class _SkillReader:
    catalog: Catalog
    skill: Skill
    """The skill in the working tree, where ignore rules and `ship` patterns apply."""
    version: Skill
    """The copy whose files are read."""
    known_omissions: Mapping[Path, OmissionReason]
    only: Sequence[str]
    _files: dict[str, FileData] = field(default_factory=dict)
    _omissions: Omissions = field(default_factory=dict)

    def read_files(self) -> ShippedFiles:
        self._read_directory((self.version.folder,), "", None)
        return ShippedFiles(self._files, self._omissions)

    def _read_directory(
        self, stack: tuple[Path, ...], prefix: str, inherited_reason: OmissionReason | None
    ) -> None:
        """Read the last directory of `stack`, whose path in the skill is `prefix`."""
        try:
            entries = sorted(stack[-1].iterdir())
        except OSError as error:
            _raise_path_error(
                stack[-1], f"cannot be read: {str(error.strerror).lower()}", "Make it readable."
            )
        for entry in entries:
            name = prefix + entry.name
            is_requested = any(f"{each}/".startswith(f"{name}/") for each in self.only)
            if entry.name not in _NEVER_SHIPPED and (is_requested or not self.only):
                self._read_entry(entry, stack, name, inherited_reason)

    def _read_entry(
        self, path: Path, stack: tuple[Path, ...], name: str, inherited: OmissionReason | None
    ) -> None:
        if name == self.version.source.path.name:
            self._files[name] = _read_file(self._resolve_symlink(path, stack))
            return
        if path.name == self.skill.name + PACKAGE_SUFFIX and not path.is_dir():
            self._omissions[name] = OmissionReason.PACKAGE
            return
        reason = self._apply_ship_setting(name, self._classify_path(path) or inherited)
        if not reason and path.is_symlink():
            path = self._resolve_symlink(path, stack)
            reason = self._apply_ship_setting(name, self._classify_target(path))
        if reason and not self._may_restore_inside(name, path):
            self._omissions[name] = reason
        elif path.is_dir():
            directory = self._resolve_symlink(path, stack)
            self._read_directory((*stack, directory), f"{name}/", reason)
        else:
            file = _read_file(path)
            if is_report(file.content) and self._apply_ship_setting(name, OmissionReason.REPORT):
                self._omissions[name] = OmissionReason.REPORT
            elif file.content.endswith(format_package_comment(self.skill.name)):
                self._omissions[name] = OmissionReason.PACKAGE  # A renamed one.
            else:
                self._files[name] = file

    def _classify_path(self, path: Path) -> OmissionReason | None:
        """Return why `path` is left out, given that its parent directory ships."""
        if is_dotenv_name(path.name):
            return OmissionReason.DOTENV
        if reason := self.known_omissions.get(path):
            return reason
        is_directory = os.path.isdir(path)
        if path.name == DEFAULT_OUTPUT_DIRECTORY or (is_directory and is_run_directory(path)):
            return OmissionReason.REPORT
        if path.name in (*_CONFIG_NAMES, ".venv") or (is_directory and is_local_environment(path)):
            return OmissionReason.TOOLING
        if self._is_test(path, is_directory=is_directory):
            return OmissionReason.TEST
        checked_out = _move_path(path, self.version, self.skill)
        if self.catalog.ignores.is_ignored_within(checked_out, self.skill.folder, self._project):
            return OmissionReason.IGNORED
        return None

    def _classify_target(self, target: Path) -> OmissionReason | None:
        """Return why a symlink's `target`, or a directory on the way to it, is left out."""
        home = self.version.folder
        paths = [path for path in (target, *target.parents) if not home.is_relative_to(path)]
        owners = filter(None, map(self.catalog.skills_by_directory.get, paths))
        if any(
            not set(self.catalog.tests.list_test_paths(owner)).isdisjoint(paths) for owner in owners
        ):
            return OmissionReason.TEST
        return next(filter(None, map(self._classify_path, paths)), None)

    def _is_test(self, path: Path, *, is_directory: bool) -> bool:
        """Return whether `path` is named like a test, and the instructions do not use it."""
        if not is_directory:
            return is_test_file_name(path.name) and path.name not in self._instructions
        if path.name.lower() not in TEST_DIRECTORIES or os.path.isfile(path / "SKILL.md"):
            return False
        name = format_path(path, self.version.folder)
        return "/" not in name or not re.search(rf"{re.escape(name)}\b", self._instructions)

    def _apply_ship_setting(
        self, name: str, reason: OmissionReason | None
    ) -> OmissionReason | None:
        """Return `reason`, or None if the `ship` setting adds `name` back."""
        patterns = self.catalog.settings.ship
        if reason and patterns and _is_restored(self._list_spellings(name), reason, patterns):
            return None
        return reason

    def _may_restore_inside(self, name: str, path: Path) -> bool:
        """Return whether `path` is a directory in which a `ship` pattern could match."""
        for pattern in self.catalog.settings.ship:
            literal, *globs = _GLOB_CHARACTER.split(pattern.removeprefix("./"))
            for prefix in (f"{spelling}/" for spelling in self._list_spellings(name)):
                if literal.startswith(prefix) or (globs and prefix.startswith(literal)):
                    return os.path.isdir(path)
        return False

    def _list_spellings(self, name: str) -> list[str]:
        """Return the path `name` from the skill's directory, and from the project's root."""
        return [name, format_path(self.skill.folder / name, self.catalog.settings.root)]

    def _resolve_symlink(self, path: Path, stack: tuple[Path, ...]) -> Path:
        """Return the target of `path`, or `path` itself if it is no symlink."""
        if not path.is_symlink():
            return path
        target, boundary = Path(os.path.realpath(path)), self._symlink_boundary
        fix = "Replace the link with the files that the skill needs."
        if not os.path.exists(target):
            _raise_path_error(path, "is a link to nothing", fix)
        if not target.is_relative_to(boundary):
            _raise_path_error(path, "is a link out of the repository, which no agent may read", fix)
        if any(
            part == ".git" or is_dotenv_name(part) for part in target.parts[len(boundary.parts) :]
        ):
            _raise_path_error(path, f"is a link to {target.name}, which may hold credentials", fix)
        if any(directory.is_relative_to(target) for directory in stack):
            _raise_path_error(path, "is a link to a directory that holds it", fix)
        return target

    @cached_property
    def _symlink_boundary(self) -> Path:
        repository = git.find_repository(self.version.folder)
        return (
            repository if repository and repository != Path.home() else self.version.folder.parent
        )

    @cached_property
    def _project(self) -> Path:
        return self.catalog.find_project(self.skill.folder)

    @cached_property
    def _instructions(self) -> str:
        """The body of SKILL.md, and the skill's Markdown files that it names."""
        body = self.version.body
        names = (file.name for file in self.version.files if file.name.endswith(".md"))
        pages = filter(
            os.path.isfile, (self.version.folder / name for name in names if name in body)
        )
        return "\n".join([body, *(read_bytes(page).decode(errors="replace") for page in pages)])


def _list_known_omissions(catalog: Catalog, skill: Skill) -> dict[Path, OmissionReason]:
    """Return the paths that the settings and the test index rule out, whatever their names."""
    settings = catalog.settings
    behavioral, reports = settings.behavioral, settings.reports
    paths: dict[OmissionReason, Sequence[Path | None]] = {
        OmissionReason.TOOLING: [
            *skill.excluded,
            *settings.plugins,
            get_user_config_path(),
            get_project_config_path(settings),
            settings.trigger.record,
        ],
        OmissionReason.REPORT: [
            *(settings.output, behavioral.record, behavioral.replay),
            *(reports.html, reports.markdown, reports.sarif, reports.junit),
        ],
        OmissionReason.TEST: [
            *catalog.tests.list_test_paths(each) for each in _iter_contained_skills(catalog, skill)
        ],
    }
    return {path: reason for reason in paths for path in paths[reason] if path}


def _iter_contained_skills(catalog: Catalog, skill: Skill) -> Iterator[Skill]:
    yield skill
    for file in skill.files:
        if file.name.lower().endswith("/skill.md"):
            directory = (skill.folder / file.name).parent
            yield from filter(None, [catalog.skills_by_directory.get(directory)])


def _is_restored(names: Sequence[str], reason: OmissionReason, patterns: Sequence[str]) -> bool:
    """Return whether a `ship` pattern matches. A dotenv file or a report needs its exact path."""
    if reason in (OmissionReason.DOTENV, OmissionReason.REPORT):
        return any(pattern.removeprefix("./").rstrip("/") in names for pattern in patterns)
    return any(matches_path(name, pattern) for name in names for pattern in patterns)


def _move_path(path: Path, source: Skill, destination: Skill) -> Path:
    """Return the counterpart in `destination` of a `path` in `source`, or else `path`."""
    if source is destination or not path.is_relative_to(source.folder):
        return path
    return destination.folder / path.relative_to(source.folder)


def _read_file(path: Path) -> FileData:
    return FileData(read_bytes(path), bool(path.stat().st_mode & stat.S_IXUSR))


def _raise_path_error(path: Path, problem: str, fix: str) -> NoReturn:
    raise InvalidFileError(Problem(Location(path), f"{path.name} {problem}", fix))
