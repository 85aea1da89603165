"""Fold a condition that holds across the catalog into one finding."""

from collections.abc import Sequence

from msgspec import structs

from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.rules.rule import RULE_REGISTRY


def fold_catalog_wide_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Replace the findings of each rule that reaches its `fold_from` files with the first one.

    Errors and suppressed findings are never folded, nor new findings with pre-existing ones.
    """
    groups: dict[tuple[str, Severity, bool | None], list[Finding]] = {}
    for finding in findings:
        rule = RULE_REGISTRY.get(finding.rule)
        if (
            rule
            and rule.fold_from
            and finding.severity != Severity.ERROR
            and not finding.suppressed
        ):
            groups.setdefault((finding.rule, finding.severity, finding.new), []).append(finding)
    replacements: dict[int, Finding | None] = {}
    for (rule_name, *_), group in groups.items():
        skill_by_path = {finding.path: finding.skill for finding in group}
        if len(skill_by_path) >= RULE_REGISTRY[rule_name].fold_from:
            is_per_skill = all(path.lower().endswith("skill.md") for path in skill_by_path)
            first, *others = skill_by_path.values() if is_per_skill else skill_by_path
            count = format_count(len(others), "more skill" if is_per_skill else "more file")
            replacements |= dict.fromkeys(map(id, group))
            replacements[id(group[0])] = structs.replace(
                group[0],
                message=f"{group[0].message} (and {count})",
                details=(f"in {format_list([first, *others])}; --verbose lists each",),
            )
    return [kept for finding in findings if (kept := replacements.get(id(finding), finding))]
