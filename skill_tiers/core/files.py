"""Atomic file writes, and the display of paths in reports."""

import os
from pathlib import Path

from skill_tiers.core.text import escape_surrogates

TEMPORARY_SUFFIX = ".skill-tiers-tmp"


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Write `data` to `path` so that a crash leaves either the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(os.urandom(8).hex() + TEMPORARY_SUFFIX)
    try:
        temporary.write_bytes(data)
        if mode is not None:
            temporary.chmod(mode)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def create_output_directory(directory: Path) -> Path:
    """Create `directory` with a `.gitignore` of everything, unless it exists, and return it."""
    if not directory.is_dir():
        write_atomically(directory / ".gitignore", b"*\n")
    return directory


def format_path(path: Path, root: Path) -> str:
    """Return `path` with forward slashes, relative to `root` if it is under it."""
    text = "." if path == root else str(path).removeprefix(os.path.join(root, ""))
    return escape_surrogates(text.replace(os.sep, "/"))


def is_inside(path: Path | str, directory: Path) -> bool:
    """Return whether the normalized `path` is in `directory`. Faster than `is_relative_to`."""
    return f"{path}{os.sep}".startswith(f"{str(directory).removesuffix(os.sep)}{os.sep}")
