"""Reads files and decodes them to `Source` objects."""

import codecs
import stat
from pathlib import Path

import webencodings

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location, Source

MAX_FILE_BYTES = 100_000_000
MAX_NESTING_DEPTH = 100


def read_source(path: Path, *, errors: str = "strict") -> Source:
    """Read and decode the file at `path`. Raises `InvalidFileError`."""
    return decode_source(path, read_bytes(path), errors=errors)


def read_bytes(path: Path, *, max_bytes: int | None = MAX_FILE_BYTES) -> bytes:
    """Return the content of a regular file of up to `max_bytes`, or raise `InvalidFileError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            cause, help = "it is not a regular file", "Replace it with a file, or remove it."
        elif max_bytes is not None and status.st_size > max_bytes:
            cause, help = f"it is over the limit of {max_bytes // 10**6} MB", "Split it."
        else:
            with open(path, "rb", buffering=0) as file:
                return file.readall()
    except OSError as error:
        cause, help = str(error.strerror).lower(), "Make it readable, or remove it."
    raise InvalidFileError(Problem(Location(path), f"{path.name} cannot be read: {cause}", help))


def decode_source(path: Path, data: bytes, *, errors: str = "strict") -> Source:
    """Decode `data` as UTF-8, or as UTF-16 after its byte order mark, and normalize newlines."""
    try:
        text, encoding = webencodings.decode(data, webencodings.UTF8, errors)
    except UnicodeDecodeError as error:
        lossy_source = decode_source(path, data, errors="replace")
        raise InvalidFileError(
            Problem(
                lossy_source.at(lossy_source.text.index("\ufffd"), 1),
                f"{path.name} is not UTF-8: byte 0x{error.object[error.start]:02X} is not valid",
                "Save the file as UTF-8.",
            )
        ) from None
    has_crlf = text.endswith("\r\n", 0, text.find("\n") + 1)
    if "\r" in text:
        text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    return Source(path, text, encoding.name, data.startswith(codecs.BOM_UTF8), has_crlf)
