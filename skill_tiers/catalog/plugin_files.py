"""Find the files outside a skill that an agent loads or runs with it.

A plugin's root is often a whole repository, so it is never walked. The search starts at what agents
load by convention or by manifest, and follows the paths and imports that those files name.
"""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from skill_tiers.catalog.file_kinds import (
    CACHE_NAMES,
    SCRIPT_SUFFIXES,
    is_dotenv_name,
    is_project_document_name,
)
from skill_tiers.catalog.path_words import (
    MODULE_SUFFIXES,
    UNWALKED_NAMES,
    find_joined_paths,
    find_path_words,
    has_plugin_variable,
    is_invoked,
    is_link_to_instructions,
    is_test_path,
    is_used,
    iter_module_paths,
    may_leave_directory,
    remove_comments,
    runs_package_manager,
    strip_word,
)
from skill_tiers.catalog.plugins import AGENT_DIRECTORIES, ComponentRole, Plugin
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.skill import FileKind, Skill, SkillFile
from skill_tiers.documents import read_source

_DEFAULT_PATHS = {
    "commands": ("commands",),
    "agents": ("agents",),
    "outputStyles": ("output-styles",),
    "rules": ("rules",),
    "workflows": ("workflows",),
    "hooks": ("hooks/hooks.json", "hooks.json"),
    "mcpServers": (".mcp.json", "mcp.json"),
    "lspServers": (".lsp.json",),
    "monitors": ("monitors/monitors.json",),
    "settings": ("settings.json",),
    "apps": (".app.json",),
    "contextFileName": (),
}
"""Where agents look for each component. The key names further paths in a manifest."""
_PROMPT_SUFFIXES = (".md", ".mdc", ".toml")
_COMPONENT_SUFFIXES = {"workflows": (".js",), "rules": (".mdc",), "hooks": (".json",)}
_DOCUMENT_SUFFIXES = (*_PROMPT_SUFFIXES, ".mdx", ".txt")
_ROLES = {
    **dict.fromkeys(("commands", "agents"), ComponentRole.PROMPT),
    **dict.fromkeys(("hooks", "mcpServers", "lspServers", "monitors"), ComponentRole.LAUNCH_CONFIG),
}


class CompanionFiles(NamedTuple):
    """The files outside the skills that install or run with them."""

    directory: Path
    """The project. No file outside it is read."""
    files: list[SkillFile]
    roles: dict[Path, ComponentRole]
    """How agents use the plugin's components, including those inside a skill."""


