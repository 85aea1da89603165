"""Define trials. Each holds all that it needs, so that it can run on any machine."""

from msgspec import Struct

from skill_tiers.agents import Agent, AgentRunResult, InstalledSkill, Task
from skill_tiers.agents.placement import is_listed_on_demand
from skill_tiers.behavioral.rehearsal import CaseScript
from skill_tiers.core.case import Case, InputFile
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.results.trials import BASELINES, Stage
from skill_tiers.core.sandbox import Files
from skill_tiers.store.manifests import TrialKey

MAX_TRIALS = 200_000


class Trial(Struct, frozen=True, kw_only=True):
    """The unit that is planned, paid for, stored and reused."""

    key: TrialKey
    name: str
    """Names its recording. Unlike the id it survives an edit, so a replay can say what changed."""

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def model(self) -> str:
        """The `PROVIDER:NAME` that the trial calls."""
        raise NotImplementedError


class AgentTrial(Trial, frozen=True, kw_only=True):
    """One run of one agent on one task."""

    agent: Agent
    task: Task
    script: CaseScript

    @property
    def model(self) -> str:
        return self.agent.model

    def find_error(self, result: AgentRunResult) -> tuple[Stage, str] | None:
        """Return the stage and the reason if `result`, which has no failure, measures nothing."""
        raise NotImplementedError


class Rubric(Struct, frozen=True, kw_only=True):
    """How a case is graded. No part of it reaches the agent."""

    case: Case
    verifier_files: dict[tuple[InputFile, ...], Files]
    hash: str
    check_hashes: tuple[str, ...]
    """For each check of `case`, the hash of what decides its verdict."""


class Arm(Struct, frozen=True, kw_only=True):
    name: str
    subjects: tuple[InstalledSkill, ...]
    """What it installs: the skill, its old version, a library's skills, or nothing."""
    siblings: tuple[InstalledSkill, ...]
    skill: InstalledSkill | None
    """The subject that corresponds to the skill under test."""
    version: str
    """The hash of `subjects`."""
    hash: str
    """The hash of `subjects` and `siblings`."""


class GradedTrial(AgentTrial, frozen=True, kw_only=True):
    """A trial of a task case in one arm, which the runner grades with `rubric`."""

    arm: Arm
    rubric: Rubric
    under_test: InstalledSkill
    """The working tree's version, whether or not this arm installs it."""

    def find_error(self, result: AgentRunResult) -> tuple[Stage, str] | None:
        violation = self._find_arm_violation(result)
        return ("arm", violation) if violation else None

    def _find_arm_violation(self, result: AgentRunResult) -> str | None:
        """Return how the model's traffic contradicts the arm, or None if it does not."""
        arm, forced = self.arm, self.task.forced
        if forced and not result.is_loaded(forced):
            return f"the body of {forced} was never sent to the model, though it was to be loaded"
        expected = [arm.skill] if arm.skill else arm.subjects
        names = [
            skill.full_name
            for skill in expected
            if skill.model_invocable and not is_listed_on_demand(skill, self.agent.definition)
        ]
        if names and not forced and not any(map(result.is_listed, names)):
            alternatives = format_list(names, conjunction="or")
            return f"{self.agent.title} never listed {alternatives} to the model"
        if arm.name in BASELINES and (text := result.find_leaked_text(self.under_test, self.task)):
            excerpt = truncate_line(text)
            return f"the baseline was given text that only the skill under test holds: {excerpt}"
        return None


def validate_trial_count(trial_count: int) -> None:
    """Raise `UsageError` if a plan of `trial_count` trials is over `MAX_TRIALS`."""
    if trial_count > MAX_TRIALS:
        raise UsageError(
            f"the plan has {trial_count:,} trials, over the limit of {MAX_TRIALS:,} trials",
            "Lower --repeat, or run fewer skills at a time.",
        )
