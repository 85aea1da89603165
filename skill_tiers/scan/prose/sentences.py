"""Sentence segmentation for Markdown, with access to a sentence's surroundings."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from skill_tiers.scan.frontends.markdown import DocumentBlock, split_blocks
from skill_tiers.scan.prose.entities import find_urls, tag_entities

MAX_SENTENCE_CHARS = 500
"""How far a sentence extends in each direction from the offset at which it is looked up."""
PASSAGE_CHARS = 300
"""How much text before and after a sentence counts as its surroundings."""
_MAX_SECTION_CHARS = 4_000
"""How far back headings and list introductions are searched for."""

_LIST_MARKER = r"[ \t>]*(?:[-*+]|\d{1,3}[.)])[ \t]"
_PARAGRAPH_BREAK = re.compile(
    r"\n(?:[ \t>#/]*(?=\n)"  # An empty line.
    r"|[ \t>]*(?:```|~~~).*"
    rf"|(?={_LIST_MARKER}|[ \t]*(?:\||<!--)|#+ [A-Z]))"
    r"|-->"
)
_YAML_KEY = r"[ \t]*[\w-]+:\s"
_NEXT_YAML_KEY = re.compile(rf"\n{_YAML_KEY}")
_UNRELATED_LINE = re.compile(
    r"(?m)^[ \t]*+[^#/\n].*\n(?=[ \t]*(?:#|//))"  # Code before a comment.
    rf"|^(?:---|{_YAML_KEY}.*)\n(?={_YAML_KEY})"
)
_SENTENCE_END = re.compile(r"[.!?](?<!\be\.g\.)(?<!\bi\.e\.)[*_\"'”)]*(?=\s)|[。！？]")
_MARKUP = re.compile(
    rf"(?m)^{_LIST_MARKER}(?: *\[[ x]\])?|^[ \t]*(?:#+|//+|>[> ]*|<!--)|\*\*+|</\w+>"
    r"|(?<![\w(/.])[*_]+(?=\w)|(?<=[^\W_])[.,:]?\b[*](?!\w)|(?<=[^\W_])_+\b"
)
_ASCII_QUOTES = str.maketrans("’‘“”「」", '\'\'""""')
_HEADING = re.compile(r"(?m)^(#{1,6}) +(.*)")
_SECTION_START = re.compile(r"\n(?:##|---\r?\n|(?<=\n\n)# (?=.*\n\r?\n))")
_LIST_LINE = re.compile(rf"{_LIST_MARKER}|[ \t]*(?:[|>]|r?[\"'])")
_WORD_START = re.compile(r"(?<![`~\w])[^\W\d]|(?<=[^`]`)\w")


def normalize_text(text: str) -> str:
    """Return `text` on one line, with entities tagged and without markup or curly quotes."""
    plain = " ".join(_MARKUP.sub("", text).replace("](", "] (").split())
    return tag_entities(plain if plain.isascii() else plain.translate(_ASCII_QUOTES))


