"""Tell eval files from the results, data and other tools' files in the same directories."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.keys import find_intended_key
from skill_tiers.catalog.evals.labels import find_worded_label
from skill_tiers.catalog.evals.layouts import UNREAD_FORMAT_NAME
from skill_tiers.catalog.evals.spelling import respell_keys
from skill_tiers.catalog.evals.structure import (
    CASE_LIST_KEYS,
    CHECK_KEYS,
    TRIGGER_KEYS,
    USER_TURN_KEYS,
    find_case_list_keys,
    find_labelled_group_keys,
    has_bare_queries,
    is_single_case,
)
from skill_tiers.catalog.evals.syntax import parse_source
from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.output_files import is_report_content
from skill_tiers.core.source import Location, Source
from skill_tiers.documents import decode_source
from skill_tiers.documents.source_files import read_bytes

MAX_EVAL_FILE_BYTES = 20_000_000

_REPORT_SIGNATURE_CHARS = 1_000
_SAMPLE_CHARS = 100_000
_EVAL_FILE_NAME = re.compile(r"evals\.(json|ya?ml)", re.IGNORECASE)
_LIKELY_EVAL_FILE_NAME = re.compile(
    r".*\.eval\.ya?ml|(triggers?|triggering|(trigger|eval)[-_](evals?|cases|queries)|use[-_]cases)\.\w+",
    re.IGNORECASE,
)
_SUITE_FILE_NAME = re.compile(r"(eval|case|scenarios)\.ya?ml|(evals?|cases)\.jsonl", re.IGNORECASE)
"""Names that say nothing of a file's format, but make an empty or broken file worth a report."""
_EVAL_KEY = re.compile(
    r"\b(should_trigger|expected_skill|expected_output|expected_behavior|expectations|assertions"
    r"|scorers|evals|evaluations|stimuli)[\"'”’]?\s*:"
)
_PROMPT_KEY = re.compile(r"\b(prompt|query|question|task)[\"'”’]?\s*:")
_NESTED_EVAL_KEY = re.compile(r"(?:should.?trigger|expect\w+|assertions|criteria|rubric)[\"']?\s*:")
_ANY_PROMPT_KEY = re.compile(r"(?:prompt|query|instruction|question)s?[\"']?\s*:")
_ANY_CHECK_KEY = re.compile(r"(?:expect\w*|assert\w*|criteria|graders|rubric|checks)[\"']?\s*:")
_RESULT_KEY = re.compile(
    r"\b(?:passed|pass_rate|trigger_rate|triggered|actual\w*|verdict)[\"']?\s*:"
)
_RESULT_FILE_NAME = re.compile(
    r"result|report|benchmark|grading|baseline|schema|metadata|template|example|lock|^package"
)

_RESULT_KEYS = frozenset(
    ("trigger_rate", "triggered", "did_trigger", "pass", "passed", "actual", "actual_output")
)


def read_eval_source(path: Path, is_suite: Callable[[Source], object]) -> Source | None:
    """Return the text of `path`, or None if it is unreadable and not meant as an eval file.

    An unreadable file raises `InvalidFileError` also if `is_suite` holds for its legible text.
    """
    data = b""
    try:
        data = read_bytes(path)
        if len(data) > MAX_EVAL_FILE_BYTES:
            limit = f"{MAX_EVAL_FILE_BYTES // 10**6} MB"
            message = f"{path.name} is over the limit of {limit} for an eval file"
            raise InvalidFileError(Problem(Location(path), message, "Split it."))
        return decode_source(path, data)
    except InvalidFileError:
        legible = decode_source(path, data[:_SAMPLE_CHARS], errors="replace")
        if _is_meant_as_eval_file(legible) or is_suite(legible):
            raise
        return None


def open_eval_file(source: Source, *, is_nested: bool = False) -> Document | None:
    """Parse `source`, or return None if it is no eval file. Raises if it is a broken one.

    A file that `is_nested` deep in a test directory is parsed only if its text has our keys.
    """
    path = source.path
    if UNREAD_FORMAT_NAME.fullmatch(path.name) or _is_own_report(source):
        return None
    has_suite_name = _SUITE_FILE_NAME.fullmatch(path.name)
    if has_suite_name and not source.text.strip():
        raise InvalidFileError(
            Problem(source.at(0), f"{path.name} is empty", "Fill it in, or remove it.")
        )
    if is_nested and not (has_eval_file_name(path) or _has_case_keys(source.text)):
        return None
    try:
        document = respell_keys(parse_source(source))
    except InvalidFileError:
        if _is_meant_as_eval_file(source):
            raise
        return None
    has_eval_name = _EVAL_FILE_NAME.fullmatch(path.name)
    return document if has_eval_name or _holds_cases(document.data, path) else None


