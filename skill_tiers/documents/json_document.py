"""A JSON parser that locates every value and names common syntax errors."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.json_values import walk_json
from skill_tiers.core.source import Location, Source
from skill_tiers.documents.source_files import MAX_NESTING_DEPTH

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")
_LONE_SURROGATE_OR_PAIR = re.compile(
    r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE
)

# The text at the parser's error position, its usual cause, and the help.
_COMMON_SYNTAX_ERRORS = [
    (r",\s*[\]}]", "a trailing comma, which JSON does not allow", "Remove the comma."),
    (r"//|/\*|#", "a comment, which JSON does not allow", "Remove the comment."),
    (r"[“”„‘’]", "a curly quote", 'Use straight double quotes (").'),
    (r"'", "a single quote", 'Use double quotes (").'),
    (r"True|False|None|TRUE|FALSE", "a word in the wrong case", "Write true, false or null."),
    (r"[\xa0\u200b\u3000\ufeff]", "an invisible or wide space", "Use a plain space."),
    (r"\n", "a line break inside a string", r"Close the string, or write \n."),
    (r"\\", "a backslash that escapes nothing", r"Write \\ for a backslash."),
    (r"```", "a Markdown code fence", "Remove the fence lines."),
    (r"<<<<<<<", "a merge conflict marker", "Resolve the conflict."),
    (r"\Z", "the file ends too early", "Complete it."),
]


class _Member(NamedTuple):
    key: str | int
    key_span: tuple[int, int]
    value_span: tuple[int, int]


@dataclass(frozen=True, eq=False)
class JsonDocument:
    source: Source
    data: Any
    has_duplicate_keys: bool
    _members_by_offset: dict[int, dict[str | int, _Member]] = field(default_factory=dict)

    def locate(self, *keys: str | int) -> Location:
        return self._locate_span(self._find_member(keys).value_span)

    def locate_key(self, *keys: str | int) -> Location:
        return self._locate_span(self._find_member(keys).key_span)

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        duplicates = []
        pending = [self._find_member(()).value_span[0]] if self.has_duplicate_keys else []
        while pending:
            seen: Counter[str | int] = Counter()
            for member in self._parse_members(pending.pop()):
                seen[member.key] += 1
                if seen[member.key] > 1:
                    duplicates.append((str(member.key), self._locate_span(member.key_span)))
                pending.append(member.value_span[0])
        return duplicates

    def _locate_span(self, span: tuple[int, int]) -> Location:
        return self.source.at(span[0], span[1] - span[0])

    def _find_member(self, keys: tuple[str | int, ...]) -> _Member:
        start = self._skip_separators(0)
        current = _Member("", (start, start + 1), (start, start + 1))
        for key in keys:
            start = current.value_span[0]
            if start not in self._members_by_offset:
                self._members_by_offset[start] = {
                    member.key: member for member in self._parse_members(start)
                }
            if key not in self._members_by_offset[start]:
                break
            current = self._members_by_offset[start][key]
        return current

    def _parse_members(self, start: int) -> list[_Member]:
        """Return the entries of the object or array that opens at `start`."""
        text = self.source.text
        if text[start] not in "[{":
            return []
        members: list[_Member] = []
        position = self._skip_separators(start + 1)
        while text[position] not in "]}":
            first, end = _DECODER.raw_decode(text, position)
            span = (position, end)
            if text[start] == "{":
                position = self._skip_separators(end)
                _, end = _DECODER.raw_decode(text, position)
                members.append(_Member(first, span, (position, end)))
            else:
                members.append(_Member(len(members), span, span))
            position = self._skip_separators(end)
        return members

    def _skip_separators(self, position: int) -> int:
        match = _SEPARATORS.match(self.source.text, position)
        return match.end() if match else position


def parse_json(source: Source) -> JsonDocument:
    """Parse `source`. Raises `InvalidFileError` with the location and cause of a syntax error."""
    has_duplicate_keys = False

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_duplicate_keys
        result = dict(pairs)
        has_duplicate_keys |= len(result) < len(pairs)
        return result

    try:
        data = json.loads(source.text, object_pairs_hook=build_object)
        is_too_deep = _exceeds_nesting_limit(source.text, data)
    except json.JSONDecodeError as error:
        raise InvalidFileError(_describe_syntax_error(error, source)) from None
    except ValueError:
        raise InvalidFileError(
            Problem(source.at(0), "invalid JSON: a number is too long")
        ) from None
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        message = f"this JSON nests deeper than the limit of {MAX_NESTING_DEPTH} levels"
        raise InvalidFileError(Problem(source.at(0), message, "Flatten it."))
    for match in _LONE_SURROGATE_OR_PAIR.finditer(source.text):
        if match[1]:
            message = f"invalid JSON: {match[1]} is half of a character"
            raise InvalidFileError(Problem(source.at(match.start(), 6), message, "Remove it."))
    return JsonDocument(source, data, has_duplicate_keys)


def _exceeds_nesting_limit(text: str, data: Any) -> bool:
    return text.count("[") + text.count("{") > MAX_NESTING_DEPTH and any(
        len(keys) >= MAX_NESTING_DEPTH and isinstance(value, dict | list)
        for keys, value in walk_json(data)
    )


def _describe_syntax_error(error: json.JSONDecodeError, source: Source) -> Problem:
    text, position = source.text, error.pos
    for pattern, cause, help in _COMMON_SYNTAX_ERRORS:
        if re.compile(pattern).match(text, position):
            return Problem(source.at(position, 1), f"invalid JSON: {cause}", help)
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    help = "Look for a missing comma, quote or bracket here or just before."
    return Problem(source.at(position, 1), f"invalid JSON: {cause}", help)
