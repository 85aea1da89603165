"""Abstract values: what is known of a value's text, and the sources that it derives from."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from skill_tiers.scan.taint.hosts import UNKNOWN_HOST, is_url

MAX_TEXT_CHARS = 20_000
MAX_TAINTS = 40
UNKNOWN_MARKER = "${_"
"""Starts an unknown part of a text. A shell parses it as a variable."""
TEMPORARY_MARKER = UNKNOWN_MARKER + "0tmp"
"""Starts the path of a new temporary directory. No variable's name starts with a digit."""
PROJECT_DIRECTORY = "${PWD}"


class TaintKind(Enum):
    REMOTE = auto()
    """A download. The label is its URL, or its host where no URL is known."""
    DECODED = auto()
    SHELL = auto()
    """The output of an interactive shell."""
    CREDENTIAL_STORE = auto()
    """A key file, a browser's store or a keychain."""
    ENVIRONMENT = auto()
    ENVIRONMENT_SUBSET = auto()
    """What a function with no source made of the environment."""
    DOTENV = auto()
    DOTENV_ENTRY = auto()
    """The name or the value on one line of a .env file."""
    KEY = auto()
    """One named credential."""
    AUTH_HEADER = auto()
    """One named credential, in a field that authenticates the client."""
    STORE_AUTH_HEADER = auto()
    """A token from a tool's credential file, in a field that authenticates the client."""
    HOST_CREDENTIAL = auto()
    """The entry of a credential file for one host, which is the label."""
    ALTERNATIVE_URL = auto()
    """A URL that the value holds instead on another control flow path."""


class Taint(NamedTuple):
    kind: TaintKind
    label: str = ""


class ValueKind(Enum):
    """The type of object that a value is, or is an attribute of."""

    DATA = auto()
    CONNECTION = auto()
    """Its text is the address."""
    FILE = auto()
    """Its text is the path, as for ARCHIVE."""
    ARCHIVE = auto()
    PROCESS = auto()
    """Its items are the argument vector."""
    ENVIRONMENT = auto()
    FUNCTION = auto()
    PROMISE_RESOLVER = auto()


class AbstractFunction(Protocol):
    """A function that the analyzed code defines."""

    def invoke(
        self, caller_state: Any, arguments: list[AbstractValue], keywords: dict[str, AbstractValue]
    ) -> AbstractValue:
        """Interpret the body for a call made in `caller_state`, an `AnalysisState`."""


class AbstractValue(Struct, frozen=True):
    text: str = ""
    taints: frozenset[Taint] = frozenset()
    kind: ValueKind = ValueKind.DATA
    name: str = ""
    """A dotted name, such as `os.system`, or an attribute of an object of `kind`, as `.write`."""
    items: tuple[AbstractValue, ...] = ()
    fields: frozendict[str, AbstractValue] = frozendict()
    """The entries of a mapping literal. Adding a taint to the whole mapping discards them."""
    function: AbstractFunction | None = None
    has_clean_prefix: bool = False
    """Whether `text` starts with an unknown part, such as a program name, that is not tainted."""

    @property
    def is_known(self) -> bool:
        return "${" not in self.text

    @property
    def is_object(self) -> bool:
        """Whether this is a module, function or handle, as opposed to plain data."""
        return bool(self.name) or self.kind is not ValueKind.DATA

    def is_instance(self, kind: ValueKind) -> bool:
        """Return whether this is an object of `kind` itself, and not one of its attributes."""
        return self.kind is kind and not self.name

    def get_label(self, kind: TaintKind) -> str | None:
        """Return the first label among the taints of `kind`, or None if there is no such taint."""
        if not self.taints:
            return None
        return min((taint.label for taint in self.taints if taint.kind is kind), default=None)

    def get_labels(self, kind: TaintKind) -> list[str]:
        return sorted(taint.label for taint in self.taints if taint.kind is kind)

    def with_taint(self, kind: TaintKind, label: str = "") -> AbstractValue:
        return self.with_taints(frozenset([Taint(kind, label)]))

    def with_taints(self, taints: frozenset[Taint]) -> AbstractValue:
        if not taints:
            return self
        return replace(self, taints=_limit_taints(self.taints | taints), fields=EMPTY.fields)

    def join_taints(self, other: AbstractValue) -> AbstractValue:
        """Return this value with the taints of `other`, its value on another control flow path.

        A key with another key as its fallback stays one key.
        """
        if other.text != self.text and is_url(self.text) and "." in other.text:
            other = other.with_taint(TaintKind.ALTERNATIVE_URL, other.text)
        if not other.taints:
            return self
        fallback = other.remove_taints(TaintKind.KEY) if self.get_label(TaintKind.KEY) else other
        return self if fallback.taints <= self.taints else self.with_taints(fallback.taints)

    def relabel_taint(self, old_kind: TaintKind, new_kind: TaintKind) -> AbstractValue:
        taints = (
            Taint(new_kind if kind is old_kind else kind, label) for kind, label in self.taints
        )
        return replace(self, taints=frozenset(taints))

    def remove_taints(self, *kinds: TaintKind) -> AbstractValue:
        if not self.taints:
            return self
        return replace(self, taints=frozenset(t for t in self.taints if t.kind not in kinds))


