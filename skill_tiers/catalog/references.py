"""Collect the paths that a set of files links to, and the file names that their text holds."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from skill_tiers.catalog.file_kinds import CACHE_NAMES
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.documents.source_files import read_bytes

_UNREAD_DIRECTORIES = CACHE_NAMES | {".git", "node_modules", "site-packages"}
_SEPARATORS = b"\0\t\n\r !#$&()+,:;<=>?[]^`{|}~"
_NORMALIZE = bytes.maketrans(_SEPARATORS + b"\\'\"", b" " * len(_SEPARATORS) + b"///")
"""Quotes become slashes, so that `ROOT / "shared"` reads as a path and a prose word does not."""
_PATH_HINT = re.compile(rb"/|\.\w|^[A-Z]{4,}$")
_GLOB = re.compile(rb"/[^/* ]*+\*[^ ]*")


class References(NamedTuple):
    paths: set[Path]
    """The given paths, and the symlinks' targets that they lead to."""
    names: set[bytes]
    """Each component of each word that looks like a path."""
    last_names: set[bytes]
    """The last component before any glob: the file or directory that such a word stands for."""


def find_references(
    roots: Iterable[Path], repositories: Sequence[Path], excluded: Collection[Path]
) -> References:
    """Read the files under `roots`, except in `excluded`, and follow links within `repositories`.

    Names are not resolved: a path may start at the file, the skill or the project, or be built in
    code. A false match only selects one more skill.
    """
    paths, words = set(roots), set[bytes]()
    pending, visited = list(paths), set(excluded)
    while pending:
        if (path := pending.pop()) in visited or path.name in _UNREAD_DIRECTORIES:
            continue
        visited.add(path)
        try:
            if path.is_symlink():
                words |= _split_words(b"/" + os.fsencode(path.readlink()))
                paths.add(target := Path(os.path.realpath(path)))
                if any(map(target.is_relative_to, repositories)):
                    pending.append(target)
            elif path.is_dir():
                pending += path.iterdir()
            elif b"\0\0" not in (content := read_bytes(path)):
                words |= _split_words(content.replace(b"\0", b""))  # UTF-16 has single NULs.
        except OSError, InvalidFileError:
            continue  # The tier that needs this file reports it.
    text = b" ".join(filter(_PATH_HINT.search, words))
    names = text.replace(b"/", b" ").split()
    last_names = (word.rstrip(b"/.").rpartition(b"/")[2] for word in _GLOB.sub(b"", text).split())
    return References(paths, set(map(_trim_name, set(names))), set(map(_trim_name, last_names)))


def get_search_key(path: Path) -> bytes:
    """Return the entry of `References.names` that a text which names `path` has."""
    words = os.fsencode(path.name).translate(_NORMALIZE).replace(b"/", b" ").split()
    return _trim_name(words[-1]) if words else b""


def _trim_name(name: bytes) -> bytes:
    """Return `name` without Markdown emphasis and the full stop of a sentence."""
    return name.lstrip(b"*_").rstrip(b"*_.")


def _split_words(content: bytes) -> set[bytes]:
    words = set(content.translate(_NORMALIZE).split())
    escaped = b" ".join(word for word in words if b"%" in word)
    return words | set(unquote_to_bytes(escaped).translate(_NORMALIZE).split())
