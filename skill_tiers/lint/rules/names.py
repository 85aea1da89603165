"""Rules for the `name` field."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.catalog.git import find_repository
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.skill import Skill
from skill_tiers.lint.file_index import CatalogLayout, SkillFileIndex
from skill_tiers.lint.frontmatter_defects import FrontmatterDefect
from skill_tiers.lint.registry import file_rule, rule

MAX_NAME_CHARS = 64
_TOLERATED_NAME = re.compile(r"[^\W_][\w.:-]*", re.ASCII)
"""The names that every agent lists, though the specification allows fewer."""
_ROOT_FILES = ("README.md", ".gitignore", ".github")


@rule("name-format", Severity.ERROR)
def check_name_format(skill: Skill) -> Iterator[Problem]:
    """Agents use the name as a command and a path, and may refuse one outside the specification.

    A name is 1 to 64 lower-case letters, digits and single hyphens, with no hyphen at either end.
    """
    name = _normalize_unicode(skill.text_field("name"))
    if errors := list(_iter_format_errors(name)):
        valid_name = "-".join(re.findall(r"[^\W_]+", name.lower()))[:MAX_NAME_CHARS].strip("-")
        example = f", such as {valid_name!r}" if valid_name and valid_name.isascii() else ""
        yield Problem(
            skill.locate("name"),
            f"name {name[:80]!r} {format_list(errors)}{_describe_consequence(name)}",
            help=f"Use lower-case letters, digits and single hyphens{example}.",
        )
    elif not name.isascii():
        yield Problem(
            skill.locate("name"),
            f"name {name!r} has letters outside a-z{_describe_consequence(name)}",
            help="Use a-z, digits and hyphens.",
            severity=Severity.WARNING,
        )


@file_rule("name-matches-folder", Severity.ERROR)
def check_name_matches_directory(index: SkillFileIndex) -> Iterator[Problem]:
    """Claude Code lists a skill by its directory and other agents by its name, so they must match.

    For a skill at the root of a repository this is a note, since whoever clones or unpacks the
    repository names the directory.
    """
    skill = index.skill
    if _normalize_unicode(skill.name) != _normalize_unicode(skill.folder.name):
        is_root = _is_repository_root(skill.folder, index.layout)
        yield Problem(
            skill.locate("name"),
            f"name {skill.name[:80]!r} does not match the directory name {skill.folder.name!r}",
            help="Install it under that name." if is_root else "Rename one of them.",
            severity=Severity.NOTE if is_root else None,
        )


def _describe_consequence(name: str) -> str:
    """Return what agents do with the invalid `name`, or "" if all of them list it."""
    if len(name) > MAX_NAME_CHARS:
        return FrontmatterDefect.NAME_TOO_LONG.consequence
    return "" if _TOLERATED_NAME.fullmatch(name) else FrontmatterDefect.NAME_CHARACTERS.consequence


def _is_repository_root(directory: Path, layout: CatalogLayout) -> bool:
    """Return whether `directory` is a clone, or a repository that was unpacked without `.git`."""
    if repository := find_repository(directory):
        return repository == directory
    if directory.parent.name.endswith("skills") or directory not in layout.search_roots:
        return False
    return directory == layout.root or any((directory / name).exists() for name in _ROOT_FILES)


def _normalize_unicode(text: str) -> str:
    """Return `text` in NFC, since macOS may store a directory name decomposed."""
    return unicodedata.normalize("NFC", text)


def _iter_format_errors(name: str) -> Iterator[str]:
    """Yield a phrase for each way in which `name` violates the specification."""
    if len(name) > MAX_NAME_CHARS:
        yield f"is {len(name)} characters long, over the limit of {MAX_NAME_CHARS}"
    if name != name.lower():
        yield "has uppercase letters"
    if invalid_characters := sorted({c for c in name if not c.isalnum() and c != "-"}):
        yield f"contains {format_list(map(repr, invalid_characters))}"
    if name.startswith("-") or name.endswith("-"):
        yield "starts or ends with a hyphen"
    if "--" in name:
        yield "has two hyphens in a row"
    if re.search("[a-z][\u0370-\u052f]|[\u0370-\u052f][a-z]", name):
        yield "mixes Latin letters with Greek or Cyrillic look-alikes"
