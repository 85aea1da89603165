"""A skill: a directory with a SKILL.md."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.source import Location, Source

MAX_FILES = 100_000
MAX_NAME_CHARS = 255
"""The limit for a directory's name. A skill's name is repeated in every finding."""


class FileKind(Enum):
    FILE = auto()
    LINK = auto()
    SPECIAL = auto()
    """A pipe, socket or device. Opening one may hang."""
    UNLISTABLE = auto()
    """A directory that could not be listed."""


class SkillFile(NamedTuple):
    name: str
    """The path within the skill, with forward slashes."""
    kind: FileKind


@dataclass(frozen=True, eq=False)
class Skill:
    folder: Path
    """Absolute, with links resolved."""
    source: Source
    """SKILL.md; its text is empty if it could not be read."""
    frontmatter: Document | None = None
    body_offset: int = 0
    parse_error: Problem | None = None
    """Why SKILL.md or its frontmatter could not be read."""
    unquoted: tuple[str, ...] = ()
    """Keys whose values only lenient agents can read, because they need quotes."""
    excluded: frozenset[Path] = frozenset()
    """Directories inside that belong to the checkout, not the skill, such as .git."""

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.frontmatter.data if self.frontmatter else {}

    @cached_property
    def name(self) -> str:
        """The declared name, or else the directory's."""
        return self.text_field("name")[:MAX_NAME_CHARS] or self.folder.name

    @property
    def description(self) -> str:
        return self.text_field("description")

    @cached_property
    def masked_description(self) -> str:
        return redact_secrets(self.description)

    @property
    def body(self) -> str:
        return self.source.text[self.body_offset :]

    @property
    def model_invocable(self) -> bool:
        return self.fields.get("disable-model-invocation") not in (True, "true")

    def text_field(self, key: str) -> str:
        """Return the stripped frontmatter value of `key`, or "" if it is not a string."""
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) else ""

    def locate(self, *keys: str | int) -> Location:
        """Return the location of the frontmatter value at `keys`, or else the top of SKILL.md."""
        if self.frontmatter and keys and keys[0] in self.fields:
            return self.frontmatter.locate(*keys)
        return self.source.at(0)

    def find_sibling_target(self, link: Path) -> Path | None:
        """Return the target of the symlink `link` if it lies beside this skill, as others do.

        Wherever the skill is installed, such a link cannot leave the directory of skills.
        """
        collection, text = self.folder.parent, link.readlink()
        target = Path(os.path.realpath(link))
        depth = len(link.parent.parts) - len(collection.parts)
        if text.is_absolute() or text.parts.count("..") > depth or not target.exists():
            return None
        parts = target.parts[len(collection.parts) :] if collection in target.parents else ()
        is_sibling = parts and parts[0] != self.folder.name
        return target if is_sibling and not any(part[0] == "." for part in parts) else None

    @cached_property
    def files(self) -> tuple[SkillFile, ...]:
        """Everything inside, hidden and vendored files too. Symlinks are listed, not followed."""
        files = list(islice(self._iter_files(), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            message = f"{self.name} holds more than the limit of {MAX_FILES:,} files"
            help = "Move data and installed packages out of it, or leave it out with --exclude."
            raise InvalidFileError(Problem(Location(self.source.path), message, help))
        return tuple(sorted(files, key=lambda file: file.name))

    def _iter_files(self) -> Iterator[SkillFile]:
        excluded = {str(path) for path in self.excluded}
        pending = [(str(self.folder), "")]
        while pending:
            directory, prefix = pending.pop()
            try:
                with os.scandir(directory) as iterator:
                    entries = [entry for entry in iterator if entry.path not in excluded]
            except OSError:
                yield SkillFile(prefix.rstrip("/"), FileKind.UNLISTABLE)
                continue
            for entry in entries:
                if entry.is_symlink():
                    yield SkillFile(prefix + entry.name, FileKind.LINK)
                elif entry.is_dir():
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
                else:
                    kind = FileKind.FILE if entry.is_file() else FileKind.SPECIAL
                    yield SkillFile(prefix + entry.name, kind)
