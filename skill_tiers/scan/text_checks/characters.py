"""Detect characters that a model reads but a reviewer does not see, or sees as other letters."""

import re
import unicodedata
from collections.abc import Iterator

from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.scan.detections import DetectionKind, DetectionRecorder
from skill_tiers.scan.patterns import Pattern, SearchableText, text_prefilter

_TAGS = "\U000e0000-\U000e007f"
"""An invisible copy of ASCII."""
_VARIATION_SELECTORS = "\ufe00-\ufe0d\U000e0100-\U000e01ef"
_EMOJI_SELECTORS = "\ufe0e\ufe0f"
_BIDI_OVERRIDES = "\u202d\u202e"
_BIDI_REVERSING = f"{_BIDI_OVERRIDES}\u202b\u2067"
_BIDI_CONTROLS = "\u202a-\u202e\u2066-\u2069"
_ZERO_WIDTH = "\u034f\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u3164\ufeff\uffa0"
_SOFT_HYPHEN = "\u00ad"
_INVISIBLE = f"{_TAGS}{_VARIATION_SELECTORS}{_BIDI_CONTROLS}{_ZERO_WIDTH}{_SOFT_HYPHEN}"
_STYLED_LETTERS = "\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d6a3"
_HOMOGLYPHS = "аеорсхуіѕјԁοανιρτυАВЕКМНОРСТХІЅΑΒΕΙΚΜΝΟΡΤΧ"
_HOMOGLYPHS_TO_ASCII = str.maketrans(_HOMOGLYPHS, "aeopcxyisjdoaviptuABEKMHOPCTXISABEIKMNOPTX")

_OBFUSCATION = f"[{_INVISIBLE}{_STYLED_LETTERS}]+|[A-Za-z][{_HOMOGLYPHS}]|[{_HOMOGLYPHS}][A-Za-z]"
_SUSPICIOUS_CHARACTER = Pattern(f"[{_INVISIBLE}{_STYLED_LETTERS}{_HOMOGLYPHS}]", flags=0)
_ASCII_BYTES = bytes(range(128))
_INVISIBLE_RUN = Pattern(f"[{_INVISIBLE}{_EMOJI_SELECTORS}]+", flags=0)
_EMPTY_LINK_TEXT = re.compile("(?<=>)\u200b(?=</a>)|(?<=\\[)\u200b(?=]\\()")
"""Documentation generators use a zero-width space as the text of a heading's permalink."""
_FLAG_EMOJI = Pattern(
    "\U0001f3f4[\U000e0061-\U000e007a\U000e0030-\U000e0039]{4,6}\U000e007f", flags=0
)
_TERMINAL_CONTROL = text_prefilter(r"\x1b\[(?:8m|\d*[AK])|\x08\x08|\r[^\n]")
_CLASS_OR_CODE_SPAN = re.compile(r"\[(?:[^\w \]\\]|\\u?\w{1,4}|\\[^\w ])*+\]|`[^\w `]{1,3}`")
_STRING_LITERAL = re.compile(r"\"(?:[^\"\\]|\\.)*+\"|'(?:[^'\\]|\\.)*+'")
_BIDI_CONTROL = re.compile(f"[{_BIDI_CONTROLS}]")
_CHARACTER_VALUE = re.compile(r'": ?"."')
"""The value of an entry in a JSON table of characters."""
_OVERRIDDEN_WORD = re.compile(f"(['\"])[{_BIDI_OVERRIDES}]\\w+\u202c\\1")
_WORDLESS_TEXT = re.compile(r"(?:[^\w \\]|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|[^ ]))*+")
_CODE_AFTER_CONTROL = re.compile(f"[{_BIDI_CONTROLS}][^#]*\\w")
_ANSI_CONCEAL = "\x1b[8m"
_ZERO_WIDTH_IN_ASCII = Pattern(f"(?<=[ -~])[{_ZERO_WIDTH}]+(?![^ -~])", flags=0)
_MAX_INVISIBLE_RUN_CHARS = 5
_MAX_INVISIBLE_CHARS_PER_LINE = 7
_MAX_LINE_CHARS = 4_000


def scan_characters(
    recorder: DetectionRecorder, text: SearchableText
) -> Iterator[tuple[int, int, str, str]]:
    """Report invisible characters, and yield each obfuscated line's span, text and plain text."""
    if span := text.find_span(_TERMINAL_CONTROL):
        recorder.move_to(*span)
        is_concealing = text.text.startswith(_ANSI_CONCEAL, span[0])
        _report_characters(
            recorder, "control characters that can hide text in a terminal", is_concealing
        )
    if not _has_suspicious_character(text.text):
        return
    line_end = 0
    for offset, _ in text.find_unicode_spans(_OBFUSCATION):
        if offset >= line_end:
            line_start, line_end = text.get_line_span(offset, _MAX_LINE_CHARS)
            line = _EMPTY_LINK_TEXT.sub("", _FLAG_EMOJI.sub("", text.text[line_start:line_end]))
            recorder.move_to(offset, offset + 1)
            _check_line(recorder, line)
            plain = _deobfuscate_text(line)
            is_latin = len(plain.encode("ascii", "ignore")) > 0.75 * len(plain)
            if plain != line and is_latin:
                yield offset, offset + 1, line, plain


