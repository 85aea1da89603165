"""Install a catalog for one agent, and read how the agent lists each skill."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from skill_tiers.agents import (
    Agent,
    InstalledSkill,
    ListingEntry,
    probe_listing,
    run_preflight_check,
)
from skill_tiers.catalog import Catalog
from skill_tiers.catalog.codex_metadata import (
    CODEX_METADATA_PATH,
    is_hidden_from_codex,
    read_codex_metadata,
)
from skill_tiers.catalog.shipping import collect_shipped_files
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.sandbox import SandboxProvider
from skill_tiers.core.skill import Skill
from skill_tiers.portability.listing_results import ListingResult

MAX_RECHECKED_SKILLS = 12
"""When more descriptions are incomplete at once, the listing budget is taken as the cause."""

type InstalledSkills = dict[Skill, InstalledSkill]


def build_installed_skills(catalog: Catalog) -> InstalledSkills:
    """Return each skill with those of its shipped files that agents read to list it.

    A skill that cannot be read is left out, or raises `InvalidFileError` if it is selected.
    """
    installs, problems = {}, list[Problem]()
    for skill in catalog.skills:
        try:
            shipped = collect_shipped_files(
                catalog, skill, only=(skill.source.path.name, CODEX_METADATA_PATH)
            )
        except InvalidFileError as error:
            problems += error.problems if skill in catalog.selected else ()
        else:
            installs[skill] = InstalledSkill.from_skill(skill, shipped.files)
    if problems:
        raise InvalidFileError(*problems)
    return installs


@dataclass(frozen=True)
class ListingProbe:
    agent: Agent
    provider: SandboxProvider
    timeout: float

    def probe_skills(
        self, selected: Sequence[Skill], installs: InstalledSkills
    ) -> dict[Skill, ListingResult]:
        """Return the listing result of each `selected` skill, with all of `installs` installed.

        Skills share the agent's listing budget, so the others affect the result.
        """
        requested = [skill for skill in selected if skill in installs]
        results_by_skill: dict[Skill, ListingResult] = {}
        while pending := [skill for skill in requested if skill not in results_by_skill]:
            batch = dict(_iter_uniquely_named([*pending, *installs], installs))
            batch_results = self._run_probe(batch)
            batch_results |= self._retry_dropped(batch_results, batch, set(pending))
            suspects = [
                result
                for result in batch_results.values()
                if result.exceeds_listing_budget and result.listed and not result.has_ellipsis
            ]
            if len(suspects) <= MAX_RECHECKED_SKILLS:
                rechecked = self._recheck_budget(suspects, batch)
                batch_results |= {result.skill: result for result in rechecked}
            results_by_content = {
                _get_content_key(skill, installs[skill]): result
                for skill, result in batch_results.items()
            }
            for skill in pending:  # Repositories often keep a copy for each agent.
                if result := results_by_content.get(_get_content_key(skill, installs[skill])):
                    results_by_skill[skill] = replace(result, skill=skill)
        if not any(
            result.listed or result.exceeds_listing_budget for result in results_by_skill.values()
        ):
            run_preflight_check(
                self.agent, self.provider, self.timeout
            )  # It may list no skill at all.
        return results_by_skill

    def _run_probe(self, installs: InstalledSkills) -> dict[Skill, ListingResult]:
        symlinks = [
            f"{install.folder}/{skill.source.path.name}"
            for skill, install in installs.items()
            if skill.source.path.is_symlink()
        ]
        listing = probe_listing(
            self.agent, list(installs.values()), self.provider, self.timeout, symlinks=symlinks
        )
        results = {}
        for skill, install in installs.items():
            entry = listing[install.name]
            results[skill] = ListingResult(
                skill,
                self.agent.label,
                self.agent.definition,
                entry.status,
                entry.shown,
                entry.listed,
                exceeds_listing_budget=len(installs) > 1 and self._is_over_budget(skill, entry),
                is_hidden=self._is_hidden(skill),
                has_ellipsis=entry.has_ellipsis,
                install_path=install.folder,
            )
        return results

    def _is_over_budget(self, skill: Skill, entry: ListingEntry) -> bool:
        definition = self.agent.definition
        if entry.status == "cut":
            return len(skill.description) <= (definition.description_limit or 0)
        is_bare = entry.status == "name-only" and not entry.shown
        return is_bare and bool(skill.description) and definition.lists_descriptions

    def _is_hidden(self, skill: Skill) -> bool:
        if not skill.model_invocable or any(map(skill.fields.get, self.agent.definition.hidden_by)):
            return True
        try:
            return is_hidden_from_codex(read_codex_metadata(skill))
        except InvalidFileError:
            return False

    def _recheck_budget(
        self, suspects: list[ListingResult], installs: InstalledSkills
    ) -> Iterator[ListingResult]:
        """Yield the `suspects` that are listed no better alone, as not over the budget.

        An agent that misparses a description also shows only a part of it, or none.
        """
        pending = [suspects] if suspects else []
        while pending:
            group = pending.pop()
            retried = self._run_probe({result.skill: installs[result.skill] for result in group})
            unchanged = [
                each for each in group if len(retried[each.skill].shown) <= len(each.shown)
            ]
            if len(group) == 1:
                yield from (replace(result, exceeds_listing_budget=False) for result in unchanged)
            else:
                middle = len(unchanged) // 2
                pending += filter(None, [unchanged[:middle], unchanged[middle:]])

    def _retry_dropped(
        self,
        batch_results: dict[Skill, ListingResult],
        installs: InstalledSkills,
        requested: set[Skill],
    ) -> dict[Skill, ListingResult]:
        """Probe dropped skills without the others, and return those that are then listed."""
        over_budget: dict[Skill, ListingResult] = {}
        dropped = [
            skill
            for skill, result in batch_results.items()
            if skill in requested and result.status == "dropped" and not result.expected
        ]
        # A skill inside another skill's directory is hidden by it, not by the budget.
        paths = {PurePosixPath(install.folder) for install in installs.values()}
        dropped = [
            skill
            for skill in dropped
            if paths.isdisjoint(PurePosixPath(installs[skill].folder).parents)
        ]
        while 0 < len(dropped) < len(installs):
            installs = {skill: installs[skill] for skill in dropped}
            retried = self._run_probe(installs)
            dropped = [skill for skill in installs if not retried[skill].listed]
            for skill in installs.keys() - dropped:
                over_budget[skill] = replace(batch_results[skill], exceeds_listing_budget=True)
        return over_budget


def _iter_uniquely_named(
    skills: Sequence[Skill], installs: InstalledSkills
) -> Iterator[tuple[Skill, InstalledSkill]]:
    used_names: set[str] = set()
    for skill in skills:
        if used_names.isdisjoint(names := (skill.name, skill.folder.name)):
            used_names.update(names)
            yield skill, installs[skill]


def _get_content_key(skill: Skill, install: InstalledSkill) -> tuple[object, ...]:
    return install.folder, skill.source.path.is_symlink(), *install.files.items()
