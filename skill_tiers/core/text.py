"""Escaping of untrusted text for terminals, CI logs and reports."""

import re
import sys
import unicodedata

from skill_tiers.core.secrets import redact_secrets

# Controls, direction marks, invisible characters, and surrogates from undecodable file names.
_CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
# The start of a GitHub Actions or Azure Pipelines command, up to where a space disables it.
_CI_COMMAND_PREFIX = re.compile(r"^\s*:(?=:)|##(?=(?:vso)?\[)")


def sanitize_terminal_line(text: str, *, is_fragment: bool = False) -> str:
    """Return `text` as one line with no secret, control character or CI workflow command.

    Set `is_fragment` for part of a line, such as a table cell; see `redact_secrets`.
    """
    line = escape_control_characters(redact_secrets(text, is_fragment=is_fragment))
    return _CI_COMMAND_PREFIX.sub(r"\g<0> ", line.replace("\n", " "))


def sanitize_report_text(text: str) -> str:
    """Return `text` with secrets redacted and surrogates escaped, for a field of the report."""
    return escape_surrogates(redact_secrets(text))


def print_progress(text: str) -> None:
    """Print `text` as one sanitized line on stderr, so that stdout has only the report."""
    print(sanitize_terminal_line(text), file=sys.stderr, flush=True)


def escape_control_characters(text: str) -> str:
    """Replace control, invisible and XML-invalid characters with `<U+XXXX>`, except \\t and \\n."""
    return _CONTROL_CHARACTER.sub(_format_code_point, text)


def escape_surrogates(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, with `<U+XXXX>`."""
    return _SURROGATE.sub(_format_code_point, text)


def strip_ansi_colors(text: str) -> str:
    """Remove ANSI color sequences from `text`."""
    return _ANSI_COLOR.sub("", text)


def normalize_words(text: str) -> str:
    """Return `text` without case, punctuation or extra space, except `+` and `#` (C++, C#)."""
    return " ".join(re.findall(r"[\w+#]+", unicodedata.normalize("NFKC", text).casefold()))


def _format_code_point(match: re.Match[str]) -> str:
    return f"<U+{ord(match[0]):04X}>"
