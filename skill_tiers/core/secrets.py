"""Credential formats, and redaction so that no report repeats a credential."""

import re
from binascii import a2b_base64
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple


class TokenFormat(NamedTuple):
    """The patterns of an issuer's fixed `prefix` and of the `secret` that follows it."""

    prefix: str
    secret: str
    is_prefix_ambiguous: bool = False
    """Whether ordinary identifiers start with `prefix` too, so that it takes the whole format."""


_ALNUM = "[A-Za-z0-9]"
_HEX = "[a-f0-9]"
_OPAQUE = rf"[\w-]{{0,32}}{_ALNUM}{{32}}[\w-]*"
"""A secret of which the issuer documents only the prefix: optional ids, then a random part."""
TOKEN_FORMATS = {
    # Model providers
    "an Anthropic API key": TokenFormat("sk-ant-", r"[\w-]{32,}"),
    "an OpenRouter API key": TokenFormat("sk-or-v1-", f"{_HEX}{{64}}"),
    "an OpenAI API key": TokenFormat("sk-(?:proj-|svcacct-|admin-)?", rf"{_ALNUM}[\w-]{{31,}}"),
    "a Google API key": TokenFormat("AIza", r"[\w-]{35}"),
    "a Groq API key": TokenFormat("gsk_", f"{_ALNUM}{{48,}}"),
    "a Hugging Face token": TokenFormat("hf_", f"{_ALNUM}{{34,}}"),
    "a LangSmith API key": TokenFormat("lsv2_(?:pt|sk)_", _OPAQUE),
    "an NVIDIA API key": TokenFormat("nvapi-", r"[\w-]{60,}"),
    "a Perplexity API key": TokenFormat("pplx-", f"{_ALNUM}{{32,}}", True),
    "a Pinecone API key": TokenFormat("pc(?:sk|key)_", _OPAQUE),
    "a Replicate token": TokenFormat("r8_", f"{_ALNUM}{{37}}", True),
    "a Tavily API key": TokenFormat("tvly-(?:dev-)?", _OPAQUE),
    "an xAI API key": TokenFormat("xai-", f"{_ALNUM}{{80}}", True),
    # Code hosts and package registries
    "a GitHub token": TokenFormat("g(?:h[pousr]|ithub_pat)_", r"\w{30,}"),
    "a GitLab token": TokenFormat("gl(?:pat|dt|rt|ptt)-", r"[\w-]{20,}"),
    "a Docker access token": TokenFormat("dckr_[po]at_", r"[\w-]{27,}"),
    "an npm token": TokenFormat("npm_", f"{_ALNUM}{{36}}"),
    "a PyPI token": TokenFormat("pypi-AgE", r"[\w-]{50,}"),
    "a RubyGems API key": TokenFormat("rubygems_", f"{_HEX}{{48}}", True),
    # Infrastructure
    "an AWS access key": TokenFormat("A[KS]IA", r"[A-Z0-9]{16}\b"),
    "an Azure storage key": TokenFormat("AccountKey=", "[A-Za-z0-9+/]{86}=="),
    "a Databricks token": TokenFormat("dapi", f"{_HEX}{{32}}", True),
    "a DigitalOcean token": TokenFormat("do[por]_v1_", f"{_HEX}{{64}}"),
    "a Google client secret": TokenFormat("GOCSPX-", r"[\w-]{28}"),
    "a Google access token": TokenFormat(r"ya29\.(?:c\.)?", r"[\w-]{60,}"),
    "a Grafana token": TokenFormat("glsa_", f"{_ALNUM}{{32}}_{_HEX}{{8}}"),
    "a Netlify token": TokenFormat("nf[pcoub]_", f"{_ALNUM}{{36}}", True),
    "a Pulumi token": TokenFormat("pul-", f"{_HEX}{{40}}", True),
    "a Sentry token": TokenFormat("sntry[suaim]_", r"[\w+/=]{64,}"),
    "a Supabase access token": TokenFormat("sbp_(?:oauth_)?", f"{_HEX}{{40}}", True),
    "a Supabase secret key": TokenFormat("sb_secret_", r"[\w-]{31,}"),
    "a Tailscale key": TokenFormat(
        "tskey-(?:auth|api|client|scim|webhook)-", rf"\w{{10,}}-{_ALNUM}{{18,}}"
    ),
    # Secret managers
    "a 1Password service account token": TokenFormat("ops_eyJ", r"[\w+/=-]{100,}"),
    "an age private key": TokenFormat("AGE-SECRET-KEY-(?:PQ-)?1", "[A-Z0-9]{58}"),
    "a Doppler token": TokenFormat(
        r"dp\.(?:pt|ct|sa|said|scim|audit|st(?:\.[\w-]{2,35})?)\.", f"{_ALNUM}{{40,}}", True
    ),
    # The short form must have a digit, so that an attribute of a variable `hvs` does not match.
    "a Vault token": TokenFormat(
        r"hv[sbr]\.", rf"[\w-]{{90,}}|(?=\w{{0,23}}\d){_ALNUM}{{24}}\b", True
    ),
    # Applications
    "a Discord webhook": TokenFormat(r"discord(?:app)?\.com/api/webhooks/", r"\d{17,}/[\w-]{60,}"),
    "a Linear API key": TokenFormat("lin_(?:api|oauth)_", f"{_ALNUM}{{32,}}"),
    "a Notion token": TokenFormat("ntn_", f"{_ALNUM}{{32,}}"),
    "a SendGrid key": TokenFormat(r"SG\.", r"[\w-]{22}\.[\w-]{43}"),
    "a Shopify token": TokenFormat("shp(?:at|ca|pa|ss)_", f"{_HEX}{{32}}"),
    "a Slack token": TokenFormat("xox[abeprs]-", r"\d{8,}-[\w-]{16,}"),
    "a Slack app token": TokenFormat("xapp-1-", _OPAQUE),
    "a Slack webhook": TokenFormat(r"hooks\.slack\.com/services/", r"T\w{8,}/B\w{8,}/\w{24}"),
    "a Stripe key": TokenFormat("sk_live_", f"{_ALNUM}{{20,}}"),
    "a restricted Stripe key": TokenFormat("rk_live_", f"{_ALNUM}{{20,}}"),
}
"""Token formats by description. The first format that matches names a token."""
TOKEN_START = r"(?:\b|\\[nrt]|%\w\w)"
"""A word boundary, an escaped line break, or a percent-encoded character."""
SECRET_NAME = r"(?i:secret|token|passw(?:or)?d|(?:api|access|private)[_-]?key)\w{0,20}[\"']?"
_CONTEXT_CHARS = 400
"""The maximum distance between a secret and the text that identifies it as one."""

