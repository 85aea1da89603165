"""The rule for Markdown links to files."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, partial
from urllib.parse import unquote

from msgspec.structs import replace

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.source import Source
from skill_tiers.lint.file_index import (
    CONVENTIONAL_DIRECTORIES,
    SkillFileIndex,
)
from skill_tiers.lint.markdown import MarkdownSpan, find_code_block_at, split_into_chunks
from skill_tiers.lint.mentions import (
    MentionKind,
    classify_mention,
    describes_output,
    get_section_prefix,
)
from skill_tiers.lint.path_search import SKILL_DIRECTORY_VARIABLE
from skill_tiers.lint.registry import file_rule

_DESTINATION = re.compile(r"\](?:\(|:)[ \t]*(?!https?:|[#/])(?:<([^>\n]{1,300})>|([^\s)]{1,300}))")
_SKILL_DIRECTORY_PREFIX = re.compile(rf"^(?:{SKILL_DIRECTORY_VARIABLE})/")
_LINE_NUMBERS = re.compile(r":\d+(?:-\d+)?$")
_NOT_A_FILE = re.compile(
    r"^(?:[A-Za-z][\w+.-]*:|[/~#@]|www\.)"  # A URL or an absolute path.
    r"|^[\w-]+\.(?:com|org|net|io|dev|ai)(?:/|$)"
    r"|[{}<>$*|\[\]…]|\.\.\.|path/to/"  # A placeholder.
    r"|^[^./]*$"  # A word such as `url`.
)


@file_rule("dead-link", Severity.ERROR, scope="file")
def check_dead_link(index: SkillFileIndex) -> Iterator[Problem]:
    """An agent that follows this link finds nothing, and then guesses or gives up.

    Links are resolved in place, so a link to a sibling skill works. Outside SKILL.md a dead link is
    a warning, once per file, or a note if it works from the skill's directory, which agents are
    told. Links in code blocks, and placeholders such as `(url)`, are skipped. A link in a document
    that the agent is told to generate is a warning.
    """
    for name, source in index.markdown_files.items():
        directory = posixpath.dirname(name)
        links = _find_dead_links(index, directory, source)
        if source is index.skill.source:
            yield from (_build_problem(index, directory, source, link) for link in links)
        elif dead_links := [link for link in links if _is_dead(index, "", link.label)]:
            yield _merge_into_problem(
                dead_links,
                _build_problem(index, directory, source, dead_links[0]),
                Severity.WARNING,
            )
        elif links:
            message = f"the link to {links[0].label} works only from the skill's directory"
            first = replace(_build_problem(index, directory, source, links[0]), message=message)
            yield _merge_into_problem(links, first, Severity.NOTE)


def _find_dead_links(index: SkillFileIndex, directory: str, source: Source) -> list[MarkdownSpan]:
    """Return the links in `source`, a file in `directory`, whose target does not exist."""
    is_dead = cache(partial(_is_dead, index, directory))
    return [
        link
        for chunk in split_into_chunks(source)
        if any(is_dead(bracketed or bare) for bracketed, bare in _DESTINATION.findall(chunk.text))
        for link in chunk.elements.links
        if is_dead(link.label)
    ]


def _is_dead(index: SkillFileIndex, directory: str, destination: str) -> bool:
    target = resolve_destination(directory, destination)
    return target is not None and not index.exists(target)


def resolve_destination(directory: str, destination: str) -> str | None:
    """Return the skill-relative path of a link in `directory`, or None if it is not a file path."""
    path = unquote(destination.partition("#")[0].partition("?")[0]).replace("\\", "/")
    path, is_skill_relative = _SKILL_DIRECTORY_PREFIX.subn("", _LINE_NUMBERS.sub("", path))
    if _NOT_A_FILE.search(path):
        return None
    return posixpath.normpath(path if is_skill_relative else posixpath.join(directory, path))


def _build_problem(
    index: SkillFileIndex, directory: str, source: Source, link: MarkdownSpan
) -> Problem:
    target = resolve_destination(directory, link.label) or ""
    suggestion = index.find_closest_path(target)
    help_text = "Add the file, or fix or remove the link."
    if suggestion:
        help_text = f"Did you mean {posixpath.relpath(suggestion, directory or '.')}?"
    is_file = "." in posixpath.basename(link.label) or link.label.startswith("..")
    is_output = classify_mention(source.text, link.start, link.end) is MentionKind.HYPOTHETICAL
    top = target.partition("/")[0]
    # A package manager fills a hidden directory in the skill, as in `.deps/other/SKILL.md`.
    is_installed = top.startswith(".") and top not in (*index.paths, "..", target)
    is_certain = (is_file and not is_installed) and (
        (suggestion and not is_output) or _is_bundled_target(index, source, link, target)
    )
    return Problem(
        source.at(link.start, link.end - link.start),
        f"the link to {link.label} leads to no file",
        help_text,
        None if is_certain and not index.has_template(target) else Severity.WARNING,
        identifiers=(link.label,),
    )


def _is_bundled_target(
    index: SkillFileIndex, source: Source, link: MarkdownSpan, target: str
) -> bool:
    """Return whether `link` means a bundled file, rather than one in the agent's output."""
    top = target.partition("/")[0]
    if top in CONVENTIONAL_DIRECTORIES or top in index.paths or target.endswith("/SKILL.md"):
        return True
    kind = classify_mention(source.text, link.start, link.end)
    if kind in (MentionKind.CITATION, MentionKind.HYPOTHETICAL):
        return kind is MentionKind.CITATION
    # A document that the agent generates is often specified in place, with links to its siblings.
    is_named_in_code = any(
        find_code_block_at(source, match.start())
        for match in re.finditer(re.escape(posixpath.basename(target)), source.text)
    )
    return not (is_named_in_code or describes_output(get_section_prefix(source.text, link.start)))


def _merge_into_problem(links: list[MarkdownSpan], first: Problem, severity: Severity) -> Problem:
    """Return `first` with `severity`, and the other `links` listed in its details."""
    destinations = tuple(dict.fromkeys(link.label for link in links))
    other_destinations = destinations[1:]
    link_count = format_count(len(other_destinations), "more dead link")
    detail = f"{link_count} here: {format_list(other_destinations, max_items=40)}"
    details = (detail,) if other_destinations else ()
    return replace(first, severity=severity, details=details, identifiers=destinations)
