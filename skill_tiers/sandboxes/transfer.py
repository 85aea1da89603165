"""Encodes and validates the files that enter and leave a sandbox."""

import re

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.sandbox import FileData, Files, Snapshot
from skill_tiers.core.text import escape_control_characters
from skill_tiers.sandboxes.guest import tree

MAX_PATH_BYTES = 500
MAX_SNAPSHOT_BYTES = tree.MAX_TOTAL_BYTES + tree.MAX_ENTRIES * 5000

_UNSAFE_NAME_PATTERN = re.compile("[\x00-\x1f\x7f\\\\\ud800-\udfff]|^[A-Za-z]:")


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8, which a sandbox uses whatever the host's locale is."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def validate_relative_path(path: str) -> str:
    """Return `path`, or raise `Unmeasured` if it could escape its directory."""
    if not _is_normalized_relative(path):
        raise Unmeasured(f"sandbox path {path!r} is not a normalized relative path")
    return path


def encode_files(files: Files) -> dict[bytes, tuple[bytes, bool]]:
    """Return `files` in the form that the guest's `write_files` takes."""
    return {
        encode_text(validate_relative_path(path)): (file.content, file.executable)
        for path, file in files.items()
    }


def decode_snapshot(fields: list[bytes]) -> Snapshot:
    """Build a snapshot from the guest's (name, kind, content) `fields`.

    Every path that it keeps is safe to join to a host directory and write.
    """
    if len(fields) > 3 * (tree.MAX_ENTRIES + 1):
        raise ValueError(f"the snapshot has more than {tree.MAX_ENTRIES} entries")
    entries = sorted(zip(fields[::3], fields[1::3], fields[2::3], strict=True))
    names = {name for name, _, _ in entries}
    files, omitted, empty_directories = {}, {}, []
    for name, kind, content in entries:
        path = name.decode(errors="surrogateescape")
        if kind == tree.OMITTED:
            reason = truncate_line(escape_control_characters(content.decode(errors="replace")))
        elif len(name) > MAX_PATH_BYTES or any(len(part) > 255 for part in name.split(b"/")):
            reason = "its path is too long"
        elif (
            _UNSAFE_NAME_PATTERN.search(path)
            or not _is_normalized_relative(path)
            or not names.isdisjoint(tree.list_parents(name))
        ):
            reason = "its name is not safe to write"
        elif kind == tree.EMPTY_DIRECTORY:
            empty_directories.append(path)
            continue
        else:
            files[path] = FileData(content, kind == tree.EXECUTABLE)
            continue
        omitted[escape_control_characters(path[:MAX_PATH_BYTES])] = reason
    return Snapshot(files, omitted, tuple(empty_directories))


def _is_normalized_relative(path: str) -> bool:
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))
