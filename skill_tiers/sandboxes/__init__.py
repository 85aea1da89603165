"""Selects the sandbox that isolates an agent from the host."""

import os
import shutil
from collections.abc import Callable

from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.registry import PluginRegistry
from skill_tiers.core.sandbox import SandboxProvider
from skill_tiers.core.temp_directories import remove_abandoned_directories
from skill_tiers.sandboxes.identity import get_sandbox_identity
from skill_tiers.settings import Settings
lazy from skill_tiers.sandboxes.docker.containers import remove_abandoned_containers

SANDBOXES: PluginRegistry[Callable[[Settings], SandboxProvider]] = PluginRegistry(
    "sandbox",
    {
        "docker": "skill_tiers.sandboxes.docker.provider:DockerProvider",
        "bubblewrap": "skill_tiers.sandboxes.bubblewrap.provider:BubblewrapProvider",
        "local": "skill_tiers.sandboxes.local:LocalProvider",
    },
)
"""Provider factories. Each raises `Unmeasured`, with setup help, if it is unavailable."""


def select_provider(settings: Settings) -> SandboxProvider:
    """Return the configured provider, or else the first available one that isolates."""
    if os.name != "posix":
        raise Unmeasured("agents cannot be run on Windows itself", "Run skill-tiers in WSL.")
    if kind := _get_requested_kind(settings):
        return SANDBOXES[kind](settings)

    # bubblewrap starts faster, but needs the host's npm for an agent.
    names = ["bubblewrap", "docker"] if shutil.which("npm") else ["docker", "bubblewrap"]
    errors = []
    for name in names:
        try:
            return SANDBOXES[name](settings)
        except Unmeasured as error:
            errors.append(error)
    raise Unmeasured(
        f"no sandbox is available: {', and '.join(map(str, errors))}",
        f"Set up either one. {' '.join(error.help for error in errors)} "
        "For skills that you trust, --sandbox local runs with no isolation.",
    )


def get_planned_sandbox(settings: Settings) -> tuple[str, str]:
    """Return the name and identity of the run's sandbox.

    With a scheduler, the sandbox need not be available on this machine.
    """
    try:
        provider = select_provider(settings)
    except Unmeasured:
        if not settings.behavioral.scheduler:
            raise
    else:
        return provider.name, provider.identity
    if kind := _get_requested_kind(settings):
        return kind, get_sandbox_identity(kind, settings.sandbox)
    raise UsageError(
        "--scheduler uses the coordinator's kind of sandbox, and this machine has none",
        "Name the workers' sandbox with --sandbox docker or --sandbox bubblewrap.",
    )


def remove_abandoned_sandboxes() -> list[str]:
    """Remove the directories and containers of killed runs, and return a label for each."""
    directories = [f"directory {directory}" for directory in remove_abandoned_directories()]
    return directories + [f"container {name}" for name in remove_abandoned_containers()]


def _get_requested_kind(settings: Settings) -> str | None:
    sandbox_settings = settings.sandbox
    needs_image = (
        sandbox_settings.image or sandbox_settings.packages or sandbox_settings.python_packages
    )
    return sandbox_settings.kind or ("docker" if needs_image else None)
