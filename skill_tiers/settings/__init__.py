"""The typed settings definition, from which the schema, flags, help and reference derive."""

from skill_tiers.settings.definition import RuleConfig, Settings
from skill_tiers.settings.loading import load_settings

__all__ = ["RuleConfig", "Settings", "load_settings"]
