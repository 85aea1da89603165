"""The loader for every JSON file that skill-tiers writes and reads back in a later run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location, Source
from skill_tiers.documents.source_files import decode_source, read_bytes
lazy from skill_tiers.documents.json_document import parse_json
lazy from skill_tiers.documents.validation import validate_document

MAX_SCHEMA_VALIDATION_CHARS = 2_000_000
"""In a larger corrupt file only the first error is reported, because jsonschema is slow."""

type Migration = Callable[[dict[str, Any]], dict[str, Any]]


class CorruptFileError(InvalidFileError):
    """A stored file is not valid JSON, or does not match its format."""


class UnsupportedVersionError(InvalidFileError):
    """A stored file was written by a newer release. It is not corrupt and must be kept."""


class _VersionHeader(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]


@dataclass(frozen=True)
class VersionedFormat[Record]:
    """A JSON file format whose top-level object has an integer `version`."""

    record_type: type[Record]
    recovery_help: str
    """Tells the user what to do about a corrupt file."""
    migrations: Mapping[int, Migration] = field(default_factory=dict)
    """Maps each old version N, from 1 up, to the function that converts its JSON to N + 1."""
    max_bytes: int | None = None
    """Set it for a file that is committed to a repository, and so is untrusted."""

    @property
    def version(self) -> int:
        """The current version, which is the one to write."""
        return len(self.migrations) + 1

    def read_file(self, path: Path) -> Record | None:
        """Return the record at `path`, migrated to the current version, or None if it is absent.

        Raises `UnsupportedVersionError`, `CorruptFileError`, or `InvalidFileError` if the file
        cannot be read.
        """
        if not os.path.lexists(path):
            return None
        content = read_bytes(path, max_bytes=self.max_bytes)
        try:
            return self._decode_record(decode_source(path, content))
        except UnsupportedVersionError:
            raise
        except InvalidFileError as error:
            problems = (
                Problem(
                    problem.location,
                    f"{path} is corrupt: {problem.message}",
                    f"{problem.help} {self.recovery_help}".strip(),
                )
                for problem in error.problems
            )
            raise CorruptFileError(*problems) from None

    def _decode_record(self, source: Source) -> Record:
        version = _decode_json(source, _VersionHeader).version
        if version > self.version:
            message = (
                f"{source.path} has format version {version}, "
                f"but this release reads up to version {self.version}"
            )
            problem = Problem(Location(source.path), message, "Upgrade skill-tiers.")
            raise UnsupportedVersionError(problem)
        if version == self.version:
            return _decode_json(source, self.record_type)
        data = _decode_json(source, dict[str, Any])
        try:
            for old_version in range(version, self.version):
                data = self.migrations[old_version](data) | {"version": old_version + 1}
            return msgspec.convert(data, self.record_type, str_keys=True)
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError) as error:
            message = f"it does not match format version {version} ({error})"
            raise InvalidFileError(Problem(Location(source.path), message)) from None


def _decode_json[Value](source: Source, value_type: type[Value]) -> Value:
    """Decode `source` as `value_type`, or raise `InvalidFileError` with each error's location."""
    try:
        return msgspec.json.decode(source.text, type=value_type)
    except (msgspec.DecodeError, RecursionError) as error:
        problems = []
        if len(source.text) <= MAX_SCHEMA_VALIDATION_CHARS:
            problems = validate_document(parse_json(source), msgspec.json.schema(value_type))
        raise InvalidFileError(*problems or [Problem(Location(source.path), str(error))]) from None
