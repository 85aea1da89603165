"""Split a skill into the parts that `mutate` removes, and build the skill without some."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyromark
from msgspec import structs

from skill_tiers.agents import InstalledSkill
from skill_tiers.catalog.file_kinds import SCRIPT_SUFFIXES, is_project_document_name
from skill_tiers.core.formatting import estimate_tokens
from skill_tiers.core.json_values import iter_json_scalars
from skill_tiers.core.results.mutations import PartKind
from skill_tiers.core.sandbox import FileData
from skill_tiers.core.skill import Skill
from skill_tiers.core.transcript import Transcript

PREAMBLE_TITLE = "(before the first heading)"

_WORD_PATTERN = re.compile(r"[\w-]+")
_PATH_PATTERN = re.compile(r"[\w./*?-]+")
_FINAL_GLOB_PATTERN = re.compile(r"/[^/]*[*?].*")
# Claude Code runs !`COMMAND` and reads @PATH as it loads a skill, with no tool call.
_EXPANDED_TEXT_PATTERN = re.compile(r"!`[^`]+`|```!\n[^`]+|(?<!\S)@\S+")


class SkillPart(NamedTuple):
    kind: PartKind
    file_name: str
    """The path within the skill."""
    line: int
    title: str
    tokens: int
    body_span: tuple[int, int] | None = None
    """A section's offsets in the body."""


class _Heading(NamedTuple):
    offset: int
    level: str
    """From `H1` to `H6`."""
    title: str


def list_skill_parts(skill: Skill, installed: InstalledSkill) -> list[SkillPart]:
    """Return the sections of `skill` in order, and then the other files of `installed`."""
    parts = list(_iter_sections(skill))
    for name, file in sorted(installed.files.items()):
        is_for_people = is_project_document_name(name) and name not in skill.body
        if name != skill.source.path.name and not is_for_people:
            tokens = estimate_tokens(_decode_text(file))
            parts.append(SkillPart(_classify_file(name, file), name, 1, name, tokens))
    return parts


def remove_parts(skill: InstalledSkill, parts: Sequence[SkillPart]) -> InstalledSkill:
    """Return `skill` without `parts`, which are in the order of `list_skill_parts`."""
    removed_names = {part.file_name for part in parts if not part.body_span}
    files = {name: file for name, file in skill.files.items() if name not in removed_names}
    body, sections = skill.body, [part for part in parts if part.body_span]
    if sections:
        spans = [(0, 0), *filter(None, (part.body_span for part in sections)), (len(body), 0)]
        body = "".join(skill.body[start:end] for (_, start), (end, _) in pairwise(spans))
        name, frontmatter = sections[0].file_name, skill.source.removesuffix(skill.body)
        files[name] = structs.replace(files[name], content=(frontmatter + body).encode())
    return structs.replace(skill, body=body, files=files)


def find_opened_files(skill: InstalledSkill, transcripts: Collection[Transcript]) -> set[str]:
    """Return the files of `skill` that `transcripts` may have used, directly or via a script.

    It errs towards opened, which only costs trials.
    """
    calls = [*transcript.tool_calls for transcript in transcripts]
    texts = [
        *(str(value) for call in calls for value in iter_json_scalars(call.arguments)),
        *_EXPANDED_TEXT_PATTERN.findall(skill.body),
        skill.source.removesuffix(skill.body).replace(skill.description, ""),  # For its hooks.
    ]
    # A search of the whole skill names no file, but its result has the file's lines.
    results = "\n".join(call.result or "" for call in calls)
    printed = {*(transcript.skill_text_lines or ()) for transcript in transcripts}
    printed -= set(skill.source.splitlines())
    opened = {
        name
        for name, file in skill.files.items()
        if (printed and not printed.isdisjoint(_decode_text(file).splitlines()))
        or f"{name}:" in results
    }
    pending = opened | _find_named_files(texts, skill.files)
    opened = set()
    while pending:
        opened |= pending
        scripts = (name for name in pending if _classify_file(name, skill.files[name]) == "script")
        sources = [_decode_text(skill.files[name]) for name in scripts]
        pending = _find_named_files(sources, skill.files.keys() - opened)
    return opened


def _find_named_files(texts: Sequence[str], file_names: Iterable[str]) -> set[str]:
    """Return the `file_names` whose stem is in `texts`, or whose directory ends a path there."""
    text = "\n".join(texts)
    words = set(_WORD_PATTERN.findall(text))
    paths = (_FINAL_GLOB_PATTERN.sub("", path) for path in set(_PATH_PATTERN.findall(text)))
    last_names = {path.rstrip("/.").rpartition("/")[2] for path in paths}
    return {
        str(path)
        for path in map(PurePosixPath, file_names)
        if words.issuperset(_WORD_PATTERN.findall(path.stem))
        or path.name == "__init__.py"
        or not last_names.isdisjoint(path.parent.parts)
    }


def _iter_sections(skill: Skill) -> Iterator[SkillPart]:
    """Yield the text from each heading to the next, except a heading that only groups others."""
    body = skill.body
    headings = [_Heading(0, "", PREAMBLE_TITLE), *_iter_headings(body), _Heading(len(body), "", "")]
    for heading, following in pairwise(headings):
        text = body[heading.offset : following.offset]
        is_container = heading.level and heading.level < following.level and _is_only_heading(text)
        if text.strip() and not is_container:
            text_offset = heading.offset + len(text) - len(text.lstrip())
            yield SkillPart(
                "section",
                skill.source.path.name,
                skill.source.at(skill.body_offset + text_offset).line,
                heading.title,
                estimate_tokens(text),
                (heading.offset, following.offset),
            )


def _is_only_heading(text: str) -> bool:
    return re.fullmatch(r".*(?:\n *(?:=+|-+))?", text.strip()) is not None


def _iter_headings(markdown: str) -> Iterator[_Heading]:
    """Yield the headings of `markdown` that are in no quotation or list."""
    data, depth, byte_offset, offset = markdown.encode(), 0, 0, 0
    level, title_parts = "", list[str]()
    event: Any
    for event, byte_range in pyromark.events_with_range(markdown):
        match event:
            case {"Start": {"Heading": {"level": heading_level}}} if not depth:
                offset += len(data[byte_offset : byte_range["start"]].decode())
                byte_offset, level, title_parts = byte_range["start"], heading_level, []
            case {"End": {"Heading": _}} if depth == 1:
                yield _Heading(offset, level, "".join(title_parts).strip())
            case {"Text": text} | {"Code": text}:
                title_parts.append(text)
            case "SoftBreak":
                title_parts.append(" ")
        if isinstance(event, dict):
            depth += ("Start" in event) - ("End" in event)


def _classify_file(name: str, file: FileData) -> PartKind:
    path = PurePosixPath(name.lower())
    if path.suffix in SCRIPT_SUFFIXES or file.content.startswith(b"#!"):
        return "script"
    return "reference" if path.suffix in (".md", ".txt") or "references" in path.parts else "asset"


def _decode_text(file: FileData) -> str:
    """Return the text of `file`, or "" if it is binary."""
    return "" if b"\0" in file.content else file.content.decode(errors="replace")
