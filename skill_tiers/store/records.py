"""Define the stored records of a trial, and read and write any record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from skill_tiers.core.files import write_atomically
from skill_tiers.core.findings import Problem
from skill_tiers.core.results.listings import ListingStatus
from skill_tiers.core.results.trials import Stage, Versions
from skill_tiers.core.sandbox import Files, Snapshot
from skill_tiers.core.source import Location
from skill_tiers.core.transcript import Transcript, Usage
from skill_tiers.core.verdict import Verdict
from skill_tiers.documents.versioned_json import CorruptFileError, Migration, VersionedFormat

_RECOVERY_HELP = "Restore the file, or remove its directory."
_VERSION_1_MISMATCH_TEXT = "a request differs from the recording"
"""Version 1 records have no `is_replay_mismatch`, only this text in their error."""


class Record(Struct, frozen=True, kw_only=True):
    version: int = 1
    MIGRATIONS: ClassVar[Mapping[int, Migration]] = {}
    """A subclass whose format changes overrides both; see `VersionedFormat.migrations`."""


def _migrate_execution(data: dict[str, Any]) -> dict[str, Any]:
    return data | {"is_replay_mismatch": _VERSION_1_MISMATCH_TEXT in data.get("error", "")}


def _migrate_grading(data: dict[str, Any]) -> dict[str, Any]:
    errors = (verdict["evidence"] for verdict in data["verdicts"] if verdict["status"] == "errored")
    return data | {"is_replay_mismatch": any(_VERSION_1_MISMATCH_TEXT in each for each in errors)}


class Execution(Record, frozen=True, kw_only=True):
    """What an agent did in one trial. It does not depend on the case's checks."""

    version: int = 2
    MIGRATIONS: ClassVar[Mapping[int, Migration]] = {1: _migrate_execution}

    id: str
    ended: float
    transcript: Transcript
    skill_loaded: bool
    versions: Versions
    model_url: str = ""
    """The base URL of the agent's model. Version 1 has it only in the manifest."""
    error: str = ""
    stage: Stage = ""
    is_replay_mismatch: bool = False
    """Whether `error` is that a request differed from the recording."""
    log: str = ""
    built_ins_loaded: tuple[str, ...] = ()
    incomplete_listings: dict[str, ListingStatus] = {}
    """By name, the installed skills that the model was not shown in full."""
    produced: tuple[str, ...] = ()
    """The workspace's files that are new or changed."""
    outputs: tuple[str, ...] = ()
    """The names of their copies in `outputs/`."""
    left_out: dict[str, str] = {}
    empty_directories: tuple[str, ...] = field(default=(), name="empty_folders")
    reused: bool = False
    is_transcript_redacted: bool = False
    redacted_files: tuple[str, ...] = ()

    @property
    def is_redacted(self) -> bool:
        """Whether the stored trial differs from the original in anything that a check can read."""
        return self.is_transcript_redacted or bool(self.redacted_files)


class TrialArtifacts(Struct, frozen=True):
    execution: Execution
    workspace: Files

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.workspace, self.execution.left_out, self.execution.empty_directories)


class Grading(Record, frozen=True, kw_only=True):
    """The verdicts of one rubric on one trial."""

    version: int = 2
    MIGRATIONS: ClassVar[Mapping[int, Migration]] = {1: _migrate_grading}

    rubric_hash: str = field(name="rubric")
    verdicts: tuple[Verdict, ...]
    check_hashes: tuple[str, ...] = ()
    """The hash of each verdict's check. Version 1 has none."""
    usage: Usage = Usage()
    judge_url: str = ""
    """The judges' base URLs, joined by spaces. Version 1 has it only in the manifest."""
    is_replay_mismatch: bool = False
    """Whether a request to the judge differed from the recording."""


def write_record(path: Path, record: Record) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(record)))


def read_record[R: Record](path: Path, record_type: type[R]) -> R | None:
    """Return the record at `path`, migrated to the current version, or None if it is absent."""
    return VersionedFormat(record_type, _RECOVERY_HELP, record_type.MIGRATIONS).read_file(path)


def make_corrupt_file_error(path: Path, cause: object) -> CorruptFileError:
    return CorruptFileError(Problem(Location(path), f"{path} is corrupt: {cause}", _RECOVERY_HELP))
