"""Verify that the quotation for a passing verdict is specific and occurs in the agent's work."""

import re
from collections import Counter
from functools import cached_property
from unicodedata import normalize

from rapidfuzz.fuzz import partial_ratio_alignment

from skill_tiers.checks.judge.check_text import NEGATION
from skill_tiers.checks.judge.inputs import CALLS, JudgeInput, WorkPart
from skill_tiers.core.case import Check

MIN_SIMILARITY_PERCENT = 90
MIN_PARTIAL_WORD_CHARS = 8
MIN_FUZZY_CHARS = 20
MAX_FUZZY_CHARS = 400
MIN_PHRASE_WORDS = 3

_NUMBER_OR_NEGATION_PATTERN = re.compile(rf"\d+|{NEGATION}")
_ELLIPSIS_PATTERN = re.compile(r"\[?\.\.\.\]?")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "*`")
_IDEOGRAPH = r"[\u3400-\u9fff\uac00-\ud7af]"
_WORD_PATTERN = re.compile(rf"{_IDEOGRAPH}|[\u3040-\u309f]|(?:(?!{_IDEOGRAPH})\w)+")
# A number of several digits, a percentage, a path, a flag or an identifier.
_LITERAL_PATTERN = re.compile(r"\d[\d%]|\$\d|\w[./_=]\w|--\w")
_STOP_WORDS_TEXT = """
    the and but for nor not yet you your our its his her she him they them their this that these
    those there here what which who how why when where was were are been being has have had does did
    don doesn didn can could will would should may might must shall with without from into onto over
    about than then also just only very all any some each both more most such now out let
    der die das den dem und ist ein eine nicht ich les des une est que pour dans los las del una con
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())


class QuoteVerifier:
    """Searches the agent's work, which includes neither the task, the checks nor the skill."""

    def __init__(self, judge_input: JudgeInput) -> None:
        self._input = judge_input

    def contains_quote(self, quote: str) -> bool:
        """Return whether the work contains `quote`, or each passage between its ellipses."""
        text = _normalize_text(quote)
        if not text:
            return False
        if text in self._part_texts or self._contains_passage(text):
            return True
        passages = _split_passages(text)
        return bool(passages) and all(map(self._contains_passage, passages))

    def is_specific(self, quote: str, check: Check) -> bool:
        """Return whether `quote` says enough to support `check`, unlike "the" or "it is"."""
        text = _normalize_text(quote)
        if text == self._part_texts[0]:
            return True  # It is the whole answer, however short.
        check_words = set(_find_content_words(_normalize_text(check.text)))
        return any(
            is_informative(passage)
            or (
                (words := _find_content_words(passage))
                and (passage in self._lines or not check_words.isdisjoint(words))
            )
            for passage in _split_passages(text)
        )

    def filter_examined_parts(self, check: Check, names: list[str]) -> list[str]:
        """Return the parts among `names` that may replace a quotation for `check`."""
        text = _normalize_text("\n".join(names))
        examinable = self._input.get_examinable_parts(check)
        return [name for name in examinable if _contains_word(text, _normalize_text(name))]

    def is_echo(self, reply: str) -> bool:
        """Return whether the agent wrote `reply`, so that the judge only repeated it."""
        return re.sub(r"\s", "", _normalize_text(reply)) in self._text.replace(" ", "")

    def _contains_passage(self, passage: str) -> bool:
        if passage in self._text and any(map(str.isalnum, passage)):
            return len(passage) >= MIN_PARTIAL_WORD_CHARS or _contains_word(self._text, passage)
        if len(passage) < MIN_FUZZY_CHARS:
            return False
        # The last chunk overlaps the previous one, so that no chunk is too short to be specific.
        return all(
            self._contains_similar(passage[: start + MAX_FUZZY_CHARS][-MAX_FUZZY_CHARS:])
            for start in range(0, len(passage), MAX_FUZZY_CHARS)
        )

    def _contains_similar(self, passage: str) -> bool:
        """Return whether `passage` occurs with typos that change no number and no negation."""
        text = self._text.ljust(len(passage) + 1)  # The shorter string is sought in the longer.
        match = partial_ratio_alignment(passage, text, score_cutoff=MIN_SIMILARITY_PERCENT)
        if match is None:
            return False
        margin = len(passage) // 10
        inner = text[match.dest_start + margin : match.dest_end - margin]
        outer = text[max(match.dest_start - margin, 0) : match.dest_end + margin]
        quoted = Counter(_NUMBER_OR_NEGATION_PATTERN.findall(passage))
        negations = Counter(re.findall(NEGATION, inner))
        return negations <= quoted <= Counter(_NUMBER_OR_NEGATION_PATTERN.findall(outer))

    @cached_property
    def _part_texts(self) -> list[str]:
        return [_normalize_text(self._remove_skill_text(part)) for part in self._input.parts]

    def _remove_skill_text(self, part: WorkPart) -> str:
        if part.name != CALLS:
            return part.text
        excluded = self._input.skill_text_lines
        lines = part.text.splitlines()
        return "\n".join(line for line in lines if line.removeprefix("=> ") not in excluded)

    @cached_property
    def _text(self) -> str:
        return "\n".join(self._part_texts)

    @cached_property
    def _lines(self) -> set[str]:
        lines = (line for part in self._input.parts for line in part.text.splitlines())
        return {_normalize_text(line.removeprefix("=> ")) for line in lines}


def is_informative(passage: str) -> bool:
    """Return whether `passage` has a literal, two content words, or one in a longer phrase."""
    content_word_count = len(_find_content_words(passage.casefold()))
    is_phrase = len(passage.split()) >= MIN_PHRASE_WORDS
    return content_word_count >= (1 if is_phrase else 2) or bool(_LITERAL_PATTERN.search(passage))


def _find_content_words(text: str) -> list[str]:
    return [
        word
        for word in _WORD_PATTERN.findall(text)
        if (len(word) > 2 and word not in _STOP_WORDS) or re.match(rf"\d|{_IDEOGRAPH}", word)
    ]


def _split_passages(quote: str) -> list[str]:
    return list(filter(None, map(str.strip, _ELLIPSIS_PATTERN.split(quote.strip("\"'")))))


def _normalize_text(text: str) -> str:
    """Remove the differences that copying introduces: case, spacing, typography and Markdown."""
    text = normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    return " ".join(text.replace("\\n", " ").replace('\\"', '"').split())


def _contains_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) is not None
