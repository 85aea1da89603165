"""The interface of a grader function, and the registry of graders."""

from collections.abc import Callable
from typing import NamedTuple

from skill_tiers.core.check_kinds import CHECK_DEFINITIONS
from skill_tiers.core.registry import PluginRegistry


class CheckResult(NamedTuple):
    passed: bool
    evidence: str

    def negate(self) -> CheckResult:
        """Return the opposite result with the same evidence."""
        return CheckResult(not self.passed, self.evidence)


class MissingArtifactError(Exception):
    """The file that a check reads does not exist, so the check fails."""


type Grader = Callable[..., object]
"""Takes the `Work`, then the check's arguments by keyword. Raises if it cannot decide."""

CHECKS: PluginRegistry[Grader] = PluginRegistry(
    "check",
    {
        name: f"skill_tiers.checks.kinds.{kind.grader}"
        for name, kind in CHECK_DEFINITIONS.items()
        if kind.is_builtin_function
    },
)
"""The graders that need only the `Work`: built-in kinds, and the project's Python checks."""
