"""Rules for skills that work in their repository, and break once they are installed alone."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skill_tiers.core.files import is_inside
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.source import Location, Source
from skill_tiers.lint.file_index import HUMAN_DOCUMENTS, SkillFileIndex
from skill_tiers.lint.markdown import (
    SHELL_LANGUAGES,
    find_code_block_at,
    find_link_at,
    split_into_chunks,
)
from skill_tiers.lint.mentions import DIRECTIVES, MentionKind, classify_mention
from skill_tiers.lint.registry import file_rule
from skill_tiers.lint.rules.links import resolve_destination

OMITTED_FILE_NAME = "metadata.json"
"""The `skills` installer copies no file of this name, at any depth."""

_PARENT_LINK = re.compile(r"\][(:][ \t]*<?(?:[^\s)]{0,30}/)?\.\./(?![\w./-]*SKILL\.md)")
_PROJECT_DIRECTORIES = {"app", "config", "docs", "lib", "src", "test", "tests"}
"""The user's project has these too, so a path in one need not mean the skill's repository."""
_SCRIPT_LOCATION = re.compile(r"(?i)__file__|dirname|\./|(?:skill|script|base)_?dir|here|root")


class _Dependency(NamedTuple):
    location: Location
    text: str
    target: Path


@file_rule("outside-skill", Severity.WARNING, fold_from=5)
def check_outside_skill(index: SkillFileIndex) -> Iterator[Problem]:
    """Installers copy one skill's directory, so what lies outside it is missing afterwards.

    This covers links, paths in SKILL.md, and the imports of scripts. It is a note if the target is
    in the skill's plugin, which installs as a whole, or if a document cites another skill's file.
    A link to another skill, and a skill in a project's own `.claude/skills` or the like, are not
    reported.
    """
    if index.is_project_skill:
        return
    for name, source in index.instruction_files.items():
        dependencies = list(_iter_outside_links(index, name, source))
        if source is index.skill.source:
            dependencies += _iter_outside_paths(index)
        yield from _report_dependencies(index, dependencies, is_import=False)
    for imports in index.unbundled_imports.values():
        dependencies = [
            _Dependency(each.location, each.specifier, each.target)
            for each in imports
            if each.exists
        ]
        yield from _report_dependencies(index, dependencies, is_import=True)


@file_rule("file-not-installed", Severity.WARNING)
def check_file_not_installed(index: SkillFileIndex) -> Iterator[Problem]:
    """The skill needs a file that is in its directory here, but does not reach its users.

    `npx skills add` copies no file named metadata.json, and a clone has no git-ignored file.
    """
    for name in index.authored_files:
        if posixpath.basename(name) == OMITTED_FILE_NAME:
            if location := _find_citation(index, name) or _find_use_in_script(index, name):
                message = f"`npx skills add` does not copy {name}"
                yield Problem(location, message, "Rename the file.")
        elif index.is_ignored(name) and (location := _find_citation(index, name)):
            message = f"{name} is git-ignored, so a clone of the repository lacks it"
            yield Problem(location, message, "Commit it, or say how to create it.")


def _iter_outside_links(index: SkillFileIndex, name: str, source: Source) -> Iterator[_Dependency]:
    for chunk in split_into_chunks(source) if "../" in source.text else ():
        for link in chunk.elements.links if _PARENT_LINK.search(chunk.text) else ():
            path = resolve_destination(posixpath.dirname(name), link.label)
            if path and (target := _resolve_outside(index, path)):
                yield _Dependency(source.at(link.start, link.end - link.start), link.label, target)


def _iter_outside_paths(index: SkillFileIndex) -> Iterator[_Dependency]:
    """Yield the paths in SKILL.md that lead up, or that exist only in an ancestor directory."""
    source, seen = index.skill.source, set[str]()
    for match in index.path_mentions:
        path = match["path"]
        top, separator, _ = path.partition("/")
        if path in index.paths or path in seen or not separator or path.endswith("/SKILL.md"):
            continue
        if top == "..":
            target = _resolve_outside(index, path)
        elif match["variable"] or top[0] == "." or top in _PROJECT_DIRECTORIES:
            continue
        else:
            target = index.find_in_ancestors(path)
        if not target or is_inside(target, index.skill.folder):
            seen.add(path)
        elif not find_link_at(source, match.start()) and _is_required(source, match):
            seen.add(path)
            yield _Dependency(source.at(match.start("path"), len(path)), path, target)


def _is_required(source: Source, match: re.Match[str]) -> bool:
    """Return whether the text directs the agent to the path `match`."""
    kind = classify_mention(source.text, *match.span())
    block = find_code_block_at(source, match.start())
    if block and block.label not in SHELL_LANGUAGES:
        return False
    if match["path"].startswith("../"):
        return kind is not MentionKind.HYPOTHETICAL
    return kind is MentionKind.COMMAND if block else kind in DIRECTIVES


def _resolve_outside(index: SkillFileIndex, path: str) -> Path | None:
    """Return the target of the skill-relative `path`, if it exists outside the skill."""
    if not path.startswith("../") or path.endswith("/SKILL.md"):
        return None
    target = os.path.normpath(f"{index.skill.folder}/{path}")
    is_outside = not is_inside(target, index.skill.folder)
    return Path(target) if is_outside and os.path.exists(target) else None


def _report_dependencies(
    index: SkillFileIndex, dependencies: list[_Dependency], *, is_import: bool
) -> Iterator[Problem]:
    """Yield one problem per severity for the `dependencies` of one file."""
    groups: dict[Severity, list[_Dependency]] = {}
    for dependency in dependencies:
        if severity := _rate_dependency(index, dependency.target, is_import=is_import):
            groups.setdefault(severity, []).append(dependency)
    for severity, (first, *others) in groups.items():
        other_texts = dict.fromkeys(other.text for other in others if other.text != first.text)
        yield Problem(
            first.location,
            f"{first.text} is outside the skill, and is missing when the skill is installed alone",
            "Move or copy it into the skill, or link to it by URL.",
            severity,
            details=(f"also {format_list(other_texts, max_items=40)}",) if other_texts else (),
        )


def _rate_dependency(index: SkillFileIndex, target: Path, *, is_import: bool) -> Severity | None:
    if os.path.exists(target / "SKILL.md"):
        return None  # An agent loads another skill by its name.
    if index.plugin_root and is_inside(target, index.plugin_root):
        return Severity.NOTE
    is_in_other_skill = any(os.path.exists(parent / "SKILL.md") for parent in target.parents[:4])
    is_optional = is_in_other_skill or target.name.lower().startswith(HUMAN_DOCUMENTS)
    return Severity.NOTE if is_optional and not is_import else Severity.WARNING


def _find_citation(index: SkillFileIndex, name: str) -> Location | None:
    """Return where SKILL.md links to the file `name`, or tells the agent to read or run it."""
    source = index.skill.source
    if name not in source.text:
        return None
    pattern = re.compile(rf"(?:(?<![\w./-])|(?<=[}}>.]/)|(?<=DIR/)){re.escape(name)}\b")
    matches = list(pattern.finditer(source.text, index.skill.body_offset))
    kinds = [classify_mention(source.text, *match.span()) for match in matches]
    for match, kind in zip(matches, kinds, strict=True):
        is_directive = kind in DIRECTIVES and MentionKind.HYPOTHETICAL not in kinds
        if is_directive or find_link_at(source, match.start()):
            return source.at(match.start(), len(name))
    return None


def _find_use_in_script(index: SkillFileIndex, name: str) -> Location | None:
    """Return where a script builds a path to the file `name` from its own location."""
    pattern = re.compile(rf"""(?<=["'/]){re.escape(posixpath.basename(name))}(?=["'])""")
    for source, _ in index.scripts.values():
        for match in pattern.finditer(source.text):
            location = source.at(match.start(), len(match[0]))
            if _SCRIPT_LOCATION.search(location.excerpt):
                return location
    return None
