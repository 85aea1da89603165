"""Plugins: the directories that are installed as one unit, and the skills that agents load."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path

from skill_tiers.catalog.manifests import (
    PluginDeclaration,
    PluginFormat,
    PluginManifest,
    read_manifests,
)

AGENT_DIRECTORIES = frozenset(
    (".claude", ".agents", ".codex", ".gemini", ".github", ".copilot", ".opencode", ".pi")
)
"""The directories in whose `skills` subdirectory an agent finds a project's skills."""


class ComponentRole(Enum):
    PROMPT = auto()
    """A command or an agent, which is loaded like a SKILL.md."""
    LAUNCH_CONFIG = auto()
    """A JSON file whose every command is run, such as those of hooks and servers."""
    UNREFERENCED_SCRIPT = auto()
    """It installs with a plugin at the root, but may only maintain the repository."""


@dataclass(eq=False)
class Plugin:
    """A directory that an agent installs whole, or the root of a marketplace, or both."""

    root: Path
    manifests: list[PluginManifest]
    """The manifests in `root`."""
    declarations: list[PluginDeclaration] = field(default_factory=list)
    """Each manifest and marketplace entry that installs `root`. A pure marketplace has none."""

    @property
    def name(self) -> str:
        names = (declaration.fields.get("name") for declaration in self.declarations)
        return next((name for name in names if isinstance(name, str)), self.root.name)

    def list_declarations(self, plugin_format: PluginFormat) -> list[PluginDeclaration]:
        return [each for each in self.declarations if each.manifest.kind.format is plugin_format]

    def find_loaded_skills(self, plugin_format: PluginFormat) -> set[Path]:
        """Return the real directory of each skill that the agent of `plugin_format` loads."""
        declarations = self.list_declarations(plugin_format)
        if not declarations:
            return set()
        default = self.root / "skills"
        if plugin_format is PluginFormat.CLAUDE:
            directories = (*_list_skills(top) for top in self._list_claude_sources(declarations))
        elif plugin_format is PluginFormat.CODEX:
            tops = self._list_declared(declarations, "skills") or [default]
            directories = (*_walk_skills(top) for top in tops)
        else:
            directories = (*_list_skills(top) for top in [default])
        return {Path(os.path.realpath(directory)) for directory in directories}

    def _list_claude_sources(self, declarations: list[PluginDeclaration]) -> list[Path]:
        """Return the directories in which Claude Code looks for a skill or a level of skills."""
        sources = self._list_declared(declarations, "skills")
        entries = [each for each in declarations if each.is_entry]
        # Entries that share the marketplace's root each get only the skills that they list.
        is_partitioned = entries and all(
            entry.manifest.root == self.root and entry.list_paths("skills") for entry in entries
        )
        if not is_partitioned and os.path.isdir(self.root / "skills"):
            sources.append(self.root / "skills")
        elif not sources and _has_skill_file(self.root):
            sources.append(self.root)
        return sources + self._list_declared(declarations, "commands")

    def _list_declared(self, declarations: list[PluginDeclaration], key: str) -> list[Path]:
        """Return the paths under `key` that agents accept: from `./`, and without `..`."""
        return [
            self.root / text
            for declaration in declarations
            for _, text in declaration.list_paths(key)
            if f"{text}/".startswith("./") and ".." not in text.split("/") and "\0" not in text
        ]


class PluginIndex:
    """The plugins in some directories, and the local plugins that their marketplaces list."""

    def __init__(self, directories: Iterable[Path]) -> None:
        self.by_root: dict[Path, Plugin] = {}
        self._nearest: dict[Path, Plugin | None] = {}
        for directory in sorted(set(directories)):
            if directory not in self.by_root and (manifests := list(read_manifests(directory))):
                self._add_plugin(directory, manifests)

    def __iter__(self) -> Iterator[Plugin]:
        return iter(self.by_root.values())

    def iter_enclosing(self, path: Path) -> Iterator[Plugin]:
        """Yield the plugins and marketplaces at or above `path`, the nearest first."""
        if self.by_root:
            yield from filter(None, map(self.by_root.get, (path, *path.parents)))

    def find_plugin(self, path: Path) -> Plugin | None:
        """Return the nearest plugin that installs `path`."""
        if self.by_root and path not in self._nearest:
            plugin = self.by_root.get(path)
            if not (plugin and plugin.declarations):
                plugin = self.find_plugin(path.parent) if path != path.parent else None
            self._nearest[path] = plugin
        return self._nearest.get(path)

    def _add_plugin(self, root: Path, manifests: list[PluginManifest]) -> None:
        self.by_root[root] = Plugin(root, manifests)
        for declaration in (*manifest.iter_declarations() for manifest in manifests):
            if target := declaration.find_root():
                if target not in self.by_root:
                    self._add_plugin(target, list(read_manifests(target)))
                self.by_root[target].declarations.append(declaration)


def iter_possible_roots(path: Path) -> Iterator[Path]:
    """Yield `path` and its parents, up to its repository and below the home directory."""
    for directory in (path, *path.parents[:-1]):
        if directory == Path.home():
            return
        yield directory
        if os.path.exists(directory / ".git"):
            return


def find_agent_skills_directory(path: Path, project: Path) -> Path | None:
    """Return the nearest directory such as `.claude/skills` above `path`, within `project`."""
    for parent, grandparent in pairwise(path.parents):
        if parent.name == "skills" and grandparent.name in AGENT_DIRECTORIES:
            return parent if parent.is_relative_to(project) else None
    return None


def list_real_entries(directory: Path) -> set[Path]:
    """Return the real path of each entry of `directory`, which follows its symlinks."""
    return {Path(os.path.realpath(path)) for path in directory.iterdir()}


def _has_skill_file(directory: Path) -> bool:
    return any(os.path.isfile(f"{directory}/{name}") for name in ("SKILL.md", "skill.md"))


def _list_skills(top: Path) -> list[Path]:
    """Return `top` if it is a skill, and otherwise the skills directly in it."""
    if _has_skill_file(top):
        return [top]
    with suppress(OSError):
        return list(filter(_has_skill_file, top.iterdir()))
    return []


def _walk_skills(top: Path) -> Iterator[Path]:
    """Yield the skills at any depth under `top`. A symlink is followed for one level of skills."""
    for parent, directories, files in os.walk(top):
        directories[:] = [name for name in directories if not name.startswith(".")]
        if "SKILL.md" in files or "skill.md" in files:
            yield Path(parent)
        for link in filter(os.path.islink, (f"{parent}/{name}" for name in directories)):
            yield from _list_skills(Path(link))
