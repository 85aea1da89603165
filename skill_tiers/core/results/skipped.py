"""The SKILL.md files that a run did not check."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from skill_tiers.core.formatting import format_count


class SkipReason(StrEnum):
    """The first five are the settings of those names."""

    EXCLUDE = "exclude"
    INCLUDE = "include"
    SKILLS = "skills"
    OUTPUT = "output"
    CHANGED = "unchanged"
    FIXTURE = "fixture"
    IGNORED = "git-ignored"
    DEPENDENCY = "dependency"
    UNSEARCHED = "unsearched"
    """The path is a skipped directory that is too large to search for SKILL.md files."""


class SkippedSkill(Struct, frozen=True):
    path: str
    reason: SkipReason


def format_skip_counts(skipped: Iterable[SkippedSkill]) -> str:
    """Return text such as `3 skills left out: 2 exclude, 1 fixture`, or "" if none was."""
    counts = Counter(each.reason for each in skipped)
    unsearched_count, parts = counts.pop(SkipReason.UNSEARCHED, 0), []
    if counts:
        reasons = ", ".join(f"{counts[each]:,} {each}" for each in SkipReason if counts[each])
        parts.append(f"{format_count(counts.total(), 'skill')} left out: {reasons}")
    if unsearched_count:
        directories = format_count(unsearched_count, "skipped directory", "skipped directories")
        parts.append(f"{directories} too large to search")
    return "; ".join(parts)
