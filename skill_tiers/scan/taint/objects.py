"""Abstract operations on modules and mappings."""

import re

from msgspec.structs import replace

from skill_tiers.scan.taint.hosts import parse_host
from skill_tiers.scan.taint.leaks import label_field, select_host_entry
from skill_tiers.scan.taint.sensitive_resources import is_key_name
from skill_tiers.scan.taint.sources import read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    ValueKind,
    join_values,
    make_unknown,
)

_MAX_FIELDS = 50
_HOST_KEY = re.compile(r"(?:https://)?(?:[a-z\d-]+\.)+[a-z]{2,}(?:/[\w/]*)?")
_VARIABLE_NAME = re.compile(r"[A-Z\d]+(?:_[A-Z\d]+)+")
_SETTING_NAME = re.compile(
    r"(?i)(?:key|token|secret|password|url|host|(?<![a-z])port|endpoint|model|(?<=[a-z_])id)$"
)


def make_module(name: str) -> AbstractValue:
    return AbstractValue(UNKNOWN.text, name=name.removeprefix("node:").replace("/", "."))


def label_entry(key: AbstractValue, value: AbstractValue) -> AbstractValue:
    """Return `value` with the taints that it has when stored under `key`.

    A mapping that is filled from the lines of a .env file holds the whole file.
    """
    if key.get_label(TaintKind.DOTENV_ENTRY):
        return value.relabel_taint(TaintKind.DOTENV_ENTRY, TaintKind.DOTENV)
    return label_field(key.text, value)


def set_entry(
    mapping: AbstractValue, key: AbstractValue, value: AbstractValue
) -> AbstractValue | None:
    """Return `mapping` after `mapping[key] = value`, or None if nothing tracked changes."""
    if not (value.taints or mapping.fields) or mapping.is_instance(ValueKind.ENVIRONMENT):
        return None
    entry = label_entry(key, value).join_taints(mapping.fields.get(key.text, EMPTY))
    is_tracked = key.is_known and len(mapping.fields) < _MAX_FIELDS
    fields = mapping.fields | {key.text: entry} if is_tracked else EMPTY.fields
    return replace(mapping.with_taints(entry.taints), fields=fields)


def is_setting_name(key: str) -> bool:
    return key.isupper() or bool(_SETTING_NAME.search(key))


def get_member(state: AnalysisState, owner: AbstractValue, key: AbstractValue) -> AbstractValue:
    """Return `owner[key]`. One entry of the environment has only that variable's taint."""
    if key.text in owner.fields:
        return owner.fields[key.text]
    if owner.taints and _HOST_KEY.fullmatch(key.text):
        owner = select_host_entry(owner, parse_host(key.text))
    is_variable = owner.get_label(TaintKind.ENVIRONMENT) and (
        owner.is_instance(ValueKind.ENVIRONMENT) or is_setting_name(key.text)
    )
    if is_variable or owner.get_label(TaintKind.DOTENV):
        rest = owner.remove_taints(TaintKind.ENVIRONMENT, TaintKind.DOTENV)
        return read_variables(state, key).with_taints(rest.taints)
    if owner.get_labels(TaintKind.KEY)[1:] and _VARIABLE_NAME.fullmatch(key.text):
        owner = _select_key(owner, key.text)
    return make_unknown(re.sub(r"\W", "", owner.text[:40] + key.text[:20]), owner)


def _select_key(settings: AbstractValue, name: str) -> AbstractValue:
    """Return `settings`, which hold several keys, with only the key that the entry `name` holds."""
    others = settings.remove_taints(TaintKind.KEY)
    if name in settings.get_labels(TaintKind.KEY):
        return others.with_taint(TaintKind.KEY, name)
    return others if _SETTING_NAME.search(name) and not is_key_name(name) else settings


def read_variables(state: AnalysisState, names: AbstractValue) -> AbstractValue:
    if not names.is_known:
        return UNKNOWN.with_taints(names.taints)
    return join_values([read_variable(state, name) for name in names.text.split("\n")], "\n")