_UNAMBIGUOUS_PREFIX = "|".join(
    token.prefix for token in TOKEN_FORMATS.values() if not token.is_prefix_ambiguous
)
_AMBIGUOUS_PREFIX = "|".join(
    f"{token.prefix}(?={token.secret})"
    for token in TOKEN_FORMATS.values()
    if token.is_prefix_ambiguous
)
_ASSIGNED_VALUE = r"(?=[^\s\"']{0,200}\d)([\w+/=.!@#%^&*~-]{12,})"
_BASE64 = r"[A-Za-z\d+/]"
_MIXED_CASE = r"(?=[a-z\d+/]{0,60}[A-Z])(?=[A-Z\d+/]{0,60}[a-z])"
_NOT_IDENTIFIER = r"(?![A-Za-z]{16,31}$)"
"""Excludes names such as computeMatrixOperations. A line of a key is longer, or has digits."""
_SECRET_PATTERNS = (
    # A token, even if truncated. The length check spares most words the list of prefixes.
    # In a Sentry organization token, the secret follows the base64 padding of a payload.
    rf"{TOKEN_START}(?=\S{{11}})(?:{_UNAMBIGUOUS_PREFIX}|{_AMBIGUOUS_PREFIX})"
    r"(?=[\w/.-]{0,60}[A-Z\d]|[\w+/-]{16})([\w/.+-]{8,}(?:==?_[\w+/]+)?)",
    rf"(?:{SECRET_NAME}\s{{0,40}}[:=]\s{{0,40}}[\"']?|Bearer |Basic ){_ASSIGNED_VALUE}",
    r"://[^\s/:@]{1,80}:([^\s/@$<{]{3,200})@",
    r"\beyJ([\w-]{10,}\.[\w-]{10,}\.[\w-]*)",
    # An AWS secret key has no prefix, only a fixed length.
    rf"(?<![\w+/]){_MIXED_CASE}(?=[A-Za-z+/]{{0,39}}\d)({_BASE64}{{40}})(?![\w+/=.-])",
    # The body of a private key, after its header.
    r"PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|\s){0,9}([A-Za-z\d+/=\\]{8,}(?: [A-Za-z\d+/=]{16,})*)",
)
_PRIVATE_KEY_LINE = (
    rf"(?:^[\s\"'>#]{{0,40}}|\\n)"
    rf"({_NOT_IDENTIFIER}{_MIXED_CASE}{_BASE64}{{16,}}={{0,2}}|{_BASE64}{{2,}}==?)"
    r"(?=[\"',+\s]{0,9}$|\\n)"
)
_NON_WORD = re.compile(r"[\d@]|[\w+/-]{16}")
_ENCODED_TEXT = re.compile(f"{_BASE64}{{24,}}")


