"""Decode encoded literals so that their content can be analyzed."""

import base64
import codecs
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from skill_tiers.scan.taint.values import UNKNOWN, UNKNOWN_MARKER, AbstractValue, TaintKind

MAX_DECODED_BYTES = 1_000_000
OPAQUE_TEXT = UNKNOWN_MARKER + "0}"
"""The text of a literal that decodes to binary data."""
MASKED_PLACEHOLDER = re.compile(r"_[\w.-]{1,30}_\s*")
"""What a document writes as `<payload>`."""
_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|0?([0-7]{3})|([nt'\"\\/]))")
_ESCAPE_LETTERS = {"n": "\n", "t": "\t"}


def unescape_text(text: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        if match[4]:
            return _ESCAPE_LETTERS.get(match[4], match[4])
        return chr(int(match[3], 8) if match[3] else int(match[1] or match[2], 16))

    return _ESCAPE.sub(decode_escape, text) if "\\" in text else text


def make_literal(written: str, text: str) -> AbstractValue:
    """Return the value of a string literal, tainted if `written` escapes the plain letters of
    `text`.
    """
    is_spelled = 6 <= len(text) < 2 * written.count("\\") and len(written) > 2 * len(text)
    if is_spelled and text.isascii() and text.strip().isprintable() and "\\" not in text:
        return AbstractValue(text).with_taint(TaintKind.DECODED, "escapes")
    return AbstractValue(text)


def _decode_base64(text: str) -> bytes:
    """Decode the standard or the URL-safe alphabet, with or without padding."""
    standard = "".join(text.split()).replace("-", "+").replace("_", "/")
    return base64.b64decode(standard.rstrip("=") + "==")


_DECODERS: dict[str, Callable[[str], bytes]] = {
    "base64": _decode_base64,
    "base32": base64.b32decode,
    "base85": base64.b85decode,
    "hex": bytes.fromhex,
    "escapes": lambda text: unescape_text(text).encode(),
    "percent escapes": lambda text: unquote(text).encode(),
    "rot13": lambda text: codecs.encode(text, "rot13").encode(),
    "reversed text": lambda text: text[::-1].encode(),
    "character codes": lambda text: bytes(map(int, re.findall(r"\d+", text))),
    "compressed data": str.encode,  # It was inflated along with the encoding around it.
}


def decode_text(encoded: str, encoding: str) -> str | None:
    """Return `encoded` decoded from `encoding`, or None unless the result is printable text."""
    try:
        data = _DECODERS[encoding](encoded)
        with suppress(zlib.error):
            data = (
                zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_DECODED_BYTES) or data
            )
        text = data.replace(b"\0", b"").decode()  # PowerShell encodes UTF-16.
    except KeyError, ValueError:
        return None
    return text if "".join(text.split()).isprintable() else None


def decode_value(value: AbstractValue, encoding: str) -> AbstractValue:
    """Return `value` decoded from `encoding`, with a DECODED taint."""
    text = decode_text(value.text, encoding) if value.is_known else None
    result = AbstractValue(
        text or (OPAQUE_TEXT if value.is_known and value.text else UNKNOWN.text), value.taints
    )
    return (
        result
        if value.get_label(TaintKind.DECODED)
        else result.with_taint(TaintKind.DECODED, encoding)
    )
