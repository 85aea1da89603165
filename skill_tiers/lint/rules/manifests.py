"""Rules for the manifests of plugins and marketplaces."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from skill_tiers.catalog.manifests import (
    DeclaredPath,
    ManifestKind,
    PluginDeclaration,
    PluginFormat,
)
from skill_tiers.catalog.plugins import Plugin
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.documents.validation import list_duplicate_key_warnings
from skill_tiers.lint.registry import plugin_rule
lazy from skill_tiers.lint import manifest_schemas


class _PathField(NamedTuple):
    keys: tuple[str, ...]
    suffixes: tuple[str, ...] = ()
    """The name must end in one of them, if there are any."""
    severity: Severity | None = None


_PATH_FIELDS = {
    PluginFormat.CLAUDE: [
        *(_PathField((key,)) for key in ("skills", "commands", "outputStyles", "themes")),
        _PathField(("workflows",)),
        _PathField(("agents",), (".md",)),
        *(_PathField((key,), (".json",)) for key in ("hooks", "lspServers", "monitors")),
        _PathField(("mcpServers",), (".json", ".mcpb", ".dxt")),
        _PathField(("experimental", "themes")),
        _PathField(("experimental", "monitors"), (".json",)),
    ],
    PluginFormat.CODEX: [
        *(_PathField((key,)) for key in ("skills", "hooks", "mcpServers", "apps")),
        *(
            _PathField(("interface", key), severity=Severity.WARNING)
            for key in ("logo", "composerIcon", "screenshots")
        ),
    ],
    PluginFormat.GEMINI: [_PathField(("contextFileName",))],
}
_IDENTIFIER = r"[A-Za-z0-9][\w.-]*", "letters, digits, dots, underscores and hyphens"
_NAME_SYNTAX = {
    ManifestKind.CLAUDE_PLUGIN: (r"\S+", "no spaces"),
    ManifestKind.CLAUDE_MARKETPLACE: _IDENTIFIER,
    ManifestKind.GEMINI_EXTENSION: (r"[A-Za-z0-9-]+", "letters, digits and hyphens"),
}
_CLAIMS_TO_BE_OFFICIAL = r"(?:claude|anthropics?)[\W_]*official|official[\W_]*(?:claude|anthropic)"
_RESERVED_PLUGIN_NAME = re.compile(
    rf"(?i)^(?:claude|anthropics?)(?:-|$)|^cc-plugin-|{_CLAIMS_TO_BE_OFFICIAL}"
)
_RESERVED_MARKETPLACE_NAME = re.compile(rf"(?i)^inline$|{_CLAIMS_TO_BE_OFFICIAL}")
_ANTHROPIC_MARKETPLACE_NAMES = ("agent-skills", "claude-plugins-official")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S")


@plugin_rule("manifest-invalid", Severity.ERROR)
def check_manifest_invalid(plugin: Plugin) -> Iterator[Problem]:
    """An agent does not install a plugin, or add a marketplace, whose manifest it cannot read.

    It covers JSON syntax, required keys and value types, for Claude Code, Codex and Gemini CLI.
    It is a warning for a manifest that is alone in its directory, which a build may complete.
    """
    for manifest in plugin.manifests:
        yield from manifest.read_errors
        if manifest.document:
            yield from list_duplicate_key_warnings(manifest.document)
        schema = manifest_schemas.MANIFEST_SCHEMAS.get(manifest.kind)
        if not (manifest.document and schema):
            continue
        problems = manifest_schemas.find_type_errors(manifest.document, schema)
        if problems and os.listdir(plugin.root) == [manifest.path.name]:
            problems = [structs.replace(each, severity=Severity.WARNING) for each in problems]
        yield from problems
        if manifest.kind.format is not PluginFormat.CLAUDE:
            continue
        for declaration in manifest.iter_declarations():
            homepage = declaration.fields.get("homepage")
            if isinstance(homepage, str) and not _URL.match(homepage):
                message = f"homepage {homepage!r} is not a URL"
                yield Problem(declaration.locate("homepage"), message, "Start it with https://.")


@plugin_rule("manifest-name", Severity.ERROR)
def check_manifest_name(plugin: Plugin) -> Iterator[Problem]:
    """Agents restrict the names of plugins and marketplaces, and Claude Code reserves some.

    A reserved name is a warning if the manifest names Anthropic as its author or owner.
    """
    for manifest in plugin.manifests:
        if manifest.kind not in _NAME_SYNTAX:
            continue
        pattern, description = _NAME_SYNTAX[manifest.kind]
        top = PluginDeclaration(manifest, (), manifest.fields)
        entries = manifest.iter_declarations() if manifest.kind.is_marketplace else ()
        for declaration in (top, *entries):
            name, location = declaration.fields.get("name"), declaration.locate("name")
            if not (name and isinstance(name, str)):
                continue
            is_marketplace = manifest.kind.is_marketplace and declaration is top
            reserved = _RESERVED_MARKETPLACE_NAME if is_marketplace else _RESERVED_PLUGIN_NAME
            is_restricted = is_marketplace and name in _ANTHROPIC_MARKETPLACE_NAMES
            if not re.fullmatch(pattern, name, re.ASCII):
                message = f"{manifest.kind.format} does not accept the name {name!r}"
                yield Problem(location, message, f"Use {description}, as in my-plugin.")
            elif manifest.kind.format is PluginFormat.CLAUDE and (
                is_restricted or reserved.search(name)
            ):
                owner = str(manifest.fields.get("owner") or manifest.fields.get("author"))
                yield Problem(
                    location,
                    f"Claude Code reserves the name {name!r}",
                    "`claude plugin validate` fails on it. Choose a name that says what it does.",
                    Severity.WARNING if "anthropic" in owner.lower() else None,
                )


@plugin_rule("manifest-path", Severity.ERROR)
def check_manifest_path(plugin: Plugin) -> Iterator[Problem]:
    """A component is not loaded if its path is missing, leaves the plugin or is of the wrong kind.

    For Claude Code and Codex, a path starts with `./` at the plugin's root. A path under `skills`
    is a skill's directory, or a directory of skills.
    """
    for manifest in plugin.manifests:
        if manifest.kind is ManifestKind.CODEX_MARKETPLACE:
            continue
        for declaration in manifest.iter_declarations():
            root = declaration.find_root()
            for field in _PATH_FIELDS.get(manifest.kind.format, ()):
                for path in declaration.list_paths(*field.keys):
                    if problem := _check_declared_path(declaration, root, field, path):
                        yield structs.replace(problem, severity=problem.severity or field.severity)


def _check_declared_path(
    declaration: PluginDeclaration, root: Path | None, field: _PathField, path: DeclaredPath
) -> Problem | None:
    """Return what is wrong with `path`. Without a local `root`, only its form is checked."""
    text, agent = path.text, declaration.manifest.kind.format
    key = field.keys[-1]

    def build_problem(cause: str, help_text: str, severity: Severity | None = None) -> Problem:
        message = f"{key} path {text!r} {cause}"
        return Problem(declaration.locate(*path.keys), message, help_text, severity)

    if key == "mcpServers" and _URL.match(text):
        return None
    if ".." in re.split(r"[/\\]", text):
        return build_problem(f"contains '..', which {agent} refuses", "Move it into the plugin.")
    if (
        agent is not PluginFormat.GEMINI
        and not text.startswith("./")
        and (text, key) != (".", "skills")
    ):
        return build_problem("does not start with './'", f"Write './{text.lstrip('/')}'.")
    if field.suffixes and not text.endswith(field.suffixes):
        suffixes = format_list(field.suffixes, conjunction="or")
        return build_problem(f"does not name a {suffixes} file", "List each file by itself.")
    if key == "hooks" and declaration.is_entry:
        cause = "is not supported in a marketplace entry"
        return build_problem(cause, "Move it to plugin.json, or inline it.", Severity.WARNING)
    if root is None:
        return None
    target = root / text
    if not os.path.exists(target):
        if agent is PluginFormat.CODEX and target == root / "skills":
            return build_problem("does not exist", "Remove it if there are none.", Severity.WARNING)
        siblings = (
            os.listdir(target.parent)
            if os.path.isdir(target.parent) and os.access(target.parent, os.R_OK)
            else []
        )
        suggestion = format_suggestion(target.name, siblings)
        return build_problem("does not exist", suggestion or "Correct the path, or remove it.")
    if key == "skills" and not target.is_dir():
        return build_problem("is a file", f"Name its directory, {text.rpartition('/')[0]!r}.")
    return None
