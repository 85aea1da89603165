"""Parse a SKILL.md. A broken one still gives a `Skill`, which holds the error."""

import re
from pathlib import Path

from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Source
from skill_tiers.documents import parse_yaml, read_source
from skill_tiers.documents.yaml_document import YamlLimitError

MAX_FRONTMATTER_LINES = 2_000

_OPENING_FENCE = re.compile(r"---[ \t]*\n")
_CLOSING_FENCE = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
TOP_LEVEL_VALUE = re.compile(
    r"^(?P<key>[A-Za-z][\w-]*):[ \t]+(?P<value>[^\s|>&].*(?:\n[ \t]+\S.*)*)", re.MULTILINE
)
"""A key with a value that starts on its line and may run on over indented lines."""


def read_skill(path: Path, excluded: frozenset[Path] = frozenset()) -> Skill:
    """Read the SKILL.md at `path`. `excluded` paths are not among the skill's files."""
    try:
        source = read_source(path)
    except InvalidFileError as error:
        return Skill(
            path.parent, Source(path, ""), parse_error=error.problems[0], excluded=excluded
        )
    return parse_skill(source, excluded)


def parse_skill(source: Source, excluded: frozenset[Path] = frozenset()) -> Skill:
    """Parse the text of a SKILL.md. `excluded` paths are not among the skill's files."""
    directory, body_offset = source.path.parent, 0
    try:
        closing = _find_closing_fence(source)
        body_offset = closing.end()
        frontmatter, unquoted = _parse_leniently(source, source.text[: closing.start()])
        if not isinstance(frontmatter.data, dict):
            shape = "empty" if frontmatter.data is None else "not a mapping"
            help = "Write `name: ...` and `description: ...`, each on its own line."
            raise InvalidFileError(
                Problem(frontmatter.locate(), f"the frontmatter is {shape}", help)
            )
    except InvalidFileError as error:
        return Skill(directory, source, None, body_offset, error.problems[0], excluded=excluded)
    return Skill(directory, source, frontmatter, body_offset, unquoted=unquoted, excluded=excluded)


def quote_yaml_value(value: str) -> str:
    """Return a plain YAML `value` in double quotes, over the same lines."""
    escaped = value.rstrip().replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _find_closing_fence(source: Source) -> re.Match[str]:
    opening = _OPENING_FENCE.match(source.text)
    if not opening:
        raise InvalidFileError(_explain_missing_frontmatter(source))
    closing = _CLOSING_FENCE.search(source.text, opening.end())
    if not closing:
        help = "End it with a line that holds only ---."
        raise InvalidFileError(Problem(source.at(0, 3), "the frontmatter is never closed", help))
    return closing


def _explain_missing_frontmatter(source: Source) -> Problem:
    start = len(source.text) - len(source.text.lstrip())
    if start == len(source.text):
        return Problem(source.at(0), "the file is empty", "Write the skill, or remove the file.")
    if _OPENING_FENCE.match(source.text, start):
        message = "white space comes before the frontmatter"
        return Problem(source.at(start, 3), message, "Make --- the very start of the file.")
    help = "Start the file with ---, then `name:` and `description:` lines, then ---."
    return Problem(source.at(0), "the file does not start with frontmatter", help)


def _parse_leniently(source: Source, head: str) -> tuple[Document, tuple[str, ...]]:
    """Parse `head`, and return it with the keys whose values needed quotes.

    Most agents retry with quotes around the values that break YAML, so this does too.
    """
    if head.count("\n") > MAX_FRONTMATTER_LINES:
        message = f"the frontmatter is over the limit of {MAX_FRONTMATTER_LINES:,} lines"
        raise InvalidFileError(Problem(source.at(0, 3), message, "Move details to the body."))
    try:
        return parse_yaml(source, head), ()
    except InvalidFileError as strict_error:
        unquoted = []

        def quote_entry(match: re.Match[str]) -> str:
            if not needs_quotes(source, match):
                return match[0]
            unquoted.append(match["key"])
            return match[0].removesuffix(match["value"]) + quote_yaml_value(match["value"])

        try:
            return parse_yaml(source, TOP_LEVEL_VALUE.sub(quote_entry, head)), tuple(unquoted)
        except InvalidFileError:
            raise strict_error from None


def needs_quotes(source: Source, entry: re.Match[str]) -> bool:
    """Return whether the value of the top-level `entry` is invalid YAML that quotes would fix."""
    value = entry["value"]
    if value.startswith("#") or re.search(r"\n\s+[\w-]+: ", value):
        return False  # A comment, or a key that is indented by mistake.
    if value[0] in "\"'" and value.count(value[0]) % 2:
        return False  # An unclosed quote: where the value ends is anyone's guess.
    try:
        parse_yaml(source, entry[0])
    except YamlLimitError:
        return False
    except InvalidFileError:
        return True
    return False
