"""Turn unmet gates and aborted runs into findings, which every report format lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from skill_tiers.core.errors import Outcome, SkillTiersError
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.report import CaseEntry, Report
from skill_tiers.core.results.comparisons import format_gate_fingerprint
from skill_tiers.core.results.trials import WITH_SKILL, TrialResult
from skill_tiers.core.text import sanitize_report_text

TIER = "behavioral"
MAX_DETAIL_LINES = 10

_HELP_BY_GATE_KIND = {
    "loaded": "Reword the description to match the prompts, or pass --mode loaded to test the "
    "instructions alone.",
    "regression": "Compare the failed trials with the baseline's. To accept a loss, pass a "
    "negative --min-delta.",
}


def add_gate_findings(report: Report) -> Report:
    """Return `report` with a finding for each unmet gate that has none yet.

    A report that release 0.1.0 stored has none, so this also migrates it.
    """
    fingerprints = {finding.fingerprint for finding in report.findings}
    findings = [
        *_build_task_findings(report),
        *_build_trigger_findings(report),
        *(
            make_finding(
                Outcome.ERRORED,
                f"{i.skill}: the run is unfinished",
                i.skill,
                f"{i.skill}/unfinished",
            )
            for i in report.iterations
            if not i.finished
        ),
    ]
    new_findings = [finding for finding in findings if finding.fingerprint not in fingerprints]
    return structs.replace(report, findings=[*report.findings, *new_findings])


def build_stop_findings(
    error: SkillTiersError | None, outcome: Outcome, tier: str = TIER
) -> list[Finding]:
    """Return a `not-measured` finding for `error`, or none unless `outcome` is ERRORED.

    A spending limit that is reached by the last trial leaves the results complete.
    """
    if error is None or outcome is not Outcome.ERRORED:
        return []
    message = sanitize_report_text(error.message)
    return [make_finding(outcome, message, "", f"{tier}/stopped", tier=tier, help=error.help)]


def make_unmeasured_finding(tier: str, skill: str, agent: str, error: str) -> Finding:
    """Return the `not-measured` finding of `tier` for one `skill` on one `agent`."""
    message, fingerprint = f"{skill} on {agent}: {error}", f"{skill}/{agent}/{tier}"
    return make_finding(Outcome.ERRORED, message, skill, fingerprint, tier=tier)


def _build_task_findings(report: Report) -> Iterator[Finding]:
    """Yield a finding for each unmet gate, located at its case or else at the skill's first."""
    cases = {(case.skill, case.id): case for case in report.cases}
    cases |= {(case.skill, ""): case for case in reversed(report.cases)}
    failures: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for trial in report.trials:
        for case_id in (trial.case, ""):
            failures[trial.skill, trial.agent, trial.arm, case_id] += _describe_failures(trial)
    for comparison in report.comparisons:
        skill, agent = comparison.skill, comparison.agent
        for gate in comparison.gates:
            if gate.outcome is not Outcome.PASSED:
                yield make_finding(
                    gate.outcome,
                    f"{skill} on {agent}: {gate.message}",
                    skill,
                    format_gate_fingerprint(skill, agent, gate),
                    help=_HELP_BY_GATE_KIND.get(gate.kind, ""),
                    details=failures[skill, agent, gate.arm or WITH_SKILL, gate.case],
                    case=cases.get((skill, gate.case)),
                )


def _describe_failures(trial: TrialResult) -> list[str]:
    """Return a line for the trial's error and for each check that did not pass."""
    checks = (f"{v.text} ({v.evidence})" for v in trial.checks if v.status != "passed")
    return [f"case {trial.case}: {failure}" for failure in (trial.error, *checks) if failure]


def _build_trigger_findings(report: Report) -> Iterator[Finding]:
    """Yield a finding for each skill and agent whose trigger trials errored or failed the gate."""
    failures = defaultdict(list)
    for row in report.activations:
        if not row.as_labelled:
            failures[row.skill, row.agent].append(f'"{truncate_line(row.prompt)}": {row.failure}')
    for summary in report.activation_summaries:
        for metrics in summary.skills:
            skill, agent = metrics.skill, summary.agent
            if metrics.errored:
                outcome = Outcome.ERRORED
                result = f"{format_count(metrics.errored, 'trial')} errored"
            elif skill in summary.failed:
                outcome = Outcome.FAILED
                result = f"{metrics.as_labelled}/{metrics.measured} trigger trials passed"
            else:
                continue
            message, details = f"{skill} on {agent}: {result}", failures[skill, agent]
            fingerprint = format_gate_fingerprint(skill, agent)
            yield make_finding(outcome, message, skill, fingerprint, details=details)


def make_finding(
    outcome: Outcome,
    message: str,
    skill: str,
    fingerprint: str,
    *,
    tier: str = TIER,
    help: str = "",
    details: Iterable[str] = (),
    case: CaseEntry | None = None,
) -> Finding:
    """Return a `gate-failed` finding if `outcome` is FAILED, and otherwise a `not-measured` one."""
    return Finding(
        tier=tier,
        rule="gate-failed" if outcome is Outcome.FAILED else "not-measured",
        severity=Severity.ERROR,
        skill=skill,
        path=case.path if case else "",
        line=case.line if case else 1,
        message=message,
        help=help,
        details=tuple(dict.fromkeys(details))[:MAX_DETAIL_LINES],
        fingerprint=fingerprint,
    )
