"""Parse the judge's reply into a result for each check id."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.judge.quotes import QuoteVerifier
from skill_tiers.core.case import Check
from skill_tiers.core.formatting import format_list, truncate_line

MAX_JSON_VALUES = 20
MAX_REASONING_CHARS = 600
NO_VERDICT_REASON = "there is no verdict for it"

# The start of the verdicts, in their object or as a bare list.
_VERDICTS_START_PATTERN = re.compile(r'\{\s*"verdicts"\s*:|\[\s*\{')


class _JudgeVerdict(Struct, frozen=True):
    passed: bool
    reasoning: str | None = None
    quote: str | None = None
    examined: list[str] | str | None = None


class _ParsedObject(dict[str, Any]):
    """A JSON object that keeps the duplicate keys that a plain dict would discard."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        key_counts = Counter(key for key, _ in pairs)
        self.duplicate_keys = [key for key, count in key_counts.items() if count > 1]
        self.ids = [value for key, value in pairs if key == "id"]


def parse_reply(
    replies: list[str], checks: Mapping[str, Check], verifier: QuoteVerifier
) -> dict[str, CheckResult | str]:
    """Return, by check id, the check's result or the reason that its verdict was rejected."""
    entries = [entry for reply in replies for entry in _extract_entries(reply, verifier)]
    return {
        check_id: _build_result([each for each in entries if check_id in each.ids], check, verifier)
        for check_id, check in checks.items()
    }


def _extract_entries(reply: str, verifier: QuoteVerifier) -> list[_ParsedObject]:
    """Return the verdict objects in `reply`, ignoring surrounding prose and the agent's JSON."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_ParsedObject)
    entries: list[_ParsedObject] = []
    offset = 0
    for _ in range(MAX_JSON_VALUES):
        if not (match := _VERDICTS_START_PATTERN.search(reply, offset)):
            break
        try:
            value, offset = decoder.raw_decode(reply, match.start())
        except ValueError, RecursionError:
            break  # The remainder is inside the malformed JSON, and may be a quotation.
        if isinstance(value, _ParsedObject) and value.duplicate_keys:
            return []
        verdicts = value["verdicts"] if isinstance(value, dict) else value
        if isinstance(verdicts, str):  # Models sometimes encode a list argument as a string.
            entries += _extract_entries(verdicts, verifier)
        elif isinstance(verdicts, list) and not verifier.is_echo(
            json.dumps(verdicts, ensure_ascii=False)
        ):
            entries += [entry for entry in verdicts if isinstance(entry, _ParsedObject)]
    return entries


def _build_result(
    entries: list[_ParsedObject], check: Check, verifier: QuoteVerifier
) -> CheckResult | str:
    """Return the result that `entries` give `check`, or the reason to reject them.

    The reason is sent to the judge, so rewording it invalidates recordings.
    """
    if duplicate_keys := [key for entry in entries for key in entry.duplicate_keys]:
        return f"its verdict has the duplicate key {truncate_line(duplicate_keys[0])!r}"
    try:
        verdicts = msgspec.convert(list(map(dict, entries)), list[_JudgeVerdict])
    except msgspec.ValidationError as error:
        return f"its verdict is malformed ({str(error).replace('$[0].', '')})"
    if not verdicts:
        return NO_VERDICT_REASON
    if len({verdict.passed for verdict in verdicts}) > 1:
        return "it has verdicts that contradict each other"
    verdict = verdicts[0]
    quote = verdict.quote or ""
    reasoning = truncate_line(verdict.reasoning or "", MAX_REASONING_CHARS)
    short_quote = truncate_line(quote, MAX_REASONING_CHARS)
    if not verdict.passed:
        return CheckResult(False, reasoning or short_quote or "the judge gave no reason")
    is_in_work = verifier.contains_quote(quote)
    if is_in_work and verifier.is_specific(quote, check):
        return CheckResult(True, f'"{short_quote}" {reasoning}'.strip())
    names = [verdict.examined] if isinstance(verdict.examined, str) else verdict.examined or []
    if examined := verifier.filter_examined_parts(check, names):
        return CheckResult(True, f"Examined: {format_list(examined)}. {reasoning}".strip())
    if is_in_work:
        return f'its pass quotes only "{truncate_line(quote)}", and needs a whole phrase or line'
    if quote.strip():
        return f'its pass quotes "{truncate_line(quote)}", which is not in the work'
    return "its pass needs a quotation from the work, and has none"
