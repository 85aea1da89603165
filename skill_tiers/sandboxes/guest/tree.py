"""Writes files into a directory, and reads the workspace back."""

from __future__ import annotations

import heapq
import os
import stat
from collections.abc import Iterator, Mapping

MAX_FILE_BYTES = 25_000_000
MAX_TOTAL_BYTES = 100_000_000
MAX_ENTRIES = 10_000
TIMESTAMP = 1_577_836_800
"""The mtime of every initial file, so that directory listings are reproducible."""

REGULAR_FILE, EXECUTABLE, EMPTY_DIRECTORY, OMITTED = (
    b"plain",
    b"executable",
    b"empty directory",
    b"omitted",
)
_DEPENDENCY_DIRECTORIES = {
    b".cache",
    b".git",
    b".venv",
    b"__pycache__",
    b"node_modules",
    b"target",
    b"venv",
}


def write_files(directory: bytes, files: Mapping[bytes, tuple[bytes, bool]]) -> None:
    """Write `files`, given as name: (content, executable), under `directory`."""
    os.makedirs(directory, exist_ok=True)
    for name, (content, executable) in files.items():
        path = os.path.join(directory, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
        os.chmod(path, 0o755 if executable else 0o644)
    for entry in {b"", *files, *(parent for name in files for parent in list_parents(name))}:
        os.utime(os.path.join(directory, entry), (TIMESTAMP, TIMESTAMP))


def list_parents(name: bytes) -> list[bytes]:
    """Return the parent paths of `name`: `a` and `a/b` for `a/b/c`."""
    parts = name.split(b"/")
    return [b"/".join(parts[:length]) for length in range(1, len(parts))]


def read_files(root: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield (path, kind, content) for each entry under `root`; an omitted one has a reason.

    Shallow files come first and dependency directories last, so the limits cut what matters least.
    """
    queue = [(False, 0, b"")]
    remaining_entries, remaining_bytes = MAX_ENTRIES, MAX_TOTAL_BYTES
    while queue:
        is_dependency, depth, name = heapq.heappop(queue)
        remaining_entries -= 1
        if remaining_entries < 0:
            yield name, OMITTED, b"past the limit of %d entries, like all after it" % MAX_ENTRIES
            return
        path = os.path.join(root, name) if name else root
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode):
                children = os.listdir(path)
                if name and not children:
                    yield name, EMPTY_DIRECTORY, b""
                for child in children:
                    entry = (
                        is_dependency or child in _DEPENDENCY_DIRECTORIES,
                        depth + 1,
                        os.path.join(name, child),
                    )
                    heapq.heappush(queue, entry)
            elif stat.S_ISREG(mode):
                content = _read_regular_file(path, remaining_bytes)
                remaining_bytes -= len(content)
                yield name, EXECUTABLE if mode & stat.S_IXUSR else REGULAR_FILE, content
            else:
                yield name, OMITTED, b"a link" if stat.S_ISLNK(mode) else b"a special file"
        except OSError as error:
            yield name or b".", OMITTED, (error.strerror or str(error)).encode()


def _read_regular_file(path: bytes, remaining_bytes: int) -> bytes:
    # A background process may have replaced the file with a symlink or a FIFO since lstat.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise OSError(f"over the limit of {MAX_FILE_BYTES // 10**6} MB for a file")
        if size > remaining_bytes:
            raise OSError(f"past the limit of {MAX_TOTAL_BYTES // 10**6} MB for all files")
        return file.read(size)
