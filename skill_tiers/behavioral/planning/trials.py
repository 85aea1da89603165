"""Build the graded trial of any case, agent, arm and repeat."""

from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from skill_tiers.agents import Agent, InstalledSkill, Task
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.planning.cases import PreparedCase
from skill_tiers.behavioral.rehearsal import build_case_script
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.trial import Arm, GradedTrial
from skill_tiers.store.manifests import TrialKey


@dataclass(frozen=True)
class GradedTrialBuilder:
    """Builds the trials of one skill. The same trial has the same id in every command."""

    under_test: InstalledSkill
    config: RunConfig

    def build_trial(
        self, prepared: PreparedCase, agent: Agent, arm: Arm, repeat: int, shard_number: int = 1
    ) -> GradedTrial:
        case, task = prepared.case, self._build_task(prepared, arm)
        position = self.under_test.name, case.id, arm.name, repeat
        inputs = prepared.stored.inputs_hash, arm.hash, task.forced, task.hosts, task.params
        key = TrialKey(
            case=case.id,
            agent=agent.label,
            arm=arm.name,
            repeat=repeat,
            id=compute_hash(position, inputs, self._agent_hashes[agent.label]),
            shard=shard_number,
        )
        return GradedTrial(
            key=key,
            name=f"{self.under_test.name}/{key.name}",
            agent=agent,
            task=task,
            script=build_case_script(case, self.under_test),
            arm=arm,
            rubric=prepared.rubric,
            under_test=self.under_test,
        )

    @cached_property
    def _agent_hashes(self) -> dict[str, str]:
        config = self.config
        return {
            each.label: compute_hash(config.get_trial_id_inputs(each)) for each in config.agents
        }

    def _build_task(self, prepared: PreparedCase, arm: Arm) -> Task:
        """Return the case's task with the skills of `arm`. `--mode` overrides the case's own."""
        forced = None
        if arm.skill:
            is_invocable = arm.skill.model_invocable and self.under_test.model_invocable
            if (self.config.behavioral.mode or prepared.case.mode) == "loaded" or not is_invocable:
                forced = arm.skill.full_name
        return structs.replace(prepared.task, skills=arm.subjects + arm.siblings, forced=forced)
