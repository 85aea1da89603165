"""Work out which skills the changes since a commit can affect."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skill_tiers.catalog import git, history
from skill_tiers.catalog.discovery import is_skill_file
from skill_tiers.catalog.file_kinds import (
    CACHE_NAMES,
    TEST_DIRECTORIES,
    is_project_document_name,
    is_report,
)
from skill_tiers.catalog.ignores import IgnoreIndex
from skill_tiers.catalog.references import References, find_references, get_search_key
from skill_tiers.catalog.skill_tests import SkillTestIndex
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.skill import Skill
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.settings import Settings
from skill_tiers.settings.config import get_project_config_path

_DOCUMENT_SUFFIXES = (".md", ".mdx", ".rst", ".png", ".jpg", ".jpeg", ".gif", ".svg")


class SharedInput(Flag):
    """What some tiers read for every skill, besides the skill's own dependencies."""

    LISTING = auto()
    """The frontmatter of all skills, which compete for prompts and for the listing budget."""
    SKILL_FILES = auto()
    """The files of all skills, where they are installed together."""
    PROJECT_FILES = auto()
    """Files that belong to no skill, which a test script may import or read."""


class ChangeImpact(NamedTuple):
    skills: set[Skill]
    """The skills that depend on a changed path."""
    shared_inputs: SharedInput
    """What changed of the inputs that some tiers read for every skill."""
    paths: Sequence[Path]
    """The changed paths, without what runs leave behind."""
    unattributed: Path | None = None
    """A changed path that any skill may depend on."""


