"""Parse sentences, prefixed strings and check objects into `Check`s."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from skill_tiers.catalog.evals.check_factories import (
    ABSENT_ARGUMENTS,
    describe_check,
    has_bad_pattern,
    make_check,
    make_judged_check,
    make_unsupported_check,
)
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.catalog.evals.grammar import CHECK_TEXT_KEYS, Fraction, Weight
from skill_tiers.catalog.evals.keys import find_intended_key
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.case import JUDGED, Check
from skill_tiers.core.check_kinds import (
    CHECK_DEFINITIONS,
    CHECK_KINDS,
)
from skill_tiers.core.formatting import (
    find_closest_match,
    format_list,
    format_suggestion,
)
from skill_tiers.core.verdict import ScoreShare

_KINDS_HELP = f"The kinds are {format_list(CHECK_KINDS, max_items=40)}."
_PREFIXES = {
    "file_exists": ("file_exists", ""),
    "contains_text": ("contains", "value"),
    "matches_text": ("regex", "pattern"),
}

# Other tools' operators: our kind, and our names for their arguments.
_PATTERN_IN_VALUE = {"value": "pattern"}
_FILE_IN_PATH = {"path": "file", "value": "file"}
_OPERATORS: dict[str, tuple[str, dict[str, str]]] = {
    **{kind: (kind, {}) for kind in CHECK_KINDS},
    "contains": ("contains", {"expected": "value"}),
    "file_contains": ("contains", {"path": "file"}),
    **dict.fromkeys(("regex", "matches", "contains_pattern"), ("regex", _PATTERN_IN_VALUE)),
    **dict.fromkeys(("not_regex", "not_contains_pattern"), ("not_regex", _PATTERN_IN_VALUE)),
    "file_exists": ("file_exists", _FILE_IN_PATH),
    "file_produced": ("file_produced", _FILE_IN_PATH),
    "file_not_contains": ("not_contains", {"path": "file"}),
    **dict.fromkeys(("file_not_exists", "dir_not_exists"), ("file_not_exists", _FILE_IN_PATH)),
    "dir_exists": ("file_exists", _FILE_IN_PATH),
    "json_schema": ("json_schema", {"json_schema": "schema"}),
    "tool_called": ("tool_called", {"name": "tool"}),
    "tool_not_called": ("tool_not_called", {"name": "tool"}),
    "tool_arg_equals": ("tool_args", {"name": "tool", "value": "equals"}),
    "tool_arg_contains": ("tool_args", {"name": "tool", "value": "contains"}),
    "tool_arg_matches": ("tool_args", {"name": "tool"}),
    "tool_call_count": ("tool_count", {"name": "tool"}),
}
_REGEX_KINDS = {"contains": "regex", "not_contains": "not_regex"}
"""What other tools' `contains` means when its operand is a `pattern`."""
_ANSWER_PREFIX = re.compile(r"^(?:content|output|response)_(?=contains|not_|regex|matches|equals)")
_SENTENCE_KEYS = (*CHECK_TEXT_KEYS, "value", "name")
_OPERANDS = frozenset(
    (
        *("value", "values", "pattern", "patterns", "keywords", "expected", "prompt", "rubric"),
        *("path", "file", "target", "count", "min", "max", "threshold"),
    )
)
"""What other tools' operators work on."""
_COMMON_KEYS = frozenset(("kind", "type", "id", "name", "min_pass", "weight", *CHECK_TEXT_KEYS))


def read_checks(node: EvalNode, *, absent: bool = False) -> Iterator[Check]:
    """Yield the checks in a list. With `absent`, its sentences name what must not happen."""
    location = node.location
    for item in node:
        if isinstance(item.value, dict):
            yield from (_apply_weight(item, check) for check in _read_object(item, absent))
        elif absent:
            yield make_judged_check(item, item.require_text(), ABSENT_ARGUMENTS)
        else:
            # Nearly every check is a plain sentence; locating each one doubles the time.
            yield _read_prefixed(item) or Check(
                kind=JUDGED, text=item.require_text(), location=location
            )


def _apply_weight(node: EvalNode, check: Check) -> Check:
    """Return `check` with the `weight` in `node`. Its case then sets the pass score."""
    weight = node["weight"]
    if not isinstance(weight.value, int | float) or not weight.validate_type(Weight):
        return check
    return replace(check, share=ScoreShare(weight.value, pass_score=1.0))


