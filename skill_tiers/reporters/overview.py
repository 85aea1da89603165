"""What the formats share: a status for each skill and tier, and the findings in priority order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, SkillEntry, TierResult
from skill_tiers.core.results.mutations import SURVIVED_NOTICE
from skill_tiers.core.results.trials import NOT_LIVE, WITH_SKILL
from skill_tiers.rules.policy import compute_outcome

type CellStatus = Literal["errored", "failed", "warned", "passed", "skipped"]
CELL_STATUSES: tuple[CellStatus, ...] = ("errored", "failed", "warned", "passed", "skipped")
"""Worst first."""
PROJECT_ROW = SkillEntry("(project)", "")
"""The row for results that belong to no single skill."""
NOT_APPLICABLE = "not applicable"

_ERROR_RULES = ("invalid-input", "not-measured")


class GridCell(NamedTuple):
    """The result of one tier for one skill."""

    status: CellStatus
    label: str
    findings: list[Finding]


@dataclass(frozen=True)
class Overview:
    report: Report

    @property
    def verdict(self) -> str:
        """The outcome, except that a run in which no tier had anything to do has not passed."""
        was_checked = any(tier.applicable for tier in self.report.tiers)
        outcome = self.report.outcome
        return outcome if was_checked or outcome.exit_code else NOT_APPLICABLE

    @cached_property
    def findings(self) -> list[Finding]:
        """The report's findings, the most urgent first."""

        def get_priority(finding: Finding) -> tuple[bool, int, bool, bool]:
            is_error_rule, is_scan = finding.rule in _ERROR_RULES, finding.tier == "scan"
            return not finding.is_active, finding.severity.weight, not is_error_rule, not is_scan

        return sorted(self.report.findings, key=get_priority)

    @cached_property
    def actionable_findings(self) -> list[Finding]:
        return [f for f in self.findings if f.is_active and f.severity is not Severity.NOTE]

    @cached_property
    def notices(self) -> list[str]:
        """The caveats that every format must show, such as that the run is a rehearsal."""
        notes = [*iteration.notes for iteration in self.report.iterations]
        model_sources = [
            row.model
            for rows in (
                self.report.activation_summaries,
                self.report.mutation_runs,
                self.report.iteration_comparisons,
            )
            for row in rows
        ]
        model_sources += (result.model_source for result in self.report.optimizations)
        notes += [NOT_LIVE[source] for source in model_sources if source in NOT_LIVE]
        if any(mutation.status == "survived" for mutation in self.report.mutations):
            notes.append(SURVIVED_NOTICE)
        return list(dict.fromkeys(notes))

    @cached_property
    def grid(self) -> dict[SkillEntry, list[GridCell]]:
        """For each skill, a cell for each of `report.tiers`. The worst rows come first."""
        findings_by_path = self.group_by_skill_path(self.findings)
        skills = [PROJECT_ROW] * (PROJECT_ROW.path in findings_by_path) + self.report.skills
        rows = {
            skill: [
                self._build_cell(skill, tier, findings_by_path[skill.path])
                for tier in self.report.tiers
            ]
            for skill in skills
        }
        ranks = {skill: CELL_STATUSES.index(get_worst_status(row)) for skill, row in rows.items()}
        return {skill: rows[skill] for skill in sorted(rows, key=ranks.__getitem__)}

    def group_by_skill_path(self, rows: Iterable[Any]) -> defaultdict[str, list[Any]]:
        """Group report `rows` by their skill's path. Rows of no listed skill get the path ""."""
        rows_by_path = defaultdict(list)
        for row in rows:
            rows_by_path[self.find_skill_path(row.skill, row.skill_path)].append(row)
        return rows_by_path

    def find_skill_path(self, name: str, path: str) -> str:
        """Return `path` if it is a listed skill's, or else that of the only skill named `name`."""
        paths = self._paths_by_name.get(name, [])
        if path or len(paths) != 1:
            return path if path in self._paths else ""
        return paths[0]

    def get_skill_label(self, name: str, path: str) -> str:
        """Return `name`, followed by `path` if several skills have that name."""
        return f"{name} ({path})" if path and len(self._paths_by_name.get(name, ())) > 1 else name

    def _build_cell(
        self, skill: SkillEntry, tier: TierResult, skill_findings: list[Finding]
    ) -> GridCell:
        findings = [finding for finding in skill_findings if finding.tier == tier.tier]
        active = [finding for finding in findings if finding.is_active]
        counts = Counter(finding.severity for finding in active)
        failing_severities = (Severity.ERROR, Severity.WARNING)
        label = next((format_count(counts[s], s) for s in failing_severities if counts[s]), "")
        pass_counts = self._pass_counts_by_tier.get(tier.tier)
        pass_count = (pass_counts or {}).get(skill.path) if skill is not PROJECT_ROW else None
        if any(finding.rule in _ERROR_RULES for finding in active):
            return GridCell("errored", tier.outcome, findings)
        if compute_outcome(active, strict=tier.strict) is Outcome.FAILED:
            return GridCell("failed", pass_count or label, findings)
        if label := label or self._warning_labels.get((tier.tier, skill.path), ""):
            return GridCell("warned", label, findings)
        if not tier.applicable or tier.tier in self._aborted_tiers or skill is PROJECT_ROW:
            return GridCell("skipped", "not checked", findings)
        if pass_counts is not None and not pass_count:
            return GridCell("skipped", "no tests ran", findings)
        has_old_findings = any(
            f.new is False and f.severity in failing_severities for f in findings
        )
        label = "nothing new" if has_old_findings else "passed"
        return GridCell("passed", pass_count or label, findings)

    @cached_property
    def _warning_labels(self) -> dict[tuple[str, str], str]:
        """By tier and skill path, the count of results that are bad but fail no gate."""
        report = self.report
        results: list[tuple[str, Any, str]] = [
            *(
                ("compare", row, "broken")
                for row in report.iteration_comparisons
                for _ in row.broken
            ),
            *(("mutate", row, "not killed") for row in report.mutations if row.status != "killed"),
        ]
        counts = Counter(
            (tier, self.find_skill_path(row.skill, row.skill_path), label)
            for tier, row, label in results
        )
        return {(tier, path): f"{count:,} {label}" for (tier, path, label), count in counts.items()}

    @cached_property
    def _aborted_tiers(self) -> set[str]:
        """The tiers that an error ended. A gate that one skill could not measure is not one."""
        return {
            finding.tier
            for finding in self.report.findings
            if (finding.rule == "invalid-input" and finding.is_active)
            or (finding.rule == "not-measured" and not finding.skill)
        }

    @cached_property
    def _pass_counts_by_tier(self) -> dict[str, dict[str, str]]:
        """For each tier that runs tests, text such as `3/4` by the path of each tested skill."""
        report = self.report
        results_by_tier: dict[str, list[tuple[Any, bool]]] = {
            "scripts": [(row, row.status == "passed") for row in report.scripts],
            "trigger": [
                (row, row.as_labelled)
                for row in report.routing
                if not (row.advisory or row.not_judged)
            ],
            "mutate": [(row, row.status == "killed") for row in report.mutations],
            "compare": [
                (row, case.change in ("fixed", "passing"))
                for row in report.iteration_comparisons
                for case in row.cases
            ],
            "behavioral": [
                *((row, row.status == "passed") for row in report.trials if row.arm == WITH_SKILL),
                *((row, row.as_labelled) for row in report.activations if row.status != "errored"),
            ],
        }
        pass_counts = {}
        for tier, results in results_by_tier.items():
            keyed = [(self.find_skill_path(r.skill, r.skill_path), passed) for r, passed in results]
            totals, counts = Counter(path for path, _ in keyed), Counter(keyed)
            pass_counts[tier] = {path: f"{counts[path, True]}/{totals[path]}" for path in totals}
        return pass_counts

    @cached_property
    def _paths(self) -> set[str]:
        return {skill.path for skill in self.report.skills}

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths_by_name = defaultdict(list)
        for skill in self.report.skills:
            paths_by_name[skill.name].append(skill.path)
        return paths_by_name


