"""JSON Lines: a `start` event, one event for each row of each section, and an `end` event."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from skill_tiers.core.report import Report
from skill_tiers.settings import Settings

# JSON leaves these as they are, but some readers split lines at them.
_LINE_SEPARATOR_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def render_report(report: Report, settings: Settings) -> str:
    chunks: list[bytes] = []
    EventStream(chunks.append).write_end(report)
    return b"".join(chunks).decode()


class EventStream:
    """Writes the events of a report while it grows, so that each row is written exactly once."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        """Write the `start` event through `write`."""
        self._write = write
        self._written_digests: Counter[bytes] = Counter()
        write(_encode_event("start", {"version": Report().version}))

    def write_rows(self, partial_report: Report) -> None:
        """Write every row of `partial_report`, ahead of the report that will contain them."""
        self._write_lines(list(_encode_rows(partial_report)))

    def write_missing_rows(self, report: Report) -> None:
        """Write the rows of `report`, the whole run so far, that have not been written yet."""
        written_digests, lines = self._written_digests.copy(), []
        for line in _encode_rows(report):
            digest = _compute_digest(line)
            written_digests[digest] -= 1
            if written_digests[digest] < 0:
                lines.append(line)
        self._write_lines(lines)

    def write_end(self, report: Report) -> None:
        """Write the remaining rows of the finished `report`, and the `end` event."""
        self.write_missing_rows(report)
        self._write(_encode_event("end", {"outcome": report.outcome}))

    def _write_lines(self, lines: list[bytes]) -> None:
        self._written_digests.update(map(_compute_digest, lines))
        self._write(b"".join(lines))


def _encode_rows(report: Report) -> Iterator[bytes]:
    """Yield a line for each row. `tiers` is last, so that its event marks the end of a tier."""
    sections = msgspec.to_builtins(report)
    for name in sorted(sections, key=lambda name: name == "tiers"):
        if isinstance(sections[name], list):
            yield from (_encode_event(name, row) for row in sections[name])


def _encode_event(name: str, fields: dict[str, Any]) -> bytes:
    line = msgspec.json.encode({"event": name, **fields})
    if not line.isascii():
        line = line.decode().translate(_LINE_SEPARATOR_ESCAPES).encode()
    return line + b"\n"


def _compute_digest(line: bytes) -> bytes:
    return hashlib.sha256(line).digest()