@dataclass
class CompanionFileFinder:
    project: Path
    plugin: Plugin | None
    skill_directories: Collection[str]
    """The skills that are read anyway, whose files are left out of the result."""
    is_ignored: Callable[[Path], bool]
    _kinds: dict[Path, FileKind] = field(default_factory=dict)
    _roles: dict[Path, ComponentRole] = field(default_factory=dict)
    _visited: set[Path] = field(default_factory=set)
    _pending: list[Path] = field(default_factory=list)
    _listings: dict[str, frozenset[str]] = field(default_factory=dict)
    _existing_paths: dict[tuple[str, bool], str | None] = field(default_factory=dict)

    def find_files(self, skills: Iterable[Skill]) -> CompanionFiles:
        """Return the plugin's components, and all that they and `skills` name, transitively."""
        self._roles = self._add_components(self.plugin) if self.plugin else {}
        self._follow_pending(is_from_plugin=True)
        for skill in skills:
            for name, kind in skill.files:
                is_unused = is_test_path(name) or (
                    is_project_document_name(name) and name not in skill.body
                )
                if kind is FileKind.FILE and _may_name_files(name) and not is_unused:
                    self._follow_references(skill.folder / name, skill.folder)
                elif kind is FileKind.LINK and skill.folder != self.project:
                    self._add_link_target(skill, name)
        self._follow_pending(is_from_plugin=False)
        if self.plugin and self.plugin.declarations and self.plugin.root == self.project:
            self._add_scripts(self.project / "scripts")
            for path in self._pending:
                self._kinds[path] = FileKind.FILE if path.is_file() else FileKind.SPECIAL
                self._roles[path] = ComponentRole.UNREFERENCED_SCRIPT
        files = [
            SkillFile(path.relative_to(self.project).as_posix(), self._kinds[path])
            for path in sorted(self._kinds)
        ]
        return CompanionFiles(self.project, files, self._roles)

    def _add_components(self, plugin: Plugin) -> dict[Path, ComponentRole]:
        """Queue what agents load from `plugin`, and return the roles of those files."""
        manifests = (*self._add_file(manifest.path) for manifest in plugin.manifests)
        roles = dict.fromkeys(manifests, ComponentRole.LAUNCH_CONFIG)
        if not plugin.declarations:
            return roles
        for key, names in _list_component_paths(plugin).items():
            for path in (plugin.root / name for name in names if "\0" not in name):
                suffixes = _COMPONENT_SUFFIXES.get(key, _PROMPT_SUFFIXES)
                paths = self._add_tree(path, suffixes) + self._add_file(path)
                roles |= dict.fromkeys(paths, _ROLES[key]) if key in _ROLES else {}
        self._add_tree(plugin.root / "bin", None)  # Claude Code puts it on the PATH.
        if os.path.isfile(plugin.root / "hooks/hooks.json"):  # A dispatcher may pick one by name.
            self._add_scripts(plugin.root / "hooks")
        if plugin.root != self.project:  # A repository's own scripts maintain it.
            self._add_scripts(plugin.root / "scripts")
        for declaration in plugin.declarations:
            if declaration.is_entry:  # It may define hooks and servers inline.
                self._add_named_files(str(declaration.fields), plugin.root / "entry.json", None)
        return roles

    def _add_file(self, path: Path) -> list[Path]:
        """Queue the file `path` or its target, and return that, or nothing if there is none."""
        if not os.path.exists(path):
            return []
        target = Path(os.path.realpath(path))
        if target in self._visited:
            return [target]
        if not target.is_relative_to(self.project):
            link = Path(os.path.realpath(path.parent), path.name)
            if link.is_relative_to(self.project) and link.is_symlink():
                self._kinds[link] = FileKind.LINK
            return []
        if target.is_dir() or ".git" in target.parts[len(self.project.parts) :]:
            return []
        if is_dotenv_name(target.name) and self.is_ignored(target):
            return []  # The user's own secrets, which are not distributed.
        self._visited.add(target)
        self._pending.append(target)
        return [target]

    def _add_link_target(self, skill: Skill, name: str) -> None:
        if target := skill.find_sibling_target(skill.folder / name):
            self._add_file(target)
            self._add_tree(target, None)

    def _add_scripts(self, top: Path) -> None:
        self._add_tree(top, (*SCRIPT_SUFFIXES, ""), UNWALKED_NAMES)

    def _add_tree(
        self,
        top: Path,
        suffixes: tuple[str, ...] | None,
        skipped_names: Collection[str] = CACHE_NAMES,
    ) -> list[Path]:
        """Queue and return the files under `top` that have one of `suffixes`, or all for None."""
        files, directories, visited = [], [top], set[Path]()
        for directory in directories:
            real = Path(os.path.realpath(directory))
            if real in visited or not os.path.isdir(real) or self.project.is_relative_to(real):
                continue
            visited.add(real)
            if not real.is_relative_to(self.project):
                self._add_file(directory)
                continue
            for name in sorted(self._list_directory(str(real))):
                if os.path.isdir(real / name):
                    directories += [] if name in skipped_names else [real / name]
                elif suffixes is None or os.path.splitext(name)[1].lower() in suffixes:
                    files += self._add_file(real / name)
        return files

    def _follow_pending(self, *, is_from_plugin: bool) -> None:
        while self._pending:
            path = self._pending.pop()
            owner = self._find_skill_directory(path)
            # The scan of a skill presumes that its unreferenced tests are inert, unlike a hook's.
            if not owner or (is_from_plugin and is_test_path(str(path).removeprefix(owner))):
                self._kinds[path] = FileKind.FILE if path.is_file() else FileKind.SPECIAL
            if not owner or (is_from_plugin and path.suffix != ".md"):
                self._follow_references(path, None)

    def _follow_references(self, path: Path, skill_directory: Path | None) -> None:
        if is_dotenv_name(path.name):
            return
        with suppress(InvalidFileError):  # The tier that reads it reports it.
            text = read_source(path, errors="replace").text
            is_skill_code = skill_directory and path.suffix != ".md"
            if not is_skill_code or may_leave_directory(text):
                self._add_named_files(text, path, skill_directory)

    def _add_named_files(self, text: str, referrer: Path, skill_directory: Path | None) -> None:
        """Queue the files that `text`, the content of `referrer`, runs or loads."""
        root = self.plugin.root if self.plugin else self.project
        directories = [referrer.parent, skill_directory or root, root]
        if not AGENT_DIRECTORIES.isdisjoint(referrer.parts[len(self.project.parts) :]):
            directories.append(self.project)  # A project's own skills run from its root.
        bases = tuple(dict.fromkeys(map(str, directories)))
        is_document = referrer.name.lower().endswith(_DOCUMENT_SUFFIXES)
        # The links of a document that is itself only linked to lead to all of a repository's docs.
        follows_links = bool(skill_directory) or referrer in self._roles
        own_prefix = f"{skill_directory}{os.sep}" if skill_directory else "\0"
        if not is_document:
            text = remove_comments(text)
        if skill_directory and is_document:
            words = find_path_words(self._select_path_lines(text, bases, own_prefix))
        else:
            words = find_path_words(text)
        if not is_document:
            words.update(find_joined_paths(text))
            for name in iter_module_paths(text, referrer):
                found = self._resolve_name(name, bases)
                if found and not found.startswith(own_prefix):
                    self._add_file(Path(found))
            if runs_package_manager(text):
                self._add_file(root / "package.json")
        for word in words:
            if "/" not in word and not word.rstrip(".:").endswith(SCRIPT_SUFFIXES):
                continue
            name, is_anchored = strip_word(word), has_plugin_variable(word)
            found = self._resolve_name(name, (str(root),) if is_anchored else bases)
            if not found or found.startswith(own_prefix):
                continue
            if os.path.isdir(path := Path(found)):
                if is_anchored or (not is_document and "*" in word and "$" in word):
                    self._add_scripts(path)
            elif (
                is_anchored
                or is_used(word, path, is_document=is_document)
                or (follows_links and is_link_to_instructions(word, path))
                or is_invoked(name, text)
            ):
                self._add_file(path)

    def _select_path_lines(self, text: str, bases: tuple[str, ...], own_prefix: str) -> str:
        """Return the lines of `text` that can name a file in `bases` but outside `own_prefix`."""
        outer_bases = (base for base in bases if not f"{base}{os.sep}".startswith(own_prefix))
        if any(_has_script(self._list_directory(base)) for base in outer_bases):
            return text  # A script can be named without a directory.
        return "\n".join([line for line in text.split("\n") if "/" in line or "\\" in line])

    def _resolve_name(self, name: str, bases: tuple[str, ...]) -> str | None:
        """Return the first existing path that `name` or its JavaScript module has from `bases`."""
        first = name.partition("/")[0]
        for base in bases:
            if first in (".", "..") or first in self._list_directory(base):
                key = os.path.normpath(f"{base}/{name}"), first in (".", "..")
                if key not in self._existing_paths:
                    self._existing_paths[key] = _find_existing_path(*key)
                if found := self._existing_paths[key]:
                    return found
        return None

    def _find_skill_directory(self, path: Path) -> str | None:
        parents = accumulate(str(path).split(os.sep)[:-1], lambda a, b: f"{a}{os.sep}{b}")
        return next((each for each in parents if each in self.skill_directories), None)

    def _list_directory(self, directory: str) -> frozenset[str]:
        if directory not in self._listings:
            try:
                self._listings[directory] = frozenset(os.listdir(directory))
            except OSError:
                self._listings[directory] = frozenset()
                if Path(directory).is_relative_to(self.project):
                    self._kinds[Path(directory)] = FileKind.UNLISTABLE
        return self._listings[directory]


