"""Keep in each iteration a copy of the skill that it ran, for `compare`."""

import hashlib
from pathlib import Path

from msgspec import Struct

from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.core.text import escape_surrogates
from skill_tiers.documents import decode_source
from skill_tiers.store.records import Record, read_record, write_record
from skill_tiers.store.redaction import redact_text

MAX_TEXT_BYTES = 200_000

_COPY_FILE = "skill.json"


class StoredFile(Struct, frozen=True):
    hash: str
    executable: bool
    text: str | None
    """With recognised secrets redacted. None if the file is binary or over `MAX_TEXT_BYTES`."""


class SkillCopy(Record, frozen=True, kw_only=True):
    files: dict[str, StoredFile]


def build_skill_copy(files: Files) -> SkillCopy:
    """Return a redacted copy of `files`."""
    return SkillCopy(
        files={
            redact_text(escape_surrogates(name)): _build_stored_file(file)
            for name, file in files.items()
        }
    )


def save_skill_copy(iteration_path: Path, copy: SkillCopy) -> None:
    write_record(iteration_path / _COPY_FILE, copy)


def load_skill_copy(iteration_path: Path) -> SkillCopy | None:
    """Return the iteration's copy, or None if it has none, as in release 0.1.0."""
    return read_record(iteration_path / _COPY_FILE, SkillCopy)


def _build_stored_file(file: FileData) -> StoredFile:
    text = None
    if len(file.content) <= MAX_TEXT_BYTES:
        text = decode_source(Path(), file.content, errors="replace").text
        text = None if "\0" in text else redact_text(text)
    # The hash of a text would let a short redacted secret be guessed.
    hashed = file.content if text is None else text.encode()
    return StoredFile(hashlib.sha256(hashed).hexdigest(), file.executable, text)
