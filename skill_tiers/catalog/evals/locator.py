"""Locate test directories and candidate test files by their names.

A test tree is a directory such as `evals/` or `tests/`. A test root is a directory that has one.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from skill_tiers.catalog.evals import layouts
from skill_tiers.catalog.evals.layouts import is_data_directory
from skill_tiers.core.skill import Skill

MAX_TREE_DEPTH = 5
MAX_NAMED_DIRECTORY_DEPTH = 3
SKILL_PLACEHOLDER = "{skill}"

_SCRIPT_NAME = re.compile(r"test_.*\.(py|sh)", re.DOTALL)
_TEST_WORD = re.compile(r"eval|trigger|test|cases|routing", re.IGNORECASE)

type DirectoriesBySkill = dict[Skill, list[Path]]


@dataclass
class TestFileLocator:
    skills: tuple[Skill, ...]
    projects: tuple[Path, ...]
    root: Path
    patterns: tuple[str, ...] = ()
    """The `test_directories` setting."""
    unlistable: dict[Path, str] = field(default_factory=dict)
    _listings: dict[Path, dict[str, bool]] = field(default_factory=dict)
    _trees: dict[Path, list[Path]] = field(default_factory=dict)
    _roots_by_parent: dict[tuple[str, ...], tuple[Path, ...]] = field(default_factory=dict)
    _nearest_skills: dict[tuple[str, Path], list[Skill]] = field(default_factory=dict)
    _named_by_root: dict[Path, DirectoriesBySkill] = field(default_factory=dict)
    _named_by_skill: dict[Skill, tuple[Path, ...]] = field(default_factory=dict)
    _named_paths: set[Path] = field(default_factory=set)

    def list_test_directories(self, skill: Skill) -> tuple[Path, ...]:
        """Return the directories named after `skill`, then its own `evals/` and `tests/`."""
        return (
            *self.list_named_directories(skill),
            *self.find_subdirectories(skill.folder, "evals", "tests"),
        )

    def list_named_directories(self, skill: Skill) -> tuple[Path, ...]:
        """Return the directories named after `skill` in the test trees, and those configured."""
        if skill not in self._named_by_skill:
            roots = (*self.list_test_roots(skill), skill.folder.parent, self.root)
            directories = [*self._find_named_directories(root).get(skill, ()) for root in roots]
            directories += self._configured_directories.get(skill, ())
            self._named_by_skill[skill] = tuple(dict.fromkeys(directories))
        return self._named_by_skill[skill]

    def list_test_roots(self, skill: Skill) -> tuple[Path, ...]:
        """Return the test roots from `skill` up to the top of its project."""
        if (key := skill.folder.parts[:-1]) not in self._roots_by_parent:
            inside = (f for f in skill.folder.parents if any(map(f.is_relative_to, self.projects)))
            self._roots_by_parent[key] = tuple(filter(self.list_test_trees, inside))
        return (*filter(self.list_test_trees, [skill.folder]), *self._roots_by_parent[key])

    def list_test_trees(self, directory: Path) -> list[Path]:
        """Return the test trees of `directory`. A project also has those such as `misc/evals/`."""
        if directory not in self._trees:
            listing = self._list_directory(directory)
            trees = self.find_subdirectories(directory, *layouts.TEST_TREE_NAMES)
            trees += layouts.iter_configured_trees(directory, listing)
            if directory in self.projects and directory not in self.by_directory:
                for name in listing.keys() - {*layouts.TEST_TREE_NAMES, ".git"}:
                    parent = directory / name
                    is_searched = name == ".github" or layouts.may_hold_eval_files(name)
                    if listing[name] and is_searched and parent not in self.by_ancestor:
                        trees += self.find_subdirectories(parent, "evals", "eval", "evaluations")
            if directory == self.root:
                shared = (each for each in self.patterns if SKILL_PLACEHOLDER not in each)
                trees += (*self._glob_directories(pattern) for pattern in shared)
            # In `skills/testing/NAME/`, `testing` is a category.
            self._trees[directory] = sorted(
                {t for t in trees if t.name in ("evals", "tests") or t not in self.by_ancestor},
                key=lambda tree: (tree.name != "evals", tree),
            )
        return self._trees[directory]

    def list_shared_files(self, test_root: Path) -> list[Path]:
        """Return the candidate eval files of `test_root` outside its named directories."""
        self._find_named_directories(test_root)
        trees = self.list_test_trees(test_root)
        return [*dict.fromkeys([*self.list_data_files(tree) for tree in trees])]

    def find_project(self, directory: Path) -> Path:
        """Return the outermost project that holds `directory`, or else `directory`."""
        projects = (project for project in self.projects if directory.is_relative_to(project))
        return min(projects, key=lambda project: len(project.parts), default=directory)

    def list_evals_directories(self, test_root: Path) -> list[Path]:
        """Return those of `evals/` and `tests/evals/` that `test_root` has."""
        tests = self.find_subdirectories(test_root, "tests")
        return [
            evals
            for directory in (test_root, *tests)
            for evals in self.find_subdirectories(directory, "evals")
        ]

    def find_subdirectories(self, directory: Path, *names: str) -> list[Path]:
        """Return the subdirectories with `names` that exist and are not skills."""
        listing = self._list_directory(directory)
        return [
            path
            for name in names
            if listing.get(name) and (path := directory / name) not in self.by_directory
        ]

    def list_orphan_directories(self, evals: Path) -> list[Path]:
        """Return the subdirectories of `evals` that may hold tests but are named after no skill."""
        names = (
            name
            for name in self._list_directory(evals)
            if name not in self.by_name
            and name not in layouts.CASE_DIRECTORIES
            and not is_data_directory(name)
        )
        return self.find_subdirectories(evals, *names)

    def list_data_files(self, directory: Path, depth: int = 0) -> list[Path]:
        """Return the files under a test `directory` that may be eval files, evals.json first."""
        files = self._list_data_files_in(directory)
        case_files = [path for path in files if path.name in layouts.CASE_FILE_NAMES]
        if case_files and depth:
            return case_files
        for path in self._list_searched_subdirectories(directory) if depth < MAX_TREE_DEPTH else ():
            if path not in self._named_paths and path not in self._configured_paths:
                files += self.list_data_files(path, depth + 1)
        return files

    def list_data_files_beside(self, skill: Skill) -> list[Path]:
        """Return the data files beside SKILL.md whose names suggest a test.

        The skill's own data is there too, so the suffix alone is not enough.
        """
        return [
            path
            for path in self._list_data_files_in(skill.folder)
            if _TEST_WORD.search(path.name) and not layouts.UNREAD_FORMAT_NAME.fullmatch(path.name)
        ]

    def list_scripts(self, skill: Skill) -> list[Path]:
        """Return the test scripts beside SKILL.md and in the test directories of `skill`."""
        listing = self._list_directory(skill.folder)
        found = [
            skill.folder / name
            for name in listing
            if _SCRIPT_NAME.fullmatch(name) and not listing[name]
        ]
        for directory in self.list_test_directories(skill):
            found += self.iter_scripts(directory, skill)
        return sorted(set(found))

    def iter_scripts(self, directory: Path, skill: Skill | None = None) -> Iterator[Path]:
        """Yield the test scripts under `directory`, except those of skills other than `skill`."""
        pending = [directory]
        while pending:
            directory = pending.pop()
            for name, is_directory in self._list_directory(directory).items():
                path = directory / name
                if not is_directory and _SCRIPT_NAME.fullmatch(name):
                    yield path
                elif is_directory and not is_data_directory(name) and not path.is_symlink():
                    is_other_skill = path in self._named_paths or (
                        directory.name == "evals" and skill not in self.by_name.get(name, [skill])
                    )
                    if not is_other_skill and "SKILL.md" not in self._list_directory(path):
                        pending.append(path)

    def find_nearest_skills(self, name: str, test_root: Path) -> list[Skill]:
        """Return the least deeply nested skills with `name` under `test_root`."""
        if (name, test_root) not in self._nearest_skills:
            named, descendants = self.by_name.get(name, []), self.by_ancestor.get(test_root, [])
            # Either list can be the whole catalog, so the shorter one is searched.
            found = [
                skill
                for skill in min(named, descendants, key=len)
                if name in _get_names(skill) and skill.folder.is_relative_to(test_root)
            ]
            depth = min((len(skill.folder.parts) for skill in found), default=0)
            self._nearest_skills[name, test_root] = [
                s for s in found if len(s.folder.parts) == depth
            ]
        return self._nearest_skills[name, test_root]

    @cached_property
    def by_ancestor(self) -> dict[Path, list[Skill]]:
        descendants = defaultdict(list)
        for skill in self.skills:
            for directory in (skill.folder, *skill.folder.parents):
                descendants[directory].append(skill)
        return dict(descendants)

    @cached_property
    def by_name(self) -> dict[str, list[Skill]]:
        named = defaultdict(list)
        for skill in self.skills:
            for name in _get_names(skill):
                named[name].append(skill)
        return dict(named)

    @cached_property
    def by_directory(self) -> dict[Path, Skill]:
        return {skill.folder: skill for skill in self.skills}

    @cached_property
    def _configured_directories(self) -> DirectoriesBySkill:
        patterns = [pattern for pattern in self.patterns if SKILL_PLACEHOLDER in pattern]
        return {
            skill: [
                *self._glob_directories(pattern.replace(SKILL_PLACEHOLDER, glob.escape(name)))
                for pattern in patterns
                for name in _get_names(skill)
            ]
            for skill in (self.skills if patterns else ())
        }

    @cached_property
    def _configured_paths(self) -> set[Path]:
        return {*paths for paths in self._configured_directories.values()}

    def _glob_directories(self, pattern: str) -> list[Path]:
        """Return the directories that match `pattern` from the root, and hold no skill."""
        matches = glob.glob(pattern, root_dir=self.root, recursive=True, include_hidden=True)
        paths = (Path(os.path.normpath(self.root / match)) for match in sorted(matches))
        return [path for path in paths if os.path.isdir(path) and path not in self.by_ancestor]

    def _find_named_directories(self, test_root: Path) -> DirectoriesBySkill:
        """Return the directories in the trees of `test_root` that are named after each skill."""
        if test_root not in self._named_by_root:
            named = self._named_by_root[test_root] = {}
            for tree in self.list_test_trees(test_root):
                for skill, directory in self._iter_named_directories(tree, test_root, ()):
                    named.setdefault(skill, []).append(directory)
                    self._named_paths.add(directory)
        return self._named_by_root[test_root]

    def _iter_named_directories(
        self, directory: Path, test_root: Path, parts: tuple[str, ...]
    ) -> Iterator[tuple[Skill, Path]]:
        """Yield each skill's directory under `directory`, whose path in its tree is `parts`."""
        listing = self._list_directory(directory)
        for path in self.find_subdirectories(directory, *filter(self.by_name.get, listing)):
            for skill in self._find_owners(path.name, test_root, parts):
                yield skill, path
        if len(parts) + 1 < MAX_NAMED_DIRECTORY_DEPTH:
            for path in self._list_searched_subdirectories(directory):
                if layouts.CASE_FILE_NAMES.isdisjoint(self._list_directory(path)):
                    yield from self._iter_named_directories(path, test_root, (*parts, path.name))

    def _find_owners(self, name: str, test_root: Path, parts: tuple[str, ...]) -> list[Skill]:
        """Return the skills whose tests are in the directory `name`, at `parts` in a test tree."""
        skills = self.by_name[name]
        # In `tests/PLUGIN/SKILL/`, the plugin tells skills with one name apart.
        in_plugin = [
            skill
            for skill in skills
            if skill.folder.is_relative_to(test_root)
            and not set(parts).isdisjoint(skill.folder.parts[len(test_root.parts) : -1])
        ]
        if in_plugin or any(map(self.by_name.get, parts)):
            return in_plugin  # If there is none, it is a subdirectory of another skill's tests.
        return self.find_nearest_skills(name, test_root) or (
            skills if test_root == self.root else []
        )

    def _list_searched_subdirectories(self, directory: Path) -> list[Path]:
        return [
            path
            for name, is_directory in self._list_directory(directory).items()
            if is_directory and layouts.may_hold_eval_files(name)
            if name in layouts.CASE_DIRECTORIES or not os.path.islink(directory / name)
            if "SKILL.md" not in self._list_directory(path := directory / name)
        ]

    def _list_data_files_in(self, directory: Path) -> list[Path]:
        names = [
            name
            for name, is_directory in self._list_directory(directory).items()
            if not is_directory and layouts.may_be_eval_file(name)
        ]
        return [directory / name for name in sorted(names, key=lambda name: name != "evals.json")]

    def _list_directory(self, directory: Path) -> dict[str, bool]:
        """Map each name in `directory`, in sorted order, to whether it is a directory."""
        if directory not in self._listings:
            try:
                with os.scandir(directory) as entries:
                    self._listings[directory] = dict(
                        sorted((e.name, _is_directory(e)) for e in entries)
                    )
            except OSError as error:
                self.unlistable[directory] = str(error.strerror).lower()
                self._listings[directory] = {}
        return self._listings[directory]


def _is_directory(entry: os.DirEntry[str]) -> bool:
    # For a link that loops, `entry.is_dir` raises.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _get_names(skill: Skill) -> tuple[str, ...]:
    return tuple(dict.fromkeys((skill.folder.name, skill.name)))
