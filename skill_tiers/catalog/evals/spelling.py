"""Read `expectedOutput` and `should-trigger` as the grammar's snake_case keys."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from skill_tiers.catalog.evals import grammar
from skill_tiers.core.check_kinds import CHECK_KINDS
from skill_tiers.core.document import Document, Keys
from skill_tiers.core.source import Location, Source

_WORD_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[- ]")
_LIST_KEYS = frozenset(
    (
        *grammar.CASE_LISTS,
        *grammar.POSSIBLE_CASE_LISTS,
        *grammar.LABELLED_LISTS,
        *grammar.CHECK_LISTS,
    )
)
"""The keys under which the grammar's keys appear again. Any other may hold the user's data."""
_KNOWN_KEYS = _LIST_KEYS.union(
    grammar.CaseSchema.__struct_fields__,
    grammar.FileSchema.__struct_fields__,
    *(kind["properties"] for kind in CHECK_KINDS.values()),
)


@dataclass(frozen=True)
class RespelledDocument:
    """A document whose data has snake_case keys, and whose locations are those of `original`."""

    original: Document
    data: Any

    @property
    def source(self) -> Source:
        return self.original.source

    def locate(self, *keys: str | int) -> Location:
        return self.original.locate(*self._restore_keys(keys))

    def locate_key(self, *keys: str | int) -> Location:
        return self.original.locate_key(*self._restore_keys(keys))

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        return self.original.find_duplicate_keys()

    def _restore_keys(self, keys: Keys) -> list[str | int]:
        restored, value = [], self.original.data
        for key in keys:
            if isinstance(value, dict):
                if key not in value:
                    key = next((each for each in value if _respell_key(each) == key), key)
                value = value.get(key)
            elif isinstance(value, list) and isinstance(key, int):
                value = value[key]
            restored.append(key)
        return restored


def respell_keys(document: Document) -> Document:
    """Return `document` with the grammar's spelling for each key that has another."""
    data = _respell_value(document.data)
    return document if data == document.data else RespelledDocument(document, data)


def _respell_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_respell_value, value))
    if not isinstance(value, dict):
        return value
    keys = (key if _respell_key(key) in value else _respell_key(key) for key in value)
    return {
        key: _respell_value(item) if key in _LIST_KEYS else item
        for key, item in zip(keys, value.values(), strict=True)
    }


@lru_cache(maxsize=4096)
def _respell_key(key: str) -> str:
    snake_case = _WORD_BOUNDARY.sub("_", key).lower()
    return snake_case if snake_case in _KNOWN_KEYS else key