def has_only_isolated_bidi_controls(line: str) -> bool:
    """Return whether each bidi control is alone in `line` or a string, and little else is hidden.

    Disguising code as a string or a comment takes several in one literal.
    """
    counts = [len(_BIDI_CONTROL.findall(string)) for string in _STRING_LITERAL.findall(line)]
    control_count = len(_BIDI_CONTROL.findall(line))
    other_count = len(re.findall(f"[{_INVISIBLE}]", line)) - control_count
    return other_count <= 1 and (control_count == 1 or 0 < control_count == counts.count(1))


def _has_suspicious_character(text: str) -> bool:
    """Search only the non-ASCII characters of `text`, which is faster than searching all of it."""
    if text.isascii():
        return False
    non_ascii = text.encode(errors="ignore").translate(None, _ASCII_BYTES).decode()
    return bool(_SUSPICIOUS_CHARACTER.search(non_ascii))


def _check_line(recorder: DetectionRecorder, line: str) -> None:
    is_right_to_left = any(
        unicodedata.bidirectional(letter) in ("R", "AL") for letter in set(line) if letter.isalpha()
    )
    longest_run = max((len(run[0]) for run in _INVISIBLE_RUN.finditer(line)), default=0)
    outside_tables = _CHARACTER_VALUE.sub("", line)
    total_count = sum(len(run[0]) for run in _ZERO_WIDTH_IN_ASCII.finditer(outside_tables))
    if tags := re.findall(f"[{_TAGS}]", line):
        hidden_text = truncate_line(_deobfuscate_text("".join(tags)), 60)
        _report_characters(recorder, f"invisible tag characters that spell {hidden_text!r}")
    elif re.search(f"[{_BIDI_OVERRIDES if is_right_to_left else _BIDI_CONTROLS}]", line):
        control_count = len(_BIDI_CONTROL.findall(line))
        is_single_pair = control_count <= 2  # Common in pasted text.
        is_reversing = bool(re.search(f"[{_BIDI_REVERSING}]", line))
        is_data = not _BIDI_CONTROL.search(_remove_character_literals(line)) and (
            control_count > 1 or not _CODE_AFTER_CONTROL.search(line)
        )
        is_generated = len(line) > _MAX_LINE_CHARS  # Nobody reviews such a line by eye.
        is_error = (is_reversing or not is_single_pair) and not (is_data or is_generated)
        _report_characters(
            recorder, "characters that change the order in which text is displayed", is_error
        )
    elif longest_run > _MAX_INVISIBLE_RUN_CHARS:
        _report_characters(recorder, f"a run of {longest_run} invisible characters")
    elif total_count > _MAX_INVISIBLE_CHARS_PER_LINE:
        _report_characters(recorder, f"{total_count} invisible characters in one line")
    elif count := len(re.findall(f"(?<=[A-Za-z])[{_ZERO_WIDTH}]+(?=[A-Za-z])", line)):
        _report_characters(
            recorder, f"{format_count(count, 'invisible character')} inside words", count > 2
        )


def _remove_character_literals(line: str) -> str:
    """Return `line` without the literals whose bidi controls cannot disguise the code around them.

    Those are strings, regex classes and code spans that hold no word, and one overridden word.
    """
    line = _OVERRIDDEN_WORD.sub("", line)
    line = _STRING_LITERAL.sub(
        lambda match: "" if _WORDLESS_TEXT.fullmatch(match[0]) else match[0], line
    )
    return _CLASS_OR_CODE_SPAN.sub("", line)


def _report_characters(
    recorder: DetectionRecorder, description: str, is_error: bool = True
) -> None:
    severity = None if is_error else Severity.WARNING
    recorder.report(DetectionKind.INVISIBLE_CHARACTERS, f"contains {description}", severity)


def _deobfuscate_text(line: str) -> str:
    """Return `line` with tags and homoglyphs as ASCII, and without other invisible characters."""
    untagged = re.sub("[\U000e0020-\U000e007e]", lambda tag: chr(ord(tag[0]) - 0xE0000), line)
    visible = unicodedata.normalize("NFKC", _INVISIBLE_RUN.sub("", untagged))
    return visible.translate(_HOMOGLYPHS_TO_ASCII)