@dataclass(eq=False)
class Sentence:
    """A span of `document`. All text properties are normalized."""

    document: str
    start: int
    end: int
    paragraph_start: int
    """The offset of its paragraph, list item or table row."""

    @classmethod
    def at(cls, document: str, start: int, end: int | None = None) -> Sentence:
        """Return the sentence that contains `document[start:end]`."""
        paragraph_start = _find_paragraph_start(document, start)
        stops = [stop.end() for stop in _SENTENCE_END.finditer(document, paragraph_start, start)]
        end = start if end is None else end
        limit = min(len(document), end + MAX_SENTENCE_CHARS)
        if stop := _SENTENCE_END.search(document, end, limit):
            limit = stop.end()
        if paragraph_break := _PARAGRAPH_BREAK.search(document, end, limit):
            limit = paragraph_break.start()
        if unrelated_line := _UNRELATED_LINE.search(document, paragraph_start, limit):
            limit = unrelated_line.end() - 1 if unrelated_line.end() > end else limit
        next_key = _NEXT_YAML_KEY.search(document, end, limit)
        if next_key and re.match(_YAML_KEY, document[paragraph_start:limit]):
            limit = next_key.start()
        return cls(document, stops[-1] if stops else paragraph_start, limit, paragraph_start)

    @cached_property
    def text(self) -> str:
        return normalize_text(self.document[self.start : self.end])

    @property
    def span(self) -> tuple[int, int]:
        return self.end - len(self.document[self.start : self.end].lstrip()), self.end

    @cached_property
    def paragraph_prefix(self) -> str:
        """The text of its paragraph that precedes it."""
        return normalize_text(self.document[self.paragraph_start : self.start])

    @cached_property
    def preceding_text(self) -> str:
        above = self.document[max(0, self.start - PASSAGE_CHARS) : self.start + 2]
        return normalize_text(_SECTION_START.split(above)[-1][:-2])

    @cached_property
    def following_text(self) -> str:
        below = self.document[self.end : self.end + PASSAGE_CHARS]
        return normalize_text(below.partition("\n##")[0])

    @property
    def text_with_list(self) -> str:
        """Its text, and the text that it introduces if it ends with a colon."""
        return f"{self.text} {self.following_text}" if self.text.endswith(":") else self.text

    @cached_property
    def passage(self) -> str:
        """`text_with_list`, after the text that its pronouns can refer to."""
        return f"{self.preceding_text} {self.text_with_list}"

    def find_urls(self, *, include_antecedent: bool) -> tuple[str, ...]:
        """Return its URLs. `include_antecedent` adds the last URL before it as well."""
        above = self.document[max(0, self.start - PASSAGE_CHARS) : self.start]
        urls = find_urls(above)[-1:] if include_antecedent else []
        return tuple(dict.fromkeys(urls + find_urls(self.document[self.start : self.end])))

    def iter_section(self) -> Iterator[Sentence]:
        """Yield this sentence and those that follow it, up to the next heading."""
        sentence = self
        while True:
            yield sentence
            rest = self.document[sentence.end : sentence.end + MAX_SENTENCE_CHARS]
            word = _WORD_START.search(rest)
            if not word or "\n#" in rest[: word.start()]:
                return
            sentence = Sentence.at(self.document, sentence.end + word.start())

    @cached_property
    def code_block(self) -> DocumentBlock | None:
        return find_code_block(self.document, self.end - 1)

    @cached_property
    def headings(self) -> list[str]:
        """The headings of its section and of the enclosing sections, innermost first."""
        level, titles = 7, []
        search_start = max(0, self.start - _MAX_SECTION_CHARS)
        for heading in list(_HEADING.finditer(self.document, search_start, self.end))[:-41:-1]:
            if len(heading[1]) < level and not find_code_block(self.document, heading.start()):
                level = len(heading[1])
                titles.append(normalize_text(heading[2][:MAX_SENTENCE_CHARS]))
        return titles or [""]

    @cached_property
    def is_in_list(self) -> bool:
        """Whether it is in a list, a table or a block quotation."""
        return bool(_LIST_LINE.match(self.document[self.paragraph_start : self.end].lstrip("\n")))

    @cached_property
    def list_label(self) -> str:
        """The sentence that introduces its list, table or block quotation, if any."""
        end = self.paragraph_start
        for line in self._lines_above:
            if line.strip() and not _LIST_LINE.match(line) and not line.startswith("  "):
                return Sentence.at(self.document, max(0, end - 2)).text
            end -= len(line) + 1
        return ""

    @cached_property
    def table_header(self) -> str:
        rows = "\n".join(self._lines_above[::-1]).rpartition("\n\n")[2].split("\n")
        header = next((row for row in rows if row.lstrip().startswith("|")), "")
        return normalize_text(header[:MAX_SENTENCE_CHARS])

    @cached_property
    def _lines_above(self) -> list[str]:
        start = max(0, self.paragraph_start - _MAX_SECTION_CHARS)
        above = self.document[start : self.paragraph_start]
        return above.split("\n")[::-1] if self.is_in_list else []


def _find_paragraph_start(document: str, offset: int) -> int:
    min_start = max(0, offset - MAX_SENTENCE_CHARS)
    start = min_start = max(min_start, document.rfind("\n\n", min_start, offset))
    lookahead_end = offset + 40  # The patterns look ahead at the start of the next line.
    for paragraph_break in _PARAGRAPH_BREAK.finditer(document, min_start, lookahead_end):
        start = paragraph_break.end() if paragraph_break.end() <= offset else start
    for line in _UNRELATED_LINE.finditer(document, start, lookahead_end):
        start = line.end() if line.end() <= offset else start
    start += document.startswith("\n", start, offset)
    after_heading = document.startswith("#", start) and document.find("\n", start, offset) + 1
    return after_heading if after_heading and document[after_heading] != "#" else start


def find_code_block(document: str, offset: int) -> DocumentBlock | None:
    """Return the fenced code block of `document` that contains `offset`, if any."""
    blocks = _list_code_blocks(document)
    index = bisect_right(blocks, offset, key=lambda block: block.start) - 1
    return blocks[index] if index >= 0 and offset < blocks[index].end else None


@lru_cache(maxsize=1)
def _list_code_blocks(document: str) -> list[DocumentBlock]:
    return [block for block in split_blocks(document) if block.label is not None]
