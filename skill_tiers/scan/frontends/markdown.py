"""Split raw Markdown into prose and fenced code blocks."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

_FENCE = re.compile(r"```+[^\n]*")
_EITHER_FENCE = re.compile(r"(?:```+|~~~+)[^\n]*")
_LABELLED_BLOCK = re.compile(r"```([\w!-]++)[^\n`]*+\n((?:[^`]++|`(?!``))*+)")


class DocumentBlock(NamedTuple):
    start: int
    end: int
    label: str | None
    """The language that a code block claims, if any; None for prose."""


def split_blocks(text: str) -> Iterator[DocumentBlock]:
    """Yield the blocks of `text`. Unlike in CommonMark, any indented or quoted fence counts."""
    start, prefix, label = 0, "", ""
    for match in (_EITHER_FENCE if "~~~" in text else _FENCE).finditer(text):
        position, line = match.start(), match[0]
        if position and text[position - 1] != "\n":
            indent = text[max(0, position - 40) : position].rpartition("\n")[2]
            if indent.strip(" \t>-*.0123456789"):
                continue
        info = line.lstrip(line[0])
        if not prefix and "`" not in info:
            yield DocumentBlock(start, position, None)
            prefix, label = line[: len(line) - len(info)], info.strip().partition(" ")[0].lower()
        elif prefix and line.startswith(prefix) and not info.strip():
            yield DocumentBlock(start, position, label)
            prefix = ""
        else:
            continue
        start = match.end() + 1
    yield DocumentBlock(start, len(text), label if prefix else None)


def find_labelled_blocks(text: str, labels: Container[str]) -> Iterator[DocumentBlock]:
    """Yield the code blocks with one of `labels`. Unlike `split_blocks`, it ignores nesting."""
    for match in _LABELLED_BLOCK.finditer(text):
        if (label := match[1].lower()) in labels:
            yield DocumentBlock(match.start(2), match.end(2), label)
