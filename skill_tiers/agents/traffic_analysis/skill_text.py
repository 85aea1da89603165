"""Find the lines of tool results that were copied from an installed skill's files."""

import re
from collections.abc import Iterable, Sequence

from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.core.transcript import ToolCall

# What `grep`, `nl` and `cat -n` print before a line: its file's path, its number, or both.
_LINE_PREFIX_PATTERN = re.compile(r"\s*(?:[^\s:]*[./][^\s:]*:)?(?:\d+[\t:→-])?")


def find_skill_text_lines(
    calls: Iterable[ToolCall], skills: Sequence[InstalledSkill]
) -> tuple[str, ...]:
    """Return each distinct line of the `calls`' results that is a line of one of `skills`."""
    result_lines = dict.fromkeys(
        line for call in calls for line in (call.result or "").splitlines()
    )
    if not result_lines:
        return ()
    skill_lines = {
        line.strip()
        for skill in skills
        for file in skill.files.values()
        for line in file.content.decode(errors="replace").splitlines()
    } - {""}
    return tuple(
        line
        for line in result_lines
        if line.strip() in skill_lines
        or _LINE_PREFIX_PATTERN.sub("", line, count=1).strip() in skill_lines
    )
