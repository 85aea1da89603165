"""Pure functions from trial results to rates, deltas, gates and the early-stopping decision."""

from skill_tiers.behavioral.verdicts.case_config import build_case_gate_config
from skill_tiers.behavioral.verdicts.comparisons import SkillTrials, compare_skills
from skill_tiers.behavioral.verdicts.gates import REHEARSAL_VERDICT_KIND, REPLAY_VERDICT_KIND
from skill_tiers.behavioral.verdicts.stopping import MIN_REPEATS, should_stop_early

__all__ = [
    "MIN_REPEATS",
    "REHEARSAL_VERDICT_KIND",
    "REPLAY_VERDICT_KIND",
    "SkillTrials",
    "build_case_gate_config",
    "compare_skills",
    "should_stop_early",
]
