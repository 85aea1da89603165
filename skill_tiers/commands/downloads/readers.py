"""Read the files of an archive or of a remote commit into memory, within scan's archive limits."""

import os
from pathlib import Path
from typing import NamedTuple

from skill_tiers.catalog import git
from skill_tiers.commands.downloads import fetch
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.scan.files.archives import (
    MAX_MEMBERS,
    MAX_UNPACKED_BYTES,
    ArchiveError,
    ArchiveMember,
    ArchiveReader,
)

_UNPACK_HELP = "If you trust it, unpack or clone it yourself, and pass its directory."
_APPLE_DOUBLE_MAGIC = b"\x00\x05\x16\x07"


class RemoteCommit(NamedTuple):
    members: list[ArchiveMember]
    commit: str
    submodule_count: int


def read_archive(path: Path, label: str) -> list[ArchiveMember]:
    """Return the members of the zip file at `path`. Raises `UsageError`, which names `label`."""
    data = read_bytes(path)
    if not data.startswith(b"PK"):
        raise UsageError(f"{label} is not a zip archive", "A .skill file is a zip archive too.")
    try:
        return [
            member._replace(name=member.name.replace("\\", "/"))  # As Windows PowerShell writes.
            for member in ArchiveReader().iter_members(data, depth=0)
            if not (member.name.startswith("__MACOSX/") and member.data[:4] == _APPLE_DOUBLE_MAGIC)
        ]
    except ArchiveError as error:
        raise UsageError(f"{label} {error}", _UNPACK_HELP) from None


def read_repository(argument: str, label: str) -> RemoteCommit:
    """Fetch `argument`, which is `URL` or `URL#REF`, and return the files of that commit.

    The blobs are read with no checkout, so no attribute, filter, hook or submodule takes effect.
    """
    url, _, ref = argument.partition("#")
    with create_temp_directory() as temp_directory:
        repository = Path(temp_directory)
        try:
            commit = fetch.fetch_commit(url, ref or "HEAD", repository, MAX_UNPACKED_BYTES)
            entries = fetch.list_files(repository, commit, MAX_UNPACKED_BYTES)
        except UsageError as error:
            cause = truncate_line(error.message.replace(url, label), 300)
            raise UsageError(
                f"{label} cannot be fetched: {cause}",
                error.help or "Pass the URL that `git clone` takes. URL#REF names a branch or tag.",
            ) from None
        files = [entry for entry in entries if entry.mode != git.SUBMODULE_MODE]
        if len(files) > MAX_MEMBERS:
            message = f"{label} holds more than the limit of {MAX_MEMBERS:,} files"
            raise UsageError(message, _UNPACK_HELP)
        if sum(file.size for file in files) > MAX_UNPACKED_BYTES:
            message = f"{label} holds more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB"
            raise UsageError(message, _UNPACK_HELP)
        blobs = git.read_blobs(repository, (file.object_id for file in files))
        members = [
            ArchiveMember(file.name, link=os.fsdecode(blob))
            if file.mode == git.SYMLINK_MODE
            else ArchiveMember(file.name, blob, is_executable=file.mode == git.EXECUTABLE_MODE)
            for file, blob in zip(files, blobs, strict=True)
        ]
    return RemoteCommit(members, commit, len(entries) - len(files))
