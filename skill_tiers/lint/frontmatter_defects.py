"""What the pinned agents and the `skills` installer do with each frontmatter defect.

lint's messages and the table in docs/lint.md derive from this module, and
tests/lint/test_real_agents.py checks it against the real programs.
"""

from dataclasses import dataclass
from enum import Enum

from skill_tiers.core.formatting import format_list
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

INSTALLER = "installer"
READER_TITLES = {name: agent.title for name, agent in SHIPPED_AGENTS.items()} | {
    INSTALLER: "`npx skills add`"
}
"""The programs that read frontmatter."""

_ALL_BUT_CLAUDE = ("codex", "opencode", "pi", "gemini", "copilot")


@dataclass(frozen=True)
class _Behavior:
    title: str
    dropped_by: tuple[str, ...] = ()
    misread_by: tuple[str, ...] = ()
    """The agents that list the skill without its whole description."""
    is_lower_bound: bool = False
    """Other agents may be affected too, depending on the text."""


class FrontmatterDefect(_Behavior, Enum):
    LOWERCASE_FILE_NAME = (
        "`skill.md` in lower case, on Linux",
        ("claude", "codex", "opencode", "gemini", "copilot"),
    )
    UTF16 = ("UTF-16", ("codex", "opencode", "pi", "copilot", INSTALLER), ("claude",))
    BYTE_ORDER_MARK = ("A byte order mark", ("codex",))
    NO_FRONTMATTER = ("No opening or closing `---`", (*_ALL_BUT_CLAUDE, INSTALLER), ("claude",))
    LEADING_WHITESPACE = ("A blank line before `---`", _ALL_BUT_CLAUDE, ("claude",))
    SPACE_AFTER_FENCE = ("White space after the opening `---`", (INSTALLER,))
    DASHES_IN_DESCRIPTION = ("`---` in or above the description", (), ("claude",))
    UNINDENTED_CONTINUATION = (
        "A quoted value or `[list]` wrapped with no indent",
        ("pi", INSTALLER),
        ("claude",),
    )
    UNQUOTED_COLON = ("An unquoted `: ` in a one-line description", ("pi", "copilot", INSTALLER))
    UNQUOTED_BRACKET = (
        "`argument-hint: [a] [b]`; a value that starts with a backtick",
        ("opencode", "pi", "copilot", INSTALLER),
    )
    UNQUOTED_OTHER = (
        "Another value that needs quotes",
        ("pi", "copilot", INSTALLER),
        (),
        True,
    )
    REPEATED_KEY = ("A repeated key", ("opencode", "pi", "copilot", INSTALLER))
    NO_NAME = ("No `name`", ("opencode", "gemini", INSTALLER))
    NO_DESCRIPTION = (
        "No `description`",
        ("codex", "opencode", "pi", "gemini", INSTALLER),
        ("claude", "copilot"),
    )
    NAME_TOO_LONG = ("A name over 64 characters", ("codex", "copilot"))
    NAME_CHARACTERS = ("A name with a space, an accent or a leading hyphen", ("copilot",))
    DESCRIPTION_TOO_LONG = ("A description over 1,024 UTF-16 code units", ("copilot",))
    DESCRIPTION_TRUNCATED = ("A description over 1,536 code units", ("copilot",), ("claude",))
    BOOLEAN_TYPE = ('`"true"`, `yes` or no value for a boolean', ("copilot",))
    ARGUMENT_HINT_TYPE = ("An `argument-hint` that is not text, such as `[a]`", ("copilot",))
    ALLOWED_TOOLS_TYPE = ("`allowed-tools` with no value, or not text or a list", ("copilot",))
    METADATA_TYPE = ("`metadata` that is not a mapping", ("codex",))
    SHORT_DESCRIPTION_TYPE = ("A list or mapping in `metadata.short-description`", ("codex",))

    @property
    def consequence(self) -> str:
        """The clause that ends a finding's message, such as `, so Codex drops this skill`."""
        clauses = (
            f"{format_reader_titles(readers)} {verb}{'s' * (len(readers) == 1)} {noun}"
            for readers, verb, noun in (
                (self.dropped_by, "drop", "this skill"),
                (self.misread_by, "misread", "the description"),
            )
            if readers
        )
        return f", so {'at least ' * self.is_lower_bound}{', and '.join(clauses)}"


def format_reader_titles(readers: tuple[str, ...]) -> str:
    return format_list((READER_TITLES[reader] for reader in readers), max_items=len(READER_TITLES))
