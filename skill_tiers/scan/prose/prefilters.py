"""Find the offsets at which a detector can match, in linear time.

The prefilters are derived from the detectors' own phrases, and only save time. They run on raw
text, so they accept any line break or Markdown markup between two words.
"""

import re
import string
from collections.abc import Container, Iterator
from functools import cache
from itertools import dropwhile

from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.patterns import PrefilterSet
from skill_tiers.scan.prose.detector import Detector
from skill_tiers.scan.prose.detectors import DETECTORS
from skill_tiers.scan.prose.entities import Entity
from skill_tiers.scan.prose.phrases import Boundary, Choice, Gap, Term, Terms, Word
from skill_tiers.scan.prose.sentences import MAX_SENTENCE_CHARS, PASSAGE_CHARS

_MIN_ANCHOR_LETTERS = 12
"""Longer anchors match less often, but take longer to compile."""
_MAX_ANCHOR_CHARS = 120
"""An anchor that starts inside another anchor's match ends within this distance of its end."""
_NORMALIZED_BYTES = bytes.maketrans(
    f"{string.ascii_uppercase}{{|}}~".encode(), f"{string.ascii_lowercase}!!!!".encode()
)
"""Moves every non-letter below `a`. A single byte range keeps the automata small."""
_UNICODE_SPACES = "\u00a0\u2002\u2003\u2009\u202f\u3000"
_NON_LETTER = r"[\x00-`]"


class _AnchorSearch:
    """Searches for anchors: the first consecutive words that each match of a detector contains."""

    def __init__(self, anchors: dict[Detector, Terms]) -> None:
        sources = list(map(_format_prefilter, anchors.values()))
        self._any_anchor = PrefilterSet()(*sources)
        self._anchors = PrefilterSet()
        self._detectors = dict(zip(map(self._anchors, sources), anchors, strict=True))

    def find_candidates(
        self, data: bytes, kinds: Container[DetectionKind]
    ) -> Iterator[tuple[int, list[Detector]]]:
        position = 0
        while match := self._any_anchor.compiled.search(data, position):
            start, end = match.span()
            position = end - 1
            anchors = self._anchors.find_matching(data[start : end + _MAX_ANCHOR_CHARS])
            window_start = max(0, start - MAX_SENTENCE_CHARS - PASSAGE_CHARS)
            window = data[window_start : end + MAX_SENTENCE_CHARS + PASSAGE_CHARS]
            detectors = (self._detectors[anchor] for anchor in anchors)
            yield (
                start,
                [
                    entry
                    for entry in detectors
                    if entry.kind in kinds and _has_required_words(entry, window)
                ],
            )


def find_candidates(
    text: str, kinds: Container[DetectionKind]
) -> Iterator[tuple[int, list[Detector]]]:
    """Yield each offset of `text` that has an anchor, with the detectors of `kinds` that can match.

    The offsets of any one detector ascend.
    """
    for space in () if text.isascii() else _UNICODE_SPACES:
        text = text.replace(space, " ")  # As `?`, it would extend an address over the next words.
    # One byte per character, after one space: a match at `start` has its first letter there too.
    data = b" %b " % text.encode("ascii", "replace").translate(_NORMALIZED_BYTES)
    for search in _build_searches():
        yield from search.find_candidates(data, kinds)


@cache
def _build_searches() -> list[_AnchorSearch]:
    """Search for words and for entities apart: one automaton has the product of their states."""
    word_anchors: dict[Detector, Terms] = {}
    entity_anchors: dict[Detector, Terms] = {}
    for detector in DETECTORS:
        terms = (detector.objects.choice,) if detector.max_gap else detector.terms
        anchor = _truncate_terms(terms, _MIN_ANCHOR_LETTERS)
        has_entity = any(_contains_term(term, Entity) for term in anchor)
        (entity_anchors if has_entity else word_anchors)[detector] = anchor
    return [_AnchorSearch(word_anchors), _AnchorSearch(entity_anchors)]


