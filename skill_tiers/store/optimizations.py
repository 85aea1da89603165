"""The manifest of an `optimize` run."""

from typing import ClassVar, Self

from msgspec import structs

from skill_tiers.core.report import SkillEntry
from skill_tiers.core.results.optimizations import Optimization
from skill_tiers.store import layout
from skill_tiers.store.manifests import Manifest
from skill_tiers.store.redaction import SecretRedactor


class OptimizationManifest(Manifest, frozen=True, kw_only=True):
    """`trial_keys` grows with each round. A key's `arm` is the name of its candidate."""

    FILE_NAME: ClassVar[str] = "optimization.json"

    skill: SkillEntry
    result: Optimization | None = None
    """None until the run has ended."""

    @property
    def subject(self) -> str:
        return f"the optimization of {self.skill.name}"

    @property
    def directory_name(self) -> str:
        """Apart from the skill's own iterations, so that no candidate is taken for the skill."""
        return f"{layout.make_directory_name(self.skill.name)}.optimize.runs"

    def can_replace(self, stored: Self) -> bool:
        """Return whether the agents are the same. A trial's directory depends only on its id."""
        return self.agent_models == stored.agent_models

    def redact_secrets(self) -> Self:
        result = self.result and SecretRedactor().redact_struct(self.result)
        return structs.replace(self, result=result)
