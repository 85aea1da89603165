"""Rules for frontmatter that lint's YAML parser accepts, but that an agent reads differently."""

import re
from collections.abc import Iterator

import yaml

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.skill import Skill
from skill_tiers.documents.yaml_document import YamlDocument
from skill_tiers.lint.frontmatter_defects import FrontmatterDefect
from skill_tiers.lint.registry import rule
from skill_tiers.lint.rules.fields import BEHAVIOR_KEYS

_QUOTES = ("'", '"')
_SPACE_AFTER_FENCE = re.compile(r"---([ \t]+)\n")
_UNCLOSED_DELIMITER = re.compile(
    r"""[:-]\s++(?:"(?:[^"\\\n]++|\\.)*+\\?|'(?:[^'\n]++|'')*+|[\[{].*+(?<![\]}]))\n"""
)
"""A quote or bracket that is still open at the end of its line."""


@rule("space-after-dashes", Severity.WARNING, fold_from=5)
def check_space_after_dashes(skill: Skill) -> Iterator[Problem]:
    """The `skills` installer finds frontmatter only if the first line is exactly `---`."""
    if span := find_space_after_fence(skill):
        yield Problem(
            skill.source.at(span[0], span[1] - span[0]),
            f"white space follows the opening ---{FrontmatterDefect.SPACE_AFTER_FENCE.consequence}",
            help="Remove it, or run `lint --fix`.",
        )


@rule("dashes-in-frontmatter", Severity.ERROR)
def check_dashes_in_frontmatter(skill: Skill) -> Iterator[Problem]:
    """Claude Code ends the frontmatter at the next `---`, even in a quoted value or a comment.

    It is reported if that cuts or loses the description, or a key that Claude Code acts on.
    """
    text = skill.source.text
    offset = text.find("---", 3, text.rfind("\n---", 0, skill.body_offset))
    if offset < 0 or not skill.frontmatter:
        return
    location, locate_key = skill.source.at(offset, 3), skill.frontmatter.locate_key
    lost_keys = [key for key in skill.fields if locate_key(key).line > location.line]
    if not location.excerpt.startswith("#"):
        lost_keys = [key for key in skill.fields if key not in lost_keys][-1:] + lost_keys
    help_text = "Reword it, or use a dash (—) or two hyphens."
    if "description" in lost_keys:
        consequence = FrontmatterDefect.DASHES_IN_DESCRIPTION.consequence
        yield Problem(location, f"the frontmatter contains ---{consequence}", help_text)
    elif keys := [key for key in lost_keys if key in BEHAVIOR_KEYS]:
        message = f"the frontmatter contains ---, so Claude Code loses {format_list(keys)}"
        yield Problem(location, message, help_text)


@rule("unindented-continuation", Severity.ERROR)
def check_unindented_continuation(skill: Skill) -> Iterator[Problem]:
    """YAML requires each further line of a value to be indented. Only some parsers forgive it."""
    document = skill.frontmatter
    if not isinstance(document, YamlDocument) or not _UNCLOSED_DELIMITER.search(document.text):
        return
    lines = document.text.split("\n")
    for value, parent_indent in _iter_delimited_values(document.root_node):
        if line_number := _find_unindented_line(lines, value, parent_indent):
            yield Problem(
                skill.source.at_line(line_number),
                "this line continues a value but is not indented"
                + FrontmatterDefect.UNINDENTED_CONTINUATION.consequence,
                help="Indent it further than its key, or join the lines.",
            )


def find_space_after_fence(skill: Skill) -> tuple[int, int] | None:
    """Return the span of the white space after the opening `---`, if there is any."""
    match = _SPACE_AFTER_FENCE.match(skill.source.text)
    return match.span(1) if match else None


def _iter_delimited_values(
    node: yaml.Node | None, parent_indent: int = -1
) -> Iterator[tuple[yaml.Node, int]]:
    """Yield each quoted scalar and flow collection under `node`, with its parent's indent."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        for item in node.value:
            child = item[1] if isinstance(node, yaml.MappingNode) else item
            yield from _iter_delimited_values(child, node.start_mark.column)
    elif isinstance(node, yaml.CollectionNode) or (
        isinstance(node, yaml.ScalarNode) and node.style in _QUOTES
    ):
        yield node, parent_indent


def _find_unindented_line(lines: list[str], value: yaml.Node, parent_indent: int) -> int | None:
    """Return the number of the first continuation line of `value` within `parent_indent`."""
    exempt_prefixes = ("]", "}", "#") if isinstance(value, yaml.CollectionNode) else ()
    first_index = value.start_mark.line + 1
    for index, line in enumerate(lines[first_index : value.end_mark.line + 1], first_index):
        content = line.lstrip(" ")
        is_exempt = not content.strip() or content.startswith(exempt_prefixes)
        if len(line) - len(content) <= parent_indent and not is_exempt:
            return index + 1
    return None
