"""Rules for files that a merge left unfinished, or that git cannot check out everywhere."""

import re
from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.lint.file_index import SkillFileIndex
from skill_tiers.lint.markdown import find_code_block_at
from skill_tiers.lint.registry import file_rule

_CONFLICT_MARKER = re.compile(r"^(?:<{7} |={7}[ \t]*$|>{7} )", re.MULTILINE)
_CONFLICT_TOPIC = re.compile(r"(?i)conflict|merge|rebase|search")
_WINDOWS_INVALID_NAME = re.compile(
    r"""(?P<character>[<>:"|?*\\\0-\x1f])|(?P<ending>[. ])(?=/|\Z)"""
    r"|(?<![^/])(?P<device>(?i:con|prn|aux|nul|com[1-9]|lpt[1-9]))(?=[./]|\Z)"
)
_WINDOWS_CAUSES = {
    "character": "contains {!r}",
    "ending": "ends with {!r}",
    "device": "is the reserved name {!r}",
}


@file_rule("conflict-marker", Severity.ERROR)
def check_conflict_marker(index: SkillFileIndex) -> Iterator[Problem]:
    """An unresolved merge conflict gives the agent both versions of the text.

    Markers in a code block are taken for an example if the file speaks of merging.
    """
    scripts = (script.source for script in index.scripts.values())
    for source in (*index.markdown_files.values(), *scripts):
        if "\n<<<<<<< " not in source.text and not source.text.startswith("<<<<<<< "):
            continue
        markers = list(_CONFLICT_MARKER.finditer(source.text))
        is_about_conflicts = _CONFLICT_TOPIC.search(source.text)
        for start, middle, end in zip(markers, markers[1:], markers[2:], strict=False):
            is_example = is_about_conflicts and (
                source.path.suffix != ".md" or find_code_block_at(source, start.start())
            )
            if start[0][0] + middle[0][0] + end[0][0] == "<=>" and not is_example:
                location = source.at(start.start(), 7)
                yield Problem(location, "a merge conflict is unresolved here", "Resolve it.")


@file_rule("file-name-portability", Severity.ERROR)
def check_file_name_portability(index: SkillFileIndex) -> Iterator[Problem]:
    """Git cannot check out a repository on Windows if one file has a name that Windows refuses.

    Two names that differ only in case are a warning: on Windows and macOS one replaces the other.
    """
    skill, names_by_key = index.skill, dict[str, str]()
    if message := _describe_invalid_name(skill.folder.name):
        yield Problem(Location(skill.source.path), message, "Rename the skill's directory.")
    for name, _ in skill.files:
        message = _describe_invalid_name(name)
        other_name = names_by_key.setdefault(name.lower(), name)
        if (message or other_name != name) and not index.is_ignored(name):
            yield Problem(
                Location(skill.folder / name),
                message or f"this name differs from {other_name} only in case",
                "Rename it.",
                None if message else Severity.WARNING,
            )


def _describe_invalid_name(path: str) -> str | None:
    """Return why Windows refuses the relative `path`, or None if it accepts it."""
    if not (match := _WINDOWS_INVALID_NAME.search(path)):
        return None
    cause = _WINDOWS_CAUSES[str(match.lastgroup)].format(match[0])
    return f"Windows refuses this path: a name in it {cause}"
