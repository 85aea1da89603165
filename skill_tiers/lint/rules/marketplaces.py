"""Rules for the entries of marketplaces."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from skill_tiers.catalog.manifests import (
    DeclaredPath,
    ManifestKind,
    PluginDeclaration,
    PluginFormat,
    PluginManifest,
    read_manifests,
)
from skill_tiers.catalog.plugins import Plugin
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.lint.registry import plugin_rule

_REQUIRED_SOURCE_KEYS = {
    "github": ("repo",),
    "url": ("url",),
    "git-subdir": ("url", "path"),
    "npm": ("package",),
    "archive": ("url",),
    "command": ("command",),
}
"""The keys that each kind of remote source needs in a Claude Code marketplace."""
_COMPONENT_KEYS = ("skills", "commands", "agents", "hooks", "outputStyles")


@plugin_rule("marketplace-source", Severity.ERROR)
def check_marketplace_source(plugin: Plugin) -> Iterator[Problem]:
    """A plugin cannot be installed if the `source` of its marketplace entry does not lead to it.

    A local source starts with `./` at the marketplace's root. A remote one is not fetched.
    """
    for entry in _iter_entries(plugin):
        source = entry.fields.get("source")
        if path := entry.local_source:
            yield from _check_local_source(entry, path)
        if isinstance(source, dict) and entry.manifest.kind.format is PluginFormat.CLAUDE:
            yield from _check_remote_source(entry, source)


@plugin_rule("marketplace-conflict", Severity.ERROR)
def check_marketplace_conflict(plugin: Plugin) -> Iterator[Problem]:
    """A marketplace entry that contradicts another entry or its plugin's manifest fails to install.

    A different `version` is a warning: Claude Code uses the one in plugin.json.
    """
    read_plugin_manifests = cache(_read_plugin_manifests)  # Many entries may share one root.
    seen: set[tuple[ManifestKind, str]] = set()
    for entry in _iter_entries(plugin):
        name = entry.fields.get("name")
        if isinstance(name, str):
            if (entry.manifest.kind, name) in seen:
                message = f"an earlier entry is also named {name!r}"
                yield Problem(entry.locate("name"), message, "Rename one, or remove it.")
            seen.add((entry.manifest.kind, name))
        if not (root := entry.find_root()):
            continue
        manifests = read_plugin_manifests(root)
        if entry.manifest.kind.format is PluginFormat.CODEX:
            yield from _compare_codex_entry(entry, manifests)
        elif manifest := manifests.get(ManifestKind.CLAUDE_PLUGIN):
            yield from _compare_claude_entry(entry, manifest)


def _read_plugin_manifests(root: Path) -> dict[ManifestKind, PluginManifest]:
    kinds = (kind for kind in ManifestKind if not kind.is_marketplace)
    return {manifest.kind: manifest for manifest in read_manifests(root, kinds)}


def _iter_entries(plugin: Plugin) -> Iterator[PluginDeclaration]:
    for manifest in plugin.manifests:
        if manifest.kind.is_marketplace:
            yield from manifest.iter_declarations()


def _check_local_source(entry: PluginDeclaration, path: DeclaredPath) -> Iterator[Problem]:
    location, target = entry.locate(*path.keys), entry.manifest.root / path.text
    is_under_plugin_root = path.keys == ("source",) and path.text != entry.fields["source"]
    root_hint = f"Paths start at the directory above {entry.manifest.kind.relative_path}."
    if ".." in path.text.split("/"):
        yield Problem(location, f"source {path.text!r} contains '..'", root_hint)
    elif not f"{path.text}/".startswith("./") and not is_under_plugin_root:
        message = f"source {path.text!r} does not start with './'"
        yield Problem(location, message, "Write a ./ path, or an object for a remote source.")
    elif not os.path.isdir(target):
        state = "is a file" if os.path.exists(target) else "does not exist"
        yield Problem(location, f"source {path.text!r} {state}", root_hint)


def _check_remote_source(entry: PluginDeclaration, source: dict[str, object]) -> Iterator[Problem]:
    kind = str(source.get("source"))
    if kind not in _REQUIRED_SOURCE_KEYS:
        yield Problem(
            entry.locate("source", "source"),
            f"Claude Code has no kind of source named {kind!r}",
            f"Use {format_list(_REQUIRED_SOURCE_KEYS, conjunction='or')}, or a ./ path as text.",
        )
    for key in _REQUIRED_SOURCE_KEYS.get(kind, ()):
        if not isinstance(source.get(key), str):
            yield Problem(entry.locate("source"), f"a {kind} source needs {key!r}", f"Add {key!r}.")
    if "sha" in source and not re.fullmatch(r"[0-9a-f]{40}", str(source["sha"])):
        message = f"sha {source['sha']!r} is not a full commit hash"
        yield Problem(entry.locate("source", "sha"), message, "Write all 40 lowercase digits.")


def _compare_claude_entry(entry: PluginDeclaration, manifest: PluginManifest) -> Iterator[Problem]:
    components = [key for key in _COMPONENT_KEYS if key in entry.fields]
    if entry.fields.get("strict") is False and components:
        yield Problem(
            entry.locate(components[0]),
            f"the plugin has a plugin.json, so an entry with `strict: false` cannot set "
            f"{format_list(components)}",
            "Remove `strict`, or move the components to plugin.json.",
        )
    listed, actual = entry.fields.get("version"), manifest.fields.get("version")
    if listed and actual and listed != actual:
        yield Problem(
            entry.locate("version"),
            f"version {listed!r} is ignored, because plugin.json has {actual!r}",
            "Remove `version` from the entry.",
            Severity.WARNING,
        )


def _compare_codex_entry(
    entry: PluginDeclaration, manifests: dict[ManifestKind, PluginManifest]
) -> Iterator[Problem]:
    name = entry.fields.get("name")
    names = [each.fields["name"] for each in manifests.values() if each.fields.get("name")]
    if not manifests:
        message = f"the source of {name!r} has no plugin.json, so Codex cannot install it"
        yield Problem(entry.locate("source"), message, "Add .codex-plugin/plugin.json to it.")
    elif names and name and name not in names:
        message = f"the entry is named {name!r} but its plugin {names[0]!r}, which Codex refuses"
        yield Problem(entry.locate("name"), message, "Give both the same name.")
