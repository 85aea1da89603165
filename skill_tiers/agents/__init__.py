"""Run one agent on one task, and derive from its model traffic what it listed, loaded and ran."""

from skill_tiers.agents.agent import Agent, resolve_agent
from skill_tiers.agents.errors import TrialFailure
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.probing import probe_listing, run_preflight_check
from skill_tiers.agents.run import run_agent
from skill_tiers.agents.run_result import AgentRunResult
from skill_tiers.agents.task import Task, find_unsupported_features
from skill_tiers.agents.traffic_analysis.listing import ListingEntry

__all__ = [
    "Agent",
    "AgentRunResult",
    "InstalledSkill",
    "ListingEntry",
    "Task",
    "TrialFailure",
    "find_unsupported_features",
    "probe_listing",
    "resolve_agent",
    "run_agent",
    "run_preflight_check",
]
