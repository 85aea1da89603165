"""Resolve `--agent NAME[:MODEL]` to an agent definition, a provider and a model."""

import re
from functools import cache
lazy from importlib.metadata import version

from msgspec import Struct

from skill_tiers.agents.definitions import load_definition, resolve_alias
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import find_closest_match, format_list
from skill_tiers.core.gateway import ApiFormat
from skill_tiers.core.sandbox import Package
from skill_tiers.gateway.providers.endpoints import Caller, get_api_formats, split_model
from skill_tiers.gateway.providers.known import PROVIDERS, find_subscription_provider, get_vendor
from skill_tiers.settings import Settings
from skill_tiers.settings.agents import AgentDefinition

SCRIPTED_MODEL = "scripted"
_PROVIDER_BY_API_FORMAT = {
    "anthropic": "anthropic",
    "responses": "openai",
    "chat": "openai-chat",
    "gemini": "google",
}
# Model names are written into config files and commands, so they may contain no quotes or spaces.
_MODEL_NAME_PATTERN = re.compile(r"(?:[\w@/~][\w@/~.:+=\[\]-]*)?")


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    label: str
    """The `--agent` value, which distinguishes two models of one agent."""
    provider: str
    model_name: str
    """Empty if the agent selects its own model."""
    wire: ApiFormat
    definition: AgentDefinition

    @property
    def model(self) -> str:
        return f"{self.provider}:{self.model_name}"

    @property
    def title(self) -> str:
        return self.definition.title

    @property
    def is_builtin(self) -> bool:
        return not self.definition.command

    @property
    def cli(self) -> str:
        """The name of its command, or empty for the built-in agent."""
        return _get_cli(self.definition)

    @property
    def caller(self) -> Caller:
        return Caller(self.model, "agent", self.cli)

    @property
    def package(self) -> Package | None:
        definition = self.definition
        return (
            Package(definition.package, definition.version, definition.node)
            if definition.package
            else None
        )

    @property
    def version(self) -> str:
        return _get_library_version() if self.is_builtin else self.definition.version

    def describe(self, label: str) -> str:
        model = self.model if self.model_name else f"its default {self.provider} model"
        return f"{label} {self.version}, on {model}"


def resolve_agent(
    spec: str, settings: Settings, model: str | None = None, *, scripted: bool = False
) -> Agent:
    """Return the agent for `spec`, using `model` if `spec` names none.

    With `scripted`, no model needs to be named. Raises `UsageError` for an invalid combination.
    """
    name, _, agent_model = spec.partition(":")
    name = resolve_alias(name, settings)
    definition = load_definition(name, settings)
    provider, model_name = _select_model(name, definition, agent_model, model or "", scripted)
    if not _MODEL_NAME_PATTERN.fullmatch(model_name):
        raise UsageError(f"{model_name!r} is not the name of a model", "Write PROVIDER:NAME.")
    if settings.behavioral.login_file:
        provider = _select_login_provider(definition, provider)
    provider_formats = get_api_formats(provider)
    agent_formats = definition.wires if definition.command else provider_formats
    wire = next((wire for wire in provider_formats if wire in agent_formats), None)
    if wire is None:
        providers = format_list(
            (f"{_PROVIDER_BY_API_FORMAT[wire]}:" for wire in agent_formats), conjunction="or"
        )
        raise UsageError(
            f"{definition.title} cannot use {provider}:{model_name}: it does not support that API",
            f"Give it a model of {providers} with --agent {name}:PROVIDER:NAME.",
        )
    return Agent(
        name=name,
        label=spec,
        provider=provider,
        model_name=model_name,
        wire=wire,
        definition=definition,
    )


def _select_model(
    name: str, definition: AgentDefinition, agent_model: str, run_model: str, scripted: bool
) -> tuple[str, str]:
    """Return the provider and the model name.

    `agent_model` takes precedence, then the definition's model, then `run_model`. A name with no
    provider gets the provider of the definition, of `run_model`, or of the CLI's subscription.
    """
    default_provider, _, default_name = definition.model.partition(":")
    if not agent_model:
        agent_model = definition.model if default_name or not run_model else run_model
    if agent_model and (
        agent_model in (run_model, definition.model) or _has_provider_prefix(agent_model)
    ):
        provider, model_name = split_model(agent_model)
    else:
        provider, model_name = default_provider or run_model.partition(":")[0], agent_model
    if model_name and not provider:
        provider = find_subscription_provider(_get_cli(definition))
    if scripted and not provider:
        provider = _PROVIDER_BY_API_FORMAT[next(iter(definition.wires), "chat")]
    needs_name = not model_name and not definition.model
    if needs_name and scripted:
        return provider, SCRIPTED_MODEL
    if needs_name or not provider:
        raise UsageError(
            f"{definition.title} needs a model and its provider",
            f"Pass --model PROVIDER:NAME, or --agent {name}:PROVIDER:NAME.",
        )
    return provider, model_name


def _select_login_provider(definition: AgentDefinition, provider: str) -> str:
    """Return the provider that uses `--login-file` in place of `provider`, or else `provider`."""
    login_provider = find_subscription_provider(_get_cli(definition))
    uses_login = login_provider and PROVIDERS[login_provider].uses_login_file
    return login_provider if uses_login and get_vendor(login_provider) == provider else provider


def _get_cli(definition: AgentDefinition) -> str:
    return definition.command[0].rpartition("/")[2] if definition.command else ""


def _has_provider_prefix(model: str) -> bool:
    """Return whether `model` starts with a provider's name, or a misspelling of one.

    A colon is not enough: a model name such as `qwen3:8b` has one too.
    """
    prefix, colon, _ = model.partition(":")
    return bool(colon and (prefix in PROVIDERS or find_closest_match(prefix, PROVIDERS)))


@cache
def _get_library_version() -> str:
    return version("skill-tiers")
