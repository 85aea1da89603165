"""Choose the judge of a run: a model that is called directly, or an agent CLI."""

import re
from collections.abc import Sequence

from msgspec import Struct

from skill_tiers.agents import Agent, resolve_agent
from skill_tiers.agents.definitions import is_agent_name, load_definition, resolve_alias
from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.endpoints import (
    Caller,
    get_api_formats,
    is_subscription_only,
    split_model,
)
from skill_tiers.gateway.providers.known import OAUTH_CLI, PROVIDERS
from skill_tiers.settings import Settings

DEFAULT_JUDGES = {
    "anthropic": "anthropic:claude-sonnet-5-6",
    "openai": "openai:gpt-6.2-sol",
    "google": "google:gemini-3.8-flash",
}
"""By provider, for an agent that chooses its own model or that is given an alias."""

_CONTEXT_SUFFIX_PATTERN = re.compile(r"\[\w+\]$")
"""Claude Code takes `NAME[1m]` for a longer context. The API takes only `NAME`."""


class Judge(Struct, frozen=True):
    model: str
    """`PROVIDER:NAME`."""
    agent: Agent | None = None
    """The CLI through which `model` is asked, if it is not called directly."""

    @property
    def label(self) -> str:
        """The value of `--judge` that selects this judge."""
        return f"{self.agent.name}:{self.model}" if self.agent else self.model

    @property
    def caller(self) -> Caller:
        return Caller(self.model, "judge", self.agent.cli if self.agent else "")

    def describe(self) -> str:
        if not self.agent:
            return self.model
        return f"{self.agent.describe(self.agent.name)}, with no tools, judge_params or attachments"


def select_judges(
    settings: Settings, agent_models: Sequence[str], stored_judges: Sequence[str] = ()
) -> tuple[Judge, ...]:
    """Return the judges that `--judge` names, or else the default ones.

    The default is the first usable of `--model`, `stored_judges` and `agent_models`.
    """
    behavioral = settings.behavioral
    run_models = list(filter(None, [behavioral.model, *agent_models]))
    if specs := behavioral.judges or (() if behavioral.model else stored_judges):
        judges = (parse_judge(spec, settings, run_models) for spec in specs)
        return tuple({judge.label: judge for judge in judges}.values())
    return (_select_default_judge(settings, run_models),)


def _select_default_judge(settings: Settings, run_models: Sequence[str]) -> Judge:
    """Return the first usable of `run_models`, through a CLI if only a subscription can pay."""
    behavioral = settings.behavioral
    candidates = [
        *map(_get_api_model, run_models),
        *(DEFAULT_JUDGES.get(split_model(model)[0]) for model in run_models),
        "openai-chat:scripted" if behavioral.rehearse else None,
    ]
    if not (model := next(filter(None, candidates), None)):
        raise UsageError(
            "some checks are LLM-judged, but no judge model is set",
            "Pass --judge PROVIDER:NAME, or --judge AGENT.",
        )
    cli = PROVIDERS[split_model(model)[0]].cli
    # A replay has no credential, so a recorded judge must not depend on which one is set.
    is_live = not (behavioral.rehearse or behavioral.record or behavioral.replay)
    if is_live and is_subscription_only(model, behavioral.api_key_env):
        cli = OAUTH_CLI
    return parse_judge(f"{cli}:{model}", settings, ()) if cli else Judge(model)


def parse_judge(spec: str, settings: Settings, run_models: Sequence[str]) -> Judge:
    """Return the judge for `spec`, which is `PROVIDER:NAME` or `AGENT[:MODEL]`.

    An agent with no MODEL gets the first of `run_models` whose API it supports, or its default.
    """
    name = resolve_alias(spec.partition(":")[0], settings)
    if name in PROVIDERS or not is_agent_name(name, settings):
        if not split_model(spec)[1]:
            raise UsageError(f"--judge {spec} names no model", "Write PROVIDER:NAME.")
        return Judge(spec)
    definition = load_definition(name, settings)
    usable_models = (
        model
        for model in run_models
        if PROVIDERS[provider := split_model(model)[0]].cli in ("", *definition.command[:1])
        and (not definition.command or definition.wires.keys() & get_api_formats(provider))
    )
    agent = resolve_agent(
        spec, settings, next(usable_models, None), scripted=settings.behavioral.rehearse
    )
    return Judge(agent.model, None if agent.is_builtin else agent)


def _get_api_model(model: str) -> str | None:
    """Return `model` as its provider's API names it, or None if only an agent CLI knows it."""
    provider, name = split_model(_CONTEXT_SUFFIX_PATTERN.sub("", model))
    definition = PROVIDERS[provider]
    is_usable = definition.cli or (name and name not in definition.cli_aliases)
    return f"{provider}:{name}" if is_usable else None
