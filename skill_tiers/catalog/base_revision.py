"""The project as it was at the merge base of --new-since, exported to a temporary directory."""

import os
import weakref
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import git, history
from skill_tiers.catalog.catalog import Catalog, load_catalog
from skill_tiers.catalog.renames import match_renames
from skill_tiers.catalog.result_cache import InputScope
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.skill import FileKind, Skill
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.settings import Settings
from skill_tiers.settings.config import get_project_config_path
from skill_tiers.settings.loading import load_config_only


class BaseRevision:
    """The base commit as a catalog, and how its skills and files map to the working tree's.

    The export repeats each absolute path under one directory, so relative links resolve alike.
    """

    def __init__(self, current: Catalog, ref: str) -> None:
        self.ref, self._current = ref, current
        commits = current.find_base_commits(ref)
        temp_directory = create_temp_directory()
        weakref.finalize(self, temp_directory.cleanup)
        self.directory = Path(temp_directory.name).resolve()
        self.changed_paths = set[Path]()
        """The paths of the working tree that were added, removed or edited."""
        self._repositories = sorted(commits)
        for repository in self._repositories:
            changed_paths = git.list_changed_paths(repository, commits[repository])
            destination = self.to_base_path(repository)
            history.export_commit(repository, commits[repository], destination, changed_paths)
            self.changed_paths |= changed_paths - commits.keys()

    def to_base_path(self, working_path: Path) -> Path:
        return self.directory.joinpath(*working_path.parts[1:])

    def to_working_path(self, base_path: Path) -> Path:
        """Return the inverse of `to_base_path`. An absolute symlink may have left the export."""
        if not base_path.is_relative_to(self.directory):
            return base_path
        return Path(self._current.settings.root.anchor, base_path.relative_to(self.directory))

    def has_changed(self, working_path: Path) -> bool:
        """Return whether the file at `working_path`, or the one that it links to, changed."""
        return not self.changed_paths.isdisjoint((working_path, working_path.resolve()))

    def load_config(self, settings: Settings) -> Settings:
        """Return the base commit's version of the config that `settings` come from."""
        config_file = settings.config_file and self.to_base_path(settings.config_file)
        return load_config_only(self.to_base_path(settings.root), config_file)

    @cached_property
    def catalog(self) -> Catalog:
        """The whole catalog at the base commit, with the settings of this run."""
        current, settings = self._current, self._apply_base_config(self._current.settings)
        catalog = load_catalog(
            structs.replace(
                settings,
                root=self.to_base_path(settings.root),
                output=self.to_base_path(settings.output),
                paths=tuple(map(self.to_base_path, settings.paths)),
                skills=tuple(filter(os.path.isdir, map(self.to_base_path, settings.skills))),
                changed=None,
                new_since=None,
                rules=structs.replace(settings.rules, record_findings=False, prune_findings=False),
                scan=structs.replace(settings.scan, review=None),  # It would be paid for twice.
                lint=structs.replace(settings.lint, fix=False, diff=False),
                trigger=structs.replace(
                    settings.trigger,
                    record=self.to_base_path(settings.trigger.record),
                    record_routing=False,
                ),
            )
        )
        for repository in self._repositories:
            catalog.ignores.mark_all_tracked(self.to_base_path(repository))
        catalog.load_projects(
            filter(os.path.isdir, map(self.to_base_path, current.projects)),
            filter(os.path.lexists, (self.to_base_path(s.source.path) for s in current.named)),
        )
        return catalog

    @cached_property
    def successors(self) -> dict[Skill, Skill]:
        """Map each base skill to the current one in its directory, else of its name or content."""
        by_directory = self._current.skills_by_directory
        pairs = {
            skill: by_directory[directory]
            for skill in self.catalog.skills
            if (directory := self.to_working_path(skill.folder)) in by_directory
        }
        for get_features in (lambda skill: {skill.name}, _get_skill_features):
            matched = set(pairs.values())
            if removed := {s: get_features(s) for s in self.catalog.skills if s not in pairs}:
                added = {s: get_features(s) for s in self._current.skills if s not in matched}
                pairs |= match_renames(removed, added)
        return pairs

    @cached_property
    def removed_skills(self) -> list[Skill]:
        """The base skills without a successor that this run's PATHs and filters would select."""
        return [
            skill
            for skill in self.catalog.skills
            if skill not in self.successors
            and any(map(self.to_working_path(skill.folder).is_relative_to, self._search_paths))
            and not self.catalog.apply_filters(skill)
        ]

    @cached_property
    def renamed_paths(self) -> dict[Path, Path]:
        """Map each file and skill directory that moved to its new path, both as working paths."""
        renames = {
            directory: skill.folder
            for base_skill, skill in self.successors.items()
            if (directory := self.to_working_path(base_skill.folder)) != skill.folder
        }
        removed = {path for path in self.changed_paths if not os.path.lexists(path)}
        added = {
            path for path in self.changed_paths if not os.path.lexists(self.to_base_path(path))
        }
        for path in sorted(removed):
            top = next((parent for parent in path.parents if parent in renames), None)
            if top and (moved := renames[top] / path.relative_to(top)) in added:
                renames[path] = moved
                removed.remove(path)
                added.remove(moved)
        if removed and added:
            renames |= match_renames(
                {path: _read_file_features(self.to_base_path(path)) for path in sorted(removed)},
                {path: _read_file_features(path) for path in sorted(added)},
            )
        return renames

    def select_counterparts(self, current: Catalog, *, reuse_results: bool) -> Catalog:
        """Return the base catalog, selecting what `current` selects and the removed skills.

        With `reuse_results`, its cache gets each result of `current` whose inputs are unchanged.
        """
        catalog, selected = self.catalog, set(current.selected)
        pairs = {new: old for old, new in self.successors.items() if new in selected}
        counterparts = {*pairs.values(), *self.removed_skills}
        catalog.select_skills(skill for skill in catalog.skills if skill in counterparts)
        if not reuse_results:
            return catalog
        for (scope, name, skill, inputs), result in current.result_cache.results.items():
            if skill in pairs and self._is_unchanged(skill, scope):
                catalog.result_cache.results[scope, name, pairs[skill], inputs] = result
        for (directory, files, inputs), result in current.result_cache.file_results.items():
            if all(
                f.kind is FileKind.FILE and directory / f.name not in self.changed_paths
                for f in files
            ):
                key = self.to_base_path(directory), files, inputs
                catalog.result_cache.file_results[key] = result
        return catalog

    def _apply_base_config(self, settings: Settings) -> Settings:
        """Return `settings` with the base's values for those that findings are reported about.

        Rules and thresholds stay those of this run, so that both sides are judged alike.
        """
        is_ignored = settings.no_config and not settings.config_file
        if is_ignored or not self.has_changed(get_project_config_path(settings)):
            return settings
        try:
            base = self.load_config(settings)
        except InvalidFileError:
            base = Settings()
        return structs.replace(
            settings,
            rules=structs.replace(settings.rules, suppress=base.rules.suppress),
            trigger=structs.replace(
                settings.trigger, allow_collisions=base.trigger.allow_collisions
            ),
            behavioral=base.behavioral,
        )

    def _is_unchanged(self, skill: Skill, scope: InputScope) -> bool:
        if skill.folder in self._differing_directories:
            return False
        if scope is InputScope.LAYOUT and self._has_layout_changed:
            return False
        return all(file.kind is FileKind.FILE for file in skill.files)  # A link may lead anywhere.

    @property
    def _search_paths(self) -> tuple[Path, ...]:
        return self._current.settings.paths or (self._current.settings.root, *self._current.paths)

    @cached_property
    def _differing_directories(self) -> set[Path]:
        """The directories that hold a changed path or an ignored one, which no commit has."""
        ignores = self._current.ignores
        ignored = (*map(Path, ignores.get_ignored_paths(each)) for each in self._repositories)
        return {*path.parents for path in (*self.changed_paths, *ignored)}

    @cached_property
    def _has_layout_changed(self) -> bool:
        """Whether more changed than the content of files in skills that kept their name."""
        directories = self._current.skills_by_directory.keys()
        return any(old.name != new.name for old, new in self.successors.items()) or not all(
            _is_regular_file(path)
            and _is_regular_file(self.to_base_path(path))
            and not directories.isdisjoint(path.parents)
            for path in self.changed_paths
        )


def _is_regular_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def _get_skill_features(skill: Skill) -> set[Hashable]:
    """Return the distinct lines of the body and words of the description of `skill`."""
    return {*filter(None, map(str.strip, skill.body.splitlines())), *skill.description.split()}


def _read_file_features(path: Path) -> set[Hashable]:
    """Return the distinct lines of the file at `path`, or none if it cannot be read."""
    try:
        return {line.strip() for line in read_bytes(path).splitlines() if line.strip()}
    except InvalidFileError:
        return set()
