"""Rules for the hooks and MCP servers of a Claude Code plugin, inline or in their own files."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from skill_tiers.catalog.manifests import PluginFormat, resolve_within
from skill_tiers.catalog.plugins import Plugin
from skill_tiers.core.document import Document, Keys
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.json_values import walk_json
from skill_tiers.documents import read_source
from skill_tiers.documents.validation import list_duplicate_key_warnings
from skill_tiers.lint.registry import plugin_rule
lazy from skill_tiers.documents.json_document import parse_json
lazy from skill_tiers.lint import manifest_schemas

_DEFAULT_FILES = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
"""`claude plugin validate` fails on a malformed hook of these events, and warns for the others."""
_PLUGIN_SCRIPT = re.compile(
    r"\$\{?CLAUDE_PLUGIN_ROOT\}?\"?/([\w./-]+\.(?:sh|py|[cm]?[jt]s|rb|ps1|cmd))(?![\w./-])"
)
_CONDITION = re.compile(r"\|\||\b(?:if|test) |\[ ")
_BUILD_DIRECTORIES = {"dist", "build", "out", "node_modules", ".venv"}


class _Definitions(NamedTuple):
    """A mapping from hook events or server names to their definitions."""

    document: Document
    keys: Keys
    value: Any


@plugin_rule("plugin-config-invalid", Severity.ERROR)
def check_plugin_config_invalid(plugin: Plugin) -> Iterator[Problem]:
    """Claude Code drops the hooks or MCP servers of a plugin if it cannot read their definition.

    One malformed hook is a warning, unless it guards tool calls.
    """
    for hooks in _iter_definitions(plugin, "hooks"):
        yield from [hooks] if isinstance(hooks, Problem) else _check_hooks(hooks)
    for servers in _iter_definitions(plugin, "mcpServers"):
        yield from [servers] if isinstance(servers, Problem) else _check_servers(servers)


@plugin_rule("plugin-script-missing", Severity.ERROR)
def check_plugin_script_missing(plugin: Plugin) -> Iterator[Problem]:
    """A hook or an MCP server fails on every start if its script is not in the plugin.

    It is a warning if the script may be built later, or if the command has a condition.
    """
    for definitions in (*_iter_definitions(plugin, key) for key in _DEFAULT_FILES):
        if isinstance(definitions, Problem):
            continue
        for keys, command in walk_json(definitions.value):
            is_command = isinstance(command, str) and {"command", "args"} & {*keys[-2:]}
            for name in _PLUGIN_SCRIPT.findall(command) if is_command else ():
                if not os.path.exists(plugin.root / name):
                    is_built = not _BUILD_DIRECTORIES.isdisjoint(name.split("/"))
                    yield Problem(
                        definitions.document.locate(*definitions.keys, *keys),
                        f"the plugin has no {name}",
                        "Correct the path, or add the file. It starts at the plugin's root.",
                        Severity.WARNING if is_built or _CONDITION.search(command) else None,
                    )


def _iter_definitions(plugin: Plugin, key: str) -> Iterator[_Definitions | Problem]:
    """Yield each mapping of the component `key`, or why its file cannot be read."""
    declarations = plugin.list_declarations(PluginFormat.CLAUDE)
    names = [_DEFAULT_FILES[key]] if declarations else []
    for declaration in declarations:
        names += (text for _, text in declaration.list_paths(key))
        value, document = declaration.fields.get(key), declaration.manifest.document
        if document and isinstance(value, dict):
            yield _unwrap_definitions(document, (*declaration.keys, key), value, key)
    for path in dict.fromkeys(resolve_within(plugin.root, name) for name in names):
        if not (path and path.suffix == ".json" and os.path.isfile(path)):
            continue
        try:
            document = parse_json(read_source(path))
        except InvalidFileError as error:
            yield from error.problems
            continue
        yield from list_duplicate_key_warnings(document)
        fields = document.data if isinstance(document.data, dict) else {}
        if key == "mcpServers" and isinstance(fields.get(key, document.data), list):
            message = f"{path.name} has a list where a mapping of servers belongs"
            help_text = 'Write the servers as {"mcpServers": {"NAME": {...}}}.'
            yield Problem(document.locate(key), message, help_text, Severity.WARNING)
        elif key != "hooks" or isinstance(fields.get(key), dict):
            yield _unwrap_definitions(document, (), fields, key)
        elif "modules" not in fields:
            help_text = 'Write the events as {"hooks": {"EVENT": [...]}}.'
            yield Problem(document.locate(key), f"{path.name} has no `hooks` mapping", help_text)


def _unwrap_definitions(
    document: Document, keys: Keys, value: dict[str, Any], key: str
) -> _Definitions:
    if isinstance(value.get(key), dict):
        return _Definitions(document, (*keys, key), value[key])
    return _Definitions(document, keys, value)


def _check_hooks(hooks: _Definitions) -> Iterator[Problem]:
    for event in filter(lambda key: key[:1].isupper(), hooks.value):
        problems = manifest_schemas.find_type_errors(
            hooks.document, manifest_schemas.HookMatchersSchema, *hooks.keys, event
        )
        severity = None if event in _GUARD_EVENTS else Severity.WARNING
        yield from (structs.replace(problem, severity=severity) for problem in problems)


def _check_servers(servers: _Definitions) -> Iterator[Problem]:
    for name, server in servers.value.items():
        if isinstance(server, dict):
            schema = manifest_schemas.get_server_schema(server)
            yield from manifest_schemas.find_type_errors(
                servers.document, schema, *servers.keys, name
            )
