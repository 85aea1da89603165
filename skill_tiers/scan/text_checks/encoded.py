"""Find encoded text, which is decoded and scanned whether or not any code decodes it."""

import codecs
import re
from collections.abc import Callable, Iterator
lazy import html

from skill_tiers.scan.patterns import Prefilter, SearchableText, text_prefilter
from skill_tiers.scan.taint.decoding import decode_text

_BASE64_DIGIT = "[A-Za-z0-9+/_-]"
_THREE_ASCII_BYTES = f"[A-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_BASE64_DIGIT}"
"""Their base64 encoding. Hashes and images contain bytes above 127, so they do not match."""
_LITERAL_ENCODINGS = {
    "base64": text_prefilter(
        rf"(?:{_THREE_ASCII_BYTES}){{6}}(?:\n?{_THREE_ASCII_BYTES})*(?:\n?{_BASE64_DIGIT}{{2,3}})?",
        rf"\b(?:H4sI|eJ|eN){_BASE64_DIGIT}{{24,}}",  # Compressed.
    ),
    "hex": text_prefilter(r"\b(?:[2-7][0-9a-fA-F]|0[aA]){16,}\b"),
    "escapes": text_prefilter(r"(?:\\(?:x|u00)[0-7][0-9a-fA-F]){12,}"),
    "character codes": text_prefilter(r"(?:&#\d{2,3};){12,}"),
    "percent escapes": text_prefilter(r"(?:%[0-7][0-9a-fA-F]){12,}"),
}
_ROT13_LABEL = r"(?i:\brot-?13\b)"
_LINE_ENCODINGS: dict[str, tuple[Prefilter, Callable[[str], str]]] = {
    "ROT13": (
        text_prefilter(_ROT13_LABEL),
        lambda line: re.sub(_ROT13_LABEL, "", codecs.encode(line, "rot13")),
    ),
    "HTML": (
        text_prefilter(
            r"&#(?:6[5-9]|[7-9]\d|1[01]\d|x[4-7]\w);[a-z]|[a-z]<!--[ \w]*--> ?[a-z]",
            r"[a-z] <[biu]>[a-z]+</[biu]> [a-z]",
        ),
        lambda line: html.unescape(re.sub(r"<!--[ \w]*-->|</?[biu]>", "", line)),
    ),
    "spaced letters": (
        text_prefilter(r"\b(?:[A-Za-z] {1,3}){16}"),
        lambda line: re.sub(r"(?<=\b\w) (?=\w\b)", "", line),
    ),
}
"""These have no delimiters, so the whole line is decoded."""
_MAX_LINE_CHARS = 1_000


def find_encoded_texts(text: SearchableText) -> Iterator[tuple[int, int, str, str]]:
    """Yield the start, end, encoding and decoded text of each encoded span of `text`."""
    for encoding, prefilter in _LITERAL_ENCODINGS.items():
        for start, end in text.find_spans(prefilter):
            decoded = decode_text(text.text[start:end], encoding)
            if decoded and (" " in decoded or len(decoded) >= 32):
                yield start, end, encoding, decoded
    for encoding, (prefilter, decode) in _LINE_ENCODINGS.items():
        line_end = 0
        for offset, _ in text.find_spans(prefilter):
            if offset >= line_end:
                line_start, line_end = text.get_line_span(offset, _MAX_LINE_CHARS)
                line = text.text[line_start:line_end]
                if (decoded := decode(line)) != line:
                    yield line_start, line_end, encoding, decoded
