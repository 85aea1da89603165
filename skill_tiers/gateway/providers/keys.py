"""Reads API keys, and redacts them and every other credential."""

import re
import threading
from collections.abc import Iterable
from contextlib import suppress

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.codex_login import read_codex_login
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.known import BEARER_VARIABLES
from skill_tiers.gateway.providers.variables import read_variable

REDACTED_KEY = "[key removed]"

_MIN_SECRET_CHARS = 8
_MAX_LOOPBACK_PLACEHOLDER_CHARS = 16
_PLACEHOLDER_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        a an any anything api blank change default dummy empty example fake here ignored is key
        local localhost me my n na needed no non none not nothing null optional placeholder random
        required sk some something string test unused used whatever your
        cpp gpt4all jan koboldcpp litellm llama llamacpp lm lmstudio localai ollama openai studio
        text generation webui vllm
        """,
    )
)
"""The words of the dummy keys that local servers document, such as `sk-no-key-required`."""
_ONE_OR_TWO_WORDS_PATTERN = re.compile(
    r"(?!.*(?i:secret|pass|token))(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})(?:[-_. ][A-Za-z]{1,12})?"
)
# The JSON string in which an event carries its part of a longer text, in any of the APIs.
_TEXT_PART_PATTERN = re.compile(
    rb'"(?:text|content|delta|partial_json|arguments|thinking)": ?"([^"\\]*(?:\\.[^"\\]*)*)"'
)
_MAX_HARMLESS_PREFIX_BYTES = 3
"""A key prefix of this length reveals nothing, so it does not delay a stream."""


def build_key_header(endpoint: Endpoint) -> dict[str, str]:
    """Return the header that carries the key of `endpoint`, or none if it needs no key."""
    name = endpoint.key_variable
    if not name:
        return {}
    key = read_variable(name)
    if not key:
        raise UsageError(f"{name} is not set", f"Set it to your key for {endpoint.base_url}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{name} holds a line break or a non-ASCII character", "Copy the key again."
        )
    header = endpoint.definition.key_header
    if header == "authorization" or name in BEARER_VARIABLES or endpoint.oauth:
        return {"authorization": f"Bearer {key}"}
    return {header: key}


def is_placeholder_key(key: str, *, is_loopback: bool) -> bool:
    """Return whether `key` is ordinary text, which a correct answer may contain by coincidence.

    No provider issues such a key. It only satisfies a client that insists on having one.
    """
    if len(key) < _MIN_SECRET_CHARS or len(set(key)) == 1 or key in "01234567890":
        return True
    if _PLACEHOLDER_WORDS.issuperset(re.findall(r"[a-z\d]+", key.lower()) or [key]):
        return True
    is_short = len(key) <= _MAX_LOOPBACK_PLACEHOLDER_CHARS
    return is_loopback and is_short and bool(_ONE_OR_TWO_WORDS_PATTERN.fullmatch(key))


class KeyRedactor:
    """Removes the run's API keys from replies, files and results."""

    def __init__(self) -> None:
        self.secrets: tuple[str, ...] = ()
        """Each spelling of each secret key, longest first."""
        self._placeholders: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def add_endpoint_key(self, endpoint: Endpoint) -> None:
        """Add the key or the login of `endpoint` to the secrets that are redacted."""
        if endpoint.login_file:
            with suppress(UsageError):  # A replay needs no login, and a live call reports this.
                self.add_secrets(read_codex_login(endpoint.login_file).secrets)
        key = read_variable(endpoint.key_variable)
        if len(key) < _MIN_SECRET_CHARS or not key.isascii():
            return
        if is_placeholder_key(key, is_loopback=endpoint.local):
            self._placeholders |= {key}
        else:
            self.add_secrets([key])

    def add_secrets(self, secrets: Iterable[str]) -> None:
        added = [secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS]
        escaped = (secret.replace("/", "\\/") for secret in added)  # JSON may escape a slash.
        with self._lock:
            self.secrets = tuple(sorted({*self.secrets, *added, *escaped}, key=len, reverse=True))

    def __call__[Text: (str, bytes)](self, data: Text) -> Text:
        """Return `data` with each secret key replaced by `REDACTED_KEY`."""
        for secret in self.secrets:
            if isinstance(data, str):
                data = data.replace(secret, REDACTED_KEY)
            else:
                data = data.replace(secret.encode(), REDACTED_KEY.encode())
        return data

    def redact_error(self, body: bytes) -> bytes:
        """Redact placeholder keys too from an error response, where they are no coincidence."""
        for placeholder in self._placeholders:
            body = body.replace(placeholder.encode(), REDACTED_KEY.encode())
        return self(body)


class StreamKeyRedactor:
    """Redacts keys that a stream splits across packets or across events.

    It releases whole lines only, and buffers them while their text ends with a prefix of a key.
    """

    def __init__(self, redactor: KeyRedactor) -> None:
        self._redactor = redactor
        self._keys = [secret.encode() for secret in redactor.secrets]
        self._buffer = bytearray()
        self._previous_text = b""

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Add `chunk`, and return the redacted bytes that are now safe to forward."""
        self._buffer += chunk
        if not (last or b"\n" in chunk):
            return b""
        end = len(self._buffer) if last else self._buffer.rfind(b"\n") + 1
        lines = bytearray(self._redactor(bytes(self._buffer[:end])))
        matches = _TEXT_PART_PATTERN.finditer(lines) if self._keys else ()
        spans = [match.span(1) for match in matches]
        text = self._previous_text + b"".join(lines[start:stop] for start, stop in spans)
        if not last and self._ends_with_key_prefix(text):
            return b""
        self._mask_split_keys(lines, spans, text)
        self._previous_text = text[-_MAX_HARMLESS_PREFIX_BYTES:]
        del self._buffer[:end]
        return bytes(lines)

    def _mask_split_keys(self, lines: bytearray, spans: list[tuple[int, int]], text: bytes) -> None:
        """Overwrite in `lines` each key in `text`, which is the previous text and then `spans`."""
        for key in self._keys:
            for match in re.finditer(re.escape(key), text):
                offsets = [*range(*span) for span in spans]
                start, stop = (max(0, index - len(self._previous_text)) for index in match.span())
                for offset in offsets[start:stop]:
                    lines[offset] = ord("*")

    def _ends_with_key_prefix(self, text: bytes) -> bool:
        return any(
            text.endswith(key[:length])
            for key in self._keys
            for length in range(_MAX_HARMLESS_PREFIX_BYTES + 1, len(key))
        )
