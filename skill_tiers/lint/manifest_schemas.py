"""The value types that each agent requires in its manifests. Agents ignore other keys."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, Required, TypedDict

import msgspec

from skill_tiers.catalog.manifests import ManifestKind
from skill_tiers.core.document import Document
from skill_tiers.core.findings import Problem
lazy from skill_tiers.documents.validation import validate_document

type _Name = Annotated[str, msgspec.Meta(min_length=1)]
type _OptionKey = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*$")]
type _Paths = str | list[str]
type _Object = dict[str, Any]


class _Person(TypedDict, total=False):
    name: Required[_Name]
    email: str
    url: str


class _PluginDependency(TypedDict):
    name: _Name


class _UserOption(msgspec.Struct, forbid_unknown_fields=True):
    type: Literal["string", "number", "boolean", "directory", "file"]
    title: str
    description: str
    required: bool = False
    multiple: bool = False
    sensitive: bool = False
    default: Any = None
    options: Any = None
    min: float = 0
    max: float = 0


class _Channel(TypedDict):
    server: str


class _Monitor(TypedDict):
    name: str
    command: str


class _Hook(TypedDict):
    type: str


class _HookMatcher(TypedDict, total=False):
    matcher: str
    hooks: Required[list[_Hook]]


HookMatchersSchema = list[_HookMatcher]


class _CommandServer(TypedDict, total=False):
    command: Required[_Name]
    args: list[str]
    env: dict[str, str]


class _RemoteServer(TypedDict, total=False):
    type: Required[Literal["http", "streamable-http", "sse", "ws"]]
    url: Required[str]
    headers: dict[str, str]


class _LanguageServer(TypedDict):
    command: _Name
    extensionToLanguage: dict[str, str]


class _ClaudePlugin(TypedDict, total=False):
    name: Required[_Name]
    displayName: str
    version: str
    description: str
    author: _Person
    homepage: str
    repository: str
    license: str
    keywords: list[str]
    defaultEnabled: bool
    dependencies: list[str | _PluginDependency]
    skills: _Paths
    commands: _Paths | dict[str, _Object]
    agents: _Paths
    outputStyles: _Paths
    themes: _Paths
    workflows: _Paths
    hooks: str | _Object | list[str | _Object]
    mcpServers: str | dict[str, _Object] | list[str | _Object]
    lspServers: str | dict[str, _LanguageServer] | list[str | _Object]
    monitors: str | list[_Monitor]
    channels: list[_Channel]
    settings: _Object
    userConfig: dict[_OptionKey, _UserOption]


class _ClaudeEntry(_ClaudePlugin, total=False):
    source: Required[str | _Object]
    category: str
    tags: list[str]
    strict: bool


class _ClaudeMarketplaceMetadata(TypedDict, total=False):
    pluginRoot: str
    version: str
    description: str


class _ClaudeMarketplace(TypedDict, total=False):
    name: Required[_Name]
    owner: Required[_Person]
    plugins: Required[list[_ClaudeEntry]]
    version: str
    description: str
    metadata: _ClaudeMarketplaceMetadata
    forceRemoveDeletedPlugins: bool
    allowCrossMarketplaceDependenciesOn: list[str]
    renames: _Object


class _CodexPlugin(TypedDict, total=False):
    name: Required[str]
    version: str | None
    description: str | None
    keywords: list[str]
    skills: _Paths | None
    interface: _Object | None


class _CodexEntryPolicy(TypedDict, total=False):
    installation: Literal["NOT_AVAILABLE", "AVAILABLE", "INSTALLED_BY_DEFAULT"]
    authentication: Literal["ON_INSTALL", "ON_USE"]


class _CodexEntry(TypedDict, total=False):
    name: Required[_Name]
    source: Required[str | _Object]
    policy: _CodexEntryPolicy


class _CodexMarketplace(TypedDict):
    name: _Name
    plugins: list[_CodexEntry]


class _GeminiExtension(TypedDict, total=False):
    name: Required[_Name]
    version: Required[_Name]
    mcpServers: _Object
    contextFileName: _Paths
    excludeTools: list[str]


class _AgentPlugin(TypedDict):
    name: _Name


type _Scalar = str | float | bool | None


class _CodexInterface(TypedDict, total=False):
    display_name: _Scalar
    short_description: _Scalar
    icon_small: _Scalar
    icon_large: _Scalar
    brand_color: _Scalar
    default_prompt: _Scalar


class _CodexPolicy(TypedDict, total=False):
    allow_implicit_invocation: bool | None


class _CodexDependencies(TypedDict, total=False):
    tools: list[_Object] | None


class CodexMetadataSchema(TypedDict, total=False):
    interface: _CodexInterface | None
    policy: _CodexPolicy | None
    dependencies: _CodexDependencies | None


MANIFEST_SCHEMAS: Mapping[ManifestKind, type] = {
    ManifestKind.CLAUDE_PLUGIN: _ClaudePlugin,
    ManifestKind.CLAUDE_MARKETPLACE: _ClaudeMarketplace,
    ManifestKind.CODEX_PLUGIN: _CodexPlugin,
    ManifestKind.CODEX_MARKETPLACE: _CodexMarketplace,
    ManifestKind.GEMINI_EXTENSION: _GeminiExtension,
    ManifestKind.AGENT_PLUGIN: _AgentPlugin,
}


def get_server_schema(server: object) -> type:
    """Return the schema that Claude Code applies to the MCP `server` entry."""
    is_remote = isinstance(server, dict) and (
        server.get("type", "stdio") != "stdio" or ("url" in server and "command" not in server)
    )
    return _RemoteServer if is_remote else _CommandServer


def find_type_errors(document: Document, schema: type, *keys: str | int) -> list[Problem]:
    """Return each violation of `schema` by the value at `keys` in `document`.

    msgspec accepts a valid value quickly. jsonschema, which is slow to load, locates every error.
    """
    value = document.data
    for key in keys:
        value = value[key]
    try:
        msgspec.convert(value, schema)
    except msgspec.ValidationError:
        return validate_document(document, _build_json_schema(schema), *keys)
    return []


@cache
def _build_json_schema(schema: type) -> dict[str, Any]:
    return msgspec.json.schema(schema)
