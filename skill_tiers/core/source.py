"""Decoded text files, and locations in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from skill_tiers.core.secrets import redact_slice

MAX_EXCERPT_CHARS = 400
CONTEXT_LINES = 2


class Location(Struct, frozen=True):
    """A position in a file, with enough text to display it without the file."""

    path: Path
    line: int = 1
    column: int = 1
    excerpt: str = ""
    """The line itself or, of a very long one, the part around the column."""
    mark: tuple[int, int] = (0, 0)
    """The slice of `excerpt` to underline."""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


class _Line(NamedTuple):
    number: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Source:
    """The text of one file, with every line ending normalized to a line feed."""

    path: Path
    text: str
    encoding: str = "utf-8"
    has_bom: bool = False
    has_crlf: bool = False
    """Whether the first line ended in CRLF, before `text` was normalized."""
    _cursor: list[_Line] = field(default_factory=list, repr=False)
    """The last line located. Others are counted from it, so a large file needs no index."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the text as bytes: pickling a string caches a UTF-8 copy of it in memory."""
        return vars(self) | {"text": self.text.encode(errors="surrogatepass")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, text=state["text"].decode(errors="surrogatepass"))

    def at(self, offset: int, length: int = 0) -> Location:
        """Return the location of `text[offset:offset + length]`."""
        number, start, end = line = self._seek_line(offset)
        left = (
            start
            if end - start <= MAX_EXCERPT_CHARS
            else max(start, offset - MAX_EXCERPT_CHARS // 4)
        )
        right = min(end, left + MAX_EXCERPT_CHARS)
        return Location(
            self.path,
            line=number,
            column=offset - start + 1,
            excerpt=self._extract_excerpt(line, left),
            mark=(offset - left, min(offset + length, right) - left),
            before=self._get_context_lines(line, -1)[::-1],
            after=self._get_context_lines(line, +1),
        )

    def at_line(self, number: int, column: int = 1, length: int = 0) -> Location:
        """Return the location of a 1-based line `number` and `column`, clamped to the text."""
        current = self._cursor[0] if self._cursor else self._seek_line(0)
        distance = number - current.number
        for line in islice(self._iter_lines(current, 1 if distance > 0 else -1), abs(distance)):
            current = line
        return self.at(min(current.start + max(column, 1) - 1, current.end), length)

    def _seek_line(self, offset: int) -> _Line:
        line = self._cursor[0] if self._cursor else self._build_line(1, 0)
        if not line.start <= offset <= line.end:
            lines_forward, lines_backward = (
                self.text.count("\n", line.end, offset),
                self.text.count("\n", offset, line.start),
            )
            line = self._build_line(line.number + lines_forward - lines_backward, offset)
        self._cursor[:] = [line]
        return line

    def _build_line(self, number: int, offset: int) -> _Line:
        start, end = self.text.rfind("\n", 0, offset) + 1, self.text.find("\n", offset)
        return _Line(number, start, len(self.text) if end < 0 else end)

    def _iter_lines(self, line: _Line, step: int) -> Iterator[_Line]:
        while 0 <= (offset := line.end + 1 if step > 0 else line.start - 1) <= len(self.text):
            line = self._build_line(line.number + step, offset)
            yield line

    def _get_context_lines(self, line: _Line, step: int) -> tuple[str, ...]:
        adjacent_lines = islice(self._iter_lines(line, step), CONTEXT_LINES)
        return tuple([self._extract_excerpt(other, other.start) for other in adjacent_lines])

    def _extract_excerpt(self, line: _Line, left: int) -> str:
        """Return the excerpt of `line` from offset `left`.

        A long line is redacted before it is cut, since part of a secret is not recognizable.
        """
        if line.end - line.start <= MAX_EXCERPT_CHARS:
            return self.text[line.start : line.end]
        return redact_slice(self.text, left, min(line.end, left + MAX_EXCERPT_CHARS))
