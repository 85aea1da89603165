"""Outcomes of a run, and the exceptions that end a command early."""

from collections.abc import Iterable
from enum import StrEnum

from skill_tiers.core.findings import Problem


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INVALID = "invalid"
    ERRORED = "errored"

    @property
    def exit_code(self) -> int:
        return list(Outcome).index(self)

    @staticmethod
    def get_worst(outcomes: Iterable[Outcome]) -> Outcome:
        """Return the highest of `outcomes` in the order passed, failed, errored, invalid."""
        ranking = [Outcome.PASSED, Outcome.FAILED, Outcome.ERRORED, Outcome.INVALID]
        return max(outcomes, key=ranking.index, default=Outcome.PASSED)


class SkillTiersError(Exception):
    """An expected error, reported as a message and a help text instead of a traceback."""

    outcome: Outcome

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__(message, help)
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return self.message


class UsageError(SkillTiersError):
    """The user's flags, environment or files are invalid. The exit code is 2."""

    outcome = Outcome.INVALID


class InvalidFileError(UsageError):
    """One or more errors in the user's files, each with its location."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0].message, problems[0].help)
        self.args = self.problems = problems


class Unmeasured(SkillTiersError):  # noqa: N818 (sandbox plugins import this name)
    """A sandbox, a provider or a spending limit prevented a measurement. The exit code is 3."""

    outcome = Outcome.ERRORED
