"""Select the plugins of a run, and the files that install or run with its skills."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from skill_tiers.catalog.plugins import Plugin
from skill_tiers.core.skill import Skill
lazy from skill_tiers.catalog.plugin_files import CompanionFileFinder, CompanionFiles

if TYPE_CHECKING:
    from skill_tiers.catalog.catalog import Catalog


@dataclass(eq=False)
class InstalledUnit:
    """A plugin or marketplace with its named skills, or the skills of a project that have none."""

    project: Path
    plugin: Plugin | None
    skills: list[Skill] = field(default_factory=list)


@dataclass
class InstalledUnitIndex:
    """Applies the PATHs, --include, --exclude and --changed of `catalog` to installed units."""

    catalog: Catalog
    _files: dict[InstalledUnit, CompanionFiles] = field(default_factory=dict)

    @cached_property
    def named(self) -> list[InstalledUnit]:
        """The units that have a named skill, and the plugins under the PATHs that have no skill."""
        catalog = self.catalog
        skills_by_owner: dict[Plugin | Path, list[Skill]] = defaultdict(list)
        for skill in catalog.named:
            plugin = catalog.plugins.find_plugin(skill.folder)
            skills_by_owner[plugin or catalog.find_project(skill.folder)].append(skill)
        for plugin in self.list_requested_plugins():
            skills_by_owner.setdefault(plugin, [])
        return [
            InstalledUnit(catalog.find_project(owner.root), owner, skills)
            if isinstance(owner, Plugin)
            else InstalledUnit(owner, None, skills)
            for owner, skills in skills_by_owner.items()
        ]

    @cached_property
    def selected(self) -> list[InstalledUnit]:
        """The units to check: `named`, or with --changed, those that the changes can affect."""
        if self.catalog.settings.changed is None:
            return self.named
        skills = set(self.catalog.selected)
        return [
            unit
            for unit in self.named
            if not skills.isdisjoint(unit.skills) or self._is_changed(unit)
        ]

    @property
    def selected_plugins(self) -> list[Plugin]:
        return [unit.plugin for unit in self.selected if unit.plugin]

    def list_requested_plugins(self) -> list[Plugin]:
        """Return the plugins and marketplaces that the PATHs name and the filters leave in."""
        catalog = self.catalog
        paths = catalog.settings.paths or catalog.projects
        plugins = [
            plugin for plugin in catalog.plugins if any(map(plugin.root.is_relative_to, paths))
        ]
        for path in paths:  # A manifest, a hook or a command, as a commit hook passes them.
            if os.path.isfile(path) or path.name.endswith("-plugin"):
                plugins += [
                    plugin
                    for plugin in catalog.plugins.iter_enclosing(path)
                    if self._reads_path(
                        InstalledUnit(catalog.find_project(plugin.root), plugin), path
                    )
                ]
        return [
            plugin for plugin in plugins if not catalog.filter_by_name(plugin.name, plugin.root)
        ]

    def get_companion_files(self, unit: InstalledUnit) -> CompanionFiles:
        """Return the files outside the named skills that install or run with `unit`."""
        if unit not in self._files:
            self._files[unit] = self._find_files(unit, self._skill_directories)
        return self._files[unit]

    def list_companion_paths(self, unit: InstalledUnit) -> list[Path]:
        return [unit.project / file.name for file in self.get_companion_files(unit).files]

    @cached_property
    def _skill_directories(self) -> set[str]:
        return {str(skill.folder) for skill in self.catalog.named}

    def _find_files(self, unit: InstalledUnit, skill_directories: set[str]) -> CompanionFiles:
        is_ignored = self.catalog.ignores.is_ignored
        finder = CompanionFileFinder(unit.project, unit.plugin, skill_directories, is_ignored)
        return finder.find_files(unit.skills)

    def _reads_path(self, unit: InstalledUnit, path: Path) -> bool:
        files = self._find_files(unit, set()).files
        return any((unit.project / file.name).is_relative_to(path) for file in files)

    def _is_changed(self, unit: InstalledUnit) -> bool:
        """Return whether a file of `unit` changed, or a path that a manifest may name is gone."""
        impact = self.catalog.change_impact
        if impact.unattributed or not impact.paths:
            return bool(impact.unattributed)
        if unit.plugin and any(
            path.is_relative_to(unit.plugin.root)
            and (path.is_symlink() or not os.path.exists(path))
            for path in impact.paths
        ):
            return True
        return not set(self.list_companion_paths(unit)).isdisjoint(impact.paths)