_known_secrets: list[str] = []


def register_secrets(secrets: Iterable[str]) -> None:
    """Make `redact_secrets` redact `secrets`, such as the run's API keys, whatever their format."""
    _known_secrets[:] = sorted({*_known_secrets, *secrets}, key=len, reverse=True)


def clear_registered_secrets() -> None:
    _known_secrets.clear()


def redact_secrets(text: str, *, is_fragment: bool = False) -> str:
    """Replace each credential in `text`, except its prefix, with as many asterisks.

    A line that is only base64 is treated as part of a private key. Set `is_fragment` if `text` is
    part of a line, where a path such as `skills/DataAnalysis` would match that.
    """
    for secret in _known_secrets:
        text = text.replace(secret, "*" * len(secret))
    if not _may_contain_secret(text):
        return text
    redacted = _compile_secret_pattern(is_fragment).sub(_redact_group, text)
    return _ENCODED_TEXT.sub(_redact_encoded_secret, redacted)


def redact_slice(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` redacted in context, since part of a secret matches no format."""
    margin = min(start, _CONTEXT_CHARS)
    redacted = redact_secrets(text[start - margin : end + _CONTEXT_CHARS])
    return redacted[margin : margin + end - start]


def _may_contain_secret(text: str) -> bool:
    """Return False for plain words. This is ten times faster than searching them for secrets."""
    return "=" in text or any(_NON_WORD.search(word) for word in text.split() if len(word) > 10)


@cache
def _compile_secret_pattern(is_fragment: bool) -> re.Pattern[str]:
    patterns = _SECRET_PATTERNS if is_fragment else (*_SECRET_PATTERNS, _PRIVATE_KEY_LINE)
    return re.compile("|".join(patterns), re.MULTILINE | re.ASCII)


def _redact_group(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    text = match.string
    return text[match.start() : start] + "*" * (end - start) + text[end : match.end()]


def _redact_encoded_secret(match: re.Match[str]) -> str:
    for decode in (bytes.fromhex, a2b_base64):
        with suppress(ValueError):
            decoded = decode(match[0][: len(match[0]) // 4 * 4]).decode("ascii")
            if redact_secrets(decoded) != decoded:
                return "*" * len(match[0])
    return match[0]
