"""The rule for paths that hold on one machine, or for one way of installing a skill."""

import re
from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Source
from skill_tiers.lint.file_index import CONVENTIONAL_DIRECTORIES, SkillFileIndex
from skill_tiers.lint.mentions import CONTEXT_CHARS, MentionKind, classify_mention
from skill_tiers.lint.registry import file_rule

_HOME = r"(?:/Users|/home|[A-Z]:[\\/]+Users)[\\/]+(?P<user>[A-Za-z][\w.-]+)[\\/]"
_HOME_PATH = re.compile(rf"(?<![\w./}}-]){_HOME}[\w./\\-]*\w")
_HOME_PREFIX = re.compile(_HOME)
_HOME_MARKERS = ("/Users/", "/home/", "\\Users\\")
_GENERIC_USER = re.compile(
    r"(?i:.*(?:user|name|you|example|xxx).*|me|my\w*|dev|developer|alice|bob|john\w*|jane\w*|jdoe"
    r"|foo|test|admin|shared|public|default|app|node|ubuntu|runner|claude|agent|oai|sandbox|vscode"
    r"|linuxbrew|jovyan|deploy|pi|site)"
)
"""A placeholder, or an account that a container or a service has."""
_AGENT_DIRECTORY = r"(?:~|\$HOME|\$\{HOME\})/\.[\w./-]*?/skills"
_INSTALLED_PATH = re.compile(rf"{_AGENT_DIRECTORY}/(?P<name>[\w-]+)(?P<file>/[\w./-]*\.\w+)?")
_LOCATION = re.compile(r"""(?<![^\s`"'(=\[])(?<![\w})]")(?:[A-Z]:)?[\w~$./{}-]*\Z""")
_ABSOLUTE_LOCATION = re.compile(r"(?:~|\$HOME|\$\{HOME\}|[A-Z]:)?/(?!path/).*")
_RELATIVE_LOCATION = re.compile(r"(?:\./)?(?:\.?\w[\w.-]*/)*skills(?:/[\w-]+)?")
_FILE_PATH = re.compile(r"[\w./-]*\w")
_COMMENT_LINE = re.compile(r"\s*(?:#|//|\*|/\*)")


@file_rule("fixed-path", Severity.WARNING, fold_from=5)
def check_fixed_path(index: SkillFileIndex) -> Iterator[Problem]:
    """A skill's location differs by agent and by installation, and a home directory by user.

    Reported are a path to a bundled file through a fixed directory, such as
    `~/.claude/skills/NAME`, and a path in a named user's home directory. One that is both is an
    error. A file that offers several locations is not reported.
    """
    scripts = (script.source for script in index.scripts.values())
    for source in (*index.instruction_files.values(), *scripts):
        problems = list(_iter_fixed_locations(index, source))
        if not problems and source is index.skill.source:
            problems = list(_iter_installed_paths(index))
        if len(problems) == 1:
            yield problems[0]
        elif not problems and (problem := _find_home_path(index, source)):
            yield problem


def _iter_fixed_locations(index: SkillFileIndex, source: Source) -> Iterator[Problem]:
    """Yield a problem for each fixed directory through which `source` reaches a bundled file."""
    text, marker = source.text, f"/{index.skill.folder.name}/"
    start, reported_locations = -1, set[str]()
    while (start := text.find(marker, start + 1)) >= 0:
        path = _FILE_PATH.match(text, start + len(marker))
        if not path or path[0] not in index.paths or path[0] == "SKILL.md":
            continue
        location = _LOCATION.search(text, max(start - CONTEXT_CHARS, 0), start)
        if not location or location[0] in reported_locations:
            continue
        if "skill" not in location[0] and not path[0].startswith(CONVENTIONAL_DIRECTORIES):
            continue  # A data directory, such as ~/.config/NAME, may mirror a bundled file.
        # Other files name paths from the repository's root for its maintainers.
        is_relative = source is index.skill.source and _RELATIVE_LOCATION.fullmatch(location[0])
        is_in_place = index.is_project_skill and index.skill.folder.parent.as_posix().endswith(
            location[0].removeprefix("./").removeprefix("~")
        )
        if is_in_place or not (is_relative or _ABSOLUTE_LOCATION.fullmatch(location[0])):
            continue
        is_script = source.path.suffix != ".md"
        if is_script and not _is_string_literal(text, location.start()):
            continue
        home = _HOME_PREFIX.match(location[0] + marker)
        is_personal = home and not _GENERIC_USER.fullmatch(home["user"])
        scope = "on its author's machine" if is_personal else "where the skill is installed there"
        reported_locations.add(location[0])
        yield Problem(
            source.at(location.start(), path.end() - location.start()),
            f"{location[0]}{marker} exists only {scope}",
            "Build the path from the script's own location."
            if is_script
            else f"Write {path[0]}, which agents resolve from the skill's directory.",
            Severity.ERROR if is_personal and source is index.skill.source else None,
        )


def _iter_installed_paths(index: SkillFileIndex) -> Iterator[Problem]:
    """Yield a problem for each agent's directory in which SKILL.md expects an installed skill."""
    source, reported_directories = index.skill.source, set[str]()
    if "/skills/" not in source.text or index.is_project_skill:
        return
    for match in _INSTALLED_PATH.finditer(source.text):
        directory = source.text[match.start() : match.start("name")]
        if match["file"]:
            is_required = match["name"] in index.layout.directories_by_name and classify_mention(
                source.text, *match.span()
            ) in (MentionKind.CITATION, MentionKind.COMMAND)
        else:
            is_entered = source.text.endswith(("cd ", 'cd "', "=", '="'), 0, match.start())
            is_required = is_entered and match["name"] == index.skill.name
        if is_required and directory not in reported_directories:
            reported_directories.add(directory)
            yield Problem(
                source.at(match.start(), len(match[0])),
                f"{directory}{match['name']} exists only where that skill is installed there",
                "Use a path from the skill's directory, or name the other skill.",
            )


def _find_home_path(index: SkillFileIndex, source: Source) -> Problem | None:
    """Return a problem for the first path in a named user's home that `source` depends on."""
    text, is_script = source.text, source.path.suffix != ".md"
    if not (is_script or source is index.skill.source):
        return None  # Reference files quote other people's output.
    if not any(marker in text for marker in _HOME_MARKERS):
        return None
    for match in _HOME_PATH.finditer(text):
        if _GENERIC_USER.fullmatch(match["user"]):
            continue
        if (
            _is_string_literal(text, match.start())
            if is_script
            else classify_mention(text, *match.span()) is not MentionKind.HYPOTHETICAL
        ):
            return Problem(
                source.at(match.start(), len(match[0])),
                f"this path is in the home directory of {match['user']}",
                "Bundle the file, start the path with ~, or ask the user for it.",
            )
    return None


def _is_string_literal(text: str, offset: int) -> bool:
    """Return whether a script's path at `offset` starts a string or a value, outside a comment."""
    line = text[max(offset - CONTEXT_CHARS, 0) : offset].rpartition("\n")[2]
    return line.endswith(('"', "'", "=")) and not _COMMENT_LINE.match(line)
