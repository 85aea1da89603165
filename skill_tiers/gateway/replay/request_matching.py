"""Compares a request with a recorded one, ignoring what varies by day or machine."""

import difflib
import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from itertools import zip_longest

from msgspec import Struct
from rapidfuzz.distance import Prefix

from skill_tiers.core.gateway import Request
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.gateway.api_formats.lenient_json import dump_json
from skill_tiers.gateway.replay.masking import mask_like

_CONTENT_KEYS = ("model", "messages", "input", "contents", "tools")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_IDENTITY_KEYS = ("metadata", "client_metadata", "prompt_cache_key", "safety_identifier", "user")
_MAX_DIFF_LINES = 200
_TOOL_OUTPUT_LABEL = "the output of"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|[+-]\d\d:?\d\d|[AP]M|UTC|GMT))*"
_VOLATILE_PATTERN = re.compile(
    "|".join(
        [
            # UUIDs.
            r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b",
            # Metadata that agents add to a command's output.
            r"(?:Chunk ID|Wall time|Process Group PGID|shellId):? [\w.]+",
            r'(?:chunk_id|wall_time_seconds)\\*": ?\\*"?[\w.-]+',
            r"<total_tokens>\d+",
            # The files in which agents store long output.
            r"/tool-(?:results|outputs?)/[\w./-]+|\b\d{13}-copilot-tool-output-[\w-]+|/pi-bash-\w+",
            # The ids and times of Claude Code's and opencode's subagents.
            r"\ba[\da-f]{16}\b|\bses_\w{26}\b|duration_ms[>:] ?\d+",
            # Owners, times and directory sizes in `ls -l`.
            rf"\bd[rwxst-]{{9}}.{{1,80}}?{_MONTH} [ \d]\d +[\d:]+",
            r"(?<=-[rwxst-]{9})[.+]? +\d+ \S+ +\S+ +",
            rf"(?<=\d ){_MONTH} [ \d]\d +(?:\d\d:\d\d|\d{{4}})(?= )",
        ]
    )
)
# A fixture's commits are recreated in each trial, and Claude Code always lists the last few.
_COMMIT_PATTERN = re.compile(r"(?:\b|(?<=\\n))[\da-f]{7}(?=[ \]])|(?<=commit )[\da-f]{40}\b")
# The first line of `ls -l`, which depends on the file system.
_BLOCK_COUNT_PATTERN = re.compile(r"\btotal \d+(?=(?:\n|\\n)[dl-][rwxst-]{9})")
_CURRENT_DATE_PATTERN = re.compile(r"today's date|current[ _](?:date|month|year)", re.IGNORECASE)
_DATE_PART_PATTERN = re.compile(rf"{_MONTH}|{_WEEKDAY}|[+-]?\d+|Z\b")
_MACHINE_INFO_PATTERN = re.compile(
    r"^\W*(?:OS Version|Platform|Shell|Operating System|Available tools|timezone)[:>]",
    re.IGNORECASE,
)


class RequestSection(Struct, frozen=True, array_like=True):
    """One part of a request. Recordings store the labels, so their wording must not change."""

    label: str
    text: str


def split_request(request: Request) -> Iterator[RequestSection]:
    """Yield the comparable sections of `request`: model, parameters, tools and messages."""
    yield RequestSection("the model", request.model)
    excluded_keys = _CONTENT_KEYS + _SYSTEM_KEYS + _IDENTITY_KEYS
    settings = [
        f"{key}: {dump_json(value)}"
        for key, value in request.body.items()
        if key not in excluded_keys
    ]
    yield RequestSection("the parameters", "\n".join(sorted(settings)))
    yield RequestSection("the list of tools", "\n".join(sorted(request.tools)))
    for name, schema in sorted(request.tools.items()):
        rest = dump_json(schema | {"description": ""})
        yield RequestSection(f"the tool {name}", f"{schema['description']}\n{rest}")
    names: dict[str, str] = {}
    for message in request.messages:
        names |= {call.tool_call_id: call.function_name for call in message.tool_calls}
        if message.role == "tool":
            yield RequestSection(
                f"{_TOOL_OUTPUT_LABEL} {names.get(message.tool_call_id, 'a tool')}", message.text
            )
        else:
            calls = [
                f"{call.function_name} {dump_json(call.arguments)}" for call in message.tool_calls
            ]
            yield RequestSection(f"the {message.role}'s message", "\n".join([message.text, *calls]))


