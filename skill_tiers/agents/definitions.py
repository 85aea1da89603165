"""Look up an agent's definition among the shipped agents, entry points and the config."""

import re
from typing import NoReturn

from msgspec import structs

from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.core.merging import merge_settings
from skill_tiers.core.registry import PluginRegistry
from skill_tiers.settings import Settings
from skill_tiers.settings.agents import AgentDefinition
from skill_tiers.settings.config import locate_setting
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

BUILTIN = AgentDefinition(
    title="the built-in agent",
    listing_marker="<available_skills>",
    skill_tool="load_skill",
    shell_tools={"bash": "command"},
)
AGENTS = PluginRegistry[AgentDefinition]("agent", {})
for _name, _definition in {**SHIPPED_AGENTS, "builtin": BUILTIN}.items():
    AGENTS.add(_name, _definition)

_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "copilot-cli": "copilot"}
_EXACT_VERSION_PATTERN = re.compile(r"\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")


def resolve_alias(name: str, settings: Settings) -> str:
    return name if name in settings.agent_definitions else _ALIASES.get(name, name)


def is_agent_name(name: str, settings: Settings) -> bool:
    return name in settings.agent_definitions or name in AGENTS


def load_definition(name: str, settings: Settings) -> AgentDefinition:
    """Return the validated definition of the agent `name`, merged with those it extends."""
    if name not in settings.agent_definitions:
        if name not in AGENTS:
            raise UsageError(
                f"there is no agent named {name!r}", _suggest_agent_names(name, settings)
            )
        return AGENTS[name]
    definition = _resolve_inheritance(name, settings, ())
    if not definition.command and definition.skill_tool != BUILTIN.skill_tool:
        _raise_definition_error(
            settings, name, "", "has no command", "Add `command`, or `extends` and an agent."
        )
    if definition.command and not definition.wires:
        fix = "Add `wires`, with one of anthropic, responses, chat or gemini."
        _raise_definition_error(settings, name, "", "names no model API that it speaks", fix)
    if definition.package and not _EXACT_VERSION_PATTERN.fullmatch(definition.version):
        fix = "Write one such as 1.2.3, so that results can be compared between runs."
        _raise_definition_error(
            settings, name, "version", "needs an exact version of its package", fix
        )
    if definition.model and ":" not in definition.model:
        _raise_definition_error(
            settings, name, "model", "has a model with no provider", "Write PROVIDER:NAME."
        )
    for path in (definition.skills_folder, *definition.files):
        if path.startswith(("/", "~")) or ".." in path.split("/"):
            key = "skills_folder" if path == definition.skills_folder else ""
            fix = "Write it from HOME, as in .agents/skills."
            _raise_definition_error(
                settings, name, key, f"has the path {path!r}, which is not under HOME", fix
            )
    return definition


def _resolve_inheritance(
    name: str, settings: Settings, descendants: tuple[str, ...]
) -> AgentDefinition:
    """Return the configured definition `name` merged over its base. `descendants` finds cycles."""
    configured = settings.agent_definitions[name]
    is_variant = configured.extends in ("", name)
    parent = _ALIASES.get(name, name) if is_variant else resolve_alias(configured.extends, settings)
    if not is_variant and parent in descendants:
        _raise_definition_error(
            settings, name, "extends", f"and {parent!r} extend each other", "Break the cycle."
        )
    if parent != name and parent in settings.agent_definitions:
        base = _resolve_inheritance(parent, settings, (*descendants, name))
    elif parent in AGENTS:
        base = AGENTS[parent]
    elif configured.extends:
        problem = f"extends {parent!r}, which is not an agent"
        _raise_definition_error(
            settings, name, "extends", problem, _suggest_agent_names(parent, settings)
        )
    else:
        base = AgentDefinition()
    title = configured.title or (base.title if is_variant else "") or name
    definition: AgentDefinition = merge_settings(base, configured)
    # Only the config file distinguishes an explicit default from an omitted key.
    cleared = {
        key: default
        for key, default in structs.asdict(AgentDefinition()).items()
        if getattr(configured, key) == default != getattr(base, key)
        and locate_setting(settings, "agent_definitions", name, key)
    }
    return structs.replace(definition, **cleared | {"title": title, "extends": ""})


def _suggest_agent_names(name: str, settings: Settings) -> str:
    names = list(dict.fromkeys([*AGENTS.list_names(), *settings.agent_definitions]))
    return format_suggestion(name, names) or f"Choose from: {', '.join(names)}."


def _raise_definition_error(
    settings: Settings, name: str, key: str, problem: str, fix: str
) -> NoReturn:
    message, keys = f"the agent {name!r} {problem}", ("agent_definitions", name)
    if location := locate_setting(settings, *keys, key) or locate_setting(settings, *keys):
        raise InvalidFileError(Problem(location, message, fix))
    raise UsageError(message, fix)