def _has_required_words(detector: Detector, window: bytes) -> bool:
    required = [(phrases.choice,) for phrases in (detector.context, detector.nearby) if phrases]
    return all(_compile_terms(terms).find_matching(window) for terms in (detector.terms, *required))


@cache
def _compile_terms(terms: Terms) -> PrefilterSet:
    prefilters = PrefilterSet()
    prefilters(_format_prefilter(terms))
    return prefilters


def _truncate_terms(terms: Terms, letter_count: int) -> Terms:
    """Return the shortest prefix of `terms` that has `letter_count` letters or ends at a gap."""
    for index, term in enumerate(terms):
        if letter_count <= 0 or isinstance(term, Gap):
            return terms[:index]
        if isinstance(term, Choice) and (
            _contains_term(term, Gap) or _count_min_letters(term) >= letter_count
        ):
            return (*terms[:index], _truncate_choice(term, letter_count))
        letter_count -= _count_min_letters(term)
    return terms


@cache
def _truncate_choice(choice: Choice, letter_count: int) -> Choice:
    alternatives = (_truncate_terms(terms, letter_count) for terms in choice.alternatives)
    return Choice(tuple(alternatives), choice.is_optional)


def _is_optional(term: Term) -> bool:
    return isinstance(term, Choice) and term.is_optional


@cache
def _contains_term(term: Term, term_type: type) -> bool:
    if isinstance(term, Choice):
        inner_terms = (inner for terms in term.alternatives for inner in terms)
        return any(_contains_term(inner, term_type) for inner in inner_terms)
    return isinstance(term, term_type)


@cache
def _count_min_letters(term: Term) -> int:
    if isinstance(term, Choice) and not term.is_optional:
        return min(sum(map(_count_min_letters, terms)) for terms in term.alternatives)
    if isinstance(term, Word):
        return min(map(len, term.spellings))
    return _MIN_ANCHOR_LETTERS if isinstance(term, Entity) else 0


def _format_prefilter(terms: Terms) -> str:
    return _format_terms(terms, is_start=True, is_end=True) + _NON_LETTER


def _format_terms(terms: Terms, *, is_start: bool, is_end: bool) -> str:
    if is_start:  # An unanchored search finds the rest with or without them.
        terms = tuple(dropwhile(_is_optional, terms))
    return "".join(
        _format_term(term, is_start and index == 0, is_end and index == len(terms) - 1)
        for index, term in enumerate(terms)
    )


@cache
def _format_term(term: Term, is_start: bool, is_end: bool) -> str:
    """Return the RE2 pattern of `term`, with what separates it from the previous word."""
    separator = _NON_LETTER if is_start else f"{_NON_LETTER}+"
    match term:
        case Word():
            spellings = _format_word(term)
            return spellings and f"{separator}(?:{spellings})"
        case Entity():
            rest = "[a-z]*" if is_end else r"\S*"  # A wildcard multiplies the states.
            return ("" if is_start else rf"{separator}\S*") + f"(?i:{term.prefilter}){rest}"
        case Gap():
            return "(?s:.*)"
        case Boundary():
            return ""
        case Choice():
            words, phrases = term.split_alternatives()
            word_sources = sorted(map(_format_word, words))  # RE2 merges adjacent prefixes.
            sources = [_format_terms(terms, is_start=is_start, is_end=is_end) for terms in phrases]
            if any(word_sources):
                sources.append(f"{separator}(?:{'|'.join(filter(None, word_sources))})")
            is_optional = term.is_optional or "" in word_sources
            return f"(?:{'|'.join(dict.fromkeys(sources))}){'?' * is_optional}"


@cache
def _format_word(word: Word) -> str:
    """Return the spellings of `word` as RE2 alternatives; an empty string for punctuation."""
    letter_runs = (re.findall("[a-z]+", spelling.lower()) for spelling in word.spellings)
    return "|".join(
        f"{_NON_LETTER}+".join(runs) + "[a-z]*" * word.is_prefix for runs in letter_runs
    )
