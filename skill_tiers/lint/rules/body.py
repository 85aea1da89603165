"""Rules for the Markdown body of SKILL.md."""

import re
from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.lint.file_index import SkillFileIndex
from skill_tiers.lint.markdown import ends_inside_fence, is_code, split_into_chunks
from skill_tiers.lint.registry import file_rule, rule

MAX_BODY_LINES = 500
MAX_BODY_CHARS = 40_000
"""Twice the 5,000 tokens that the specification recommends, at four characters each."""

_PLACEHOLDER_PATTERN = (
    r"\[(?:TODO|FIXME|TBD|PLACEHOLDER)\b[^\]\n]{0,300}\](?![(\[])"
    r"|(?:\{\{ ?|<|\[)(?i:skill[-_ ](?:name|title|description))(?: ?\}\}|>|\](?![(\[]))"
    r"|(?i:\b(?:insert|add|put|write) (?:your |the )?(?:instructions|description) (?:here|below)\b)"
    r"|(?i:\b(?:your )?(?:instructions|description) go(?:es)? here\b)"
    r"|\b(?:REPLACE|CHANGE)[-_]?ME\b|(?i:\blorem ipsum dolor\b)"
)
# Every placeholder in a field contains one of these, which are much faster to search for.
_FIELD_PREFILTER = re.compile(
    r"todo|fixme|tbd|[<\[{]|\.\.\.|replace|change|lorem|description|instructions"
)
_QUOTED_PHRASE = re.compile(r"""(?<=\s)(?:"[^"]*"|'[^']*'|`[^`]*`|“[^”]*”|/[\w:-]+ \S+)""")
"""A trigger phrase or a command line, in which a placeholder stands for the user's input."""
_VARIABLE = re.compile(r"\{\{ ?[A-Z_]{3,} ?\}\}")
_UNFILLED_FIELD = re.compile(
    rf"{_PLACEHOLDER_PATTERN}|^(?:TODO|FIXME|TBD)(?:\W*$| ?[:-])|\b(?:TODO|FIXME): [a-zA-Z]+ "
    r"|^(?:<[^<>]*>|\[[^\[\]]*\]|\{\{.*\}\}|\.\.\.)$"
    rf"|{_VARIABLE.pattern}"
    r"|(?i:^replace (?:this )?with (?:a |the |your )?description|^your (?:skill )?description\b)"
    r"|(?i:^(?:a )?(?:brief |short |clear )?description of what (?:this|the) skill does)"
)
_UNFILLED_LINE = re.compile(
    r"\n[ \t>#*-]*+(?:\d++\. )?+"
    r"(?=[\[{<]|[TFRC][A-Z]|[AIPWYDLaipwydl][dnuroeDNUROE])"  # Most lines stop here.
    rf"(?:(?P<template>{_PLACEHOLDER_PATTERN}|{_VARIABLE.pattern}$)"
    r"|(?P<todo>(?:<!-- ?)?(?:TODO|FIXME|TBD)(?::| ?$)))",
    re.MULTILINE,
)


@rule("unfilled-placeholder", Severity.ERROR)
def check_unfilled_placeholder(skill: Skill) -> Iterator[Problem]:
    """An agent takes a template's placeholder text for the real description or instructions.

    In the body only a line that starts with one counts, outside code. A bare TODO is a warning,
    and so is a `{{VARIABLE}}` among other text, which an installer may fill in.
    """
    help_text = "Replace it with the real text."
    for key in ("name", "description", "compatibility", "license"):
        value = _QUOTED_PHRASE.sub("", skill.text_field(key))
        if _FIELD_PREFILTER.search(value.lower()) and (match := _UNFILLED_FIELD.search(value)):
            message = f"{key} contains the placeholder {truncate_line(match[0], 40)!r}"
            is_variable = _VARIABLE.fullmatch(match[0]) and match[0] != value
            severity = Severity.WARNING if is_variable else None
            yield Problem(skill.locate(key), message, help_text, severity)
    for match in _UNFILLED_LINE.finditer(skill.source.text, max(skill.body_offset - 1, 0)):
        if not is_code(skill.source, match.end() - 1):
            placeholder = match["template"] or match["todo"]
            is_certain = match["template"] and not _VARIABLE.fullmatch(placeholder)
            yield Problem(
                skill.source.at(match.end() - len(placeholder), len(placeholder)),
                "the body contains a placeholder"
                if match["template"]
                else "the body contains a TODO",
                help_text,
                severity=None if is_certain else Severity.WARNING,
            )


@rule("empty-body", Severity.WARNING)
def check_empty_body(skill: Skill) -> Iterator[Problem]:
    """The body is all that an agent gains by loading a skill."""
    if skill.frontmatter and not skill.body.strip():
        location = skill.source.at(max(skill.body_offset - 1, 0))
        yield Problem(location, "no instructions follow the frontmatter", "Write them.")


@rule("body-size", Severity.WARNING, fold_from=5)
def check_body_size(skill: Skill) -> Iterator[Problem]:
    """The whole body enters the context at every load. The specification advises 500 lines."""
    line_count, char_count = skill.body.count("\n"), len(skill.body)
    if line_count > MAX_BODY_LINES or char_count > MAX_BODY_CHARS:
        size = (
            f"{line_count:,} lines"
            if line_count > MAX_BODY_LINES
            else f"about {char_count // 4:,} tokens"
        )
        yield Problem(
            skill.locate("name"),
            f"the body is {size} long",
            help="Move reference material to files under references/, and link to them.",
        )


@rule("unclosed-fence", Severity.WARNING)
def check_unclosed_fence(skill: Skill) -> Iterator[Problem]:
    """After an unclosed code fence, instructions read as sample code and code as instructions."""
    last_chunk = split_into_chunks(skill.source)[-1]
    body = last_chunk.text[max(skill.body_offset - last_chunk.start, 0) :]
    if ends_inside_fence(body) and (blocks := last_chunk.elements.blocks):
        text = skill.source.text
        # A fence inside an example ends it early, and flips every fence after it.
        nested_blocks = (b for b in blocks if re.search(r"\n\s*```\w", text[b.start : b.end]))
        yield Problem(
            skill.source.at(next(nested_blocks, blocks[-1]).start, 3),
            "code fences are unbalanced from here, and the file ends inside a code block",
            help="Close it. Around an example that has fences of its own, use four backticks.",
        )


@file_rule("prompt-dump", Severity.NOTE, fold_from=5)
def check_prompt_dump(index: SkillFileIndex) -> Iterator[Problem]:
    """A skill of prose alone may only tell the model what it knows already."""
    skill = index.skill
    body, boilerplate_prefixes = skill.body, ("SKILL.MD", "README", "LICEN")
    if any(marker in body for marker in ("`", "~~~", "](")) or not body.strip():
        return
    if all(name.upper().startswith(boilerplate_prefixes) for name in index.authored_files):
        yield Problem(
            Location(skill.source.path),
            "this skill is text only: no scripts, references, commands or examples",
            help="Run `behavioral` to see whether an agent does better with it than without.",
        )
