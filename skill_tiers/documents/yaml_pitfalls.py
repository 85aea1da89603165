"""Finds valid YAML whose value silently differs from the text that its author typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from skill_tiers.core.document import Document
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.documents.yaml_document import YamlDocument

_PREFILTER = re.compile(r"[#&!]|\\b|(?<![\w.])0[\dxb_]")
# A comment after a value, or `#12` at the start of the value's continuation line.
_COMMENT = re.compile(r"(?P<gap>[ \t]+|[ \t]*\n +(?=#\d))(?P<text>#.*)")
_REFERENCE = re.compile(r"#\d")
_SENTENCE_CONTINUATION = re.compile(r"# (?:of\b|\d+\W*$)")
_UNFINISHED_SENTENCE = re.compile(
    r"\s(?:the|an?|of|with|by|and|or|from|as|what|each|every|use|using)$", re.IGNORECASE
)
_PREPOSITION = re.compile(r"\s(?:to|in|into|on|for|at|is|about)$", re.IGNORECASE)
_COMMENT_MARKER = re.compile(r"#(?:TODO|FIXME|NOTE|XXX)\b")
_NON_DECIMAL_INTEGER = re.compile(r"[-+]?0(?:[0-7_]+|x[\da-fA-F_]+|b[01_]+)")
_BACKSPACE_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\b")
_QUOTE_HELP = "Put the whole value in single quotes."


class YamlPitfall(NamedTuple):
    key: str
    """The key of the value, or of the nearest list that contains it."""
    problem: Problem
    """Its severity is NOTE if the YAML is likely intended, WARNING if it may be, or else unset."""


def find_yaml_pitfalls(document: Document) -> list[YamlPitfall]:
    """Return each scalar that YAML truncates or converts. A JSON `document` has none."""
    if not isinstance(document, YamlDocument) or not _PREFILTER.search(document.text):
        return []
    return [
        YamlPitfall(key.value if key else "", problem)
        for key, scalar in _iter_scalars(document)
        if (problem := _check_syntax(document, scalar) or _check_comment(document, key, scalar))
    ]


def _iter_scalars(
    document: YamlDocument,
) -> Iterator[tuple[yaml.ScalarNode | None, yaml.ScalarNode]]:
    """Yield each scalar value once, in document order, after its nearest key."""
    stack: list[tuple[yaml.ScalarNode | None, yaml.Node | None]] = [(None, document.root_node)]
    visited_ids = set()
    while stack:
        key, node = stack.pop()
        if id(node) in visited_ids:
            continue
        visited_ids.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            yield key, node
        elif isinstance(node, yaml.SequenceNode):
            stack += ((key, item) for item in reversed(node.value))
        elif isinstance(node, yaml.MappingNode):
            stack += reversed(node.value)


def _check_syntax(document: YamlDocument, scalar: yaml.ScalarNode) -> Problem | None:
    """Return a problem if YAML syntax consumes or converts a part of `scalar`."""
    written = document.text[scalar.start_mark.index : scalar.end_mark.index]
    shown, first_word = truncate_line(written, 40), written.partition(" ")[0]
    if scalar.style == '"' and _BACKSPACE_ESCAPE.search(written):
        message = rf"in {shown}, YAML reads \b as a backspace, not as a word boundary"
    elif scalar.style:
        return None
    elif _NON_DECIMAL_INTEGER.fullmatch(written) and scalar.tag.endswith(":int"):
        message = f"YAML reads {shown} as an octal, hexadecimal or binary number"
    elif first_word == "!":
        message = f"in {shown!r}, YAML reads '!' as a tag and drops it"
    elif first_word.startswith("&") and f"*{first_word[1:]}" not in document.text:
        message = f"in {shown!r}, YAML reads {first_word!r} as an anchor and drops it"
    else:
        return None
    return Problem(document.locate_node(scalar), message, _QUOTE_HELP)


def _check_comment(
    document: YamlDocument, key: yaml.ScalarNode | None, scalar: yaml.ScalarNode
) -> Problem | None:
    """Return a problem if the comment after an unquoted `scalar` may be part of its text."""
    comment = None if scalar.style else _COMMENT.match(document.text, scalar.end_mark.index)
    if not comment:
        return None
    gap, dropped, kept = comment["gap"], comment["text"].rstrip(), scalar.value
    if "\n" in gap and len(gap.partition("\n")[2]) <= (key or scalar).start_mark.column:
        return None  # It is not indented enough to continue the value.
    if _REFERENCE.match(dropped):
        severity = None
    elif len(gap) > 1 or _COMMENT_MARKER.match(dropped):
        return None
    elif not re.match(r"#(?:\s|$)", dropped):
        # A channel, a color, a hashtag or a heading; or else a comment with no space after `#`.
        is_sentence = " " in dropped and not dropped.startswith("##")
        is_in_sentence = _UNFINISHED_SENTENCE.search(kept) or _PREPOSITION.search(kept)
        severity = Severity.WARNING if kept and is_sentence and not is_in_sentence else None
    elif kept.endswith((".", "?", "!")) or not kept:
        return None
    else:
        is_certain = _SENTENCE_CONTINUATION.match(dropped) or _UNFINISHED_SENTENCE.search(kept)
        severity = None if is_certain else Severity.NOTE
    if kept and not scalar.tag.endswith(":str"):
        return None  # Text after a number or a boolean can only be a comment.
    return Problem(
        document.source.at(comment.start("text"), len(dropped)),
        f"{key.value if key else 'the value'} is cut at '#': "
        f"YAML reads {truncate_line(dropped, 40)!r} as a comment",
        f"{_QUOTE_HELP} If it is a comment, move it to its own line.",
        severity,
    )
