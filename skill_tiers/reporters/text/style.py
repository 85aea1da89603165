"""Terminal colors and table layout. All text is sanitized here."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from skill_tiers.core.text import sanitize_terminal_line, strip_ansi_colors


@dataclass(frozen=True)
class TerminalStyle:
    use_color: bool = False
    verbose: bool = False

    @classmethod
    def from_stream(cls, stream: TextIO, *, verbose: bool = False) -> TerminalStyle:
        """Return the style for `stream`, honoring NO_COLOR and FORCE_COLOR."""
        supports_color = stream.isatty() or bool(os.environ.get("FORCE_COLOR"))
        return cls(supports_color and not os.environ.get("NO_COLOR"), verbose)

    def plain(self, text: object) -> str:
        """Return `text` as one line that neither a terminal nor a CI runner will interpret."""
        return sanitize_terminal_line(str(text), is_fragment=True).replace("\t", " ")

    def bold(self, text: object) -> str:
        return self._apply_sgr(text, 1)

    def dim(self, text: object) -> str:
        return self._apply_sgr(text, 2)

    def red(self, text: object) -> str:
        return self._apply_sgr(text, 31)

    def green(self, text: object) -> str:
        return self._apply_sgr(text, 32)

    def yellow(self, text: object) -> str:
        return self._apply_sgr(text, 33)

    def cyan(self, text: object) -> str:
        return self._apply_sgr(text, 36)

    def color_diff_line(self, line: str) -> str:
        return {"+": self.green, "-": self.red, "@": self.cyan}.get(line[:1], self.plain)(line)

    def render_table(self, rows: Iterable[Sequence[str]], indent: str = "  ") -> Iterator[str]:
        """Yield `rows` with aligned columns. The cells must already be sanitized."""
        cells = [list(row) for row in rows]
        columns = range(max(map(len, cells), default=0))
        widths = [max(get_display_width(row[n]) for row in cells if n < len(row)) for n in columns]
        for row in cells:
            padded = (
                cell + " " * (widths[n] - get_display_width(cell)) for n, cell in enumerate(row)
            )
            yield (indent + "  ".join(padded)).rstrip()

    def _apply_sgr(self, text: object, code: int) -> str:
        """Return sanitized `text`, wrapped in the ANSI attribute `code` if color is on."""
        return f"\x1b[{code}m{self.plain(text)}\x1b[0m" if self.use_color else self.plain(text)


def get_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    text = strip_ansi_colors(text)
    if text.isascii():
        return len(text)
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)
