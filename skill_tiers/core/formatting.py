"""Formatting of counts, lists and suggestions in messages."""

import re
from collections.abc import Iterable
from functools import lru_cache

lazy from rapidfuzz.distance import OSA

CHARS_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """Return about how many tokens a model reads `text` as."""
    return len(text) // CHARS_PER_TOKEN


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Return `number` and `noun`, pluralized unless `number` is 1, as in `2 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_list(items: Iterable[str], *, max_items: int = 6, conjunction: str = "and") -> str:
    """Join `items` as `a, b and c`, or as `a, b and 4 more` if there are too many."""
    words = list(items)
    if len(words) > max_items:
        words = [*words[:max_items], f"{len(words) - max_items:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def truncate_line(text: str, width: int = 80) -> str:
    """Return `text` as one line of at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def find_closest_match(word: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that differs from `word` only by a typo, case or separators."""
    normalized = _normalize_word(word)
    max_distance = 0 if len(normalized) < 4 else 1 if len(normalized) < 9 else 2
    distances = {
        candidate: OSA.distance(normalized, _normalize_word(candidate), score_cutoff=max_distance)
        for candidate in candidates
    }
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best is not None and distances[best] <= max_distance else None


@lru_cache(maxsize=4096)
def _normalize_word(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()


def format_suggestion(word: str, candidates: Iterable[str]) -> str:
    """Return "Did you mean ...?" for the closest of `candidates`, or an empty string."""
    suggestion = find_closest_match(word, candidates)
    return f"Did you mean {suggestion!r}?" if suggestion else ""
