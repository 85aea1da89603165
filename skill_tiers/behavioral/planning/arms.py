"""Build the arms of a skill: what each one installs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from skill_tiers.agents import InstalledSkill
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.planning.old_version import load_old_version
from skill_tiers.behavioral.planning.skills import load_installed_skill, load_library
from skill_tiers.behavioral.trial import Arm
from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.results.trials import OLD_SKILL, WITH_SKILL, WITHOUT_SKILL
from skill_tiers.core.skill import Skill
from skill_tiers.settings.behavioral import BehavioralSettings


@dataclass
class SkillCache:
    """Reads and hashes each skill and library of a run once."""

    catalog: Catalog
    _skills: dict[Skill, InstalledSkill] = field(default_factory=dict)
    _libraries: dict[str, tuple[InstalledSkill, ...]] = field(default_factory=dict)
    _hashes: dict[int, str] = field(default_factory=dict)

    def get_skill(self, skill: Skill) -> InstalledSkill:
        if skill not in self._skills:
            self._skills[skill] = load_installed_skill(self.catalog, skill)
        return self._skills[skill]

    def get_hash(self, skill: InstalledSkill) -> str:
        """Return the hash of `skill`, which must come from `get_skill` so its `id` stays valid."""
        if id(skill) not in self._hashes:
            self._hashes[id(skill)] = compute_hash(skill)
        return self._hashes[id(skill)]

    def get_library(self, name: str) -> tuple[InstalledSkill, ...]:
        if name not in self._libraries:
            self._libraries[name] = load_library(name, self.catalog.settings)
        return self._libraries[name]

    def list_siblings(self, skill: Skill, names: Collection[str] = ()) -> list[InstalledSkill]:
        """Return the catalog's other skills, or those with `names`.

        Any that would show `skill` to a baseline is left out.
        """
        others = {
            other.name: other
            for other in self.catalog.skills
            if other.name != skill.name
            and (not names or other.name in names)
            and not other.parse_error
            and not skill.folder.is_relative_to(other.folder)
            and not other.folder.is_relative_to(skill.folder)
        }
        return list(map(self.get_skill, others.values()))


@dataclass
class ArmBuilder:
    """Builds the arms of one skill."""

    cache: SkillCache
    skill: Skill
    settings: BehavioralSettings
    is_baseline_only: bool = False
    baseline_commit: str = ""
    """Set once an `old_skill` arm has been built."""
    _library_arms: dict[str, Arm] = field(default_factory=dict)

    def list_arms(self, case: Case) -> list[Arm]:
        """Return the arms of `case`: with the skill, then the baseline, then libraries."""
        arms = [self.with_skill]
        if self.is_baseline_only or (case.baseline and not self.settings.no_baseline):
            arms.append(self._baseline)
        library_names = dict.fromkeys(case.libraries + self.settings.library_arms)
        library_arms = list(map(self._get_library_arm, library_names))
        if namespace := _get_required_namespace(case, library_arms):
            arms = [self._move_into_plugin(arm, namespace) for arm in arms]
        if not library_arms and (required := self._list_required_siblings(case)):
            arms = [self._add_siblings(arm, required) for arm in arms]
        return arms[1:] if self.is_baseline_only else arms + library_arms

    @cached_property
    def with_skill(self) -> Arm:
        return self.build_arm(WITH_SKILL, (self.under_test,), self.under_test)

    @property
    def under_test(self) -> InstalledSkill:
        return self.cache.get_skill(self.skill)

    def build_arm(
        self, name: str, subjects: tuple[InstalledSkill, ...], skill: InstalledSkill | None
    ) -> Arm:
        """Return an arm that installs `subjects`, of which `skill` is the one under test."""
        subject_names = {subject.name for subject in subjects}
        others = self.cache.list_siblings(self.skill) if self.settings.siblings else []
        siblings = tuple(other for other in others if other.name not in subject_names)
        version = compute_hash(subjects) if subjects else ""
        return Arm(
            name=name,
            subjects=subjects,
            siblings=siblings,
            skill=skill,
            version=version,
            hash=compute_hash(version, *map(self.cache.get_hash, siblings)),
        )

    @cached_property
    def _baseline(self) -> Arm:
        if (ref := self.settings.baseline) == "none":
            return self.build_arm(WITHOUT_SKILL, (), None)
        self.baseline_commit, old = load_old_version(self.cache.catalog, self.skill, ref)
        return self.build_arm(OLD_SKILL, (old,), old)

    def _get_library_arm(self, name: str) -> Arm:
        if name not in self._library_arms:
            skills = self.cache.get_library(name)
            same_name = next((skill for skill in skills if skill.name == self.skill.name), None)
            self._library_arms[name] = self.build_arm(name, skills, same_name)
        return self._library_arms[name]

    def _list_required_siblings(self, case: Case) -> list[InstalledSkill]:
        """Return the other skills that a check of `case` needs loaded, and so installed."""
        checks = (check for check in case.checks if check.kind == "skill_loaded")
        names = {check.args.get("skill", self.skill.name) for check in checks} - {self.skill.name}
        return self.cache.list_siblings(self.skill, names) if names else []

    def _add_siblings(self, arm: Arm, skills: Sequence[InstalledSkill]) -> Arm:
        installed_names = {skill.name for skill in arm.subjects + arm.siblings}
        siblings = (*arm.siblings, *(each for each in skills if each.name not in installed_names))
        arm_hash = compute_hash(arm.version, *map(self.cache.get_hash, siblings))
        return structs.replace(arm, siblings=siblings, hash=arm_hash)

    def _move_into_plugin(self, arm: Arm, namespace: str) -> Arm:
        if arm.skill is None:
            return arm
        skill = structs.replace(arm.skill, namespace=namespace)
        return self.build_arm(arm.name, (skill,), skill)


def _get_required_namespace(case: Case, library_arms: Sequence[Arm]) -> str:
    """Return the library plugin's namespace if a check of `case` requires one, or else "".

    Such a check could never pass on a skill that is installed as a plain directory.
    """
    if not any(c.kind == "skill_loaded" and c.args.get("namespace_required") for c in case.checks):
        return ""
    return next((s.namespace for arm in library_arms for s in arm.subjects if s.namespace), "")
