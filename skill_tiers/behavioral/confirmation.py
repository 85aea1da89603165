"""Print the plan of a paid run, and ask for confirmation at a terminal."""

import sys
from collections.abc import Iterable, Iterator

from skill_tiers.agents import Task
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.text import print_progress
from skill_tiers.gateway.providers.authentication import validate_credentials
from skill_tiers.gateway.spending.prices import is_priced
from skill_tiers.settings.behavioral import BehavioralSettings

type PlanLine = tuple[str, str]
"""A label and its text."""


def confirm_plan(headline: str, lines: Iterable[PlanLine], config: RunConfig) -> bool:
    """Print the plan, and return True to run it or False for a dry run.

    Raises `UsageError` if a credential is missing, and `Unmeasured` if the user declines.
    """
    settings = config.behavioral
    print_progress(f"Plan: {headline}")
    for label, text in (*lines, *_describe_config(config)):
        print_progress(f"  {label:<9} {text}")
    if settings.dry_run:
        return False
    if config.model_source != "live" or not config.endpoints:
        return True
    if not settings.scheduler:  # Cluster workers have their own keys.
        validate_credentials(config.endpoints)
    if not settings.yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        print("Spend this? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Unmeasured("the plan was declined, and nothing was spent", "--yes does not ask.")
    return True


def format_workload(
    noun: str, total_count: int, pending_count: int, settings: BehavioralSettings
) -> str:
    """Return a headline such as "12 trials, in shard 1/3, of which 6 will run"."""
    parts = [format_count(total_count, noun)]
    if settings.shard:
        parts.append(f"in shard {settings.shard}")
    if (run_count := min(pending_count, settings.max_trials or pending_count)) < total_count:
        parts.append(f"of which {run_count:,} will run")
    return ", ".join(parts)


def describe_network_access(tasks: Iterable[Task], *, hosted_tools: bool) -> PlanLine:
    hosts = ", ".join(dict.fromkeys([*task.hosts for task in tasks])) or "none"
    return "hosts", hosts + "; tools that the provider hosts are allowed" * hosted_tools


def _describe_config(config: RunConfig) -> Iterator[PlanLine]:
    settings = config.behavioral
    for agent in config.agents:
        yield "agent", agent.describe(agent.label)
    yield from (("judge", judge.describe()) for judge in config.judges)
    if settings.scheduler:
        yield "workers", f"of {settings.scheduler}, each with its own sandbox and key"
    elif config.sandboxed_agents:
        warning = ", with no isolation" if config.sandbox_name == "local" else ""
        yield "sandbox", config.sandbox_name + warning
    if config.model_source == "rehearsal":
        yield "endpoint", "none: this is a rehearsal, against a scripted model"
    elif config.model_source == "replayed":
        yield "endpoint", f"none: replies are replayed from {settings.replay}"
    elif config.endpoints:
        callers_by_route: dict[str, dict[str, None]] = {}
        for caller, endpoint in config.endpoints.items():
            callers_by_route.setdefault(endpoint.describe(), {})[caller.describe()] = None
        for route, callers in callers_by_route.items():
            yield "endpoint", f"{route} ({', '.join(callers)})"
        if settings.record:
            yield "record", f"to {settings.record}"
        yield "caps", _format_caps(config)


def _format_caps(config: RunConfig) -> str:
    settings = config.behavioral
    unpriced = {
        caller.model: None
        for caller, endpoint in config.endpoints.items()
        if endpoint.model and not is_priced(endpoint)
    }
    models = "models with no known price"
    if unpriced:
        models = f"{format_list(unpriced)} (price unknown)"
    caps = [f"${settings.max_cost:g}", f"{settings.max_tokens:,} tokens of {models}"]
    if settings.max_trials:
        caps.append(format_count(settings.max_trials, "trial"))
    return "; ".join(caps)
