"""Find why an agent must not get a file or directory as a fixture."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skill_tiers.catalog.evals.context import EvalFileContext
from skill_tiers.catalog.file_kinds import is_dotenv_name
from skill_tiers.core.files import is_inside
from skill_tiers.core.skill import Skill

MAX_FIXTURE_FILE_COUNT = 10_000
MAX_FIXTURE_BYTES = 100_000_000


@dataclass(frozen=True)
class FixtureValidator:
    skill: Skill
    directory: Path
    """The directory of the eval file."""
    context: EvalFileContext

    def find_error(self, origin: Path) -> str | None:
        """Return why `origin` or a path in it cannot be a fixture, or None."""
        byte_count = 0
        for file_count, path in enumerate(_iter_tree(origin)):
            real_path = Path(os.path.realpath(path))
            if error := self._find_path_error(real_path, is_origin=path == origin):
                return f"is {error}" if path == origin else f"holds {path.name!r}, which is {error}"
            if path != origin and path.is_symlink() and real_path.is_dir():
                return f"holds {path.name!r}, which is a link to a directory"
            byte_count += real_path.stat().st_size
            if file_count > MAX_FIXTURE_FILE_COUNT or byte_count > MAX_FIXTURE_BYTES:
                limit = f"{MAX_FIXTURE_FILE_COUNT:,} files or {MAX_FIXTURE_BYTES // 10**6} MB"
                return f"is over the limit of {limit}"
        return None

    def _find_path_error(self, real_path: Path, *, is_origin: bool) -> str | None:
        """Return what `real_path` is if an agent must not get it, or None."""
        context = self.context
        if not any(
            is_inside(real_path, base)
            for base in (self.directory, self.skill.folder, context.project)
        ):
            return "outside the project"
        if real_path in context.real_eval_paths:
            return "an eval file, with the answers"
        if real_path == self.skill.source.path:
            return "the skill itself, and the baseline must not see that"
        is_stored_with_tests = (
            is_inside(real_path, self.directory) and self.directory != self.skill.folder
        )
        # Other dotenv files in a directory are left out when it is copied.
        is_dotenv = is_dotenv_name(real_path.name) if is_origin else real_path.name == ".env"
        is_private = is_dotenv or is_inside(real_path, context.project / ".git")
        if is_inside(real_path, context.settings.output) or (
            is_private and not is_stored_with_tests
        ):
            return "private to this checkout"
        if not os.path.isfile(real_path) and not os.path.isdir(real_path):
            return "not a regular file"
        return None if os.access(real_path, os.R_OK) else "not readable"


def _iter_tree(origin: Path) -> Iterator[Path]:
    yield origin
    for directory, directories, files in os.walk(origin):
        yield from (Path(directory, name) for name in (*files, *directories))
