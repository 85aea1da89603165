"""Checks on the text of the answer, of a file, or of the whole log."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn
from unicodedata import normalize

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.kinds.files import Globs, find_all_files, find_single_file
from skill_tiers.checks.tool_calls import iter_log_entries, iter_trace_lines
from skill_tiers.checks.work import Work
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.regexes import search_pattern
lazy from skill_tiers.checks.kinds.schemas import find_best_schema_error

MAX_EXCERPT_CHARS = 160
_CODE_FENCE_PATTERN = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def check_contains(
    work: Work, value: str, ignore_case: bool = False, **subject: Any
) -> CheckResult:
    pattern = re.compile(re.escape(normalize("NFC", value)), re.IGNORECASE if ignore_case else 0)
    texts = ((name, normalize("NFC", text)) for name, text in _read_subjects(work, **subject))
    return _search_texts(texts, pattern.search, f"contain {truncate_line(value)!r}")


def check_not_contains(work: Work, **args: Any) -> CheckResult:
    return check_contains(work, **args).negate()


def check_regex(work: Work, pattern: str, flags: str = "", **subject: Any) -> CheckResult:
    return _search_texts(
        _read_subjects(work, **subject),
        lambda text: search_pattern(pattern, text, flags),
        f"match /{truncate_line(pattern)}/",
    )


def check_not_regex(work: Work, **args: Any) -> CheckResult:
    return check_regex(work, **args).negate()


def check_equals(work: Work, value: str, **subject: Any) -> CheckResult:
    name, text = _read_subject(work, **subject)
    is_equal = normalize("NFC", text.strip()) == normalize("NFC", value.strip())
    return CheckResult(is_equal, f"{name} is {_format_excerpt(text)}")


def check_json_schema(work: Work, schema: dict[str, Any], **subject: Any) -> CheckResult:
    name, text = _read_subject(work, **subject)
    if not subject and (fenced := _CODE_FENCE_PATTERN.fullmatch(text)):
        text = fenced[1]
    try:
        value = json.loads(text, parse_constant=_reject_constant)
    except (ValueError, RecursionError) as error:
        return CheckResult(False, f"{name} is not JSON ({error}): {_format_excerpt(text)}")
    if schema_error := find_best_schema_error(schema, value):
        cause = truncate_line(schema_error.message, MAX_EXCERPT_CHARS)
        return CheckResult(
            False, f"{name} violates the schema at {schema_error.json_path}: {cause}"
        )
    return CheckResult(True, f"{name} matches the schema: {_format_excerpt(text)}")


def _read_subjects(
    work: Work,
    any_file: bool = False,
    file_names: bool = False,
    trace: bool = False,
    **subject: Any,
) -> Iterable[tuple[str, str]]:
    """Return the display name and the text of each subject to search."""
    if trace:
        return [("the trace", "\n".join(iter_trace_lines(work)))]
    if file_names:
        return [("the list of produced files", "\n".join(sorted(work.produced)))]
    if any_file and (subject.get("file") or subject.get("file_glob")):
        paths = find_all_files(work, subject.get("file", ""), subject.get("file_glob", ""))
        return ((path, work.text(path)) for path in paths)
    return [_read_subject(work, **subject)]


def _search_texts(
    texts: Iterable[tuple[str, str]], search: Callable[[str], Any], expectation: str
) -> CheckResult:
    """Return the result for the first of `texts` in which `search` matches, or for the last."""
    result = CheckResult(False, "there is no such file")
    for name, text in texts:
        match = search(text)
        result = _build_search_result(name, text, match.span() if match else None, expectation)
        if match:
            break
    return result


def _read_subject(
    work: Work, file: str = "", file_glob: Globs = "", log: bool = False
) -> tuple[str, str]:
    """Return the display name and the text of the file, log or answer to check."""
    if file or file_glob:
        path = find_single_file(work, file, file_glob)
        return path, work.text(path)
    return ("the log", "\n".join(iter_log_entries(work))) if log else ("the answer", work.answer)


def _build_search_result(
    name: str, text: str, span: tuple[int, int] | None, expectation: str
) -> CheckResult:
    if span is None:
        return CheckResult(False, f"{name} does not {expectation}; it is {_format_excerpt(text)}")
    line = text.count("\n", 0, span[0]) + 1
    start = max(span[0] - 30, text.rfind("\n", 0, span[0]) + 1)
    return CheckResult(True, f"{name}, line {line}: {_format_excerpt(text[start : span[1] + 30])}")


def _format_excerpt(text: str) -> str:
    return f'"{truncate_line(text, MAX_EXCERPT_CHARS)}"' if text.strip() else "empty"


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
