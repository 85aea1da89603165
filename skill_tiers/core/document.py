"""The interface of parsed YAML or JSON that can locate each of its values."""

from typing import Any, Protocol

from skill_tiers.core.source import Location, Source

type Keys = tuple[str | int, ...]


class Document(Protocol):
    @property
    def source(self) -> Source: ...

    @property
    def data(self) -> Any: ...

    def locate(self, *keys: str | int) -> Location:
        """Return the location of the value at `keys`, or of its nearest existing parent."""

    def locate_key(self, *keys: str | int) -> Location:
        """Return the location of the last of `keys` itself, instead of its value."""

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        """Return each duplicate key of any mapping, with the location of the repetition."""
