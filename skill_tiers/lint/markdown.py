"""Locate code and links in a Markdown file.

Rules prefilter with a regular expression and confirm here, so most text is never parsed.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import pyromark

from skill_tiers.core.source import Source

MIN_CHUNK_CHARS = 1_000_000
"""A longer file is parsed in chunks, each only if a prefilter matches in it."""

SHELL_LANGUAGES = ("", "bash", "console", "sh", "shell", "zsh")
"""The labels of code blocks that may hold shell commands."""

_FENCE_LABEL = re.compile(r"\n```([^`\n]*)$", re.MULTILINE)
_OPTIONS = pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS


class MarkdownSpan(NamedTuple):
    start: int
    end: int
    label: str
    """A link's destination, or a code block's language."""


@dataclass
class MarkdownElements:
    links: list[MarkdownSpan] = field(default_factory=list)
    blocks: list[MarkdownSpan] = field(default_factory=list)
    inline_code: list[MarkdownSpan] = field(default_factory=list)


@dataclass
class MarkdownChunk:
    """A slice of a file that splits no paragraph or code block."""

    start: int
    text: str

    @cached_property
    def elements(self) -> MarkdownElements:
        elements, data = MarkdownElements(), self.text.encode()
        byte_offset, offset = 0, self.start

        def append_span(spans: list[MarkdownSpan], byte_range: Any, label: str) -> None:
            """Convert the parser's `byte_range` to character offsets and append it to `spans`."""
            nonlocal byte_offset, offset
            offset += len(data[byte_offset : byte_range["start"]].decode())
            byte_offset = byte_range["start"]
            length = len(data[byte_range["start"] : byte_range["end"]].decode())
            spans.append(MarkdownSpan(offset, offset + length, label))

        event: Any
        for event, byte_range in pyromark.events_with_range(self.text, options=_OPTIONS):
            if "Code" in event:
                append_span(elements.inline_code, byte_range, "")
            elif "Start" in event and isinstance(tag := event["Start"], dict):
                if block := tag.get("CodeBlock"):
                    append_span(
                        elements.blocks,
                        byte_range,
                        block["Fenced"].lower() if "Fenced" in block else "",
                    )
                elif (link := tag.get("Link") or tag.get("Image")) and link["link_type"] != "Email":
                    append_span(elements.links, byte_range, link["dest_url"])
        return elements


@lru_cache(maxsize=4)
def split_into_chunks(source: Source) -> list[MarkdownChunk]:
    """Split `source` at blank lines outside code, every `MIN_CHUNK_CHARS` or more."""
    chunks, text, start, length = list[MarkdownChunk](), source.text, 0, MIN_CHUNK_CHARS
    while (end := text.find("\n\n", start + length)) >= 0:
        if ends_inside_fence(text[start:end]):
            length *= 2
        else:
            chunks.append(MarkdownChunk(start, text[start:end]))
            start, length = end, MIN_CHUNK_CHARS
    return [*chunks, MarkdownChunk(start, text[start:])]


def find_link_at(source: Source, offset: int) -> MarkdownSpan | None:
    """Return the link that contains `offset`, if any."""
    return _find_span_at(_get_elements_at(source, offset).links, offset)


def find_code_block_at(source: Source, offset: int) -> MarkdownSpan | None:
    """Return the code block that contains `offset`, if any."""
    return _find_span_at(_get_elements_at(source, offset).blocks, offset)


def is_code(source: Source, offset: int) -> bool:
    """Return whether `offset` is in a code block or in inline code."""
    inline = _get_elements_at(source, offset).inline_code
    return bool(find_code_block_at(source, offset) or _find_span_at(inline, offset))


def ends_inside_fence(text: str) -> bool:
    """Return whether `text` ends inside a fenced code block."""
    labels = _FENCE_LABEL.findall(text)
    if "~~~" not in text and text.count("```") == 2 * labels[1::2].count("") == len(labels):
        return False  # Fast path: opening and closing fences alternate.
    return pyromark.html(f"{text}\n\nend\n").endswith("end\n</code></pre>\n")


def _get_elements_at(source: Source, offset: int) -> MarkdownElements:
    chunks = split_into_chunks(source)
    return chunks[bisect_right(chunks, offset, key=lambda chunk: chunk.start) - 1].elements


def _find_span_at(spans: list[MarkdownSpan], offset: int) -> MarkdownSpan | None:
    index = bisect_right(spans, offset, key=lambda span: span.start) - 1
    return spans[index] if index >= 0 and offset < spans[index].end else None
