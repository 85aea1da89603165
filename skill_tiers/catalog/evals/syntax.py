"""Parse an eval file or a part of a suite as JSON, JSON Lines, YAML or Markdown frontmatter."""

import re

from skill_tiers.core.document import Document
from skill_tiers.core.source import Source
from skill_tiers.documents import parse_json, parse_yaml
from skill_tiers.documents.json_lines import parse_json_lines

_FRONTMATTER = re.compile(r"(---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|\Z)")


def parse_source(source: Source) -> Document:
    """Parse `source` by its suffix. Of Markdown, the frontmatter is parsed."""
    match source.path.suffix.lower():
        case ".json":
            return parse_json(source)
        case ".jsonl":
            return parse_json_lines(source)
        case ".md":
            return parse_yaml(source, split_frontmatter(source.text)[0])
    return parse_yaml(source)


def split_frontmatter(text: str) -> tuple[str, str]:
    """Return the frontmatter of the Markdown `text` with its opening fence, and the body."""
    match = _FRONTMATTER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)
