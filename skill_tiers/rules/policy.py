"""Applies the project's suppressions to a tier's findings, and computes its outcome."""

import glob
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.patterns import matches_path
from skill_tiers.core.source import Location
from skill_tiers.rules.rule import RULE_REGISTRY, RuleGroup
from skill_tiers.settings import RuleConfig
from skill_tiers.settings.definition import Suppression


class StaleSuppression(NamedTuple):
    suppression: Suppression
    location: Location


config_rule = RuleGroup[StaleSuppression]("config")


@config_rule("stale-suppression", Severity.WARNING)
def check_stale_suppression(stale: StaleSuppression) -> Iterator[Problem]:
    """A suppression that matches no finding would silently accept a future one.

    It is reported by the tier that owns the suppressed rule, in runs that cover its path.
    """
    rule, path = stale.suppression.rule, stale.suppression.path
    message = f"no {rule} finding is left in {path}"
    yield Problem(stale.location, message, "Remove this entry.", identifiers=(rule, path))


def apply_suppressions(
    findings: Iterable[Finding],
    tier: str,
    config: RuleConfig,
    was_checked: Callable[[Path], bool],
    locate_suppression: Callable[[int], Location | None],
) -> list[Finding]:
    """Mark the suppressed `findings`, and add one for each stale suppression.

    `was_checked` says whether this run covered a path. `locate_suppression` finds an index of
    `config.suppress` in the config file.
    """
    result = list(findings)
    for suppression_index, suppression in enumerate(config.suppress):
        matching_indexes = [
            index
            for index, finding in enumerate(result)
            if finding.rule == suppression.rule and matches_path(finding.path, suppression.path)
        ]
        for index in matching_indexes:
            result[index] = structs.replace(
                result[index], suppressed=True, reason=suppression.reason
            )
        if not matching_indexes and _was_rule_evaluated(suppression, tier, config, was_checked):
            location = locate_suppression(suppression_index) or Location(Path())
            stale_findings = config_rule.run(StaleSuppression(suppression, location), config)
            result += [structs.replace(finding, tier=tier) for finding in stale_findings]
    return result


def compute_outcome(findings: Iterable[Finding], *, strict: bool) -> Outcome:
    """Return FAILED if an active finding is an error or, with `strict`, a warning."""
    failing = {Severity.ERROR, Severity.WARNING} if strict else {Severity.ERROR}
    has_failed = any(finding.severity in failing and finding.is_active for finding in findings)
    return Outcome.FAILED if has_failed else Outcome.PASSED


def group_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """Merge findings that differ only in their line into the first, which lists the other lines."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: (f.path, f.line, f.column, f.rule)):
        status = finding.severity, finding.suppressed, finding.new
        key = finding.rule, finding.path, finding.message, status
        groups.setdefault(key, []).append(finding)
    grouped = []
    for first, *others in groups.values():
        lines = sorted({*first.repeats, *(other.line for other in others)} - {first.line})
        grouped.append(structs.replace(first, repeats=tuple(lines)) if others else first)
    return grouped


def _was_rule_evaluated(
    suppression: Suppression, tier: str, config: RuleConfig, was_checked: Callable[[Path], bool]
) -> bool:
    """Return whether `tier` would have reported any finding that `suppression` can match."""
    rule = RULE_REGISTRY.get(suppression.rule)
    if not rule or rule.tier != tier or not rule.is_enabled(config):
        return False
    path = config.root / suppression.path
    is_deleted = not glob.has_magic(suppression.path) and not path.exists()
    return is_deleted or (was_checked(path) and not rule.other_tiers)
