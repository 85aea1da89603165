"""Read and write the committed routing file.

It stores descriptions and prompts, not scores, so an edit changes only that skill's lines and a
change to the scorer does not invalidate it.
"""

from pathlib import Path

import msgspec

from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import write_atomically
from skill_tiers.documents import VersionedFormat
from skill_tiers.documents.source_files import MAX_FILE_BYTES
from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.ratchet import CatalogSnapshot, SkillSnapshot


class _SkillRecord(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    description: str
    invocable: bool = True
    positives: list[str] = []


class _RoutingFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    skills: dict[str, _SkillRecord]


_ROUTING_FORMAT = VersionedFormat(
    _RoutingFile,
    "Restore the file from git, or rewrite it with `trigger --record-routing`.",
    max_bytes=MAX_FILE_BYTES,
)


def write_routing_file(path: Path, snapshot: CatalogSnapshot) -> None:
    skills = {
        key: _SkillRecord(document.name, document.description, document.invocable, list(positives))
        for key, (document, positives) in sorted(snapshot.items())
    }
    text = msgspec.json.format(
        msgspec.json.encode(_RoutingFile(_ROUTING_FORMAT.version, skills)), indent=2
    )
    try:
        write_atomically(path, text + b"\n")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {str(error.strerror).lower()}") from None


def read_routing_file(path: Path) -> CatalogSnapshot:
    record = _ROUTING_FORMAT.read_file(path)
    skills = record.skills if record else {}
    return {
        key: SkillSnapshot(
            SkillDocument(entry.name, entry.description, entry.invocable),
            tuple(entry.positives),
        )
        for key, entry in skills.items()
    }
