"""Registries that plugins extend, and detection of duplicate registrations."""

import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from types import FrameType
from typing import cast
lazy from importlib.metadata import distributions

from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_suggestion

_PACKAGE_PREFIX = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


class DuplicateRegistrationError(UsageError):
    """Two rules, checks, formats, agents or sandboxes have the same name."""

    @classmethod
    def from_origins(cls, kind: str, name: str, *origins: object) -> DuplicateRegistrationError:
        """Return the error for the `kind` called `name`, which each of `origins` registers."""
        registrants = " and by ".join(map(str, origins))
        message = f"the {kind} {name!r} is registered twice: by {registrants}"
        return cls(message, f"Give each {kind} a unique name.")


@dataclass(frozen=True)
class RegistrationSite:
    """The source line that registered a name."""

    filename: str
    line: int
    execution_token: object = field(compare=False)
    """A different object each time that the file is executed."""

    @classmethod
    def from_caller(cls) -> RegistrationSite:
        """Return the innermost calling line that is not inside a function of this package."""
        frame = cast(FrameType, inspect.currentframe())
        while (
            frame.f_back
            and frame.f_code.co_filename.startswith(_PACKAGE_PREFIX)
            and frame.f_code.co_name != "<module>"
        ):
            frame = frame.f_back
        # `importlib.reload` keeps the globals but replaces the spec; `runpy` sets no spec.
        token = frame.f_globals.get("__spec__") or frame.f_globals
        return cls(frame.f_code.co_filename, frame.f_lineno, token)

    @property
    def is_builtin(self) -> bool:
        return self.filename.startswith(_PACKAGE_PREFIX)

    def is_reload_of(self, previous: RegistrationSite) -> bool:
        """Return whether this is `previous` running again, possibly after its file was edited."""
        is_new_execution = self.execution_token is not previous.execution_token
        return self.filename == previous.filename and (is_new_execution or self == previous)

    def __str__(self) -> str:
        return "skill-tiers" if self.is_builtin else f"{self.filename}:{self.line}"


class PluginRegistry[Entry]:
    """Maps names to objects, which are imported on first use.

    Entries come from the constructor, from `add`, and from the entry point group
    `skill_tiers.KIND`.
    """

    def __init__(self, kind: str, builtin_entries: Mapping[str, str]) -> None:
        """`builtin_entries` maps each name to a `module:attribute` reference."""
        self.kind = kind
        self._entries: dict[str, str | Entry] = dict(builtin_entries)
        self._sites: dict[str, RegistrationSite] = {}

    def add(self, name: str, value: Entry) -> None:
        """Register `value`. Raises `DuplicateRegistrationError` if `name` is taken."""
        site, previous = RegistrationSite.from_caller(), self._sites.get(name)
        if name in self._entries and not (previous and site.is_reload_of(previous)):
            origin = previous or "skill-tiers"
            raise DuplicateRegistrationError.from_origins(self.kind, name, origin, site)
        self._entries[name], self._sites[name] = value, site

    def list_names(self) -> list[str]:
        """Return every registered name."""
        return list(self._entry_points | self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries or name in self._entry_points

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise UsageError(
                f"there is no {self.kind} named {name!r}",
                format_suggestion(name, self.list_names())
                or f"Choose from: {', '.join(self.list_names())}.",
            )
        if name in self._entries:
            entry = self._entries[name]
        else:
            entry, *others = references = self._entry_points[name]
            if others:
                raise DuplicateRegistrationError.from_origins(self.kind, name, *references)
        return cast(Entry, resolve_name(entry)) if isinstance(entry, str) else entry

    @cached_property
    def _entry_points(self) -> dict[str, list[str]]:
        """The distinct `module:attribute` references that installed packages give each name."""
        references: dict[str, list[str]] = {}
        # `entry_points()` would load zipfile for python3X.zip, which is always listed and absent.
        for distribution in distributions(path=[*filter(os.path.exists, sys.path)]):
            for entry_point in distribution.entry_points.select(group=f"skill_tiers.{self.kind}"):
                if entry_point.value not in references.setdefault(entry_point.name, []):
                    references[entry_point.name].append(entry_point.value)
        return references