def _list_component_paths(plugin: Plugin) -> dict[str, list[str]]:
    """Return the default and the declared paths of each component of `plugin`."""
    paths = {key: list(defaults) for key, defaults in _DEFAULT_PATHS.items()}
    for declaration in plugin.declarations:
        for key, names in paths.items():
            declared = (*declaration.list_paths(key), *declaration.list_paths("experimental", key))
            names += (text for _, text in declared)
        if declaration.manifest.path.name == "gemini-extension.json":
            paths["contextFileName"].append("GEMINI.md")
    return paths


def _find_existing_path(path: str, may_be_module: bool) -> str | None:
    """Return `path` or, if `may_be_module`, the JavaScript module that it names, if one exists."""
    if os.path.isfile(path):
        return path
    candidates = [path]
    if may_be_module and os.path.isdir(os.path.dirname(path)):
        candidates[:0] = (path.removesuffix(".js") + suffix for suffix in MODULE_SUFFIXES)
    return next(filter(os.path.exists, candidates), None)


@lru_cache(maxsize=16)
def _has_script(names: frozenset[str]) -> bool:
    return any(name.endswith(SCRIPT_SUFFIXES) for name in names)


def _may_name_files(name: str) -> bool:
    return name.lower().endswith((".md", *SCRIPT_SUFFIXES)) or "." not in name
