"""The unit that is scanned: a directory's files, which may import and refer to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skill_tiers.catalog.plugins import ComponentRole
from skill_tiers.core.document import Document
from skill_tiers.core.skill import Skill, SkillFile
from skill_tiers.core.source import Source


@dataclass(frozen=True, eq=False)
class FileSet:
    directory: Path
    """Absolute, with links resolved. File names are relative to it."""
    files: Sequence[SkillFile]
    test_paths: tuple[str, ...] = ()
    """The files and directories that hold tests and their fixtures."""
    excluded: frozenset[Path] = frozenset()
    """Directories such as .git, which are read only where another file names a file in them."""
    entry_point: Source | None = None
    """The document that the agent loads first, such as SKILL.md, already decoded."""
    frontmatter: Document | None = None
    """The parsed frontmatter of `entry_point`."""
    roles: Mapping[str, ComponentRole] = field(default_factory=dict)
    """The files that are components of a plugin, by name."""
    shared_links: frozenset[str] = frozenset()
    """The symlinks to files beside the skill, which are scanned in another set."""

    @classmethod
    def from_skill(
        cls, skill: Skill, files: Sequence[SkillFile], test_paths: tuple[str, ...] = ()
    ) -> FileSet:
        return cls(skill.folder, files, test_paths, skill.excluded, skill.source, skill.frontmatter)
