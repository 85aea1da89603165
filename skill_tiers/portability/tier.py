"""Probe every agent, and build the portability report."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from skill_tiers import sandboxes
from skill_tiers.agents import Agent, resolve_agent
from skill_tiers.agents.probing import PROBE_TIMEOUT_SECONDS
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import Outcome, Unmeasured
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.listings import Listing
from skill_tiers.core.sandbox import SandboxProvider
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates, print_progress
from skill_tiers.portability.layout import apply_layout
from skill_tiers.portability.listing_probe import (
    InstalledSkills,
    ListingProbe,
    build_installed_skills,
)
from skill_tiers.portability.listing_results import ListingResult, SkillListingResults
from skill_tiers.portability.rules import agent_rule, skill_rule
from skill_tiers.settings import Settings
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

type ListingsBySkill = dict[Skill, ListingResult]


def measure_portability(catalog: Catalog, settings: Settings) -> Report:
    specs = dict.fromkeys(settings.agents or SHIPPED_AGENTS)
    agents = [resolve_agent(spec, settings, scripted=True) for spec in specs]
    skills, installs = catalog.selected, build_installed_skills(catalog)
    installs_by_agent = {
        agent.label: apply_layout(installs, catalog, agent.definition) for agent in agents
    }

    with closing(sandboxes.select_provider(settings)) as provider:
        unavailable = _install_agents(agents, provider)
        ready = [agent for agent in agents if agent.label not in unavailable]
        results = _probe_agents(ready, skills, installs_by_agent, provider, settings)
    errors = {label: error for label, error in results.items() if isinstance(error, Unmeasured)}
    measured = {
        label: listings
        for label, listings in results.items()
        if not isinstance(listings, Unmeasured)
    }
    unmeasured = unavailable | errors
    if not measured:
        raise next(iter(unmeasured.values()))

    findings = []
    for skill in skills:
        subject = SkillListingResults(
            skill, [listings[skill] for listings in measured.values()], catalog.is_bundled(skill)
        )
        findings += skill_rule.run(subject, settings.rule_config, skill.name)
    for listings in measured.values():
        findings += agent_rule.run(list(listings.values()), settings.rule_config)
    summary = f"{format_count(len(skills), 'skill')} on {format_count(len(measured), 'agent')}"
    summary += f" in {provider.name}"
    summary += "".join(f"; {label} not measured ({error})" for label, error in unmeasured.items())
    # A default agent that this machine cannot install does not change the outcome.
    is_incomplete = errors or (unavailable and (settings.agents or settings.strict))
    outcome = Outcome.ERRORED if is_incomplete else Outcome.PASSED
    return Report(
        tiers=[TierResult("portability", escape_surrogates(summary), outcome)],
        findings=findings,
        listings=[
            _build_listing_row(measured[agent.label][skill], agent, settings)
            for skill in skills
            for agent in agents
            if agent.label in measured
        ],
    )


def _install_agents(agents: Sequence[Agent], provider: SandboxProvider) -> dict[str, Unmeasured]:
    """Install each agent's package, and return the errors by agent label."""
    if not provider.guarantees:
        print_progress(f"The {provider.name} sandbox is not isolated.")
    unavailable = {}
    for agent in agents:
        try:
            provider.prepare(agent.package)
        except Unmeasured as error:
            unavailable[agent.label] = error
            print_progress(f"{agent.label}: {error.message}. {error.help}")
    return unavailable


def _probe_agents(
    agents: Sequence[Agent],
    skills: Sequence[Skill],
    installs_by_agent: dict[str, InstalledSkills],
    provider: SandboxProvider,
    settings: Settings,
) -> dict[str, ListingsBySkill | Unmeasured]:
    def probe_agent(agent: Agent) -> ListingsBySkill | Unmeasured:
        start_time = time.monotonic()
        try:
            listings = ListingProbe(
                agent, provider, settings.timeout or PROBE_TIMEOUT_SECONDS
            ).probe_skills(skills, installs_by_agent[agent.label])
        except Unmeasured as error:
            return error
        print_progress(
            f"Read the listing of {agent.label} in {time.monotonic() - start_time:.1f} s"
        )
        return listings

    # The provider closes first, so that on Ctrl-C no thread is waited for.
    with ThreadPoolExecutor(settings.jobs or os.process_cpu_count()) as pool, closing(provider):
        return dict(
            zip((agent.label for agent in agents), pool.map(probe_agent, agents), strict=True)
        )


def _build_listing_row(result: ListingResult, agent: Agent, settings: Settings) -> Listing:
    skill = result.skill
    return Listing(
        skill=escape_surrogates(skill.name),
        agent=agent.label,
        status=result.status,
        path=format_path(skill.folder, settings.root),
        version=agent.version,
        shown=len(result.shown) if result.status in ("whole", "cut") else 0,
        length=len(skill.description),
        expected=result.expected,
    )
