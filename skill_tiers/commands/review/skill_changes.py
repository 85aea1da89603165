"""List the skills that were added, removed, renamed or edited, with their cost in tokens."""

from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.base_revision import BaseRevision
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import estimate_tokens
from skill_tiers.core.results.changes import SkillChange
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates


def list_skill_changes(catalog: Catalog, base: BaseRevision) -> list[SkillChange]:
    """Return a row for each named skill of `catalog` that differs from `base`, or is gone."""
    root = catalog.settings.root
    predecessors = {new: old for old, new in base.successors.items()}
    edited_directories = {
        next((parent for parent in path.parents if parent in catalog.skills_by_directory), None)
        for path in base.changed_paths
    }
    rows = []
    for skill in catalog.named:
        old = predecessors.get(skill)
        row = _build_row(skill.name, format_path(skill.folder, root), old, skill)
        if not old:
            rows.append(structs.replace(row, status="added"))
        elif (old.name, directory := base.to_working_path(old.folder)) != (
            skill.name,
            skill.folder,
        ):
            name, path = escape_surrogates(old.name), format_path(directory, root)
            rows.append(
                structs.replace(row, status="renamed", previous_name=name, previous_path=path)
            )
        elif directory in edited_directories or old.source.text != skill.source.text:
            rows.append(row)
    for old in base.removed_skills:
        row = _build_row(old.name, format_path(base.to_working_path(old.folder), root), old, None)
        rows.append(structs.replace(row, status="removed"))
    return sorted(rows, key=lambda row: (row.status == "edited", row.status, Path(row.path)))


def _build_row(name: str, path: str, old: Skill | None, new: Skill | None) -> SkillChange:
    (old_listing, old_load), (listing, load) = _estimate_tokens(old), _estimate_tokens(new)
    return SkillChange(
        skill=escape_surrogates(name),
        path=path,
        status="edited",
        listing_tokens=listing,
        listing_tokens_delta=listing - old_listing,
        load_tokens=load,
        load_tokens_delta=load - old_load,
    )


def _estimate_tokens(skill: Skill | None) -> tuple[int, int]:
    """Return the tokens of the listing entry of `skill` and of its body."""
    if not skill:
        return 0, 0
    listing = f"- {skill.name}: {skill.description}\n" if skill.model_invocable else ""
    return estimate_tokens(listing), estimate_tokens(skill.body)
