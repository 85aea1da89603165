"""Key the rows of a report by skill path, since several skills can share a name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.core.files import format_path
from skill_tiers.core.report import Report, SkillEntry

_SECTIONS = (
    *("findings", "routing", "skill_routing", "neighbours", "scripts"),
    *("iterations", "trials", "comparisons", "activations", "iteration_comparisons"),
)


def assign_skill_paths(
    report: Report, skills: Sequence[SkillEntry] = (), catalog: Catalog | None = None
) -> Report:
    """Return `report` with `skill_path` set in each row whose skill can be determined.

    A row's skill name is looked up in `report.skills`, and then in `skills`. Among skills of one
    name, the row's file decides: as a test file in `catalog`, or by the directory that holds it.
    """
    paths_by_name = _group_paths_by_name(skills) | _group_paths_by_name(report.skills)
    shared_names = {name for name, paths in paths_by_name.items() if len(paths) > 1}
    owners_by_test_file = _index_test_files(catalog, shared_names) if catalog else {}

    def find_skill_path(row: Any) -> str:
        paths = paths_by_name.get(row.skill, [""])
        if len(paths) == 1:
            return paths[0]
        if not (file_path := getattr(row, "path", "")):
            return ""
        parents = (path for path in paths if PurePosixPath(file_path).is_relative_to(path))
        return owners_by_test_file.get(file_path) or max(parents, key=len, default="")

    sections = {
        section: [
            row if row.skill_path else structs.replace(row, skill_path=find_skill_path(row))
            for row in getattr(report, section)
        ]
        for section in _SECTIONS
    }
    return structs.replace(report, **sections)


def _group_paths_by_name(skills: Iterable[SkillEntry]) -> dict[str, list[str]]:
    paths_by_name = defaultdict(list)
    for skill in skills:
        paths_by_name[skill.name].append(skill.path)
    return dict(paths_by_name)


def _index_test_files(catalog: Catalog, skill_names: set[str]) -> dict[str, str]:
    """Map each test file of the selected skills named in `skill_names` to its skill's path."""
    root, tests = catalog.settings.root, catalog.tests
    return {
        format_path(path, root): format_path(skill.folder, root)
        for skill in catalog.selected
        if skill.name in skill_names
        for path in (*tests.list_eval_files(skill), *tests.list_scripts(skill))
    }
