"""Match a skill's text approximately in traffic, where agents escape and reformat it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

# Agents number lines, escape them for JSON or XML, and fill in arguments and `!` commands.
_REWRITTEN_TEXT_PATTERN = re.compile(
    r"""[\n\r\t"'\\<>&]"""
    r"|\$(?:ARGUMENTS(?:\[\d+\])?|\d+|\{[^}\n]{0,80}\})"  # $ARGUMENTS, $1 or ${NAME}.
    r"|!`[^`\n]*`|```![^`]*```"  # A command, inline or fenced.
)
MAX_FRAGMENT_CHARS = 200
MAX_MISSING_FRACTION = 0.4
MAX_LEADING_FRAGMENTS = 10
"""How many fragments represent a text. Tools and agents often truncate a long one."""
MIN_DISTINCTIVE_CHARS = 30
"""The length at which a match is unlikely to be a coincidence."""


@lru_cache(maxsize=4096)
def split_fragments(text: str) -> tuple[str, ...]:
    """Return the distinct substrings of `text` that reach a model unchanged, in order."""
    fragments = (
        fragment.strip()[:MAX_FRAGMENT_CHARS] for fragment in _REWRITTEN_TEXT_PATTERN.split(text)
    )
    return tuple(dict.fromkeys(filter(None, fragments)))


def get_leading_fragments(text: str, excluded_texts: Sequence[str] = ()) -> list[str]:
    """Return the first fragments of `text` that none of `excluded_texts` contains."""
    unique = (
        fragment
        for fragment in split_fragments(text)
        if not any(fragment in other for other in excluded_texts)
    )
    return list(islice(unique, MAX_LEADING_FRAGMENTS))


def count_characters(fragments: Iterable[str]) -> int:
    return sum(map(len, fragments))


def contains_most_fragments(message: str, fragments: Sequence[str]) -> bool:
    """Return whether `message` contains most of `fragments`, weighted by length."""
    remaining_chars = count_characters(fragments) * MAX_MISSING_FRACTION
    for fragment in sorted(fragments, key=len, reverse=True):
        if fragment not in message and (remaining_chars := remaining_chars - len(fragment)) < 0:
            return False
    return True
