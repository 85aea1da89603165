"""Resolve the agents, models, endpoints and sandbox of a paid run."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from msgspec import Struct

from skill_tiers import sandboxes
from skill_tiers.agents import Agent, resolve_agent
from skill_tiers.behavioral.judges import Judge
from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.secrets import register_secrets
from skill_tiers.gateway.providers.endpoints import Caller, Endpoint, resolve_endpoints
from skill_tiers.gateway.providers.keys import KeyRedactor
from skill_tiers.settings import Settings
from skill_tiers.settings.behavioral import BehavioralSettings

DEFAULT_TIMEOUT_SECONDS = 600.0
DEFAULT_JOBS = 4


class RunConfig(Struct, frozen=True, kw_only=True):
    """All that a worker needs except API keys, which it reads from its own environment."""

    settings: Settings
    """Complete, because a sandbox plugin is constructed from it."""
    agents: tuple[Agent, ...]
    judges: tuple[Judge, ...]
    endpoints: dict[Caller, Endpoint]
    sandbox_name: str
    sandbox_identity: str
    """Empty if this machine has no sandbox."""

    @property
    def behavioral(self) -> BehavioralSettings:
        return self.settings.behavioral

    @property
    def model_source(self) -> ModelSource:
        return get_model_source(self.behavioral)

    @property
    def timeout_seconds(self) -> float:
        return self.settings.timeout or DEFAULT_TIMEOUT_SECONDS

    @property
    def urls(self) -> dict[str, str]:
        """The base URL of each `PROVIDER:NAME`, and of each judge's label."""
        urls = {caller.model: endpoint.base_url for caller, endpoint in self.endpoints.items()}
        return urls | {judge.label: urls[judge.model] for judge in self.judges}

    @property
    def sandboxed_agents(self) -> tuple[Agent, ...]:
        """The agents, and the judges' CLIs."""
        return (*self.agents, *(judge.agent for judge in self.judges if judge.agent))

    @property
    def judge_labels(self) -> tuple[str, ...]:
        return tuple(judge.label for judge in self.judges)

    @property
    def agent_models(self) -> dict[str, str]:
        return {agent.label: agent.model for agent in self.agents}

    def get_trial_id_inputs(self, agent: Agent) -> tuple[object, ...]:
        """Return the values that affect every trial of `agent`, in their hashed order."""
        model, hosted_tools = self.get_model_identity(agent.model), self.behavioral.hosted_tools
        return agent, agent.version, model, self.sandbox_identity, hosted_tools, self.model_source

    def get_model_identity(self, model: str) -> tuple[str, str | None]:
        """Return `model` and its host, as they are hashed.

        The port is left out so that `--resume` survives a local server's restart. Reuse across
        iterations compares the whole URL.
        """
        return model, urlsplit(self.urls[model]).hostname

    def get_judge_identity(self, judge: Judge) -> tuple[object, ...]:
        """Return the values that identify `judge` in a rubric's hash."""
        identity = self.get_model_identity(judge.model)
        if agent := judge.agent:
            return *identity, agent.definition, agent.definition.judge_args
        return identity


def get_model_source(settings: BehavioralSettings) -> ModelSource:
    if sum(map(bool, [settings.rehearse, settings.record, settings.replay])) > 1:
        raise UsageError("--rehearse, --record and --replay do not go together", "Choose one.")
    if settings.scheduler and (settings.record or settings.replay):
        raise UsageError(
            "--scheduler does not go with --record or --replay: workers cannot see the directory",
            "Record and replay on one machine, or with --shard.",
        )
    return "rehearsal" if settings.rehearse else "replayed" if settings.replay else "live"


def resolve_agents(settings: Settings) -> tuple[Agent, ...]:
    """Return the agents that `--agent` names, or else the default agent."""
    behavioral = settings.behavioral
    default = "builtin" if behavioral.model or behavioral.rehearse else "claude"
    return tuple(
        resolve_agent(spec, settings, behavioral.model, scripted=behavioral.rehearse)
        for spec in dict.fromkeys(settings.agents or [default])
    )


def build_run_config(
    settings: Settings,
    agents: Sequence[Agent],
    judges: Sequence[Judge] = (),
    *,
    models: Sequence[str] = (),
) -> RunConfig:
    """Resolve the endpoints and the sandbox. `models` are those of model-only trials."""
    behavioral = settings.behavioral
    if unnamed := next((model for model in models if model.endswith(":")), None):
        raise UsageError(f"{unnamed!r} names no model", "Write PROVIDER:NAME.")
    needs_sandbox = bool(agents or judges or not models)
    callers = [*(agent.caller for agent in agents), *(judge.caller for judge in judges)]
    endpoints = resolve_endpoints(
        [*callers, *map(Caller, models)],
        base_urls=behavioral.base_url,
        key_variables=behavioral.api_key_env,
        login_file=str(behavioral.login_file or ""),
    )
    redactor = KeyRedactor()
    for endpoint in endpoints.values():
        redactor.add_endpoint_key(endpoint)
    register_secrets(redactor.secrets)  # A skill's own text may hold one.
    try:
        sandbox_name, identity = (
            sandboxes.get_planned_sandbox(settings) if needs_sandbox else ("none", "")
        )
    except Unmeasured as error:  # Planning needs no sandbox. A worker that needs one raises this.
        sandbox_name, identity = f"none on this machine ({error})", ""
    return RunConfig(
        settings=settings,
        agents=tuple(agents),
        judges=tuple(judges),
        endpoints=endpoints,
        sandbox_name=sandbox_name,
        sandbox_identity=identity,
    )


def validate_stored_urls(config: RunConfig, stored_urls: Sequence[Mapping[str, str]]) -> None:
    """Raise `UsageError` if, with no `--base-url`, a model is not at the URL that a run stored.

    The stored URL is never used: a stored file must not decide where a key goes.
    """
    if config.behavioral.base_url or config.model_source != "live":
        return
    for model, url in config.urls.items():
        if (stored_url := next((each[model] for each in stored_urls if model in each), url)) != url:
            raise UsageError(
                f"{model} was reached at {stored_url}, and would now be reached at {url}",
                f"Pass the intended URL, as in --base-url {stored_url}",
            )
