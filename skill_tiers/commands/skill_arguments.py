"""Resolve the SKILL arguments of a command, each a path or a name."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import Catalog, load_catalog
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.core.skill import Skill
from skill_tiers.settings import Settings


def load_named_skills(command: str, settings: Settings) -> Catalog:
    """Return a catalog that selects the skills which the arguments of `command` name."""
    if not settings.arguments:
        raise UsageError(f"{command} needs a SKILL", "Pass a skill's name or directory.")
    skills: dict[Path, Skill] = {}
    for argument, path in zip(settings.arguments, settings.paths, strict=True):
        found: Sequence[Skill] = ()
        if "/" not in argument and not (path / "SKILL.md").exists():
            found = load_catalog(structs.replace(settings, paths=())).named
        matches = [skill for skill in found if argument in (skill.name, skill.folder.name)]
        if not matches and path.exists():
            found = load_catalog(structs.replace(settings, paths=(path,))).named
            matches = [skill for skill in found if skill.folder == path] or list(found)
        if not matches:
            suggestion = format_suggestion(argument, [skill.name for skill in found])
            help_text = suggestion or "`skill-tiers list` shows the skills."
            raise UsageError(f"there is no skill or path named {argument!r}", help_text)
        skills |= {skill.folder: skill for skill in matches}
    name, count = Counter(skill.name for skill in skills.values()).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} skills are named {name!r}", "Pass the directory of one.")
    paths = tuple(skill.source.path for skill in skills.values())
    return load_catalog(structs.replace(settings, paths=paths))


def load_single_skill(command: str, settings: Settings) -> tuple[Catalog, Skill]:
    """Return the one skill that the arguments of `command` name, after its catalog."""
    catalog = load_named_skills(command, settings)
    if len(catalog.named) > 1:
        names = format_list(skill.name for skill in catalog.named)
        raise UsageError(f"{command} takes one SKILL, not {names}", "Pass the name of one.")
    return catalog, catalog.named[0]
