"""Regular expressions: linear-time prefilters for whole files, and patterns for short texts."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

import re2

from skill_tiers.scan.detections import AnalysisLimitError
from skill_tiers.scan.regex_syntax import factor_alternatives

MAX_MATCHES = 20_000
MAX_MEMOIZED_CHARS = 300
"""The taint analysis tests the same paths and command lines again on each call of a function."""


class Pattern:
    """A backtracking regular expression for one sentence, path or statement, compiled lazily."""

    def __init__(self, *alternatives: str, flags: int = re.IGNORECASE) -> None:
        self.source = "|".join(alternatives)
        self._flags = flags

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.source, self._flags)

    @cached_property
    def _memoized_search(self) -> Callable[[str], re.Match[str] | None]:
        return lru_cache(maxsize=256)(self._compiled.search)

    def search(self, text: str) -> re.Match[str] | None:
        if len(text) <= MAX_MEMOIZED_CHARS:
            return self._memoized_search(text)
        return self._compiled.search(text)

    def match(self, text: str) -> re.Match[str] | None:
        return self._compiled.match(text)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return self._compiled.fullmatch(text)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self._compiled.finditer(text)

    def sub(self, replacement: Any, text: str) -> str:
        return self._compiled.sub(replacement, text)


class Prefilter:
    """An RE2 expression that selects text for a slower analysis, in linear time on any input."""

    def __init__(self, family: PrefilterSet, source: str) -> None:
        self.family = family
        self.source = source

    @cached_property
    def compiled(self) -> Any:
        return re2.compile(f"(?m){self.source}".encode(), _make_re2_options())


class PrefilterSet:
    """Prefilters that are matched in one pass. Calling the set adds a prefilter to it.

    One automaton for all sets would have the product of their states and be ten times slower.
    """

    def __init__(self, *, is_factored: bool = False) -> None:
        """`is_factored` speeds up prefilters that have hundreds of alternatives."""
        self._is_factored = is_factored
        self._members: list[Prefilter] = []

    def __call__(self, *alternatives: str) -> Prefilter:
        self._members.append(Prefilter(self, "|".join(alternatives)))
        return self._members[-1]

    def find_matching(self, data: bytes) -> list[Prefilter]:
        return [self._members[index] for index in self._automaton.Match(data) or ()]

    @cached_property
    def _automaton(self) -> Any:
        automaton = re2.Set.SearchSet(_make_re2_options())
        for prefilter in self._members:
            source = prefilter.source
            source = factor_alternatives(source) if self._is_factored else source
            automaton.Add(f"(?m){source}".encode())
        automaton.Compile()
        return automaton


code_prefilter, text_prefilter = PrefilterSet(is_factored=True), PrefilterSet()


class SearchableText:
    """A text that caches which prefilters match it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._bytes = text.encode("ascii", "replace")  # One byte each, so offsets agree.
        self._found: dict[PrefilterSet, list[Prefilter]] = {}

    def contains(self, prefilter: Prefilter) -> bool:
        if prefilter.family not in self._found:
            self._found[prefilter.family] = prefilter.family.find_matching(self._bytes)
        return prefilter in self._found[prefilter.family]

    def find_span(
        self, prefilter: Prefilter, start: int = 0, end: int | None = None
    ) -> tuple[int, int] | None:
        if not self.contains(prefilter):
            return None
        match = prefilter.compiled.search(self._bytes, start, end)
        return match.span() if match else None

    def find_spans(self, prefilter: Prefilter) -> Iterator[tuple[int, int]]:
        return _limit_matches(
            prefilter.compiled.finditer(self._bytes) if self.contains(prefilter) else ()
        )

    def find_offsets(self, *prefilters: Prefilter) -> list[int]:
        """Return the sorted midpoint offsets of all matches of the prefilters."""
        present = filter(self.contains, prefilters)
        return sorted(
            [
                (start + end) // 2
                for prefilter in present
                for start, end in self.find_spans(prefilter)
            ]
        )

    def find_unicode_spans(self, pattern: str) -> Iterator[tuple[int, int]]:
        """Yield the matches of a non-ASCII `pattern`, which a prefilter cannot express."""
        return _limit_matches(
            () if self.text.isascii() else _compile_unicode(pattern).finditer(self.text)
        )

    def get_line_span(self, offset: int, max_chars: int) -> tuple[int, int]:
        """Return the span of the line at `offset`, extending at most `max_chars` each way."""
        min_offset, max_offset = max(0, offset - max_chars), min(len(self.text), offset + max_chars)
        start, end = (
            self.text.rfind("\n", min_offset, offset),
            self.text.find("\n", offset, max_offset),
        )
        return min_offset if start < 0 else start + 1, max_offset if end < 0 else end


def _limit_matches(matches: Iterable[Any]) -> Iterator[tuple[int, int]]:
    for number, match in enumerate(matches):
        if number == MAX_MATCHES:
            raise AnalysisLimitError(
                f"it has over {MAX_MATCHES:,} matches of one pattern to examine"
            )
        yield match.span()


@cache
def _compile_unicode(pattern: str) -> Any:
    return re2.compile(pattern)


def make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _make_re2_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = 32 << 20
    return options