def _read_prefixed(node: EvalNode) -> Check | None:
    """Parse `file_exists: PATH`, `contains_text: PATH:TEXT` or `matches_text: PATH:REGEX`."""
    prefix, colon, rest = node.value.strip().partition(":")
    if not colon:
        return None
    if prefix not in _PREFIXES:
        if (
            "_" in prefix
            and " " not in prefix
            and (suggestion := find_closest_match(prefix, _PREFIXES))
        ):
            message = f"{node.name} starts with the unknown prefix {prefix!r}"
            node.report_diagnostic(
                DiagnosticKind.MISSPELLED, message, f"Did you mean {suggestion!r}?"
            )
        return None
    kind, argument = _PREFIXES[prefix]
    if not argument:
        return make_check(node, kind, {"file": rest.strip()}, node.value)
    file, colon, value = rest.partition(":")
    if not colon:
        message = f"{node.name} names no file, so its prefix is ignored and a model judges it"
        node.report_diagnostic(
            DiagnosticKind.IGNORED, message, f"Write '{prefix}: PATH:{argument.upper()}'."
        )
        return None
    return make_check(node, kind, {"file": file.strip(), argument: value.strip()}, node.value)


def _read_object(node: EvalNode, absent: bool) -> Iterator[Check]:
    """Yield the check that a mapping describes, unless it is invalid."""
    fields = node.value
    type_name = str(fields.get("kind") or fields.get("type") or "")
    if check := _read_value_list(node, type_name):
        yield check
        return
    operator = _ANSWER_PREFIX.sub("", type_name.lower().replace("-", "_"))
    kind, accepted = _resolve_operator(operator, fields)
    has_kind_key = "kind" in fields
    args = {
        accepted[key]: value
        for key, value in fields.items()
        if key in accepted and (value is not None or accepted[key] == "equals")
    }
    text_keys = [k for k in _SENTENCE_KEYS if k not in accepted and isinstance(fields.get(k), str)][
        :1
    ]
    sentence = node[text_keys[0]].require_text() if text_keys else ""
    operands = {
        k: v for k, v in fields.items() if type_name and k in _OPERANDS and k not in text_keys
    }
    has_threshold = fields.get("min_pass") is not None and node["min_pass"].validate_type(Fraction)
    min_pass = fields["min_pass"] if has_threshold else None

    # `type` is often only a label, and even "budget" is one where it comes with no arguments.
    is_exact = kind != JUDGED and (args or has_kind_key or not (sentence or operands))
    if (
        is_exact
        and not has_kind_key
        and _has_foreign_operands(node, kind, args, {*accepted, *text_keys})
    ):
        is_exact, args = False, {}
        operands = {k: v for k, v in fields.items() if k not in _COMMON_KEYS | {*text_keys}}
    elif reason := _find_unsupported_reason(
        fields,
        type_name,
        operator,
        has_sentence=bool(sentence),
        has_operands=bool(operands),
        is_exact=bool(is_exact),
    ):
        yield make_unsupported_check(node, reason)
        return
    node.report_unknown_keys(
        _COMMON_KEYS | {*accepted}, text_keys if is_exact else [*text_keys, *operands]
    )
    for key in CHECK_TEXT_KEYS:
        if fields.get(key) and key not in text_keys:
            node.report_ignored_key(key)
    if is_exact:
        yield make_check(node, kind, args, sentence, min_pass)
        return

    is_label = bool(sentence) and not operands and text_keys != ["value"] and not has_kind_key
    is_operator = operator not in ("", JUDGED) and not is_label
    if is_operator and not _validate_foreign_operator(node, type_name, operator, sentence):
        return
    if operands:
        sentence = ", that is, ".join(
            filter(None, [sentence, describe_check(type_name, operands, 2_000)])
        )
    elif not sentence:
        help = "Add a 'text' for the judge, or a 'kind' and its arguments."
        node.report_diagnostic(
            DiagnosticKind.INVALID, f"{node.name} does not say what to check", help
        )
        return
    elif is_operator or kind != JUDGED:
        sentence = f"{type_name}: {sentence}"
    yield make_judged_check(node, sentence, args | ABSENT_ARGUMENTS if absent else args, min_pass)


