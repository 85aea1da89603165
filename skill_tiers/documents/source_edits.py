"""Edit a user's UTF-8 file, preserving every byte outside the edits."""

import difflib
import errno
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location

BYTE_ORDER_MARK = "\ufeff"


class TextEdit(NamedTuple):
    """A replacement. Its offsets are in `Source.text`, which has no BOM or carriage returns."""

    start: int
    end: int
    replacement: str


class FileRewrite(NamedTuple):
    """The text of one file before and after an edit, with its own line endings and BOM."""

    path: Path
    before: str
    after: str

    def format_diff(self, name: str) -> Iterator[str]:
        """Yield the lines of a unified diff, with `name` as the file name."""
        old, new = self.before.split("\n"), self.after.split("\n")
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=1, lineterm="")
        return (line.removesuffix("\r") for line in lines)

    def apply(self) -> None:
        """Rewrite the file in place, which preserves its owner, mode and hard links.

        Raises `InvalidFileError` if its content is no longer `before`.
        """
        with self.path.open("r+b", buffering=0) as file:
            original, data = file.readall(), self.after.encode()
            if original != self.before.encode():
                message = f"{self.path.name} changed during the run, so it was not rewritten"
                raise InvalidFileError(Problem(Location(self.path), message, "Run it again."))
            # Grow the file first, so that a full disk fails before any byte is overwritten.
            if file.write(data[len(original) :]) < len(data) - len(original):
                file.truncate(len(original))
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)
            file.seek(0)
            file.write(data)
            file.truncate()


def apply_text_edits(raw_text: str, edits: Iterable[TextEdit]) -> str:
    """Return `raw_text`, which has the file's own line endings and BOM, after `edits`."""
    text = raw_text.removeprefix(BYTE_ORDER_MARK)
    prefix = raw_text[: len(raw_text) - len(text)]
    carriage_returns = [match.start() - n for n, match in enumerate(re.finditer("\r\n", text))]
    for start, end, replacement in sorted(edits, reverse=True):
        start, end = (offset + bisect_left(carriage_returns, offset) for offset in (start, end))
        old = text[start:end]
        if "\r\n" in old or (carriage_returns and "\n" not in old):
            replacement = replacement.replace("\n", "\r\n")
        text = text[:start] + replacement + text[end:]
    return prefix + text
