"""Define the manifest of a `mutate` run, which is stored apart from the skill's iterations."""

from typing import ClassVar, Self

from msgspec import structs

from skill_tiers.core.report import SkillEntry
from skill_tiers.core.results.mutations import Mutation, MutationRun
from skill_tiers.store import layout
from skill_tiers.store.manifests import Manifest, StoredCase
from skill_tiers.store.redaction import SecretRedactor


class MutationManifest(Manifest, frozen=True, kw_only=True):
    """The mutants of one skill. `trial_keys` grows with each round of the search."""

    FILE_NAME: ClassVar[str] = "mutations.json"

    skill: SkillEntry
    plan_hash: str
    """The hash of the skill, cases, agents and repeats, which determine the search."""
    judges: tuple[str, ...]
    cases: dict[str, StoredCase]
    runs: tuple[MutationRun, ...]
    mutations: tuple[Mutation, ...]
    """Stored, not derived, so that a later release need not search as this one does."""

    @property
    def subject(self) -> str:
        return self.skill.name

    @property
    def directory_name(self) -> str:
        return f"{layout.make_directory_name(self.skill.name)}.mutate.runs"

    def can_replace(self, stored: Self) -> bool:
        return self.plan_hash == stored.plan_hash

    def redact_secrets(self) -> Self:
        redact = SecretRedactor().redact_struct
        return structs.replace(
            self,
            cases={case_id: redact(case) for case_id, case in self.cases.items()},
            runs=tuple(map(redact, self.runs)),
            mutations=tuple(map(redact, self.mutations)),
        )
