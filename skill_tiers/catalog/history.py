"""Load skills as they were at a git commit."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from skill_tiers.catalog import git
from skill_tiers.catalog.discovery import is_skill_file
from skill_tiers.catalog.frontmatter import parse_skill, read_skill
from skill_tiers.core.errors import UsageError
from skill_tiers.core.skill import Skill
from skill_tiers.documents import decode_source
lazy from skill_tiers.core.temp_directories import create_temp_directory


def require_repository(path: Path) -> Path:
    """Return the repository of `path`, or raise `UsageError` if it has none."""
    if repository := git.find_repository(path):
        return repository
    raise UsageError(f"{path} is not in a git repository, so it has no earlier version")


def load_skills_at_commit(
    repository: Path, commit: str, paths: Collection[Path] | None = None
) -> list[Skill]:
    """Parse each SKILL.md of `commit`, or only those among `paths`.

    The skills have their paths in the working tree, so their `files` are not the commit's.
    """
    object_ids = {
        path: entry.object_id
        for path, entry in git.list_tree(repository, commit).items()
        if is_skill_file(path.name) and entry.mode != git.SYMLINK_MODE
        if paths is None or path in paths
    }
    blobs = git.read_blobs(repository, object_ids.values())
    return [
        parse_skill(decode_source(path, blob, errors="replace"))
        for path, blob in zip(object_ids, blobs, strict=True)
    ]


@contextmanager
def check_out_skills(skills: Iterable[Skill], commit: str) -> Iterator[dict[Skill, Skill]]:
    """Export `skills` at `commit` to a temporary directory, and map each to its exported copy.

    A skill that `commit` does not have gets no entry.
    """
    by_repository: dict[Path, list[Skill]] = {}
    for skill in skills:
        by_repository.setdefault(require_repository(skill.folder), []).append(skill)
    with create_temp_directory() as temp_directory:
        copies = {}
        for index, (repository, members) in enumerate(by_repository.items()):
            destination = Path(temp_directory, str(index), repository.name).resolve()
            _export_paths(repository, commit, {skill.folder for skill in members}, destination)
            for skill in members:
                path = destination / skill.source.path.relative_to(repository)
                if path.is_file():
                    copies[skill] = read_skill(path)
        yield copies


def export_commit(
    repository: Path, commit: str, destination: Path, changed_paths: Collection[Path]
) -> None:
    """Write all of `commit` to `destination`, copying the files not among `changed_paths`.

    Those copies have the line endings, LFS content and sparseness of the working tree, so they
    give the same findings. No filter runs.
    """
    if destination.resolve() != destination or destination.is_file():
        return  # A submodule, where the commit of its superproject has a symlink or a file.
    (destination / ".git").mkdir(parents=True, exist_ok=True)
    entries, prefix_length, directories = {}, len(str(repository)), set()
    for path, entry in git.list_tree(repository, commit).items():
        if entry.mode == git.SYMLINK_MODE or path in changed_paths:
            entries[path] = entry
            continue
        copy = f"{destination}{str(path)[prefix_length:]}"
        if (directory := os.path.dirname(copy)) not in directories:
            os.makedirs(directory, exist_ok=True)
            directories.add(directory)
        with suppress(FileNotFoundError):
            try:
                shutil.copy(path, copy)
            except PermissionError:
                entries[path] = entry
    _create_symlinks(_write_entries(repository, entries, destination))


def _export_paths(repository: Path, commit: str, paths: set[Path], destination: Path) -> None:
    """Write `paths` of `commit` to `destination`, with the targets of the symlinks in them."""
    (destination / ".git").mkdir(parents=True)  # Marks how far a symlink may lead.
    remaining, symlinks = git.list_tree(repository, commit), dict[Path, str]()
    while entries := {
        path: remaining.pop(path)
        for path in list(remaining)
        if paths and not paths.isdisjoint((path, *path.parents))
    }:
        found = _write_entries(repository, entries, destination)
        symlinks |= found
        paths = {
            Path(os.path.normpath(repository / link.parent.relative_to(destination) / target))
            for link, target in found.items()
        }
    _create_symlinks(symlinks)


def _write_entries(
    repository: Path, entries: Mapping[Path, git.TreeEntry], destination: Path
) -> dict[Path, str]:
    """Write the files among `entries` to `destination`. Return each symlink's path and target."""
    symlinks = {}
    blobs = git.read_blobs(repository, (entry.object_id for entry in entries.values()))
    for (path, entry), blob in zip(entries.items(), blobs, strict=True):
        copy = destination / path.relative_to(repository)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == git.SYMLINK_MODE:
            symlinks[copy] = os.fsdecode(blob)
        else:
            copy.write_bytes(blob)
            copy.chmod(0o755 if entry.mode == git.EXECUTABLE_MODE else 0o644)
    return symlinks


def _create_symlinks(targets: Mapping[Path, str]) -> None:
    """Create the symlinks in `targets`. Call it last, so that no file is written through one."""
    for path, target in targets.items():
        path.symlink_to(target)
