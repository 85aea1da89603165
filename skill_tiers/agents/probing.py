"""Run a real agent against the scripted model, to inspect its requests without using tokens."""

import math
import shlex
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.run import run_agent
from skill_tiers.agents.run_result import AgentRunResult
from skill_tiers.agents.task import Task
from skill_tiers.agents.traffic_analysis.listing import ListingEntry
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import FileData, SandboxProvider
lazy from skill_tiers.agents.rehearsal import follow_skill
lazy from skill_tiers.gateway.gateway import Gateway
lazy from skill_tiers.gateway.scripted import ScriptedModel
lazy from skill_tiers.gateway.spending.budget import Budget

PROBE_TIMEOUT_SECONDS = 180.0
_PROBE_CONVERSATIONS = (("Say which of your skills you would use first.",),)
_STAGING_DIRECTORY = ".staged-skills"
_PREFLIGHT_SKILL_NAME = "known-good"
_PREFLIGHT_SKILL = b"""---
name: known-good
description: "Confirms that an agent offers skills to its model."
---
This text has reached the model, so the agent can load a skill from where it was installed.
"""


def probe_listing(
    agent: Agent,
    skills: Sequence[InstalledSkill],
    provider: SandboxProvider,
    timeout: float = PROBE_TIMEOUT_SECONDS,
    *,
    symlinks: Sequence[str] = (),
) -> dict[str, ListingEntry]:
    """Install `skills` together, and return how `agent` lists each, by full name.

    The files among `symlinks`, paths within the skills directory, are installed as symlinks.
    """
    task = Task(_PROBE_CONVERSATIONS, tuple(skills), timeout=timeout, max_model_calls=0)
    if symlinks and not agent.is_builtin:
        # The mounted directory is read-only and holds regular files, so the agent gets a copy.
        task = structs.replace(task, setup=_build_symlink_commands(agent, symlinks))
        definition = structs.replace(agent.definition, skills_folder=_STAGING_DIRECTORY)
        agent = structs.replace(agent, definition=definition)
    return _run_with_scripted_model(agent, task, provider).listings


def run_preflight_check(
    agent: Agent,
    provider: SandboxProvider,
    timeout: float = PROBE_TIMEOUT_SECONDS,
    *,
    forced: bool = False,
) -> None:
    """Raise `Unmeasured` unless `agent` lists and loads a valid skill.

    With `forced`, the agent must instead send the body of a skill that the prompt invokes.
    """
    skill = InstalledSkill.from_files(
        _PREFLIGHT_SKILL_NAME, {"SKILL.md": FileData(_PREFLIGHT_SKILL)}
    )
    task = Task(
        _PROBE_CONVERSATIONS,
        (skill,),
        forced=skill.name if forced else None,
        timeout=timeout,
        stop_on_load=True,
    )
    result = _run_with_scripted_model(agent, task, provider)
    entry = result.listings[skill.name]
    if result.is_loaded(skill.name) and not result.transcript.tool_calls:
        return  # The agent sends the body without a tool call.
    if not forced and not entry.listed:
        problem = f"did not list a known-good skill that was in ~/{agent.definition.skills_folder}"
    elif not forced and entry.status != "whole" and agent.definition.lists_descriptions:
        problem = "did not show the model the description of a known-good skill"
    elif (forced or result.transcript.tool_calls) and not result.is_loaded(skill.name):
        problem = "did not send the model the body of a known-good skill"
    else:
        return
    raise Unmeasured(
        f"{agent.title} {agent.version}".strip()
        + f" {problem}, so nothing can be measured with it",
        f"Check agent_definitions.{agent.name} in the config, or go back to a version that worked.",
    )


def _build_symlink_commands(agent: Agent, symlinks: Sequence[str]) -> tuple[str, ...]:
    """Return shell commands that copy the staged skills to `agent`, and create `symlinks`."""
    directory = f'"$HOME"/{shlex.quote(agent.definition.skills_folder)}'
    copy = f'mkdir -p {directory}; cp -R "$HOME"/{_STAGING_DIRECTORY}/. {directory}'
    link = 'mv "$path" "$path.target"; ln -s "${path##*/}.target" "$path"'
    return (
        f"{copy}; chmod -R u+w {directory}",
        *(f"path={directory}/{shlex.quote(path)}; {link}" for path in symlinks),
    )


def _run_with_scripted_model(agent: Agent, task: Task, provider: SandboxProvider) -> AgentRunResult:
    if not agent.is_builtin:
        provider.prepare(agent.package)
    script = partial(follow_skill, skill=_PREFLIGHT_SKILL_NAME, command="", answer="Done.")
    with (
        ScriptedModel(script) as model,
        Gateway(Budget(max_cost=math.inf, max_tokens=2**62)) as gateway,
        gateway.session(model.endpoint(agent.model), timeout=task.timeout) as session,
    ):
        result = run_agent(agent, task, provider, session)
    if result.failure:
        message = f"{agent.label} could not be run against the scripted model"
        raise Unmeasured(f"{message}: {result.failure.message}", "No tokens were spent on this.")
    return result
