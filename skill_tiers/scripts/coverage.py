"""Which of a skill's bundled scripts the tests executed."""

import filecmp
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.file_kinds import (
    CACHE_NAMES,
    FIXTURE_DIRECTORIES,
    SCRIPT_SUFFIXES,
    TEST_DIRECTORIES,
    is_test_file_name,
)
from skill_tiers.core.skill import FileKind, Skill

_NON_SCRIPT_DIRECTORIES = frozenset(
    [
        *("assets", "templates", "template", "examples", "example", "references", "reference"),
        *("node_modules", "site-packages", "vendor", "venv"),
        *CACHE_NAMES,
        *FIXTURE_DIRECTORIES,
        *TEST_DIRECTORIES,
    ]
)
"""Code in these is read or copied by an agent, or belongs to a dependency or a test."""


class SkillCoverage(NamedTuple):
    skill: Skill
    tests_by_script: dict[Path, list[Path]]
    """For each bundled script, the test files that executed it."""
    has_passing_test: bool


def list_bundled_scripts(catalog: Catalog, skill: Skill) -> list[Path]:
    """Return the files of `skill` that an agent can run, without those of nested skills."""
    names = [PurePosixPath(f.name) for f in skill.files if f.kind in (FileKind.FILE, FileKind.LINK)]
    project = catalog.find_project(skill.folder)
    return [
        path
        for name in names
        if _is_script_location(name)
        and _is_script_file(path := skill.folder / name)
        and not any(
            skill.folder / each in catalog.skills_by_directory for each in name.parents[:-1]
        )
        and not catalog.ignores.is_ignored_within(path, skill.folder, project)
    ]


def match_executed_scripts(executed_files: Collection[Path], scripts: Iterable[Path]) -> set[Path]:
    """Return the `scripts` that are among `executed_files`, or that have an exact copy there."""
    resolved = {script: Path(os.path.realpath(script)) for script in scripts}
    copies = set(executed_files).difference(resolved.values())
    return {
        script
        for script, target in resolved.items()
        if target in executed_files or any(_is_copy(copy, target) for copy in copies)
    }


def _is_copy(path: Path, original: Path) -> bool:
    with suppress(OSError):
        return path.name == original.name and filecmp.cmp(path, original, shallow=False)
    return False


def _is_script_location(name: PurePosixPath) -> bool:
    is_hidden = any(part.startswith(".") for part in name.parts)
    is_test = is_test_file_name(name.name)
    directories = map(str.lower, name.parent.parts)
    return not (is_hidden or is_test) and _NON_SCRIPT_DIRECTORIES.isdisjoint(directories)


def _is_script_file(path: Path) -> bool:
    """Return whether `path` has a script's suffix or, with no suffix, a shebang."""
    if path.name in ("__init__.py", "noxfile.py") or path.name.endswith(".d.ts"):
        return False
    if path.suffix:
        return path.suffix.lower() in SCRIPT_SUFFIXES and os.path.isfile(path)
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            return file.read(2) == b"#!"
    return False