def looks_like_suite(source: Source) -> bool:
    """Return whether `source`, which no reader took, holds prompts and what is expected of them."""
    name, text = source.path.name, source.text[:_SAMPLE_CHARS]
    if UNREAD_FORMAT_NAME.fullmatch(name):
        return True
    if _RESULT_FILE_NAME.search(name) or _is_own_report(source):
        return False
    lowercase = text.lower()  # A case-insensitive search is many times slower.
    has_cases = _ANY_PROMPT_KEY.search(lowercase) and _ANY_CHECK_KEY.search(lowercase)
    return bool(has_cases) and not _RESULT_KEY.search(text)


def _is_own_report(source: Source) -> bool:
    return is_report_content(source.text[:_REPORT_SIGNATURE_CHARS].encode(errors="replace"))


def has_eval_file_name(path: Path) -> bool:
    """Return whether `path` has a name that our documented formats use."""
    return bool(_EVAL_FILE_NAME.fullmatch(path.name) or _LIKELY_EVAL_FILE_NAME.fullmatch(path.name))


def _has_case_keys(text: str) -> bool:
    return bool(_NESTED_EVAL_KEY.search(text.lower()) and _PROMPT_KEY.search(text))


def _is_meant_as_eval_file(source: Source) -> bool:
    text = source.text[:_SAMPLE_CHARS]
    has_name = has_eval_file_name(source.path) or _SUITE_FILE_NAME.fullmatch(source.path.name)
    return bool(has_name or (_EVAL_KEY.search(text) and _PROMPT_KEY.search(text)))


def _holds_cases(data: Any, path: Path) -> bool:
    has_likely_name = has_eval_file_name(path)
    if isinstance(data, dict):
        if is_single_case(data):
            return _RESULT_KEYS.isdisjoint(data) and not _RESULT_FILE_NAME.search(path.name)
        if _has_labelled_lists(data, has_likely_name) or (
            has_likely_name and has_bare_queries(data)
        ):
            return True
        if "cases" in data and not data.keys().isdisjoint(("libraries", "tool_libraries")):
            return True
    lists = list(_iter_candidate_lists(data))
    entries = [entry for _, items in lists for entry in items if isinstance(entry, dict)]
    if not entries:
        return has_likely_name and (data is None or bool(lists))
    if all(not _RESULT_KEYS.isdisjoint(entry) for entry in entries):
        return False
    is_eval_list = has_likely_name or any(key in ("evals", "evaluations") for key, _ in lists)
    return any(_is_case(entry, is_eval_list) for entry in entries) or _is_routing_list(entries)


def _iter_candidate_lists(data: Any) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(data, list):
        yield "", data
    elif isinstance(data, dict):
        known = find_case_list_keys(data)
        for key, value in data.items():
            if key in known or (isinstance(value, list) and find_intended_key(key, CASE_LIST_KEYS)):
                yield key, value


def _is_case(entry: dict[str, Any], is_eval_list: bool) -> bool:
    known = USER_TURN_KEYS | TRIGGER_KEYS | CHECK_KEYS
    keys = {key if key in known else find_intended_key(key, known) for key in entry}
    if keys & TRIGGER_KEYS:
        return True
    if not keys & USER_TURN_KEYS:
        return False
    if is_eval_list or find_worded_label(entry):
        return True
    # `input` and `expected_output` are also how unit tests keep their data.
    return bool(keys & CHECK_KEYS and keys & USER_TURN_KEYS - {"input", "q"})


def _is_routing_list(entries: list[dict[str, Any]]) -> bool:
    return all("prompt" in entry and entry.keys() & {"expect", "expected"} for entry in entries)


def _has_labelled_lists(data: dict[str, Any], has_likely_name: bool) -> bool:
    groups = [data[key] for key in find_labelled_group_keys(data)]
    # A bare `positive` list could be anything.
    is_about_skills = has_likely_name or bool(groups) or "skill" in data or "skill_name" in data
    return any(
        isinstance(group.get(key), list) and (is_about_skills or key.startswith("should"))
        for group in (data, *groups)
        for key in grammar.LABELLED_LISTS
    )
