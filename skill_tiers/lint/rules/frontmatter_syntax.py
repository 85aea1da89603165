"""Rules for frontmatter syntax that agents reject or parse differently."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from skill_tiers.catalog.frontmatter import TOP_LEVEL_VALUE
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.skill import Skill
from skill_tiers.lint.frontmatter_defects import FrontmatterDefect
from skill_tiers.lint.registry import rule

_COMMENT = re.compile(r"(?<!\S)#.*")
_PROSE_KEYS = ("description", "when_to_use", "compatibility", "argument-hint")


@rule("frontmatter-invalid", Severity.ERROR)
def check_frontmatter_invalid(skill: Skill) -> Iterator[Problem]:
    """Agents know a skill only by its frontmatter, and most skip one that they cannot read.

    SKILL.md is UTF-8 and starts with a YAML mapping between two `---` lines.
    """
    if not skill.parse_error:
        return
    text, message = skill.source.text, skill.parse_error.message
    if not skill.body_offset and text.strip():
        defect = FrontmatterDefect.NO_FRONTMATTER
        if text[0].isspace() and text.lstrip().startswith("---"):
            defect = FrontmatterDefect.LEADING_WHITESPACE
        message += defect.consequence
    yield replace(skill.parse_error, message=message)


@rule("file-name-case", Severity.ERROR)
def check_file_name_case(skill: Skill) -> Iterator[Problem]:
    """Agents look for SKILL.md in capitals. Another spelling works only where case is ignored."""
    if skill.source.path.name != "SKILL.md":
        yield Problem(
            skill.locate(),
            f"the file is named {skill.source.path.name}, and Linux file names are case-sensitive"
            + FrontmatterDefect.LOWERCASE_FILE_NAME.consequence,
            help=f"Rename it: git mv {skill.source.path.name} SKILL.md",
        )


@rule("file-encoding", Severity.ERROR)
def check_file_encoding(skill: Skill) -> Iterator[Problem]:
    """Most agents read SKILL.md as UTF-8, and find no frontmatter in any other encoding."""
    if skill.source.encoding != "utf-8":
        encoding = skill.source.encoding.upper()
        message = f"the file is saved as {encoding}{FrontmatterDefect.UTF16.consequence}"
        yield Problem(skill.locate(), message, help="Save it as UTF-8 without a byte order mark.")


@rule("byte-order-mark", Severity.ERROR)
def check_byte_order_mark(skill: Skill) -> Iterator[Problem]:
    """Some editors put an invisible mark before the opening `---`, which not every agent skips."""
    if skill.source.has_bom:
        yield Problem(
            skill.locate(),
            "the file starts with a byte order mark (BOM)"
            + FrontmatterDefect.BYTE_ORDER_MARK.consequence,
            help="Save it as UTF-8 without one, or run `lint --fix`.",
        )


@rule("unquoted-value", Severity.ERROR)
def check_unquoted_value(skill: Skill) -> Iterator[Problem]:
    """A value with `: ` in it is not valid YAML. Some agents guess; others drop the skill."""
    for key in skill.unquoted:
        cause = "': '" if ": " in skill.text_field(key) else "YAML punctuation"
        yield Problem(
            skill.locate(key),
            f"{key} contains {cause} without quotes{_classify_unquoted(skill, key).consequence}",
            help="Put the value in double quotes, or run `lint --fix`.",
        )


@rule("comment-cuts-value", Severity.ERROR)
def check_comment_cuts_value(skill: Skill) -> Iterator[Problem]:
    """YAML reads a `#` after a space as the start of a comment, so agents never see the rest."""
    for entry, comment in find_truncated_values(skill):
        is_intended = is_intended_comment(entry, comment)
        yield Problem(
            skill.source.at(comment.start(), len(comment[0])),
            f"{entry['key']} is cut at '#', and every agent loses "
            f"{truncate_line(comment[0], 40)!r}",
            help="Move the comment to a line of its own, or quote the value."
            if is_intended
            else "Put the value in double quotes, or run `lint --fix`.",
            severity=Severity.WARNING if is_intended else None,
        )


@rule("repeated-key", Severity.ERROR)
def check_repeated_key(skill: Skill) -> Iterator[Problem]:
    """YAML forbids a key twice. Strict readers refuse the file, and others keep only the last."""
    for key, location in skill.frontmatter.find_duplicate_keys() if skill.frontmatter else ():
        message = f"{key!r} is set twice{FrontmatterDefect.REPEATED_KEY.consequence}"
        yield Problem(location, message, help="Keep one of them.")


def find_truncated_values(skill: Skill) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Yield each unquoted prose value that a YAML comment truncates, with the comment."""
    text = skill.source.text
    for entry in TOP_LEVEL_VALUE.finditer(text, 0, skill.body_offset):
        key = entry["key"]
        if key in _PROSE_KEYS and key not in skill.unquoted and entry["value"][0] not in "\"'[{":
            comment = _COMMENT.search(text, *entry.span("value"))
            is_own_line = comment and text[: comment.start()].rstrip(" ").endswith("\n")
            if comment and not (is_own_line and comment[0].startswith("# ")):
                yield entry, comment


def is_intended_comment(entry: re.Match[str], comment: re.Match[str]) -> bool:
    """Return whether `comment` is set apart as in `Does x.  # to revise`, unlike `issue #12`."""
    retained_text = entry.string[entry.start("value") : comment.start()]
    return comment[0].startswith("# ") and retained_text.endswith((". ", "  "))


def _classify_unquoted(skill: Skill, key: str) -> FrontmatterDefect:
    """Return the defect of the unquoted value of `key`. Each agent repairs different forms."""
    entries = TOP_LEVEL_VALUE.finditer(skill.source.text, 0, skill.body_offset)
    value = next(entry["value"] for entry in entries if entry["key"] == key).rstrip()
    if "\n" not in value and value[0] in "[`":
        return FrontmatterDefect.UNQUOTED_BRACKET
    if "\n" not in value and key == "description" and value[0].isalnum() and ": " in value:
        return FrontmatterDefect.UNQUOTED_COLON
    return FrontmatterDefect.UNQUOTED_OTHER
