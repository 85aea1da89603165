"""`skill-tiers explain [RULE...]`."""

from skill_tiers.catalog import Catalog
from skill_tiers.commands.known_rules import load_all_rules, make_unknown_rule_error
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.report import Report, RuleEntry
from skill_tiers.rules import Rule
from skill_tiers.settings import Settings

_SUPPRESSION_HELP = """
To accept one finding, add to skill-tiers.yaml:

    rules:
      suppress:
        - rule: {}
          path: PATH
          reason: WHY IT IS ACCEPTABLE"""


def run(catalog: Catalog, settings: Settings) -> Report:
    """Print the documentation of the requested rules, or else a table of all rules."""
    rules_by_name = load_all_rules()
    if unknown_names := [name for name in settings.arguments if name not in rules_by_name]:
        raise make_unknown_rule_error(unknown_names[0])
    requested_rules = [rules_by_name[name] for name in settings.arguments]
    rules = requested_rules or sorted(rules_by_name.values(), key=lambda rule: rule.tier)
    text = "\n\n".join(map(_format_rule_page, requested_rules)) or _format_rule_table(rules)
    print(text, file=settings.console)
    return Report(rules=[RuleEntry(r.name, r.tier, r.severity, r.doc) for r in rules])


def _format_rule_table(rules: list[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    return "\n".join(
        f"{rule.tier:<12} {rule.name:<{width}} {rule.severity:<8} "
        + truncate_line(rule.rationale, 70)
        for rule in rules
    )


def _format_rule_page(rule: Rule) -> str:
    heading = f"{rule.name} ({', '.join(rule.tiers)}: {rule.rating})"
    return f"{heading}\n\n{rule.doc}\n{_SUPPRESSION_HELP.format(rule.name)}"
