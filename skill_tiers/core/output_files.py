"""Decide which files may be overwritten: only our own, and none behind a link out of the project.

A path that the user passes as a flag is their choice. Every other path is a default or comes from
the project's config, and the project may be a stranger's.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import format_path, write_atomically

DEFAULT_OUTPUT_DIRECTORY = ".skill-tiers"
SIGNATURE_BYTES = 2048
"""How many leading bytes of a file identify it as ours."""

# Files that earlier releases wrote must keep matching.
_REPORT_SIGNATURES = {
    "json": r'\{\s*"version":\s*\d+,\s*"outcome":\s*"\w+",\s*"tiers":',
    "jsonl": r'\{"event":"start","version":\d+\}',
    "junit": r'<\?xml[^>]*>\s*<testsuites name="skill-tiers"',
    "html": r"<!doctype html>.*· skill-tiers</title>",
    "markdown": r"## \S+ skill-tiers: (?:passed|failed|invalid|errored|not applicable)",
    "sarif": r'\{\s*"\$schema":[^{]*\{\s*"tool":\s*\{\s*"driver":\s*\{\s*"name":\s*"skill-tiers"',
}
_SCHEMA_SIGNATURE = (
    r'\{\s*"\$schema": "[^"]*",\s*'
    r'(?:"title": "(?:skill-tiers\.yaml|evals\.json|A trigger file)"'
    r'|"\$ref": "#/\$defs/Report".*"#/\$defs/Outcome")'
)
_PACKAGE_COMMENT_PREFIX = b"Written by skill-tiers package: "
_RECORD_SIGNATURE = r'\{\s*"version":\s*\d+,\s*"skills":\s*\{'


def is_report_content(content: bytes) -> bool:
    """Return whether `content` starts like one of our reports, in any file format."""
    return any(_matches_signature(content, pattern) for pattern in _REPORT_SIGNATURES.values())


def format_package_comment(skill_name: str) -> bytes:
    """Return the zip comment that marks a package of `skill_name` as ours. It ends the file."""
    return _PACKAGE_COMMENT_PREFIX + skill_name.encode(errors="replace")


def is_package_file(path: Path, skill_name: str) -> bool:
    """Return whether `path` is a regular file that `package` wrote for `skill_name`."""
    if path.is_symlink() or not path.is_file():
        return False
    comment = format_package_comment(skill_name)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(comment), 0))
        return file.read() == comment and _read_signature(path).startswith(b"PK")


def is_in_project(path: Path, root: Path) -> bool:
    """Return whether `path`, with links resolved, is under `root` and not in a `.git` directory."""
    real_path, real_root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not real_path.is_relative_to(real_root):
        return False
    return ".git" not in map(str.lower, real_path.relative_to(real_root).parts)


def is_replaceable(path: Path) -> bool:
    """Return whether writing `path` loses nothing but our own output.

    Anything in the default output directory is ours, so that a corrupt report can be replaced.
    """
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    parent = Path(os.path.realpath(path.parent))
    if DEFAULT_OUTPUT_DIRECTORY in (parent.name, parent.parent.name):
        return True
    content = _read_signature(path)
    is_ours = (_matches_signature(content, p) for p in (_SCHEMA_SIGNATURE, _RECORD_SIGNATURE))
    return not content or is_report_content(content) or any(is_ours)


def _validate_directory_links(directory: Path, root: Path) -> None:
    """Raise `UsageError` if `directory` is named under `root` but a link leads it elsewhere."""
    if not directory.is_relative_to(root) or is_in_project(directory, root):
        return
    parents = (path for path in (directory, *directory.parents) if root in path.parents)
    if link := next(filter(Path.is_symlink, parents), None):
        raise _make_link_error(link, root, "the project")


def validate_output_file(path: Path, root: Path) -> None:
    """Raise `UsageError` if writing `path` would leave the project or replace a user's file."""
    _validate_directory_links(path.parent, root)
    if not is_replaceable(path):
        raise UsageError(
            f"refusing to overwrite {format_path(path, root)}: skill-tiers did not write it",
            "Move it, or choose another location for the output, such as with --output.",
        )


def validate_project_file(path: Path, root: Path) -> None:
    """Raise `UsageError` if creating `path` would write outside the project."""
    _validate_directory_links(path.parent, root)
    if not os.path.lexists(path) and not is_in_project(path, root):
        raise UsageError(
            f"refusing to create {path}: it is outside the project",
            "Run the command in the project that holds that directory.",
        )


def validate_output_tree(directory: Path, root: Path) -> None:
    """Raise `UsageError` if `directory` is under `root` and is or holds an outward link."""
    _validate_directory_links(directory, root)
    if directory.is_relative_to(root) and directory.is_dir():
        for link in _iter_links(directory):
            if not is_in_project(link, directory):
                raise _make_link_error(link, root, "the output directory")


def write_output_file(path: Path, content: bytes, root: Path) -> None:
    """Write `content` to `path` atomically, unless `validate_output_file` refuses the path."""
    validate_output_file(path, root)
    write_atomically(path, content)


def _read_signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)


def _matches_signature(content: bytes, pattern: str) -> bool:
    return bool(re.match(rf"(?s)\s*{pattern}".encode(), content[:SIGNATURE_BYTES]))


def _iter_links(directory: Path) -> Iterator[Path]:
    """Yield the links under `directory`, except in hidden directories, where nothing is written."""
    pending = [str(directory)]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_symlink():
                    yield Path(entry.path)
                elif entry.is_dir() and not entry.name.startswith("."):
                    pending.append(entry.path)


def _make_link_error(link: Path, root: Path, boundary: str) -> UsageError:
    return UsageError(
        f"refusing to write through {format_path(link, root)}: "
        f"it is a link to {os.readlink(link)}, outside {boundary}",
        "Remove the link. To keep results elsewhere, pass that directory as --output.",
    )
