"""Detect credentials that are shipped in a skill."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.core.secrets import SECRET_NAME, TOKEN_FORMATS, TOKEN_START
from skill_tiers.scan.detections import DetectionKind, DetectionRecorder
from skill_tiers.scan.patterns import Pattern, SearchableText, text_prefilter
from skill_tiers.scan.taint.hosts import is_loopback

_TOKEN_PATTERNS = {
    description: Pattern(f"{TOKEN_START}{token.prefix}({token.secret})", flags=0)
    for description, token in TOKEN_FORMATS.items()
}
_TOKEN_PREFIX = text_prefilter(
    TOKEN_START + "(?:{})[\\w+/-]{{8}}".format("|".join(t.prefix for t in TOKEN_FORMATS.values()))
)
_MAX_TOKEN_CHARS = 1_000
_PRIVATE_KEY_HEADER = text_prefilter(r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----")
_SECRET_ASSIGNMENT = text_prefilter(rf"{SECRET_NAME} *[:=] *[\"']?[\w+/=-]{{24,}}")
_SECRET_NAME_ENDING = Pattern(r"(?:secret|token|passw(?:or)?d|key)\d*[\"' ]*$")
"""The last word of a name says what it holds: `secretVersion` is not a secret."""
_URL_WITH_PASSWORD = text_prefilter(r"://[^\s/:@]+:[^\s/@$<{]{12,}@[\w.-]+")
_PRIVATE_KEY_BODY = Pattern(
    r"(?:\\[rn]|[\s\"',+]|[\w-]+: .*)*+"  # Line breaks, quotes and headers.
    r"((?:[A-Za-z0-9+/]{40,}+(?:\\[rn]|[\s\"',])*)+)",
    flags=0,
)
_PLACEHOLDER = Pattern(
    r"example|your|xxxx|placeholder|dummy|fake|sample|redacted|changeme|replace|insert|here|test",
    r"(.)\1{5}|abc123|def456|123456|a1b2c3|deadbeef|(?:[a-f]\d){8}",
)
_PLAIN_WORDS = Pattern(r"[a-z]+(?:[-_][a-z]+\d{0,4})+|[A-Z]+(?:[-_][A-Z]*\d{0,4})+", flags=0)
_API_DESCRIPTION = Pattern(r"""(?m)^\W*(?:openapi|swagger)["']?: *["']?\d""")
"""The start of an OpenAPI document, whose examples have realistic keys."""
_PUBLISHED_KEYS = ("Eby8vdM02xNOcqFlqUwJ", "16C7e42F292c6912E771", "4eC39HqLyjWDar")
"""How the keys start that Microsoft's storage emulator, GitHub and Stripe document."""


class _Secret(NamedTuple):
    start: int
    end: int
    description: str
    severity: Severity | None = None


def scan_secrets(recorder: DetectionRecorder, text: SearchableText) -> None:
    """Report the tokens, private keys and passwords in `text`."""
    for find in (_find_tokens, _find_private_keys, _find_assigned_secrets, _find_url_passwords):
        for secret in find(text):
            recorder.move_to(secret.start, secret.end)
            message = f"contains {secret.description}"
            is_example = _API_DESCRIPTION.search(text.text[:200])
            severity = Severity.WARNING if is_example else secret.severity
            recorder.report(DetectionKind.SHIPPED_SECRET, message, severity)


def _find_tokens(text: SearchableText) -> Iterator[_Secret]:
    for start, _ in text.find_spans(_TOKEN_PREFIX):
        if token := _match_token(text.text[start : start + _MAX_TOKEN_CHARS]):
            description, match = token
            # A signed URL shows only the key's id.
            is_signed_url = text.text.endswith("Credential=", 0, start)
            if _looks_random(match[1]) and not is_signed_url:
                yield _Secret(start, start + match.end(), description)


def _match_token(text: str) -> tuple[str, re.Match[str]] | None:
    """Return the description and match of the token that `text` starts with, if any."""
    matches = ((name, pattern.match(text)) for name, pattern in _TOKEN_PATTERNS.items())
    return next(((name, match) for name, match in matches if match), None)


def _find_private_keys(text: SearchableText) -> Iterator[_Secret]:
    for start, end in text.find_spans(_PRIVATE_KEY_HEADER):
        following = text.text[end : end + 400]
        body = _PRIVATE_KEY_BODY.match(following)
        if body and len(set(body[1])) > 16 and "..." not in following[: body.end() + 4]:
            yield _Secret(start, end, "a private key")


def _find_assigned_secrets(text: SearchableText) -> Iterator[_Secret]:
    for start, end in text.find_spans(_SECRET_ASSIGNMENT):
        name, value = re.split(r"[:=] *[\"']?", text.text[start:end], maxsplit=1)
        is_truncated = text.text.startswith("..", end)
        if is_truncated or not (re.search(r"\d", value) and _looks_random(value)):
            continue
        if len(value) == 40 and re.search(r"(?i)access.?key", name):
            yield _Secret(start, end, "an AWS secret key")
        elif _SECRET_NAME_ENDING.search(name) and not _match_token(value):
            yield _Secret(start, end, "what looks like a secret", Severity.WARNING)


def _find_url_passwords(text: SearchableText) -> Iterator[_Secret]:
    for start, end in text.find_spans(_URL_WITH_PASSWORD):
        password, _, host = text.text[start + 1 : end].partition(":")[2].partition("@")
        if _looks_random(password) and not is_loopback(host):
            yield _Secret(start, end, "a password in a URL", Severity.WARNING)


def _looks_random(secret: str) -> bool:
    """Return False for a placeholder: words, an ascending sequence or a repeated character."""
    secret = secret[:200]
    ascending_count = sum(ord(second) - ord(first) == 1 for first, second in pairwise(secret))
    is_varied = len(set(secret)) >= min(10, len(secret) // 2) and ascending_count < len(secret) / 2
    is_placeholder = _PLAIN_WORDS.fullmatch(secret) or _PLACEHOLDER.search(secret)
    return is_varied and not is_placeholder and not secret.startswith(_PUBLISHED_KEYS)
