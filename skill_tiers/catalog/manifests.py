"""Read the plugin and marketplace manifests of each agent."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from skill_tiers.core.document import Document, Keys
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location
from skill_tiers.documents import read_source
lazy from skill_tiers.documents.json_document import parse_json

_AGENT_PLUGINS_SCHEMA_HOST = "agent-plugins.org"


class PluginFormat(StrEnum):
    """The values are the names that messages use."""

    CLAUDE = "Claude Code"
    CODEX = "Codex"
    GEMINI = "Gemini CLI"
    CURSOR = "Cursor"
    COPILOT = "Copilot CLI"
    AGENT_PLUGINS = "Agent Plugins"


class ManifestKind(Enum):
    CLAUDE_PLUGIN = ".claude-plugin/plugin.json", PluginFormat.CLAUDE
    CLAUDE_MARKETPLACE = ".claude-plugin/marketplace.json", PluginFormat.CLAUDE
    CODEX_PLUGIN = ".codex-plugin/plugin.json", PluginFormat.CODEX
    CODEX_MARKETPLACE = ".agents/plugins/marketplace.json", PluginFormat.CODEX
    GEMINI_EXTENSION = "gemini-extension.json", PluginFormat.GEMINI
    CURSOR_PLUGIN = ".cursor-plugin/plugin.json", PluginFormat.CURSOR
    COPILOT_PLUGIN = ".github/plugin/plugin.json", PluginFormat.COPILOT
    AGENT_PLUGIN = "plugin.json", PluginFormat.AGENT_PLUGINS

    def __init__(self, relative_path: str, plugin_format: PluginFormat) -> None:
        self.relative_path = relative_path
        self.format = plugin_format
        self.is_marketplace = relative_path.endswith("marketplace.json")


MANIFEST_ENTRY_NAMES = frozenset(kind.relative_path.partition("/")[0] for kind in ManifestKind)
"""A directory that has none of these entries has no manifest."""


@dataclass(frozen=True, eq=False)
class PluginManifest:
    kind: ManifestKind
    root: Path
    """The directory from which its paths start."""
    document: Document | None
    read_errors: tuple[Problem, ...] = ()

    @property
    def path(self) -> Path:
        return self.root / self.kind.relative_path

    @property
    def fields(self) -> dict[str, Any]:
        return self.document.data if self.document and isinstance(self.document.data, dict) else {}

    def iter_declarations(self) -> Iterator[PluginDeclaration]:
        """Yield the manifest itself or, for a marketplace, each of its entries."""
        if not self.kind.is_marketplace:
            yield PluginDeclaration(self, (), self.fields)
        elif isinstance(entries := self.fields.get("plugins"), list):
            for index, entry in enumerate(entries):
                if isinstance(entry, dict):
                    yield PluginDeclaration(self, ("plugins", index), entry)


class DeclaredPath(NamedTuple):
    keys: Keys
    """Its position in the declaration."""
    text: str


@dataclass(frozen=True, eq=False)
class PluginDeclaration:
    """A plugin's manifest, or its entry in a marketplace. Its values may be of any type."""

    manifest: PluginManifest
    keys: Keys
    fields: dict[str, Any]

    @property
    def is_entry(self) -> bool:
        return self.manifest.kind.is_marketplace

    @property
    def local_source(self) -> DeclaredPath | None:
        """The directory of an entry's plugin, from the marketplace's root. None if it is remote."""
        match self.fields.get("source"), self.manifest.fields.get("metadata"):
            case str(name), {"pluginRoot": str(parent)} if "/" not in name and name != ".":
                return DeclaredPath(("source",), f"{parent.rstrip('/')}/{name}")
            case str(text), _:
                return DeclaredPath(("source",), text)
            case {"source": "local", "path": str(text)}, _:
                return DeclaredPath(("source", "path"), text)
        return None

    def find_root(self) -> Path | None:
        """Return the plugin's directory, or None if it is remote, missing or out of bounds."""
        if not self.is_entry:
            return self.manifest.root
        source = self.local_source
        root = resolve_within(self.manifest.root, source.text) if source else None
        return root if root and os.path.isdir(root) else None

    def list_paths(self, *keys: str) -> list[DeclaredPath]:
        """Return the string, or the strings in the list, at `keys`."""
        value: Any = self.fields
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            return [DeclaredPath(keys, value)]
        if isinstance(value, dict) and keys == ("commands",):
            return [*self.list_paths("commands", name, "source") for name in value]
        items = enumerate(value) if isinstance(value, list) else ()
        return [DeclaredPath((*keys, n), item) for n, item in items if isinstance(item, str)]

    def locate(self, *keys: str | int) -> Location:
        document = self.manifest.document
        return document.locate(*self.keys, *keys) if document else Location(self.manifest.path)


def read_manifests(
    directory: Path, kinds: Iterable[ManifestKind] = ManifestKind
) -> Iterator[PluginManifest]:
    """Yield the manifests whose root is `directory`, including those that cannot be parsed."""
    for kind in kinds:
        if not os.path.lexists(path := f"{directory}/{kind.relative_path}"):
            continue
        try:
            manifest = PluginManifest(kind, directory, parse_json(read_source(Path(path))))
        except InvalidFileError as error:
            manifest = PluginManifest(kind, directory, None, tuple(error.problems))
        if kind is not ManifestKind.AGENT_PLUGIN or _names_agent_plugins_schema(manifest):
            yield manifest


def _names_agent_plugins_schema(manifest: PluginManifest) -> bool:
    """Return whether `manifest` has the schema that tells it from other tools' plugin.json.

    If it cannot be parsed, its text is searched.
    """
    if manifest.document:
        return _AGENT_PLUGINS_SCHEMA_HOST in str(manifest.fields.get("$schema"))
    try:
        return _AGENT_PLUGINS_SCHEMA_HOST in read_source(manifest.path, errors="replace").text
    except InvalidFileError:
        return False


def resolve_within(root: Path, text: str) -> Path | None:
    """Return the real path of `text` from `root`, or None if it is invalid or leaves `root`."""
    try:
        path = Path(os.path.realpath(root / text))
    except ValueError:
        return None
    return path if path.is_relative_to(root) else None
