"""Look up what git ignores, with one git call for each repository."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skill_tiers.catalog import git
from skill_tiers.core.errors import UsageError


@dataclass
class IgnoreIndex:
    """Paths are strings here, since discovery looks up every directory entry."""

    _by_repository: dict[Path, frozenset[str] | None] = field(default_factory=dict)
    _by_directory: dict[Path, frozenset[str]] = field(default_factory=dict)

    def get_ignored_paths(self, repository: Path | None) -> frozenset[str]:
        """Return the ignored, untracked paths of `repository`, or none where git cannot tell."""
        return (self._query_repository(repository) if repository else None) or frozenset()

    def mark_all_tracked(self, repository: Path) -> None:
        """Record that nothing in `repository` is ignored, because it is the export of a commit."""
        self._by_repository[repository] = frozenset()

    def is_ignored(self, path: Path) -> bool:
        """Return whether the repository of `path` ignores it, or a directory above it."""
        ignored = self.get_ignored_paths(git.find_repository(path.parent))
        return _contains_any(ignored, (path, *path.parents))

    def is_ignored_within(self, path: Path, directory: Path, project: Path) -> bool:
        """Return whether `path` is ignored by a rule that does not ignore all of `directory`.

        Without a usable repository, the `.gitignore` files of `project` decide. If `directory` is
        itself ignored, as built or installed skills often are, only the files in it decide.
        """
        repository = git.find_repository(path.parent)
        ignored = self._query_repository(repository) if repository else None
        if ignored is None:
            ignored = self._match_ignore_files(repository or project)
        if _contains_any(ignored, (directory, *directory.parents)):
            if path.is_relative_to(directory):
                ignored = self._match_ignore_files(directory)
            else:
                ignored -= set(map(str, directory.parents))
        return _contains_any(ignored, (path, *path.parents))

    def _query_repository(self, repository: Path) -> frozenset[str] | None:
        if repository not in self._by_repository:
            try:
                paths = frozenset(map(str, git.list_ignored_paths(repository)))
            except UsageError:
                paths = None
            self._by_repository[repository] = paths
        return self._by_repository[repository]

    def _match_ignore_files(self, directory: Path) -> frozenset[str]:
        if directory not in self._by_directory:
            has_rules = any(".gitignore" in names for _, _, names in os.walk(directory))
            paths = git.match_ignore_files(directory) if has_rules else ()
            self._by_directory[directory] = frozenset(map(str, paths))
        return self._by_directory[directory]


def _contains_any(ignored: frozenset[str], paths: Sequence[Path]) -> bool:
    return bool(ignored) and not ignored.isdisjoint(map(str, paths))
