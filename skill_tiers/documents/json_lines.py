"""A parser for JSON Lines, whose data is the list of the lines' values."""

import re
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.source import Location, Source
from skill_tiers.documents.json_document import JsonDocument, parse_json


@dataclass(frozen=True)
class JsonLinesDocument:
    source: Source
    data: list[Any]
    lines: list[tuple[int, JsonDocument]]
    """The offset and the document of each line that is not blank."""

    def locate(self, *keys: str | int) -> Location:
        """Return the location of the line with the index `keys[0]`."""
        return self.source.at(self.lines[int(keys[0])][0] if keys else 0)

    def locate_key(self, *keys: str | int) -> Location:
        return self.locate(*keys)

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        return [
            (key, self.source.at(offset))
            for offset, line in self.lines
            for key, _ in line.find_duplicate_keys()
        ]


def parse_json_lines(source: Source) -> JsonLinesDocument:
    """Parse `source`. Raises `InvalidFileError` at the first line that is not JSON."""
    lines = []
    for match in re.finditer(r"\S.*", source.text):
        try:
            lines.append((match.start(), parse_json(Source(source.path, match[0]))))
        except InvalidFileError as error:
            problem = error.problems[0]
            offset = max(problem.location.column - 1, 0)
            if offset >= len(match[0]):
                message = "invalid JSON Lines: the value does not end on its line"
                help = "Write each value on one line, or name the file .json."
                problem = replace(problem, message=message, help=help)
            location = source.at(match.start() + offset)
            raise InvalidFileError(replace(problem, location=location)) from None
    return JsonLinesDocument(source, [line.data for _, line in lines], lines)
