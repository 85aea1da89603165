"""The skills of one run: those to check, and the other skills of their project."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import git
from skill_tiers.catalog.checkout import find_checkout_paths
from skill_tiers.catalog.discovery import (
    Discovery,
    SearchResult,
    find_skipped_skills,
    is_fixture,
    is_skill_file,
)
from skill_tiers.catalog.frontmatter import read_skill
from skill_tiers.catalog.ignores import IgnoreIndex
from skill_tiers.catalog.installed_units import InstalledUnitIndex
from skill_tiers.catalog.plugins import PluginIndex, iter_possible_roots
from skill_tiers.catalog.result_cache import SkillResultCache
from skill_tiers.catalog.skill_tests import SkillTestIndex
from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count, format_list, format_suggestion
from skill_tiers.core.patterns import matches_path
from skill_tiers.core.results.skipped import SkippedSkill, SkipReason, format_skip_counts
from skill_tiers.core.skill import Skill, SkillFile
from skill_tiers.settings import Settings
lazy from skill_tiers.catalog import history
lazy from skill_tiers.catalog.base_revision import BaseRevision
lazy from skill_tiers.catalog.changes import ChangeAnalyzer, ChangeImpact, SharedInput

_log = logging.getLogger(__name__)


@dataclass
class Catalog:
    """Finds and reads each thing on first use, and caches it."""

    settings: Settings
    ignores: IgnoreIndex
    _discovery: Discovery
    result_cache: SkillResultCache = field(default_factory=SkillResultCache)
    _skills_by_file: dict[Path, Skill] = field(default_factory=dict)
    _search_results: dict[Path, SearchResult] = field(default_factory=dict)

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.settings.paths or self.settings.skills or (self.settings.root,)

    @cached_property
    def named(self) -> tuple[Skill, ...]:
        """The skills under the PATHs that pass --include and --exclude.

        It is empty only if the PATHs hold a plugin and no skill.
        """
        if not self._candidates:
            if not self.installed_units.list_requested_plugins():
                raise self.make_no_skill_error()
            return ()
        for path, skills in self._skills_by_argument.items():
            if not skills and path.is_dir() and path not in self.plugins.by_root:
                _log.warning("no skill was found in %s", format_path(path, self.settings.root))
        named = tuple(skill for skill, reason in self._candidates.items() if not reason)
        if not named:
            names = [skill.name for skill in self._candidates]
            hints = (format_suggestion(pattern, names) for pattern in self.settings.include)
            skill_count = format_count(len(names), "skill")
            raise UsageError(
                f"--include and --exclude leave none of the {skill_count} found",
                next(filter(None, hints), f"They are {format_list(names)}."),
            )
        return named

    @cached_property
    def selected(self) -> tuple[Skill, ...]:
        """The skills to check: `named`, or with --changed, those that the changes can affect."""
        if self.settings.changed is None:
            return self.named
        return tuple(skill for skill in self.named if skill in self.change_impact.skills)

    @cached_property
    def skills(self) -> tuple[Skill, ...]:
        """The whole catalog: the named skills and all others of their project."""
        others = (*self._find_skills(directory) for directory in self._search_roots)
        return tuple(sorted({*self.named, *others}, key=lambda skill: skill.folder.parts))

    @cached_property
    def skills_by_directory(self) -> dict[Path, Skill]:
        return {skill.folder: skill for skill in self.skills}

    @cached_property
    def plugins(self) -> PluginIndex:
        """The plugins and marketplaces in the PATHs' projects, and above them."""
        found = (*result.manifest_directories for result in self._iter_search_results())
        return PluginIndex([*found, *(*iter_possible_roots(path) for path in self.paths)])

    @cached_property
    def installed_units(self) -> InstalledUnitIndex:
        return InstalledUnitIndex(self)

    @cached_property
    def skills_entries(self) -> set[Path]:
        """Each directory, file or symlink in the PATHs' projects that is named `skills`."""
        return {*result.skills_entries for result in self._iter_search_results()}

    @cached_property
    def projects(self) -> tuple[Path, ...]:
        """The top directory of each project that the PATHs lie in."""
        return tuple(dict.fromkeys(map(self.find_project, self.paths)))

    @cached_property
    def tests(self) -> SkillTestIndex:
        return SkillTestIndex(self.skills, self.projects, self.settings)

    @cached_property
    def base_commits(self) -> dict[Path, str]:
        """The commit that --changed compares with, for each repository of the named skills."""
        ref = self.settings.changed
        return {} if ref is None else self.find_base_commits(ref)

    @cached_property
    def base_revision(self) -> BaseRevision | None:
        """The project at the commit that --new-since compares with."""
        ref = self.settings.new_since
        return None if ref is None else BaseRevision(self, ref)

    def find_base_commits(self, ref: str) -> dict[Path, str]:
        """Return the merge base with `ref` for each repository of the named skills.

        For a submodule it is the commit that its superproject's base commit pins.
        """
        repositories = {history.require_repository(skill.folder) for skill in self.named}
        repositories.update(filter(None, map(git.find_repository, self.projects)))
        commits: dict[Path, str] = {}

        def add_repository(repository: Path, commit: str) -> None:
            commits[repository] = commit
            for submodule, base in git.list_submodule_bases(repository, commit).items():
                add_repository(submodule, base)

        for repository in sorted(repositories):  # A superproject sorts before its submodules.
            if repository not in commits:
                add_repository(repository, git.find_merge_base(repository, ref))
        return commits

    @cached_property
    def change_impact(self) -> ChangeImpact:
        """What the changes since --changed can affect."""
        return ChangeAnalyzer(
            self.skills, self.projects, self.tests, self.ignores, self.settings, self.base_commits
        ).compute_impact()

    @property
    def is_root_inside_skill(self) -> bool:
        return any(self.settings.root.is_relative_to(skill.folder) for skill in self.named)

    @property
    def unlistable(self) -> dict[Path, str]:
        return self._discovery.unlistable

    def widen_selection(self, shared_inputs: SharedInput) -> Catalog:
        """Return a catalog that selects every named skill if one of `shared_inputs` changed."""
        if self.settings.changed is None or not shared_inputs & self.change_impact.shared_inputs:
            return self
        catalog = copy.copy(self)
        catalog.select_skills(self.named)
        return catalog

    def substitute_skill(self, skill: Skill, settings: Settings) -> Catalog:
        """Return a catalog that selects only `skill`, in place of what its file holds on disk."""
        catalog = Catalog(
            settings,
            self.ignores,
            self._discovery,
            _skills_by_file=self._skills_by_file | {skill.source.path: skill},
            _search_results=self._search_results,
        )
        catalog.select_skills([skill])
        return catalog

    def load_projects(self, projects: Iterable[Path], skill_files: Iterable[Path]) -> None:
        """Take the skills of `projects` and `skill_files`, which may be none, in place of PATHs."""
        self.projects = tuple(projects)
        self.named = tuple(map(self._load_skill, skill_files))
        self.select_skills(self.skills)

    def select_skills(self, skills: Iterable[Skill]) -> None:
        self.named = self.selected = tuple(skills)
        for name in ("_selected_files", "installed_units"):
            vars(self).pop(name, None)

    def make_no_skill_error(self) -> UsageError:
        skip_counts = format_skip_counts(self._skipped_by_discovery)
        return UsageError(
            f"no skill was found in {format_list(map(str, self.paths))}"
            + (f" ({skip_counts})" if skip_counts else ""),
            "A skill is a directory with a SKILL.md. Git-ignored directories, virtual "
            "environments, node_modules and test fixtures are searched only as a PATH.",
        )

    def is_path_selected(self, path: Path) -> bool:
        """Return whether the PATHs, the filters and --changed select the non-skill `path`."""
        is_named = any(map(path.is_relative_to, self.settings.paths or self.projects))
        if not is_named or self.filter_by_name(path.stem, path):
            return False
        return self.settings.changed is None or bool(self.change_impact.paths)

    def is_bundled(self, skill: Skill) -> bool:
        """Return whether `skill` is among another skill's files, and not a plugin's own skill."""
        for parent in skill.folder.parents:
            if parent in self.plugins.by_root:
                return (
                    parent in self.skills_by_directory
                    and "skills" not in skill.folder.relative_to(parent).parts[:2]
                )
            if parent in self.skills_by_directory:
                return True
        return False

    def list_skipped_skills(self) -> list[SkippedSkill]:
        """Return each SKILL.md under the PATHs that is not selected, with the reason."""
        selected, root = set(self.selected), self.settings.root
        filtered = [
            SkippedSkill(format_path(skill.source.path, root), reason or SkipReason.CHANGED)
            for skill, reason in self._candidates.items()
            if skill not in selected
        ]
        return filtered + self._skipped_by_discovery

    def find_project(self, path: Path) -> Path:
        """Return the root or the repository above `path`, whichever is nearer."""
        directory, home = str(path), os.path.expanduser("~")
        # HOME and the file system's root are too wide to be one project.
        while directory not in (home, parent := os.path.dirname(directory)):
            if directory == str(self.settings.root) or os.path.exists(f"{directory}/.git"):
                return Path(directory)
            directory = parent
        return path if path.is_dir() else path.parent

    def clear_cache(self) -> None:
        """Discard everything that was read, after files were rewritten."""
        self.__dict__ = vars(load_catalog(self.settings))

    def load_skills_at_base_commit(self) -> list[Skill]:
        """Return the whole catalog's SKILL.md files as they were at --changed."""
        return [
            skill
            for repository, commit in self.base_commits.items()
            for skill in history.load_skills_at_commit(repository, commit)
            if skill.folder in self.skills_by_directory or self._was_in_catalog(skill)
        ]

    def list_own_files(self, skill: Skill) -> list[SkillFile]:
        """Return the files of `skill`, except those of nested skills that are selected too."""
        nested_prefixes = tuple(
            file.name[: -len("SKILL.md")]
            for file in skill.files
            if file.name.lower().endswith("/skill.md")
            and skill.folder / file.name in self._selected_files
        )
        return [file for file in skill.files if not file.name.startswith(nested_prefixes)]

    @cached_property
    def _skills_by_argument(self) -> dict[Path, list[Skill]]:
        return {path: self._resolve_argument(path) for path in self.paths}

    @cached_property
    def _candidates(self) -> dict[Skill, SkipReason | None]:
        """The skills under the PATHs, and why --include or --exclude leaves one out."""
        skills = (*skills for skills in self._skills_by_argument.values())
        return {skill: self.apply_filters(skill) for skill in skills}

    @cached_property
    def _skipped_by_discovery(self) -> list[SkippedSkill]:
        """The SKILL.md files under the PATHs, or else under the root, that are no candidates."""
        skipped, reasons = dict[str, SkipReason](), dict[Path, SkipReason]()
        # A separate instance: an unlistable directory outside the `skills` setting is no error.
        discovery = Discovery(self.settings.output, self.ignores)
        directories = self.settings.paths or (*self.paths, self.settings.root)
        for directory in filter(Path.is_dir, dict.fromkeys(directories)):
            result = self._search_results.get(directory) or discovery.search_directory(directory)
            reasons |= dict.fromkeys(result.skill_files, SkipReason.SKILLS)
            skipped |= result.skipped
        reasons = dict(find_skipped_skills(skipped)) | reasons
        candidates = {skill.source.path.parent for skill in self._candidates}
        return [
            SkippedSkill(format_path(path, self.settings.root), reasons[path])
            for path in sorted(reasons)
            if reasons[path] is SkipReason.UNSEARCHED or path.parent.resolve() not in candidates
        ]

    @property
    def _search_roots(self) -> list[Path]:
        root, configured = self.settings.root, self.settings.skills
        return [*((top == root and configured) or [top]) for top in self.projects]

    @cached_property
    def _selected_files(self) -> set[Path]:
        return {skill.source.path for skill in self.selected}

    def _was_in_catalog(self, skill: Skill) -> bool:
        """Return whether the old `skill` is gone from a location where it would be found."""
        tops = filter(skill.folder.is_relative_to, self._search_roots)
        was_found = any(not is_fixture(skill.folder.relative_to(top).parts) for top in tops)
        return was_found and not skill.source.path.exists()

    def _resolve_argument(self, path: Path) -> list[Skill]:
        """Return the skills under `path`, or else the skill whose file or test it is."""
        if not os.path.lexists(path):
            fix = "A PATH is a directory or a file of a skill."
            raise UsageError(f"{path} does not exist", fix)
        if is_skill_file(path.name):
            return [self._load_skill(path)]
        if path.is_dir() and (skills := self._find_skills(path)):
            return skills
        project = self.find_project(path)
        skills = self._find_skills(project)
        if enclosing := [skill for skill in skills if skill.folder in path.parents]:
            return [max(enclosing, key=lambda skill: len(skill.folder.parts))]
        tests = SkillTestIndex(tuple(skills), (project,), self.settings)
        return [
            skill for skill in skills if {path, *path.parents} & {*tests.list_test_paths(skill)}
        ]

    def _find_skills(self, directory: Path) -> list[Skill]:
        return list(map(self._load_skill, self._search_directory(directory).skill_files))

    def _iter_search_results(self) -> Iterator[SearchResult]:
        return map(
            self._search_directory, filter(os.path.isdir, (*self._search_roots, *self.paths))
        )

    def _search_directory(self, directory: Path) -> SearchResult:
        if directory not in self._search_results:
            self._search_results[directory] = self._discovery.search_directory(directory)
        return self._search_results[directory]

    def _load_skill(self, path: Path) -> Skill:
        if path not in self._skills_by_file:
            excluded = find_checkout_paths(path.parent, self.settings, self.ignores)
            self._skills_by_file[path] = read_skill(path, excluded)
        return self._skills_by_file[path]

    def apply_filters(self, skill: Skill) -> SkipReason | None:
        """Return which of --include and --exclude leaves `skill` out, if one does."""
        return self.filter_by_name(skill.name, skill.folder)

    def filter_by_name(self, name: str, path: Path) -> SkipReason | None:
        """Return which of --include and --exclude leaves out the thing `name` at `path`."""

        def matches_any(patterns: tuple[str, ...]) -> bool:
            names = (name, path.name, format_path(path, self.settings.root))
            return any(matches_path(each, pattern) for pattern in patterns for each in names)

        if self.settings.exclude and matches_any(self.settings.exclude):
            return SkipReason.EXCLUDE
        if self.settings.include and not matches_any(self.settings.include):
            return SkipReason.INCLUDE
        return None


def load_catalog(settings: Settings) -> Catalog:
    """Return the catalog of the project that `settings` describe. Nothing is read yet."""
    ignores = IgnoreIndex()
    return Catalog(settings, ignores, Discovery(settings.output, ignores))


def load_external_catalog(directory: Path, settings: Settings) -> Catalog:
    """Return the catalog of a `directory` outside the project, such as a library."""
    return load_catalog(
        structs.replace(
            settings,
            root=directory,
            paths=(directory,),
            skills=(),
            include=(),
            exclude=(),
            changed=None,
            new_since=None,
        )
    )
