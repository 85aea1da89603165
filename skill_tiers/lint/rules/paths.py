"""Rules for paths that SKILL.md names in prose or code, without a link."""

import posixpath
import re
from collections.abc import Iterator
from itertools import batched

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.skill import Skill
from skill_tiers.lint.file_index import (
    CONVENTIONAL_DIRECTORIES,
    SkillFileIndex,
)
from skill_tiers.lint.markdown import SHELL_LANGUAGES, find_code_block_at, find_link_at
from skill_tiers.lint.mentions import (
    CONTEXT_CHARS,
    MentionKind,
    classify_mention,
)
from skill_tiers.lint.path_ownership import rate_missing_paths
from skill_tiers.lint.path_search import PATH, PathMatch, search_body
from skill_tiers.lint.registry import file_rule

_MARKDOWN_NAME_PREFILTER = re.compile(r"\.md\b\S*")
_BACKSLASH_PATH = re.compile(r"(?<![\w./\\:%$}-])(?:[\w.-]++\\{1,2}+)++[\w.-]*\w")
_BACKSLASH_PREFILTER = re.compile(r"\\\w\S*")
_MAX_BATCH_MENTIONS = 1_000

_WINDOWS = re.compile(r"windows|powershell|pwsh|\bcmd\b|\bbat\b|\bps1\b|\.exe\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"(?i:(?:\b|_)(?:foo|bar|my|your|some|xx+|(?:file)?name|nnn+)(?:\b|_))|\.\.\.|/(?:file|[xy])\.\w+$"
    r"|(?<=[a-z_/-])(?:N+|X|YYYY|[A-Z]+_ID)(?=[._-])|xxx"
)


@file_rule("dead-path", Severity.ERROR)
def check_dead_path(index: SkillFileIndex) -> Iterator[Problem]:
    """SKILL.md directs the agent to a bundled file that does not exist.

    It is an error only where the path is clearly this skill's: it starts with the skill's directory
    variable, the skill has that file elsewhere, or the agent is told to read or run it and nothing
    points to another owner. Otherwise it is a warning, or a note if the text names another owner.
    Examples, outputs, optional files and the files of other skills are skipped.
    """
    missing = (match for match in index.path_mentions if _is_missing(index, match))
    for batch in batched(missing, _MAX_BATCH_MENTIONS, strict=False):
        for path in rate_missing_paths(index, batch):
            yield _build_problem(index.skill, *path)
    yield from _report_case_mismatches(index)


@file_rule("backslash-path", Severity.ERROR)
def check_backslash_path(index: SkillFileIndex) -> Iterator[Problem]:
    """A path with backslashes fails on Linux and macOS, while forward slashes work everywhere.

    Lines and code blocks that are meant for Windows are skipped.
    """
    for match, portable_path in find_backslash_paths(index):
        yield Problem(
            index.skill.source.at(match.start(), len(match[0])),
            f"{match[0]} is written with backslashes",
            help=f"Write {portable_path}, or run `lint --fix`.",
            severity=None if index.exists(portable_path) else Severity.WARNING,
        )


def find_backslash_paths(index: SkillFileIndex) -> Iterator[tuple[PathMatch, str]]:
    """Yield each bundled path that is written with backslashes, and its portable form."""
    source = index.skill.source
    for match in search_body(_BACKSLASH_PATH, _BACKSLASH_PREFILTER, index.skill):
        path = re.sub(r"\\+", "/", match[0])
        is_conventional = path.removeprefix("./").split("/")[0] in CONVENTIONAL_DIRECTORIES
        if not (index.exists(path) or (is_conventional and posixpath.splitext(path)[1])):
            continue
        earliest = max(match.start() - CONTEXT_CHARS, 0)
        start = max(source.text.rfind("\n", earliest, match.start()), earliest)
        if block := find_code_block_at(source, match.start()):
            start = max(block.start - 80, 0)  # Includes the line that introduces the block.
        rest_of_line = source.text[match.end() : match.end() + CONTEXT_CHARS].partition("\n")[0]
        if not _WINDOWS.search(source.text, start, match.end() + len(rest_of_line)):
            yield match, path


def _is_missing(index: SkillFileIndex, match: PathMatch) -> bool:
    """Return whether `match` looks like a bundled path, is not a link, and resolves nowhere."""
    path, source = match["path"], index.skill.source
    top = path.split("/")[0]
    if top == "..":
        is_bundled = path.endswith("/SKILL.md") or "/references/" in path
    else:
        is_bundled = top in CONVENTIONAL_DIRECTORIES or (top in index.paths and top[0] != ".")
    if not (match["variable"] or is_bundled) or index.exists(path) or _PLACEHOLDER.search(path):
        return False
    block = find_code_block_at(source, match.start())
    is_link = source.text.endswith(("](", "]: "), 0, match.start()) or find_link_at(
        source, match.start()
    )
    if is_link or (block and block.label not in SHELL_LANGUAGES):
        return False
    return bool(match["variable"]) or top == ".." or not index.exists_nearby(path)


def _report_case_mismatches(index: SkillFileIndex) -> Iterator[Problem]:
    """Yield a problem for each cited file name that the skill has only in another case."""
    names = {name.lower(): name for name in index.markdown_files if "/" not in name}
    if not names.keys() - {"skill.md", "readme.md"}:
        return
    for match in search_body(PATH, _MARKDOWN_NAME_PREFILTER, index.skill):
        path = match["path"]
        if path in index.paths or path.lower() in ("skill.md", "readme.md"):
            continue
        if (suggestion := names.get(path.lower())) and (
            classify_mention(match.string, *match.span()) is MentionKind.CITATION
            and not find_link_at(index.skill.source, match.start())
        ):
            yield _build_problem(index.skill, match, suggestion, Severity.ERROR)


def _build_problem(
    skill: Skill, match: PathMatch, suggestion: str | None, severity: Severity
) -> Problem:
    return Problem(
        skill.source.at(match.start("path"), len(match["path"])),
        f"{match['path']} is not in the skill",
        f"Did you mean {suggestion}?" if suggestion else "Add the file, or fix or remove the path.",
        severity,
    )