def find_first_difference(
    recorded: Sequence[RequestSection],
    recorded_day: date,
    current: Sequence[RequestSection],
    current_day: date,
) -> tuple[int, str] | None:
    """Return the index and a description of the first section that differs, or None."""
    for index, (old, new) in enumerate(zip_longest(recorded, current)):
        if old == new:
            continue
        if old is None or new is None:
            return index, f"{(old or new).label} is {'new' if old is None else 'missing'}"
        if old.label != new.label:
            return index, f"{new.label} replaces {old.label}"
        if change := _describe_change(
            old.text, recorded_day, mask_like(old.text, new.text), current_day, new.label
        ):
            return index, f"{new.label} changed: {change}"
    return None


def _describe_change(old: str, recorded_day: date, new: str, current_day: date, label: str) -> str:
    """Describe the first difference between two section texts, or return "" if they match."""
    from_agent = not label.startswith(_TOOL_OUTPUT_LABEL)
    old_lines = _BLOCK_COUNT_PATTERN.sub("total", redact_secrets(old)).split("\n")
    new_lines = _BLOCK_COUNT_PATTERN.sub("total", redact_secrets(new)).split("\n")
    for index, (old_line, line) in enumerate(zip_longest(old_lines, new_lines)):
        if old_line != line and (
            None in (old_line, line)
            or not _are_lines_equivalent(old_line, recorded_day, line, current_day, from_agent)
        ):
            nearby = slice(index, index + _MAX_DIFF_LINES)
            return _describe_first_edit(old_lines[nearby], new_lines[nearby])
    return ""


def _are_lines_equivalent(
    old_line: str, recorded_day: date, line: str, current_day: date, from_agent: bool
) -> bool:
    """Return whether two lines are equal apart from volatile content."""
    # Seven digits may be a commit or a number. They are a commit if the other side has a letter.
    if not all(map(str.isdigit, _COMMIT_PATTERN.findall(f"{old_line}\n{line}"))):
        old_line, line = _COMMIT_PATTERN.sub("*", old_line), _COMMIT_PATTERN.sub("*", line)
    return _normalize_line(old_line, recorded_day, from_agent) == _normalize_line(
        line, current_day, from_agent
    )


def _normalize_line(line: str, day: date, from_agent: bool) -> str:
    """Return `line` with its volatile content replaced by asterisks."""
    if from_agent and (match := _MACHINE_INFO_PATTERN.match(line)):
        return match[0]
    if from_agent and _CURRENT_DATE_PATTERN.search(line):
        line = _DATE_PART_PATTERN.sub("", _VOLATILE_PATTERN.sub("*", line))
    return _VOLATILE_PATTERN.sub("*", _compile_day_pattern(day).sub("*", line))


@cache
def _compile_day_pattern(day: date) -> re.Pattern[str]:
    """Return a pattern for `day` in any time zone. Other dates are data, and must not change."""
    forms = []
    for nearby_day in (day - timedelta(1), day, day + timedelta(1)):
        month, number, year = f"{nearby_day:%b}[a-z]*", f"[ 0]?{nearby_day.day}", nearby_day.year
        forms += [
            nearby_day.isoformat(),
            f"{month} {number},? (?:{_CLOCK} (?:[A-Z]+ |[+-]\\d+ )?)?{year}",
            f"{number} {month} {year}",
        ]
    return re.compile(rf"(?:{_WEEKDAY},? )?(?:{'|'.join(forms)})(?:[T ]{_CLOCK})?")


def _describe_first_edit(old: list[str], new: list[str]) -> str:
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    _, old_from, old_to, new_from, new_to = next(edit for edit in edits if edit[0] != "equal")
    old_text, new_text = "\n".join(old[old_from:old_to]), "\n".join(new[new_from:new_to])
    start = max(0, Prefix.similarity(old_text, new_text) - 60)
    return f"it was {_quote_excerpt(old_text, start)} and is now {_quote_excerpt(new_text, start)}"


def _quote_excerpt(text: str, start: int) -> str:
    end = start + 240
    return repr(("..." if start else "") + text[start:end] + ("..." if len(text) > end else ""))
