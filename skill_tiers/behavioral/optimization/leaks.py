"""Detect a candidate that copies from the suite, and so could pass it without being better."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from skill_tiers.core.case import JUDGED, Case, Check
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.regexes import InvalidPatternError, search_pattern
from skill_tiers.core.text import normalize_words

MIN_VALUE_CHARS = 2
MIN_SENTENCE_CHARS = 30
"""A shorter prompt or sentence can occur in a candidate by chance."""


def find_copied_text(candidate: str, original: str, cases: Iterable[Case]) -> Iterator[str]:
    """Yield a reason for each of `cases` with text that `candidate` has and `original` lacks."""
    candidate_words, original_words = (f" {normalize_words(t)} " for t in (candidate, original))

    def is_copied(text: str, min_chars: int) -> bool:
        words = normalize_words(text)
        # Scripts without spaces have no word boundaries.
        needle = f" {words} " if words.isascii() else words
        return (
            len(words) >= min_chars and needle in candidate_words and needle not in original_words
        )

    for case in cases:
        if is_copied(case.prompt, MIN_SENTENCE_CHARS):
            yield f"it copies the prompt of case {case.id}"
        sentences = [case.expected_output, *(c.text for c in case.checks if c.kind == JUDGED)]
        values = [*_iter_expected_values(check, candidate, original) for check in case.checks]
        copied = [
            *(text for text in sentences if is_copied(text, MIN_SENTENCE_CHARS)),
            *(text for text in values if is_copied(text, MIN_VALUE_CHARS)),
        ]
        if copied:
            yield f"it copies the expected text {truncate_line(copied[0], 40)!r} of case {case.id}"


def _iter_expected_values(check: Check, candidate: str, original: str) -> Iterator[str]:
    """Yield the text that `check` looks for. For a pattern, that is its match in `candidate`."""
    if check.kind in ("contains", "equals"):
        yield check.args["value"]
    elif check.kind == "regex":
        pattern, flags = check.args["pattern"], check.args.get("flags", "")
        with suppress(InvalidPatternError):  # A timeout, which grading reports.
            match = search_pattern(pattern, candidate, flags)
            if match and not search_pattern(pattern, original, flags):
                yield match[0]