EMPTY = AbstractValue()
UNKNOWN = AbstractValue(UNKNOWN_MARKER + "}")


def collect_taints(values: Iterable[AbstractValue]) -> frozenset[Taint]:
    taints = EMPTY.taints
    for value in values:
        if value.taints:
            taints = _limit_taints(taints | value.taints)
    return taints


def _limit_taints(taints: frozenset[Taint]) -> frozenset[Taint]:
    """Return `taints`, reduced to three of each kind if there are more than `MAX_TAINTS`.

    URLs that are dropped are replaced by an unknown one, which no allowlist matches.
    """
    if len(taints) <= MAX_TAINTS:
        return taints
    kept = []
    for kind in TaintKind:
        same_kind = sorted(taint for taint in taints if taint.kind is kind)
        kept += same_kind[:3]
        if same_kind[3:] and kind in (TaintKind.REMOTE, TaintKind.ALTERNATIVE_URL):
            kept.append(Taint(kind, UNKNOWN_HOST))
    return frozenset(kept)


def make_unknown(identity: object, *parts: AbstractValue) -> AbstractValue:
    """Return an unknown value with the taints of `parts`.

    Values with the same `identity` have the same text, which identifies a temporary file later.
    """
    return AbstractValue(f"{UNKNOWN_MARKER}{identity}}}", collect_taints(parts))


def join_values(parts: list[AbstractValue], separator: str = "") -> AbstractValue:
    """Return the concatenation of `parts`, with all their taints."""
    if len(parts) == 1:
        return parts[0]
    text = separator.join([part.text for part in parts])[:MAX_TEXT_CHARS]
    taints = collect_taints(parts)
    head = parts[0] if taints else EMPTY
    is_clean = head.text.startswith(UNKNOWN_MARKER) and (not head.taints or head.has_clean_prefix)
    return AbstractValue(text, taints, has_clean_prefix=is_clean and separator != "\n")


def join_path(parts: list[AbstractValue]) -> AbstractValue:
    """Return `parts` joined by slashes. Each alternative of the last part gets the directory."""
    path = join_values(parts, "/")
    if len(parts) > 1 and "\n" in parts[-1].text:
        prefix = join_values([*parts[:-1], EMPTY], "/").text.rpartition("\n")[2]
        head = path.text.removesuffix(parts[-1].text)
        text = head + parts[-1].text.replace("\n", f"\n{prefix}")
        return AbstractValue(text[:MAX_TEXT_CHARS], path.taints)
    return path


def make_sequence(items: list[AbstractValue]) -> AbstractValue:
    """Return a list of `items`. Its text has one line per item, so it also represents any item."""
    text = "\n".join([item.text for item in items])[:MAX_TEXT_CHARS]
    return AbstractValue(text, collect_taints(items), items=tuple(items))


def remove_identities(text: str) -> str:
    """Return `text` without the offsets in its unknown parts, so that it survives edits."""
    return re.sub(r"\$\{_\w*\}", UNKNOWN.text, text)
