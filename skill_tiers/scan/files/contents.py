"""Read a file as text to scan, unpacking archives and reporting what cannot be reviewed."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.skill import FileKind, SkillFile
from skill_tiers.core.source import Source
from skill_tiers.documents.source_files import decode_source, read_bytes
from skill_tiers.scan.detections import Detection, DetectionKind
from skill_tiers.scan.files import archives, formats
from skill_tiers.scan.files.file_set import FileSet


class FileContent(NamedTuple):
    source: Source
    member: str = ""
    """Its name inside the archive at `source.path`."""
    is_binary: bool = False
    detection: Detection | None = None


def read_contents(file_set: FileSet, file: SkillFile) -> Iterator[FileContent]:
    """Yield the text of `file`, or of each of its members if it is an archive."""
    path, source = file_set.directory / file.name, file_set.entry_point
    entry_point = source if source and source.path == path else None
    if file.kind is FileKind.UNLISTABLE:
        yield _make_unscannable(
            path, "", DetectionKind.UNREADABLE_FILE, "is a directory that cannot be listed"
        )
    elif file.kind is FileKind.SPECIAL:
        yield _make_unscannable(
            path, "", DetectionKind.UNREADABLE_FILE, "is a pipe, socket or device, not a file"
        )
    elif file.kind is FileKind.LINK:
        if link_error := _get_link_error(file_set, path):
            is_alias = entry_point and entry_point.text and os.readlink(path).endswith(".md")
            is_scanned = is_alias or file.name in file_set.shared_links
            severity = Severity.WARNING if is_scanned else None
            yield _make_unscannable(path, "", DetectionKind.LINK_LEAVES_SKILL, link_error, severity)
        if entry_point:
            yield FileContent(entry_point)
    elif entry_point and entry_point.text and "\0" not in entry_point.text:
        yield FileContent(entry_point)
    else:
        try:
            data = read_bytes(path)
        except InvalidFileError as error:
            yield _make_unscannable(
                path, "", DetectionKind.UNREADABLE_FILE, error.message.removeprefix(f"{path.name} ")
            )
        else:
            yield from _classify_data(path, "", data, archives.ArchiveReader(), 0)


def _classify_data(
    path: Path, member: str, data: bytes, reader: archives.ArchiveReader, depth: int
) -> Iterator[FileContent]:
    """Yield the text of `data`, the texts of its members, or a detection for its format."""
    if formats.is_plain_text(data):
        yield FileContent(decode_source(path, data, errors="replace"), member)
    elif kind := formats.get_compiled_format(data):
        severity = Severity.NOTE if not member and _is_local_cache(path, data) else None
        yield _make_unscannable(path, member, DetectionKind.COMPILED_CODE, f"is {kind}", severity)
    elif member.endswith("vbaProject.bin"):
        yield _make_unscannable(path, member, DetectionKind.COMPILED_CODE, "holds Office macros")
    elif kind := formats.get_unsupported_archive_format(data):
        yield _make_unscannable(
            path, member, DetectionKind.LOCKED_ARCHIVE, f"is {kind}, which scan cannot open"
        )
    elif archives.is_archive(data):
        contents = _read_archive(path, member, data, reader, depth)
        yield from contents if member else _fold_compiled_members(contents)
        if (start := data.find(b"PK\x03\x04")) > 0 and data.startswith(b"#!"):
            yield FileContent(decode_source(path, data[:start], errors="replace"), member)
    elif formats.is_binary(data) and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        if not formats.is_media(data):
            message = "is binary data of an unknown format, so only its strings were scanned"
            yield _make_unscannable(
                path, member, DetectionKind.COMPILED_CODE, message, Severity.WARNING
            )
        yield FileContent(
            decode_source(path, formats.extract_strings(data)), member, is_binary=True
        )
    else:
        source = decode_source(path, data, errors="replace")
        if "\0" in source.text:  # A shell skips them, and so UTF-16 with no mark is read too.
            source = Source(path, source.text.replace("\0", "").replace("\r\n", "\n"))
        yield FileContent(source, member)


def _read_archive(
    path: Path, outer: str, data: bytes, reader: archives.ArchiveReader, depth: int
) -> Iterator[FileContent]:
    try:
        for name, content, link, _ in reader.iter_members(data, depth):
            member = f"{outer}/{name}" if outer else name
            target = posixpath.join(posixpath.dirname(name), link) if link else name
            if re.match(r"/|\.\.(?:/|$)|[A-Za-z]:", posixpath.normpath(target.replace("\\", "/"))):
                yield _make_unscannable(
                    path, member, DetectionKind.LINK_LEAVES_SKILL, "has a path outside its archive"
                )
            if content:
                yield from _classify_data(path, member, content, reader, depth + 1)
    except archives.ArchiveError as error:
        kind = (
            DetectionKind.LOCKED_ARCHIVE
            if isinstance(error, archives.EncryptedArchiveError)
            else DetectionKind.UNREADABLE_FILE
        )
        yield _make_unscannable(path, outer, kind, str(error))


def _fold_compiled_members(contents: Iterator[FileContent]) -> Iterator[FileContent]:
    """Yield `contents` with one error for all the compiled members, of which a JAR has many."""
    compiled = []
    for content in contents:
        found = content.detection
        if found and found.kind is DetectionKind.COMPILED_CODE and not found.severity:
            compiled.append((content, found))
        else:
            yield content
    if compiled:
        first, detection = compiled[0]
        if others := tuple(content.member for content, _ in compiled[1:]):
            message = f"{detection.message}, with {format_count(len(others), 'more compiled file')}"
            detection = detection._replace(message=message, identifiers=others)
        yield first._replace(detection=detection)


def _get_link_error(file_set: FileSet, link: Path) -> str | None:
    """Return why `link` is unsafe, or None if its target is scanned as part of the same set."""
    target = Path(os.path.realpath(link))
    if not target.is_relative_to(file_set.directory) or file_set.excluded & {
        target,
        *target.parents,
    }:
        return f"is a link that leaves the skill, to {os.readlink(link)}"
    return None if os.path.exists(link) else "is a broken or circular link"


def _is_local_cache(path: Path, data: bytes) -> bool:
    """Return whether `data` is the `__pycache__` bytecode of a source file beside it."""
    source = path.parent.parent / f"{path.name.partition('.')[0]}.py"
    if path.parent.name != "__pycache__" or not os.path.isfile(source):
        return False
    status = source.stat()
    return formats.is_cache_of(data, status.st_mtime, status.st_size)


def _make_unscannable(
    path: Path, member: str, kind: DetectionKind, message: str, severity: Severity | None = None
) -> FileContent:
    return FileContent(
        Source(path, ""), member, detection=Detection(kind, message, severity=severity)
    )


def read_text(file_set: FileSet, file: SkillFile) -> str:
    """Return all the scannable text of `file`."""
    return "\n".join(content.source.text for content in read_contents(file_set, file))
