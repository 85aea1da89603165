"""The rule engine: declaration, selection, execution, suppression and baselines."""

from skill_tiers.rules.parallel import estimate_bytes, map_by_size
from skill_tiers.rules.rule import UNREADABLE_FILE, Rule, RuleGroup, build_finding

__all__ = ["UNREADABLE_FILE", "Rule", "RuleGroup", "build_finding", "estimate_bytes", "map_by_size"]