def _resolve_operator(operator: str, fields: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """Return the check kind for `operator`, and the argument that each accepted key sets."""
    kind, renames = _OPERATORS.get(operator, (JUDGED, {}))
    if (
        "kind" not in fields
        and kind in _REGEX_KINDS
        and "pattern" in fields
        and "value" not in fields
    ):
        if isinstance(fields["pattern"], str) and has_bad_pattern({"pattern": fields["pattern"]}):
            renames = renames | {"pattern": "value"}  # It can only be meant literally.
        else:
            kind = _REGEX_KINDS[kind]
    return kind, {name: name for name in CHECK_KINDS[kind]["properties"]} | renames


def _find_unsupported_reason(
    fields: dict[str, Any],
    type_name: str,
    operator: str,
    *,
    has_sentence: bool,
    has_operands: bool,
    is_exact: bool,
) -> str | None:
    """Return why the check in `fields` cannot run, or None if it can or only has a typo."""
    if "kind" in fields:
        is_unknown = operator not in _OPERATORS and (has_operands or not has_sentence)
        if is_unknown and not format_suggestion(operator, _OPERATORS):
            return f"a check of the kind {type_name!r} is not supported"
    elif not (is_exact or has_sentence or has_operands):
        unknown = [key for key in fields if key not in _COMMON_KEYS]
        has_typo = any(find_intended_key(key, _COMMON_KEYS) for key in unknown)
        if not has_typo and (
            unknown or (type_name and not format_suggestion(operator, _OPERATORS))
        ):
            subject = f"the type {type_name!r}" if type_name else f"the key {unknown[0]!r}"
            return f"a check with {subject} is not supported"
    return None


def _read_value_list(node: EvalNode, type_name: str) -> Check | None:
    """Parse `contains_any` or `contains_all` on the answer, or return None for any other check."""
    values = node.value.get("values") or node.value.get("value")
    is_supported = node.value.keys() <= _COMMON_KEYS | {"value", "values"}
    if type_name not in ("contains_any", "contains_all") or not is_supported:
        return None
    if not (values and isinstance(values, list) and all(v and isinstance(v, str) for v in values)):
        return None
    patterns = list(map(re.escape, values))
    pattern = "|".join(patterns)
    if type_name == "contains_all":
        pattern = r"\A" + "".join(rf"(?=[\s\S]*?{each})" for each in patterns)
    text = describe_check(type_name, {"values": values}, 200)
    return Check(
        kind="regex", text=text, args={"pattern": pattern, "flags": "i"}, location=node.location
    )


def _has_foreign_operands(node: EvalNode, kind: str, args: dict[str, Any], known: set[str]) -> bool:
    """Return whether a check has the `type` of our `kind`, but the operands of another tool."""
    known_keys = frozenset(known | _COMMON_KEYS)
    unknown = [key for key in node.value if key not in known_keys]
    if any(key not in _OPERANDS and find_intended_key(key, known_keys) for key in unknown):
        return False
    required = {*CHECK_KINDS[kind]["required"]} - args.keys()
    alternatives = CHECK_DEFINITIONS[kind].requires_any
    is_incomplete = bool(required or (alternatives and args.keys().isdisjoint(alternatives)))
    has_list = any(isinstance(args.get(key), list | dict) for key in ("value", "pattern", "file"))
    return has_list or (is_incomplete and bool(unknown))


def _validate_foreign_operator(
    node: EvalNode, type_name: str, operator: str, sentence: str
) -> bool:
    """Report another tool's `operator`, and return whether the judge can grade it.

    A typo for one of our kinds is an error.
    """
    intended = (
        None if operator in _OPERATORS else find_intended_key(operator, frozenset(_OPERATORS))
    )
    suggestion = f"Did you mean {intended!r}?" if intended else ""
    has_operands = not node.value.keys().isdisjoint(_OPERANDS)
    if suggestion or ("kind" in node.value if has_operands else not sentence):
        message = f"{node.name} has the unknown kind {type_name!r}"
        node.report_diagnostic(DiagnosticKind.INVALID, message, suggestion or _KINDS_HELP)
        return False
    message = f"the kind {type_name!r} is ignored: a model judges the check's words"
    node.report_diagnostic(DiagnosticKind.IGNORED, message, _KINDS_HELP)
    return True
