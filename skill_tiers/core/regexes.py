"""Regular expressions in eval files, in Python, JavaScript or Go syntax."""

import re
from functools import lru_cache

lazy import regex
lazy from regex import Match, Pattern

from skill_tiers.core.formatting import truncate_line

SEARCH_TIMEOUT_SECONDS = 2.0
MAX_PATTERN_CHARS = 100_000

# What JavaScript or Go spells differently from Python. The last branch steps over other escapes.
_NON_PYTHON_SYNTAX = re.compile(
    r"\\k<(?P<group>\w+)>|\\[ux]\{(?P<code>[0-9a-fA-F]{1,6})\}|\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<anything>\[\^\](?![^\[]*\]))|\\.",
    re.DOTALL,
)
_REPEAT = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\{(\d{1,12})(?:,\d*)?\}|.", re.DOTALL)


class InvalidPatternError(ValueError):
    """A pattern is invalid, too large or too slow."""


@lru_cache(maxsize=512)
def compile_pattern(pattern: str, flags: str = "") -> Pattern[str]:
    """Compile `pattern` with JavaScript-style `flags`. Raises `InvalidPatternError`."""
    quoted_pattern = repr(truncate_line(pattern, 60))
    if _compute_expanded_length(pattern) > MAX_PATTERN_CHARS:
        raise InvalidPatternError(
            f"the pattern {quoted_pattern} repeats to over {MAX_PATTERN_CHARS:,} characters"
        )
    flag_values = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
    try:
        translated = _NON_PYTHON_SYNTAX.sub(_translate_to_python, pattern)
        compiled = regex.compile(translated, sum(flag_values.get(flag, 0) for flag in set(flags)))
        return regex.compile(rf"\A(?:{translated})", compiled.flags) if "y" in flags else compiled
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InvalidPatternError(f"the pattern {quoted_pattern} is not valid: {error}") from None


def search_pattern(pattern: str, text: str, flags: str = "") -> Match[str] | None:
    """Return the first match of `pattern` in `text`. Raises `InvalidPatternError` on a timeout."""
    try:
        return compile_pattern(pattern, flags).search(text, timeout=SEARCH_TIMEOUT_SECONDS)
    except TimeoutError, MemoryError:
        quoted_pattern = repr(truncate_line(pattern, 60))
        raise InvalidPatternError(
            f"the pattern {quoted_pattern} took over {SEARCH_TIMEOUT_SECONDS:g} s to match"
        ) from None


def _translate_to_python(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "group":
            return f"(?P={match['group']})"
        case "code":
            return re.escape(chr(int(match["code"], 16)))
        case "quoted":
            return re.escape(match["quoted"])
        case "anything":
            return r"[\s\S]"
    return match[0]


def _compute_expanded_length(pattern: str) -> int:
    """Return the length of `pattern` with each counted repeat expanded.

    Compiling expands them too, so nested repeats could exhaust memory.
    """
    if len(pattern) > MAX_PATTERN_CHARS:
        return len(pattern)
    group_lengths, last_atom_length = [0], 0
    for token in _REPEAT.finditer(pattern):
        if token[0] == "(":
            group_lengths.append(0)
        elif token[1]:
            repeated = min(last_atom_length * max(int(token[1]), 1), MAX_PATTERN_CHARS + 1)
            group_lengths[-1] += repeated - last_atom_length
            last_atom_length = repeated
        else:
            last_atom_length = (
                group_lengths.pop() if token[0] == ")" and len(group_lengths) > 1 else 1
            )
            group_lengths[-1] += last_atom_length
    return sum(group_lengths)
