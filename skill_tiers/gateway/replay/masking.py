"""Keeps recognized secrets out of a recording without breaking its replay.

In a request, each character of a secret is stored as `MASK`, which a replay accepts in place of
any character. In a reply, a secret that the model copied from the request is stored as a reference
to it, so that a replay restores the value from the live request.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, zip_longest
from string import ascii_lowercase, ascii_uppercase, digits

from skill_tiers.core.gateway import Reply
from skill_tiers.core.json_values import iter_json_scalars
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.gateway.api_formats.lenient_json import dump_json

MASK = "\N{LOW ASTERISK}"
"""Not `*`, which is common in tool output and there must match exactly."""

_MIN_BARE_SECRET_CHARS = 12
"""A shorter secret may be a common word, so it is replaced only as the password in a URL."""
_ANCHOR_CHARS = 8
_MASK_RUN_PATTERN = re.compile(f"{MASK}+")
_JSON_STRING_PATTERN = re.compile(r'(?:"(\w+)":\s*)?("[^"\\]*(?:\\.[^"\\]*)*")')
_IDENTIFIER_PATTERN = re.compile(r"[A-Za-z]{1,15}\d{0,3}(?:[._][A-Za-z]{0,15}\d{0,3})+|[a-z]{1,11}")
"""What `token = config.token_v2` and `postgres://app:postgres@db` yield. Neither is a secret."""
_REASONING_KEYS = ("thinking", "reasoning", "reasoning_content")
_DUMMY_CHARACTERS = str.maketrans(
    ascii_lowercase + ascii_uppercase + digits, "x" * 26 + "X" * 26 + "0" * 10
)


def format_placeholder(name: str) -> str:
    """Return the text that a recording stores for the value called `name`."""
    return "{{skill-tiers:" + name + "}}"


class SecretMasker:
    """Masks a secret everywhere in a session, once it is recognized in any of `texts`."""

    def __init__(self, texts: Iterable[str]) -> None:
        secrets = {secret for text in set(texts) for secret in _iter_secrets(text)}
        alternatives = (
            re.escape(secret)
            if len(secret) >= _MIN_BARE_SECRET_CHARS
            else f"(?<=:){re.escape(secret)}(?=@)"
            for secret in sorted(secrets, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(alternatives)) if secrets else None

    def mask_text(self, text: str) -> str:
        """Return `text` with each character of each secret replaced by `MASK`."""
        spans = list(_iter_secret_spans(text, redact_secrets(text)))
        if self._pattern:
            spans += (match.span() for match in self._pattern.finditer(text))
        return _mask_spans(text, spans)

    def mask_reply(self, body: str, answer: str, request_secrets: Sequence[str]) -> str:
        """Return the reply `body`, whose parsed text is `answer`, without its secrets.

        One of `request_secrets` becomes a placeholder. Any other becomes a dummy of the same
        shape, which unlike asterisks is inert in a shell command.
        """

        def get_replacement(secret: str) -> str:
            if secret in request_secrets:
                return format_placeholder(f"secret-{request_secrets.index(secret)}")
            if _IDENTIFIER_PATTERN.fullmatch(secret) and secret not in answer:
                return secret
            return secret.translate(_DUMMY_CHARACTERS)

        return replace_in_reply(body, self._pattern, get_replacement) if self._pattern else body


def iter_reply_texts(body: str, reply: Reply | None) -> Iterator[str]:
    """Yield the texts in the response `body` that may hold a secret, but not its opaque ids."""
    if reply is None:
        yield body
        return
    yield reply.text
    for call in reply.tool_calls:
        yield dump_json(call.arguments)
        yield from (value for value in iter_json_scalars(call.arguments) if isinstance(value, str))
    for key, strings in _group_json_strings(body).items():
        if key in _REASONING_KEYS:
            yield "".join(strings.values())
        elif key == "text":  # Includes reasoning summaries.
            yield from strings.values()


def mask_like(recorded: str, live: str) -> str:
    """Return `live` masked at the positions that are masked in `recorded`."""
    return _mask_spans(live, _iter_masked_spans(recorded, live))


def read_masked_values(recorded: str, live: str) -> list[str]:
    """Return the text of `live` at each masked run of `recorded`."""
    return [live[start:end] for start, end in _iter_masked_spans(recorded, live)]


def restore_secrets(body: str, request_secrets: Sequence[str]) -> str:
    """Return the reply `body` with its placeholders replaced from `request_secrets`."""
    for index, secret in enumerate(request_secrets):
        body = body.replace(format_placeholder(f"secret-{index}"), dump_json(secret)[1:-1])
    return body


def replace_in_reply(
    body: str, pattern: re.Pattern[str], get_replacement: Callable[[str], str]
) -> str:
    """Replace each match of `pattern` in `body`, even if it is escaped or spans stream events."""
    edits: dict[tuple[int, int], str] = {}
    for strings in _group_json_strings(body).values():
        spans, parts = list(strings), list(strings.values())
        offsets = [0, *accumulate(map(len, parts))]
        for match in reversed(list(pattern.finditer("".join(parts)))):
            if (replacement := get_replacement(match[0])) == match[0]:
                continue
            start, end = match.span()
            for index in range(bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1)):
                part, offset = parts[index], offsets[index]
                parts[index] = part[: max(0, start - offset)] + replacement + part[end - offset :]
                edits[spans[index]] = json.dumps(parts[index])
                replacement = ""
    body = _replace_spans(body, sorted(edits.items()))
    return pattern.sub(lambda match: get_replacement(match[0]), body)  # Outside JSON strings.


def _group_json_strings(body: str) -> dict[str | None, dict[tuple[int, int], str]]:
    """Return the decoded strings in `body` by their key, and then by their span.

    The parts of a streamed text all have the same key.
    """
    groups: dict[str | None, dict[tuple[int, int], str]] = defaultdict(dict)
    for match in _JSON_STRING_PATTERN.finditer(body):
        with suppress(ValueError):
            groups[match[1]][match.span(2)] = json.loads(match[2])
    return groups


def _iter_secrets(text: str) -> Iterator[str]:
    """Yield the secrets in `text`, split into parts that need no escaping in JSON."""
    # Away from a private key's header, a line of base64 is more often data than a secret.
    redacted = redact_secrets(text, is_fragment="PRIVATE KEY" not in text)
    for start, end in _iter_secret_spans(text, redacted):
        if '"' not in text[start:end]:
            yield from filter(None, re.split(r"\\+[nr]?", text[start:end]))


def _iter_secret_spans(text: str, redacted: str) -> Iterator[tuple[int, int]]:
    """Yield the spans in which `redacted` differs from `text`."""
    for run in re.finditer(r"\*+", redacted) if redacted != text else ():
        if secret := text[run.start() : run.end()].strip("*"):
            start = text.index(secret, run.start())
            yield start, start + len(secret)


def _iter_masked_spans(recorded: str, live: str) -> Iterator[tuple[int, int]]:
    """Yield the span in `live` of each masked run in `recorded`, comparing line by line.

    Volatile text before a secret can change its column. It is then located from the line's end.
    """
    if MASK not in recorded:
        return
    offset = 0
    for recorded_line, line in zip_longest(recorded.split("\n"), live.split("\n"), fillvalue=""):
        for run in _MASK_RUN_PATTERN.finditer(recorded_line):
            start = run.start()
            anchor = recorded_line[max(0, start - _ANCHOR_CHARS) : start].rpartition(MASK)[2]
            if not line.endswith(anchor, 0, start):
                start = max(0, start + len(line) - len(recorded_line))
            yield offset + min(start, len(line)), offset + min(start + len(run[0]), len(line))
        offset += len(line) + 1


def _mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    if not (spans := list(spans)):
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = MASK * (end - start)
    return "".join(characters)


def _replace_spans(text: str, edits: Iterable[tuple[tuple[int, int], str]]) -> str:
    """Apply `edits`, which are sorted and do not overlap, to `text`."""
    parts, position = list[str](), 0
    for (start, end), replacement in edits:
        parts += text[position:start], replacement
        position = end
    return "".join([*parts, text[position:]])
