"""The built-in agent definitions."""

from pathlib import Path

import msgspec.yaml

from skill_tiers.settings.agents import AgentDefinition

SHIPPED_AGENTS = msgspec.yaml.decode(
    Path(__file__).with_suffix(".yaml").read_bytes(), type=dict[str, AgentDefinition]
)
