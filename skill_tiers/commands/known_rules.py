"""Loads the rules of all tiers, and validates the rule names in the settings."""

from fnmatch import filter as filter_by_glob
from importlib import import_module

from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.rules.rule import RULE_REGISTRY, Rule, has_plugin_rules, load_installed_rules
from skill_tiers.settings import Settings
from skill_tiers.settings.config import locate_setting

_RULE_MODULES = (
    "lint",
    "scan",
    "trigger",
    "scripts",
    "portability",
    "rules.policy",
    "rules.baseline",
)


def load_all_rules() -> dict[str, Rule]:
    """Import every module that registers rules, and return all rules by name."""
    for module in _RULE_MODULES:
        import_module(f"skill_tiers.{module}")
    load_installed_rules()
    return RULE_REGISTRY


def make_unknown_rule_error(name: str) -> UsageError:
    hint = format_suggestion(name, load_all_rules()) or "`skill-tiers explain` lists the rules."
    return UsageError(f"there is no rule named {name!r}", hint)


def validate_rule_names(settings: Settings, *, plugins_loaded: bool) -> None:
    """Raise `UsageError` if `settings` names an unknown rule, or two rules share a name.

    A misspelled name would select nothing, or leave enabled a rule that should be ignored.
    """
    if has_plugin_rules():
        load_all_rules()  # So that a duplicate of any tier's rule name is rejected in every tier.
    if settings.plugins and not plugins_loaded:
        return  # An unknown name may belong to a plugin.
    rules = settings.rules
    references: list[tuple[str, tuple[str | int, ...]]] = [
        *((name, ("select", index)) for index, name in enumerate(rules.select)),
        *((name, ("ignore", index)) for index, name in enumerate(rules.ignore)),
        *((name, ("severity", name)) for name in rules.severity),
        *((entry.rule, ("suppress", index, "rule")) for index, entry in enumerate(rules.suppress)),
    ]
    for name, keys in references:
        accepts_globs = keys[0] in ("select", "ignore")
        if (
            name in RULE_REGISTRY
            or name in load_all_rules()
            or (accepts_globs and filter_by_glob(RULE_REGISTRY, name))
        ):
            continue
        error, location = make_unknown_rule_error(name), locate_setting(settings, "rules", *keys)
        if location and name in location.excerpt:
            raise InvalidFileError(Problem(location, error.message, error.help))
        raise error
