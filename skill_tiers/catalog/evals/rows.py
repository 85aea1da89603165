"""Find the entries of an eval file that are cases, in whichever lists it keeps them."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from skill_tiers.catalog.evals import grammar, labels
from skill_tiers.catalog.evals.context import EvalFileContext
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.catalog.evals.keys import DESCRIPTIVE_KEYS
from skill_tiers.catalog.evals.node import EvalNode, get_field_types
from skill_tiers.catalog.evals.structure import (
    CASE_LIST_KEYS,
    LABELLED_LIST_KEYS,
    find_case_list_keys,
    find_labelled_group_keys,
    has_bare_queries,
    has_header,
)

MAX_CASE_COUNT = 20_000

_LIST_KEYS = LABELLED_LIST_KEYS | CASE_LIST_KEYS
_HEADER_KEYS = _LIST_KEYS | {"$schema", *get_field_types(grammar.FileSchema)}
_ROUTING_KEYS = _LIST_KEYS | labels.LABEL_KEYS | {""}


class CaseRow(NamedTuple):
    node: EvalNode
    list_label: bool | None = None
    """The label of the list that holds it."""
    routing_key: str | None = None
    """The ambiguous key, such as `expected`, that names skills in that list."""

    @property
    def has_label(self) -> bool:
        values = self.node.value
        has_key = not labels.LABEL_KEYS.isdisjoint(values) or labels.find_worded_label(values)
        return self.list_label is not None or bool(has_key or self.routing_key)

    @property
    def written_id(self) -> str:
        written = self.node.value.get("id", self.node.value.get("eval_id"))
        if isinstance(written, float):
            return str(written).removesuffix(".0")
        return "" if written is None else str(written)


def find_rows(root: EvalNode, context: EvalFileContext) -> list[CaseRow]:
    """Return the case entries under `root`, and report the errors of the file as a whole."""
    root.report_duplicate_keys()
    rows: list[CaseRow] = []
    if _count_list_items(root.value) > MAX_CASE_COUNT:
        message = f"the file is over the limit of {MAX_CASE_COUNT:,} cases"
        root.report_diagnostic(DiagnosticKind.UNREADABLE, message, "Split it.")
    else:
        rows += (
            _iter_header_rows(root, context)
            if has_header(root.value)
            else _iter_case_rows(root, context)
        )
    # Where a list could not be read, any of its cases may have had a trigger label.
    root.diagnostics[:] = [
        replace(diagnostic, affects_routing=diagnostic.key in _ROUTING_KEYS)
        for diagnostic in root.diagnostics
    ]
    if not rows and not any(each.affects_routing and each.is_blocking for each in root.diagnostics):
        help = 'Write {"evals": [{"prompt": ..., "expectations": [...]}]}, or remove the file.'
        if keys := _list_unread_structures(root.value):
            name = root.document.source.path.name
            message = f"no case is read from {name}, whose {keys[0]!r} is in an unknown format"
            root.report_diagnostic(DiagnosticKind.UNREAD, message, help)
        else:
            root.report_diagnostic(DiagnosticKind.CHECKS_NOTHING, "the file holds no cases", help)
    has_labels = any(row.has_label for row in rows)
    root.report_yaml_pitfalls(_ROUTING_KEYS | {*grammar.PROMPT_KEYS} if has_labels else ())
    return rows


def _list_unread_structures(data: object) -> list[str]:
    """Return the keys of a file's header with a list or a mapping that may hold its cases."""
    return [
        key
        for key, value in (data.items() if isinstance(data, dict) else ())
        if value and isinstance(value, list | dict) and key not in DESCRIPTIVE_KEYS | {"tags"}
    ]


def _count_list_items(value: object) -> int:
    """Return an upper bound on the number of cases in `value`, without parsing any."""
    if isinstance(value, dict):
        return sum(map(_count_list_items, value.values()))
    return len(value) if isinstance(value, list) else 0


def _iter_header_rows(root: EvalNode, context: EvalFileContext) -> Iterator[CaseRow]:
    lists, groups = find_case_list_keys(root.value), find_labelled_group_keys(root.value)
    root.report_unknown_keys(_HEADER_KEYS, [*lists, *groups])
    for key in grammar.CASE_LISTS:
        if key not in root.value or key in (*lists, *groups):
            continue
        if lists or groups or root.value.keys() & LABELLED_LIST_KEYS:
            root.report_ignored_key(key)  # Such as `"tests": 12`.
        elif not isinstance(root.value[key], dict):
            root[key].validate_type(list)
    for key in lists:
        if key == "queries" and has_bare_queries(root.value):
            yield from (CaseRow(_wrap_bare_prompt(item), list_label=True) for item in root[key])
        else:
            yield from _iter_case_rows(root[key], context)
    for group in (root, *(root[key] for key in groups)):
        if group is not root:
            group.report_unknown_keys(LABELLED_LIST_KEYS)
        for key, label in grammar.LABELLED_LISTS.items():
            if isinstance(group.value.get(key), dict):
                group.report_ignored_key(key, "To take effect, it must be a list of prompts.")
            elif key in group.value and group[key].validate_type(grammar.Prompts):
                yield from (CaseRow(_wrap_bare_prompt(item), label) for item in group[key])


def _iter_case_rows(node: EvalNode, context: EvalFileContext) -> Iterator[CaseRow]:
    items = [item for item in node if item.validate_type(grammar.JsonObject)]
    routing_key = labels.find_routing_key([item.value for item in items], context)
    return (CaseRow(item, routing_key=routing_key) for item in items)


def _wrap_bare_prompt(item: EvalNode) -> EvalNode:
    """Return `item` as a mapping: a bare string is a case with only that prompt."""
    if isinstance(item.value, str):
        return EvalNode(item.document, item.keys, {"prompt": item.value}, item.diagnostics)
    return item
