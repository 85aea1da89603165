"""Recognise scripts, dotenv files and tests by name, and this library's reports by content."""

import codecs
import os
import re
from pathlib import Path

from skill_tiers.core.output_files import SIGNATURE_BYTES, is_report_content
from skill_tiers.documents.source_files import decode_source, read_bytes

TEST_DIRECTORIES = frozenset(("evals", "test", "tests", "__tests__", "e2e"))
FIXTURE_DIRECTORIES = frozenset(
    ("fixtures", "__fixtures__", "test-fixtures", "testdata", "test_data")
)
CACHE_NAMES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"))
SHELL_SUFFIXES = (".sh", ".bash", ".zsh", ".fish", ".ps1", ".bat", ".cmd")
JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx")
SCRIPT_SUFFIXES = (
    *SHELL_SUFFIXES,
    *JAVASCRIPT_SUFFIXES,
    *(".py", ".rb", ".pl", ".php", ".lua", ".r", ".jl", ".awk"),
)

_DOTENV_NAME = re.compile(r"\.env(?:rc)?(?:[._~-].*)?|.+\.env|\.flaskenv|\.dev\.vars(?:\..+)?")
_TEMPLATE_WORD = r"(?:example|sample|template|tmpl|tpl|dist|defaults?|schema)"
_TEMPLATE_NAME = re.compile(rf".*[._-]{_TEMPLATE_WORD}|(?:.*[._-])?{_TEMPLATE_WORD}\.env")
_TEST_FILE_NAME = re.compile(
    r"test_.*\.(?:py|sh)|.*_test\.(?:py|sh|go)|conftest\.py|.*\.(?:test|spec)\.[cm]?[jt]sx?|.*\.bats"
    r"|(?:evals|.*\.eval|(?:trigger|eval)[-_](?:evals?|cases|queries))\.(?:json|ya?ml)"
)
_PROJECT_DOCUMENT = re.compile(
    r"(?:readme|changelog|contributing|licen[cs]e|notice|security|code_of_conduct|authors)"
    r"(?:[.-][\w-]+)?\.(?:md|rst|txt)|readme|licen[cs]e|notice|codeowners",
    re.IGNORECASE,
)

_STYLE = r"(?:\x1b\[[\d;]*m)*"
_REPORT_LINE = re.compile(
    r'^(?:\{\s*"version":\s*\d+,\s*"session":\s*".*",\s*"day":'
    rf"|{_STYLE}(?:lint|scan|trigger|scripts|portability|behavioral|mutate|compare|grade|merge|report|list)"
    rf"{_STYLE}: {_STYLE}(?:passed|failed|invalid|errored|not applicable){_STYLE} \()",
    re.MULTILINE,
)
"""The start of a recording, or a summary line of the text and github formats."""
_DOCUMENT_START = re.compile(
    r'^(?:\{\s*"(?:version|event|\$schema)"|<\?xml|<!doctype|## \S+ skill-tiers)', re.MULTILINE
)
"""Where a report may start in a log, after progress lines."""
_JSON_REPORT_KEYS = ('"outcome"', '"tiers"', '"skill_routing"', '"activation_summaries"')
_CODE_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_RUN_RECORDS = {
    "iteration.json": b'"skill_version"',
    "scorecard.json": b'"traffic"',
    "mutations.json": b'"plan_hash"',
}
"""The file that marks a directory as a stored run, and a key that is in it."""
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SNIFF_BYTES = 1024


def is_dotenv_name(name: str) -> bool:
    """Return whether `name` is a dotenv file's, other than a template such as `.env.example`."""
    name = name.lower()
    return bool(_DOTENV_NAME.fullmatch(name)) and not _TEMPLATE_NAME.fullmatch(name)


def is_test_file_name(name: str) -> bool:
    """Return whether `name` follows a convention for test scripts or eval files."""
    return bool(_TEST_FILE_NAME.fullmatch(name.lower()))


def is_project_document_name(name: str) -> bool:
    """Return whether `name` is that of a README, a licence or a similar document for people."""
    return bool(_PROJECT_DOCUMENT.fullmatch(name))


def is_report(content: bytes) -> bool:
    """Return whether `content` is our output in any format, also as a shell redirected it."""
    if b"\0" in content[:_SNIFF_BYTES] and not content.startswith(_UTF16_MARKS):
        return False
    text = decode_source(Path(), content, errors="replace").text
    if text.startswith("{") and all(key in text for key in _JSON_REPORT_KEYS):
        return True  # In any key order, as after `jq --sort-keys`.
    # Documentation may quote our output in a code block.
    for part in _CODE_FENCE.split(text)[::2]:
        starts = (match.start() for match in _DOCUMENT_START.finditer(part))
        heads = (part[start : start + SIGNATURE_BYTES].encode() for start in starts)
        if _REPORT_LINE.search(part) or any(map(is_report_content, heads)):
            return True
    return False


def is_run_directory(directory: Path) -> bool:
    """Return whether `directory` holds the stored trials of one run."""
    return any(
        os.path.isfile(directory / name) and key in read_bytes(directory / name)
        for name, key in _RUN_RECORDS.items()
    )
