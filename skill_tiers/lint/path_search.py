"""Find the words in the body of SKILL.md that look like relative file paths."""

import re
from collections.abc import Iterator

from skill_tiers.core.skill import Skill
from skill_tiers.lint.mentions import CONTEXT_CHARS

SKILL_DIRECTORY_VARIABLE = (
    r"\$?\{?(?:(?:CLAUDE_)?SKILL_(?:DIR|ROOT|PATH)|baseDir)\}?|<skill[-_](?:dir|path)>"
)
"""Matches the variables that authors write for the skill's directory at the start of a path."""

type PathMatch = re.Match[str]

PATH = re.compile(
    rf"(?<![\w./\\~$}}>-])(?P<variable>(?:{SKILL_DIRECTORY_VARIABLE})/)?(?:\./)?"
    r"(?P<path>(?:[\w.-]++/)*+[\w.-]*\.[A-Za-z]\w{0,7})(?![\w/{<-]|\.\w)"
)
_PATH_PREFILTER = re.compile(r"/(?<!//)[\w.-]{1,200}\.[A-Za-z]\S*")


def find_path_mentions(skill: Skill) -> list[PathMatch]:
    """Return the paths in the body that have a directory and a suffix."""
    return list(search_body(PATH, _PATH_PREFILTER, skill))


def search_body(
    pattern: re.Pattern[str], prefilter: re.Pattern[str], skill: Skill
) -> Iterator[PathMatch]:
    """Yield the matches of `pattern` in the body, searching only words that `prefilter` matches."""
    text, position = skill.source.text, skill.body_offset
    for candidate in prefilter.finditer(text, position):
        earliest = max(position, candidate.start() - CONTEXT_CHARS)
        start = max(text.rfind(" ", earliest, candidate.start()), earliest)
        position = candidate.end()
        if position - start <= 2 * CONTEXT_CHARS:  # A longer word is data.
            yield from pattern.finditer(text, start, position)
