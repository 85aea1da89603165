"""A value in an eval file, with its location and a shared list of diagnostics."""

import json
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, cast

import msgspec
from msgspec import Struct

from skill_tiers.catalog.evals.diagnostics import Diagnostic, DiagnosticKind
from skill_tiers.catalog.evals.keys import (
    DESCRIPTIVE_KEYS,
    find_intended_key,
    get_shape_mismatch,
    is_foreign_shape,
    is_plausible_typo,
    may_affect_result,
)
from skill_tiers.catalog.evals.spelling import RespelledDocument
from skill_tiers.core.document import Document, Keys
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.core.source import Location
from skill_tiers.documents.validation import (
    describe_duplicate_key,
    format_key_path,
    validate_document,
)
from skill_tiers.documents.yaml_document import YamlDocument
from skill_tiers.documents.yaml_pitfalls import find_yaml_pitfalls

_PLACEHOLDER = re.compile(r"\s*TODO[:(]")
_BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}


class UnsupportedValueError(Exception):
    """The value at `node` has a shape or a meaning that a reader cannot convert."""

    def __init__(self, node: EvalNode, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


@dataclass(slots=True)
class EvalNode:
    document: Document
    keys: Keys
    value: Any
    diagnostics: list[Diagnostic]

    def __getitem__(self, key: str | int) -> EvalNode:
        """Return a child. A missing key, or any key of a missing value, has the value None."""
        if isinstance(key, int):
            value = self.value[key]
        elif isinstance(self.value, dict):
            value = self.value.get(key)
        elif (value := self.value) is not None:
            raise UnsupportedValueError(self, f"{self.name} is not a mapping")
        return EvalNode(self.document, (*self.keys, key), value, self.diagnostics)

    def __iter__(self) -> Iterator[EvalNode]:
        """Iterate over the items of a list. Any other value counts as a list of one."""
        if isinstance(self.value, list):
            return (self[index] for index in range(len(self.value)))
        return iter([] if self.value in (None, "") else [self])

    @property
    def name(self) -> str:
        return format_key_path(self.keys)

    @property
    def location(self) -> Location:
        return self.document.locate(*self.keys)

    def report_diagnostic(self, kind: DiagnosticKind, message: str, help: str = "") -> None:
        """Add a diagnostic at the location of this value."""
        self.diagnostics.append(
            Diagnostic(kind, Problem(self.location, message, help), self._last_key)
        )

    def require_text(self) -> str:
        """Return the value as a string, and report it if it is blank or a placeholder."""
        if not self.value.strip():
            self.report_diagnostic(
                DiagnosticKind.INVALID, f"{self.name} is empty", "Fill it in, or remove it."
            )
        elif _PLACEHOLDER.match(self.value):
            self.report_diagnostic(
                DiagnosticKind.PLACEHOLDER, f"{self.name} is still a placeholder", "Fill it in."
            )
        return str(self.value)

    def convert_value(self, expected: Any) -> Any:
        """Return the value as the type `expected`. Raises `UnsupportedValueError` if it is none."""
        try:
            return msgspec.convert(self.value, expected)
        except msgspec.ValidationError as error:
            problem = self._describe_type_error(expected, error)[0]
            raise UnsupportedValueError(self, problem.message) from None

    def get_text(self) -> str:
        """Return a scalar as text, and a missing value as an empty string."""
        if isinstance(self.value, str):
            return self.value
        if isinstance(self.value, float) and isinstance(self.document, YamlDocument):
            # An unquoted 3.10 must not become "3.1".
            return self.document.get_written_scalar(*self.keys) or json.dumps(self.value)
        scalar = self.convert_value(int | float | bool | str | None)
        return "" if scalar is None else json.dumps(scalar)

    def get_texts(self) -> list[str]:
        """Return a list of scalars, or a single one, as texts."""
        return [item.get_text() for item in self]

    def get_text_mapping(self) -> dict[str, str]:
        return {key: node.get_text() for key, node in self.list_items()}

    def get_number[Default](self, default: Default) -> float | Default:
        """Return the value, which must be a number of at least 0, or `default` if it is missing."""
        if self.value is None:
            return default
        if not math.isfinite(self.convert_value(Annotated[float, msgspec.Meta(ge=0)])):
            raise UnsupportedValueError(self, f"{self.name} must be a finite number")
        return cast(float, self.value)

    def get_boolean[Default](self, default: Default) -> bool | Default:
        """Return a boolean, also if quoted or spelled as in YAML 1.1, or `default` if missing."""
        if self.value is None:
            return default
        if isinstance(self.value, str) and self.value.lower() in _BOOLEAN_WORDS:
            return _BOOLEAN_WORDS[self.value.lower()]
        return bool(self.convert_value(bool))

    def list_items(self) -> list[tuple[str, EvalNode]]:
        """Return the keys and children of a mapping, or nothing for a missing value."""
        return [(key, self[key]) for key in self.convert_value(dict | None) or ()]

    def require_only_keys(self, *keys: str) -> None:
        """Raise `UnsupportedValueError` if a key other than `keys` is set and could matter."""
        for key, node in self.list_items():
            if node.value and key not in (*keys, "weight") and key not in DESCRIPTIVE_KEYS:
                raise UnsupportedValueError(node, f"the key {key!r} is not supported")

    @contextmanager
    def raise_on_error(self) -> Iterator[EvalNode]:
        """Yield a copy of this node, and raise `UnsupportedValueError` if it gets a diagnostic."""
        scratch = EvalNode(self.document, self.keys, self.value, [])
        yield scratch
        if scratch.diagnostics:
            raise UnsupportedValueError(self, scratch.diagnostics[0].problem.message)

    def parse_struct[Schema: Struct](self, schema: type[Schema]) -> Schema:
        """Convert the mapping to `schema`. An invalid value is reported and left out."""
        types = get_field_types(schema)
        values = {}
        for key, value in self.value.items():
            if key not in types or value is None:
                continue
            if expected_shape := get_shape_mismatch(key, value):
                help = f"To take effect, it must be {expected_shape}."
                self.report_ignored_key(key, help if may_affect_result(key, value) else "")
            elif not is_foreign_shape(key, value):
                values[key] = value
        try:
            return msgspec.convert(values, schema)
        except msgspec.ValidationError:
            valid = {
                key: value for key, value in values.items() if self[key].validate_type(types[key])
            }
            return msgspec.convert(valid, schema)

    def validate_type(self, expected: Any) -> bool:
        """Return whether the value has the type `expected`, and report each error if not."""
        try:
            msgspec.convert(self.value, expected)
        except msgspec.ValidationError as error:
            self.diagnostics += [
                Diagnostic(DiagnosticKind.INVALID, problem, self._last_key)
                for problem in self._describe_type_error(expected, error)
            ]
            return False
        return True

    def report_unknown_keys(
        self, known: frozenset[str], used: Collection[str] = ()
    ) -> dict[str, Any]:
        """Report the keys that are neither `known` nor `used`, and return their items."""
        unknown = {k: v for k, v in self.value.items() if k not in known and k not in used}
        for key in unknown:
            suggestion = find_intended_key(key, known)
            if suggestion and is_plausible_typo(key, suggestion, unknown[key]):
                suffix = f" in {self.name}" if self.keys else ""
                location = self.document.locate_key(*self.keys, key)
                problem = Problem(
                    location, f"unknown key {key!r}{suffix}", f"Did you mean {suggestion!r}?"
                )
                self.diagnostics.append(Diagnostic(DiagnosticKind.MISSPELLED, problem, suggestion))
            else:
                self.report_ignored_key(
                    key,
                    ""
                    if key in DESCRIPTIVE_KEYS
                    else format_suggestion(key, sorted(known - {"$schema"})),
                )
        return unknown

    def report_ignored_key(self, key: str, help: str = "") -> None:
        """Report that `key` has no effect: as a warning if it may hold a check or an input."""
        is_descriptive = not may_affect_result(key, self.value.get(key)) and not help
        problem = Problem(
            self.document.locate_key(*self.keys, key),
            f"the key {key!r} is ignored",
            help or ("" if is_descriptive else "If it holds a check, move that to 'expectations'."),
            Severity.NOTE if is_descriptive else None,
        )
        self.diagnostics.append(Diagnostic(DiagnosticKind.IGNORED, problem, key))

    def report_misspelled_keys(self, *known: str) -> None:
        """Report each key that is a typo for one of `known` as ignored. Other keys are allowed."""
        for key, _ in self.list_items():
            if key not in known and (suggestion := find_intended_key(key, frozenset(known))):
                self.report_ignored_key(key, f"Did you mean {suggestion!r}?")

    def report_duplicate_keys(self) -> None:
        """Report each key of the document that repeats another in its mapping."""
        self.diagnostics += [
            Diagnostic(DiagnosticKind.INVALID, describe_duplicate_key(key, location), key)
            for key, location in self.document.find_duplicate_keys()
        ]

    def report_yaml_pitfalls(self, routing_keys: Collection[str] = ()) -> None:
        """Report each value of the document that YAML cuts or converts, such as `Fixes #12`.

        A diagnostic about one of `routing_keys` affects routing.
        """
        document = self.document
        original = document.original if isinstance(document, RespelledDocument) else document
        for key, problem in find_yaml_pitfalls(original):
            if key not in DESCRIPTIVE_KEYS | {"id", "kind", "skill"} and not key.startswith("_"):
                is_note = problem.severity is Severity.NOTE
                kind = DiagnosticKind.IGNORED if is_note else DiagnosticKind.INVALID
                self.diagnostics.append(Diagnostic(kind, problem, key, key in routing_keys))

    def _describe_type_error(self, expected: Any, error: msgspec.ValidationError) -> list[Problem]:
        """Return why the value is no `expected`, of which msgspec's `error` names one cause.

        msgspec decides quickly. The slower jsonschema finds every cause and its location.
        """
        problems = validate_document(self.document, _build_schema(expected), *self.keys)
        return problems or [Problem(self.location, f"{self.name}: {error}")]

    @property
    def _last_key(self) -> str:
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "")


@cache
def _build_schema(expected: Any) -> dict[str, Any]:
    return msgspec.json.schema(expected)


@cache
def get_field_types(schema: type[Struct]) -> dict[str, Any]:
    """Return the type of each field of `schema`, by name."""
    return {field.name: field.type for field in msgspec.structs.fields(schema)}
