"""Rules for conflicts between skills that are installed together."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.lint.listing_budgets import LISTING_BUDGETS, ListingBudget
from skill_tiers.lint.registry import catalog_rule
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

_MIN_TYPO_NAME_CHARS = 10
"""Shorter names differ by one letter on purpose, like `docx` and `docs`."""
_MIN_TYPO_WORD_CHARS = 6
"""So do shorter words of a name, like `go-testing` and `ng-testing`."""


@catalog_rule("duplicate-name", Severity.ERROR, fold_from=5, scope="file")
def check_duplicate_name(catalog: Catalog) -> Iterator[Problem]:
    """Of two skills with one name, an agent shows only one, and which one depends on the agent.

    It is an error within one directory, a warning across directories, and a note across plugins,
    where Claude Code adds the plugin's name. Identical copies are not reported.
    """
    for skill, same_name_skills in _iter_skills_sharing_key(catalog, lambda skill: [skill.name]):
        if others := [
            other for other in same_name_skills if other.source.text != skill.source.text
        ]:
            severity = Severity.NOTE
            if any(other.folder.parent == skill.folder.parent for other in others):
                severity = Severity.ERROR
            elif any(
                _find_installation_root(catalog, other) == _find_installation_root(catalog, skill)
                for other in others
            ):
                severity = Severity.WARNING
            paths = [format_path(other.folder, catalog.settings.root) for other in others]
            message = f"{skill.name!r} is also the name of {format_list(paths, max_items=3)}"
            yield _build_name_problem(skill, message, "Rename one, or merge them.", severity, paths)


@catalog_rule("look-alike-name", Severity.WARNING, scope="file")
def check_look_alike_name(catalog: Catalog) -> Iterator[Problem]:
    """Names that differ by a hyphen, a plural or one letter are mixed up by people and models."""
    for skill, similar in _iter_skills_sharing_key(
        catalog, lambda skill: _build_name_variants(skill.name)
    ):
        names = {
            other.name
            for other in similar
            if other.name != skill.name
            and _find_installation_root(catalog, other) == _find_installation_root(catalog, skill)
        }
        if names:
            message = (
                f"{skill.name!r} looks like {format_list(map(repr, sorted(names)), max_items=3)}"
            )
            help_text = "Give one a name that says how it differs."
            yield _build_name_problem(skill, message, help_text, identifiers=names)


@catalog_rule("shadowed-by-built-in", Severity.WARNING)
def check_shadowed_by_built_in(catalog: Catalog) -> Iterator[Problem]:
    """An agent ships a skill of this name, and which of the two it uses depends on the agent.

    In a plugin this is a note, since Claude Code adds the plugin's name.
    """
    for skill in catalog.selected:
        if agents := [
            agent.title for agent in SHIPPED_AGENTS.values() if skill.name in agent.built_in_skills
        ]:
            yield _build_name_problem(
                skill,
                f"{skill.name!r} is also a built-in skill of {format_list(agents)}",
                "Choose a more specific name.",
                Severity.NOTE if catalog.plugins.find_plugin(skill.folder) else None,
            )


@catalog_rule("listing-budget", Severity.WARNING, fold_from=2, scope="catalog")
def check_listing_budget(catalog: Catalog) -> Iterator[Problem]:
    """Past its budget an agent cuts or omits descriptions, and then rarely chooses those skills.

    Claude Code's budget is 1% of the model's context window, less its built-in skills. It is a
    warning for its default model, and a note if only a smaller window is exceeded. Each plugin is
    counted by itself. `lint.listing_budget` replaces the agents' budgets.
    """
    budgets = list(LISTING_BUDGETS.values())
    if catalog.settings.lint.listing_budget:
        budgets = [ListingBudget("this project", catalog.settings.lint.listing_budget)]
    selected, root = set(catalog.selected), catalog.settings.root
    for members in _group_skills(
        catalog.skills, lambda skill: [_find_installation_root(catalog, skill)]
    ).values():
        listed = {skill.name: skill for skill in members if skill.model_invocable}.values()
        sizes = {budget: budget.measure_listing(listed) for budget in budgets}
        exceeded = [budget for budget in budgets if sizes[budget] > budget.max_chars]
        if exceeded and (checked := selected.intersection(members)):
            severity = exceeded[0].severity
            exceeded = [budget for budget in exceeded if budget.severity is severity]
            longest = max(
                checked,
                key=lambda skill: (skill.model_invocable, len(skill.description), skill.folder),
            )
            usages = (
                f"{each.owner} ({sizes[each]:,} of {each.max_chars:,} characters)"
                for each in exceeded
            )
            yield Problem(
                longest.locate("description"),
                f"listing {format_count(len(listed), 'skill')} exceeds the budget of "
                + format_list(usages),
                help="Shorten the longest descriptions, such as this one, or split the collection.",
                severity=severity,
                skill=longest.name,
                identifiers=(
                    format_path(_find_installation_root(catalog, longest) or root, root),
                    *(budget.owner for budget in exceeded),
                ),
            )


@catalog_rule("unsearchable-folder", Severity.ERROR)
def check_unsearchable_directory(catalog: Catalog) -> Iterator[Problem]:
    """A directory that cannot be listed may contain skills, which would pass unchecked."""
    for directory, cause in catalog.unlistable.items():
        if any(map(directory.is_relative_to, catalog.paths)):
            help_text = "Make it readable, or have git ignore it."
            yield Problem(
                Location(directory), f"this directory cannot be listed: {cause}", help_text
            )


def _build_name_problem(
    skill: Skill,
    message: str,
    help_text: str,
    severity: Severity | None = None,
    identifiers: Iterable[str] = (),
) -> Problem:
    """Return a problem located at the `name` field of `skill`."""
    return Problem(
        skill.locate("name"),
        message,
        help_text,
        severity,
        skill=skill.name,
        identifiers=tuple(sorted(identifiers)),
    )


type _KeyFunction = Callable[[Skill], Iterable[Hashable]]


def _group_skills(skills: Iterable[Skill], get_keys: _KeyFunction) -> dict[Hashable, list[Skill]]:
    """Map each key from `get_keys` to the skills that have it."""
    groups = defaultdict(list)
    for skill in skills:
        for key in get_keys(skill):
            groups[key].append(skill)
    return groups


def _iter_skills_sharing_key(
    catalog: Catalog, get_keys: _KeyFunction
) -> Iterator[tuple[Skill, list[Skill]]]:
    """Yield each selected skill with up to 20 others per key that it shares with them."""
    groups = _group_skills(catalog.skills, get_keys)
    for skill in catalog.selected:
        others = (*groups[key][:20] for key in get_keys(skill))
        if matches := [other for other in dict.fromkeys(others) if other is not skill]:
            yield skill, matches


def _build_name_variants(name: str) -> set[str]:
    """Return normalized forms of `name`. Names one typo apart share one, which avoids all pairs."""
    words = [word.removesuffix("s") for word in re.split(r"[\W_]+", name.casefold())]
    normalized = "".join(words)
    normalized = re.sub(r"(?<=[a-z])[01](?=[a-z])", lambda digit: "ol"[int(digit[0])], normalized)
    if not _MIN_TYPO_NAME_CHARS <= len(normalized) <= 64:
        return {normalized}
    word_lengths = [len(word) for word in words for _ in word]
    return {normalized} | {
        normalized[:n] + normalized[n + 1 :]
        for n, word_length in enumerate(word_lengths)
        if normalized[n].isalpha() and word_length >= _MIN_TYPO_WORD_CHARS
    }


def _find_installation_root(catalog: Catalog, skill: Skill) -> Path | None:
    """Return the plugin or agent directory whose skills are listed together with `skill`."""
    hidden_ancestors = (
        directory for directory in skill.folder.parents[:2] if directory.name.startswith(".")
    )
    plugin = catalog.plugins.find_plugin(skill.folder.parent)
    return plugin.root if plugin else next(hidden_ancestors, None)
