"""Read the shell commands that Claude Code runs for a skill: at load, and from its hooks."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby
from typing import NamedTuple

from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location

_INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`]+)`")
_BLOCK_COMMAND = re.compile(r"```!\s*(.*?)```", re.DOTALL)
_CODE_SPAN = re.compile(r"`[^`\n]+`")
_SEPARATORS = ("&&", "||", "|", ";", "&", "(", ")")
_ASSIGNMENT = re.compile(r"\w+=")


class ShellCommand(NamedTuple):
    location: Location
    text: str

    def split_simple_commands(self) -> list[list[str]]:
        """Return the words of each command in the list or pipeline, without assignments first."""
        lexer = shlex.shlex(
            self.text.replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True
        )
        lexer.whitespace_split = True
        try:
            groups = groupby(list(lexer), key=_SEPARATORS.__contains__)
        except ValueError:  # An unclosed quote.
            return []
        commands = (
            list(dropwhile(_ASSIGNMENT.match, words))
            for is_separator, words in groups
            if not is_separator
        )
        return [words for words in commands if words]


def iter_load_commands(skill: Skill) -> Iterator[ShellCommand]:
    """Yield each command that Claude Code runs when it loads `skill`.

    It does not parse Markdown: a command in a code block runs, and only a span in single backticks
    hides one.
    """
    text = skill.source.text
    if "!`" not in text and "```!" not in text:
        return
    masked = _CODE_SPAN.sub(_mask_code_span, text)
    for pattern, searched in ((_INLINE_COMMAND, masked), (_BLOCK_COMMAND, text)):
        for match in pattern.finditer(searched, skill.body_offset):
            location = skill.source.at(match.start(), len(match[0]))
            yield ShellCommand(location, text[slice(*match.span(1))].strip())


def iter_hook_commands(skill: Skill) -> Iterator[ShellCommand]:
    """Yield the command of each hook in the frontmatter of `skill`."""
    events = skill.fields.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for index, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                if isinstance(hook, dict) and isinstance(command := hook.get("command"), str):
                    keys = ("hooks", event, group_index, "hooks", index, "command")
                    yield ShellCommand(skill.locate(*keys), command)


def _mask_code_span(match: re.Match[str]) -> str:
    is_delimiter = match.string.endswith(("!", "`"), 0, match.start())
    return match[0] if is_delimiter else f"`{' ' * (len(match[0]) - 2)}`"
