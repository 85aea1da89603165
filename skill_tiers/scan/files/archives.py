"""Unpack unencrypted archives in memory, within size, count and depth limits."""

import io
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple
lazy import tarfile
lazy import zipfile
lazy from compression import bz2, gzip, lzma, zstd

MAX_UNPACKED_BYTES = 100_000_000
MAX_MEMBERS = 5_000
MAX_ARCHIVE_DEPTH = 3
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": lambda file: gzip.open(file),
    b"BZh": lambda file: bz2.open(file),
    b"\xfd7z": lambda file: lzma.open(file),
    b"\x28\xb5\x2f": lambda file: zstd.open(file),
}


class ArchiveMember(NamedTuple):
    name: str
    data: bytes = b""
    link: str | None = None
    is_executable: bool = False


class ArchiveError(Exception):
    """An archive cannot be read. The message is a predicate that follows the file's name."""


class EncryptedArchiveError(ArchiveError):
    """An archive needs a password."""


def is_archive(data: bytes) -> bool:
    return (
        _is_zip(data) or _is_tar(data) or (data[:3] in _DECOMPRESSORS and not data[:64].isascii())
    )


def _is_zip(data: bytes) -> bool:
    """Test the end of `data` too, because a zip can be appended to an image or a script."""
    return data.startswith(b"PK\x03\x04") or (
        b"PK\x05\x06" in data[-65_557:] and b"PK\x01\x02" in data
    )


def _is_tar(data: bytes) -> bool:
    return data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]


@dataclass
class ArchiveReader:
    """Reads one archive and those nested in it, which share its limits."""

    remaining_bytes: int = MAX_UNPACKED_BYTES
    remaining_members: int = MAX_MEMBERS

    def iter_members(self, data: bytes, depth: int) -> Iterator[ArchiveMember]:
        """Yield the members of `data`, which is nested in `depth` other archives."""
        if depth >= MAX_ARCHIVE_DEPTH:
            raise ArchiveError(
                f"is past the limit of {MAX_ARCHIVE_DEPTH} archives inside each other"
            )
        try:
            if open_compressed := _DECOMPRESSORS.get(data[:3]):
                with open_compressed(io.BytesIO(data)) as stream:
                    data = self._read_stream(stream)
                if not _is_tar(data):
                    yield ArchiveMember("its content", data)
                    return
                self.remaining_bytes += len(data)  # Its members are counted instead.
            yield from (
                self._iter_tar_members(data) if _is_tar(data) else self._iter_zip_members(data)
            )
        except ArchiveError:
            raise
        except Exception as error:  # Each format has errors of its own, with no common base.
            raise ArchiveError(f"is an archive that cannot be opened ({error})") from None

    def _iter_zip_members(self, data: bytes) -> Iterator[ArchiveMember]:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for entry in archive.infolist():
                if entry.flag_bits & 1:
                    raise EncryptedArchiveError("is an archive locked with a password")
                with archive.open(entry) as stream:
                    content = self._read_stream(stream)
                if stat.S_ISLNK(entry.external_attr >> 16):
                    yield ArchiveMember(entry.filename, link=content.decode(errors="replace"))
                else:
                    is_executable = bool(entry.external_attr >> 16 & stat.S_IXUSR)
                    yield ArchiveMember(entry.filename, content, is_executable=is_executable)

    def _iter_tar_members(self, data: bytes) -> Iterator[ArchiveMember]:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", ignore_zeros=True) as archive:
            for entry in archive:
                content = self._read_stream(
                    (entry.isfile() and archive.extractfile(entry)) or io.BytesIO()
                )
                yield ArchiveMember(
                    entry.name, content, entry.linkname or None, bool(entry.mode & stat.S_IXUSR)
                )

    def _read_stream(self, stream: IO[bytes]) -> bytes:
        content = stream.read(self.remaining_bytes + 1)
        self.remaining_bytes -= len(content)
        self.remaining_members -= 1
        if self.remaining_bytes < 0:
            raise ArchiveError(
                f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB"
            )
        if self.remaining_members < 0:
            raise ArchiveError(f"holds more than the limit of {MAX_MEMBERS:,} files")
        return content