def get_worst_status(cells: Iterable[GridCell]) -> CellStatus:
    return min((cell.status for cell in cells), key=CELL_STATUSES.index, default="skipped")


def get_tier_verdict(tier: TierResult) -> str:
    """Return the tier's outcome, or "not applicable" if it passed with nothing to do."""
    return tier.outcome if tier.applicable or tier.outcome.exit_code else NOT_APPLICABLE


def format_finding_counts(report: Report, tier_name: str) -> str:
    """Return the counts of one tier's findings, such as "2 errors, 1 note, 3 suppressed"."""
    findings = [finding for finding in report.findings if finding.tier == tier_name]
    counts = Counter(finding.severity for finding in findings if finding.is_active)
    prefix = "new " if any(finding.new for finding in findings) else ""
    parts = [format_count(counts[s], f"{prefix}{s}") for s in Severity if counts[s]]
    suppressed_count = sum(finding.suppressed for finding in findings)
    other_counts = {
        "fixed": sum(finding.tier == tier_name for finding in report.fixed_findings),
        "pre-existing": len(findings) - counts.total() - suppressed_count,
        "suppressed": suppressed_count,
    }
    return ", ".join([*parts, *(f"{n:,} {label}" for label, n in other_counts.items() if n)])


def format_location(finding: Finding) -> str:
    """Return `PATH:LINE`, or "" for a finding with no path."""
    return f"{finding.path}:{finding.line}" if finding.path else ""


def format_full_message(finding: Finding) -> str:
    """Return the message with its help and details, for formats that have one text field."""
    return "\n".join(filter(None, [finding.message, finding.help, *finding.details]))
