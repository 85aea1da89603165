"""Find the edits to the config, the baseline file and the routing file that let more pass."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.base_revision import BaseRevision
from skill_tiers.commands.known_rules import load_all_rules
from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.results.changes import WeakenedCheck
from skill_tiers.rules.baseline import BASELINE_FILE_NAME, locate_entries, read_baseline
from skill_tiers.settings import Settings
from skill_tiers.settings.config import get_project_config_path, locate_setting
from skill_tiers.settings.loading import load_config_only

_STRICTNESS_BY_KEY: dict[str, Callable[[Any], float]] = {
    "strict": float,
    "lint.listing_budget": lambda budget: -(budget or math.inf),
    "trigger.routing": lambda mode: mode == "strict",
    "trigger.margin": float,
    "trigger.collision_similarity": lambda similarity: -similarity,
    "behavioral.repeat": float,
    "behavioral.no_baseline": lambda is_off: not is_off,
    # The default gate lies between a threshold of 0 and any other.
    "behavioral.min_pass": lambda fraction: math.ulp(0) if fraction is None else fraction,
    "behavioral.min_delta": lambda delta: -math.inf if delta is None else delta,
}
"""For each threshold, a function of its value that falls as fewer defects fail."""

_EXEMPTION_FORMATS: dict[str, Callable[[Any], str]] = {
    "rules.suppress": lambda entry: f"new suppression of {entry.rule} in {entry.path}",
    "scan.trusted_urls": lambda entry: f"new trusted URL {entry.url}",
    "trigger.allow_collisions": lambda entry: f"new allowed collision of {', '.join(entry.skills)}",
    "exclude": lambda pattern: f"new exclude pattern {pattern}",
}
"""For each list in which any new item accepts more, a function that describes an item."""

_FILTER_KEYS = ("skills", "include", "behavioral.cases", "behavioral.tags")
"""The lists that select everything when they are empty."""

type _SettingChange = tuple[tuple[str | int, ...], str]
"""The keys of a setting, and a message."""


def find_weakened_config(catalog: Catalog, base: BaseRevision) -> Iterator[WeakenedCheck]:
    """Yield what the project's own files now let pass, even if --no-config ignores them.

    A file that is invalid on either side is skipped: it is reported by the run that reads it.
    """
    root = catalog.settings.root
    base_root = base.to_base_path(root)
    if base.has_changed(config_path := get_project_config_path(catalog.settings)):
        with suppress(UsageError):
            old = base.load_config(catalog.settings)
            new = load_config_only(root, catalog.settings.config_file)
            path = format_path(config_path, root)
            for keys, message in (*_compare_rules(old, new), *_compare_settings(old, new)):
                location = locate_setting(new, *keys)
                yield WeakenedCheck(path, message, location.line if location else 1)
    if base.has_changed(root / BASELINE_FILE_NAME):
        with suppress(UsageError):
            yield from _compare_baselines(base_root, root)
    routing_file = catalog.settings.trigger.record
    if base.has_changed(routing_file):
        action = "recorded" if os.path.lexists(routing_file) else "deleted"
        message = f"routing file {action}, which accepts the current routing"
        yield WeakenedCheck(format_path(routing_file, root), message)


def _compare_rules(old: Settings, new: Settings) -> Iterator[_SettingChange]:
    """Yield the rules that were turned off, and each one whose severity was lowered."""
    rules = load_all_rules()
    if disabled := [
        name
        for name, rule in rules.items()
        if rule.is_enabled(old.rule_config) and not rule.is_enabled(new.rule_config)
    ]:
        key = "ignore" if old.rules.ignore != new.rules.ignore else "select"
        names = format_list(disabled, max_items=12)
        yield ("rules", key), f"{format_count(len(disabled), 'rule')} turned off: {names}"
    for name in old.rules.severity | new.rules.severity:
        default = rules[name].severity if name in rules else Severity.ERROR
        before, after = (settings.rules.severity.get(name, default) for settings in (old, new))
        if after.weight > before.weight:
            yield ("rules", "severity", name), f"{name} lowered from {before} to {after}"


def _compare_settings(old: Settings, new: Settings) -> Iterator[_SettingChange]:
    for key, get_strictness in _STRICTNESS_BY_KEY.items():
        before, after = _get_value(old, key), _get_value(new, key)
        if get_strictness(after) < get_strictness(before):
            values = ("unset" if value is None else str(value).lower() for value in (before, after))
            yield (*key.split("."),), f"{key} relaxed from {' to '.join(values)}"
    for key, format_entry in _EXEMPTION_FORMATS.items():
        old_messages = set(map(format_entry, _get_value(old, key)))
        for index, entry in enumerate(_get_value(new, key)):
            if (message := format_entry(entry)) not in old_messages:
                reason = f": {entry.reason}" if hasattr(entry, "reason") else ""
                yield (*key.split("."), index), message + reason
    for key in _FILTER_KEYS:
        before, after = _list_items(old, key), _list_items(new, key)
        if after and not (before and set(before) <= set(after)):
            yield (*key.split("."),), f"{key} narrowed to {format_list(after)}"
    for plugin in _list_items(old, "plugins"):
        if plugin not in _list_items(new, "plugins"):
            yield ("plugins",), f"plugin {plugin} removed"


def _compare_baselines(base_root: Path, root: Path) -> Iterator[WeakenedCheck]:
    old_counts = Counter((entry.fingerprint, entry.severity) for entry in read_baseline(base_root))
    entries = [e for e in read_baseline(root) if not old_counts[e.fingerprint, e.severity]]
    for entry, location in zip(entries, locate_entries(root, entries), strict=True):
        message = f"new baseline entry for {entry.rule} in {entry.path}: {entry.message}"
        yield WeakenedCheck(BASELINE_FILE_NAME, message, location.line)


def _get_value(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def _list_items(settings: Settings, key: str) -> list[str]:
    """Return the items of the list at `key`, with paths relative to the root."""
    items = _get_value(settings, key)
    return [format_path(item, settings.root) if isinstance(item, Path) else item for item in items]