@dataclass
class ChangeAnalyzer:
    """A skill depends on its files and tests, and on each path that those link to or name."""

    skills: Sequence[Skill]
    projects: Sequence[Path]
    tests: SkillTestIndex
    ignores: IgnoreIndex
    settings: Settings
    base_commits: Mapping[Path, str]
    _references: dict[Skill, References] = field(default_factory=dict)

    def compute_impact(self) -> ChangeImpact:
        """Return what the changes since `base_commits` can affect."""
        changed = sorted(filter(self._is_input, self._list_changed_paths()))
        old_skills = self._load_old_skills(changed)
        affected, shared_inputs = set[Skill](), self._compare_listings(changed, old_skills)
        unattributed = self._find_removed_skill(old_skills) or self._find_changed_setting(changed)
        if unattributed:
            return ChangeImpact(set(self.skills), shared_inputs, changed, unattributed)
        for path in changed:
            owners = self._find_owners(path)
            dependents = self._find_dependents(path, has_owner=bool(owners))
            if not owners and not _is_project_document(path):
                shared_inputs |= SharedInput.PROJECT_FILES
                in_project = any(map(path.is_relative_to, self.projects))
                if in_project and (not dependents or self._is_read_implicitly(path)):
                    return ChangeImpact(set(self.skills), shared_inputs, changed, path)
            affected |= owners | dependents
        affected |= self._find_uncommitted_skills()
        if affected:
            shared_inputs |= SharedInput.SKILL_FILES
        return ChangeImpact(self._add_transitive_dependents(affected), shared_inputs, changed)

    def _list_changed_paths(self) -> set[Path]:
        paths = {*git.list_changed_paths(*each) for each in self.base_commits.items()}
        return paths - self.base_commits.keys()  # A nested clone has its own base commit.

    def _is_input(self, path: Path) -> bool:
        """Return False for what a run leaves behind outside the skills."""
        if not self._owners.keys().isdisjoint(path.parents):
            return self._excluded_directories.isdisjoint(path.parents)
        if path.is_relative_to(self.settings.output) or not CACHE_NAMES.isdisjoint(path.parts):
            return False
        try:
            return not is_report(read_bytes(path))
        except InvalidFileError:
            return True

    def _compare_listings(
        self, changed: Sequence[Path], old_skills: Mapping[Path, Skill]
    ) -> SharedInput:
        """Return `LISTING` if a skill was added or its frontmatter changed."""
        for path in filter(lambda path: is_skill_file(path.name), changed):
            old, new = old_skills.get(path), self._skills_by_file.get(path)
            if new and not (old and old.fields == new.fields):
                return SharedInput.LISTING
        return SharedInput(0)

    def _find_changed_setting(self, changed: Sequence[Path]) -> Path | None:
        """Return a changed config file or plugin. It may be a link into a skill, or lie in one."""
        settings = self.settings
        paths = {
            *settings.plugins,
            settings.trigger.record,
            get_project_config_path(settings).resolve(),
        }
        for path in changed:
            may_be_imported = settings.plugins and path.suffix == ".py"
            if path in paths or (may_be_imported and not self._find_owners(path)):
                return path
        return None

    def _find_owners(self, path: Path) -> set[Skill]:
        """Return the skills whose directory or test directory holds `path`.

        A skill's own files, such as its `evals/`, may also serve the skills nested in it.
        """
        directories = [each for each in (path, *path.parents) if each in self._owners]
        owners = {*self._owners[directory] for directory in directories}
        return owners | self._nested_skills.get(directories[0], set()) if directories else set()

    def _find_dependents(self, path: Path, *, has_owner: bool) -> set[Skill]:
        """Return the skills that use `path` as a fixture, link to it or name it."""
        dependents = {*self._by_path.get(each, ()) for each in (path, *path.parents)}
        # Every skill has files named like another's, so within a skill only a deletion counts.
        if not has_owner or not (os.path.lexists(path) or is_skill_file(path.name)):
            dependents |= self._by_name.get(get_search_key(path), set())
        if not has_owner:
            for parent in path.parents:
                if parent not in self.projects and parent not in self._project_parents:
                    dependents |= self._by_last_name.get(get_search_key(parent), set())
        return dependents

    def _is_read_implicitly(self, path: Path) -> bool:
        """Return whether a tool may read `path` unnamed, like a config or a shared eval file."""
        if path.suffix.lower() in _DOCUMENT_SUFFIXES:
            return False
        is_shared = path.parent in self._nested_skills or path.parent.name in TEST_DIRECTORIES
        in_shared_cases = path.parent.parent.name in TEST_DIRECTORIES and path not in self._by_path
        return is_shared or in_shared_cases or path.parent.name.startswith(".")

    def _find_uncommitted_skills(self) -> set[Skill]:
        """Return the skills with git-ignored files, which no commit holds and no diff lists."""
        skills = {skill for skill in self.skills if self.ignores.is_ignored(skill.source.path)}
        for repository in self.base_commits:
            for path in map(Path, self.ignores.get_ignored_paths(repository)):
                paths = (path, *path.parents)
                if self._excluded_directories.isdisjoint(paths) and not _is_cache(path):
                    skills |= {*self._owners.get(each, ()) for each in paths}
        return skills

    def _add_transitive_dependents(self, affected: set[Skill]) -> set[Skill]:
        """Add each skill that names the directory of an affected skill in a path."""
        pending = list(affected)
        while pending and len(affected) < len(self.skills):
            dependents = self._by_name.get(get_search_key(pending.pop().folder), set())
            pending += dependents - affected
            affected |= dependents
        return affected

    def _load_old_skills(self, changed: Sequence[Path]) -> dict[Path, Skill]:
        """Return the earlier version of each SKILL.md among `changed` that has one."""
        paths = {path for path in changed if is_skill_file(path.name)}
        commits = self.base_commits.items() if paths else ()
        skills = (*history.load_skills_at_commit(*each, paths) for each in commits)
        return {skill.source.path: skill for skill in skills}

    def _find_removed_skill(self, old_skills: Mapping[Path, Skill]) -> Path | None:
        """Return the SKILL.md of a removed or renamed skill, which any eval file may still name."""
        for path, old in old_skills.items():
            new = self._skills_by_file.get(path)
            is_removed = new.name != old.name if new else not os.path.exists(path)
            if is_removed and any(map(path.is_relative_to, self.projects)):
                return path
        return None

    @cached_property
    def _skills_by_file(self) -> dict[Path, Skill]:
        return {skill.source.path: skill for skill in self.skills}

    @cached_property
    def _excluded_directories(self) -> set[Path]:
        return {*skill.excluded for skill in self.skills}

    @cached_property
    def _project_parents(self) -> set[Path]:
        return {*project.parents for project in self.projects}

    @cached_property
    def _owners(self) -> dict[Path, set[Skill]]:
        return _group_skills(
            (directory, skill)
            for skill in self.skills
            for directory in (skill.folder, *self.tests.list_test_directories(skill))
        )

    @cached_property
    def _nested_skills(self) -> dict[Path, set[Skill]]:
        return _group_skills(
            (each, skill) for skill in self.skills for each in skill.folder.parents
        )

    @cached_property
    def _by_path(self) -> dict[Path, set[Skill]]:
        return _group_skills(
            (path, s) for s in self.skills for path in self._get_references(s).paths
        )

    @cached_property
    def _by_name(self) -> dict[bytes, set[Skill]]:
        return _group_skills(
            (name, s) for s in self.skills for name in self._get_references(s).names
        )

    @cached_property
    def _by_last_name(self) -> dict[bytes, set[Skill]]:
        return _group_skills(
            (name, skill)
            for skill in self.skills
            for name in self._get_references(skill).last_names
        )

    def _get_references(self, skill: Skill) -> References:
        if skill not in self._references:
            roots = self._iter_input_paths(skill)
            self._references[skill] = find_references(
                roots, list(self.base_commits), skill.excluded
            )
        return self._references[skill]

    def _iter_input_paths(self, skill: Skill) -> Iterator[Path]:
        """Yield the files and directories that are read whenever `skill` is tested."""
        yield skill.folder
        yield from self.tests.list_test_paths(skill)
        for case in self.tests.get_cases(skill):
            fixtures = (self.settings.behavioral.fixtures[use.name] for use in case.fixtures)
            yield from (fixture.path for fixture in fixtures if fixture.path)
        for directory in {*script.parents for script in self.tests.list_scripts(skill)}:
            yield directory / "conftest.py"


def _group_skills[Key](pairs: Iterable[tuple[Key, Skill]]) -> dict[Key, set[Skill]]:
    groups = defaultdict(set)
    for key, skill in pairs:
        groups[key].add(skill)
    return dict(groups)


def _is_project_document(path: Path) -> bool:
    """Return whether `path` is documentation for people, which affects only skills that name it."""
    in_docs = path.suffix.lower() in _DOCUMENT_SUFFIXES and not {"doc", "docs"}.isdisjoint(
        path.parts
    )
    return not is_skill_file(path.name) and (in_docs or is_project_document_name(path.name))


def _is_cache(path: Path) -> bool:
    """Return whether `path` is in a cache, or is a directory that holds nothing else."""
    if (
        os.path.isdir(path)
        and os.access(path, os.R_OK)
        and CACHE_NAMES.issuperset(os.listdir(path))
    ):
        return True
    return not CACHE_NAMES.isdisjoint(path.parts)
