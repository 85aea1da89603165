"""`scan --review`: send each skill's prose to a model, and add what it finds to scan's report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from skill_tiers.behavioral.model_calls.batch import ModelCallBatch, run_model_calls
from skill_tiers.behavioral.model_calls.trial import ModelRequestSpec
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import Outcome, SkillTiersError, Unmeasured
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.core.source import Location
from skill_tiers.core.transcript import Usage
from skill_tiers.rules import Rule, build_finding
from skill_tiers.scan import review
from skill_tiers.scan.files.file_set import FileSet
from skill_tiers.scan.rules.review import MODEL_REVIEW
from skill_tiers.settings import Settings

_NOT_MEASURED = Rule("scan", "not-measured", Severity.ERROR, "")
_RESUME_HELP = "Completed calls are saved. Fix the cause, then rerun with --resume."


class _ReviewSubject(NamedTuple):
    """A skill, or the files that install beside skills, such as a plugin's commands."""

    path: Path
    """SKILL.md, or the directory of those files."""
    skill_name: str
    description: str
    file_set: FileSet


class _ReviewCall(NamedTuple):
    subject: _ReviewSubject
    chunks: list[review.ProseChunk]
    request: ModelRequestSpec[review.ReviewReply]


def add_review(report: Report, catalog: Catalog, model: str) -> Report:
    """Return scan's `report` with the review by `model` added. No finding is removed.

    The outcome is ERRORED if any prose was not reviewed.
    """
    settings = catalog.settings
    calls = [*_plan_calls(subject, settings) for subject in _iter_subjects(catalog)]
    if not calls:
        return _extend_report(report, [], "no prose to review")
    requests = [call.request for call in calls]
    prose = f"{sum(len(request.prompt) for request in requests):,} characters of prose"
    try:
        batch = run_model_calls("review", requests, model, settings, [("review", prose)])
    except Unmeasured as error:
        failure = _build_failure(
            calls[0].subject, f"nothing was reviewed: {error}", error, settings
        )
        return _extend_report(report, [failure], "review failed")
    if batch is None:
        return _extend_report(report, [], "review not run (dry run)")

    findings, discarded_count = dict[tuple[object, ...], Finding](), 0
    for call, result in zip(calls, batch.results, strict=True):
        for candidate in result.reply.findings if result.reply else ():
            if problem := review.locate_finding(candidate, call.chunks):
                finding = build_finding(
                    MODEL_REVIEW, problem, settings.rule_config, call.subject.skill_name
                )
                # Chunks overlap, so two calls can report one passage.
                findings.setdefault((finding.path, finding.identifiers, finding.line), finding)
            else:
                discarded_count += 1
    failures = list(_iter_failures(calls, batch, settings))
    usage = sum((result.usage for result in batch.results), Usage())
    summary = f"reviewed by {model} ({format_usage(usage)})"
    if settings.behavioral.rehearse:
        summary = "review only rehearsed"
    if failures:
        summary += f", {format_count(len(failures), 'review')} incomplete"
    if discarded_count:
        summary += (
            f", {format_count(discarded_count, 'finding')} without a real quotation discarded"
        )
    return _extend_report(report, [*findings.values(), *failures], summary)


def _iter_subjects(catalog: Catalog) -> Iterator[_ReviewSubject]:
    for skill in catalog.selected:
        file_set = FileSet.from_skill(skill, catalog.list_own_files(skill))
        yield _ReviewSubject(skill.source.path, skill.name, skill.masked_description, file_set)
    units = catalog.installed_units
    for each in map(units.get_companion_files, units.selected):
        yield _ReviewSubject(each.directory, "", "", FileSet(each.directory, each.files))


def _plan_calls(subject: _ReviewSubject, settings: Settings) -> Iterator[_ReviewCall]:
    for number, chunks in enumerate(review.split_prose(subject.file_set), 1):
        request = ModelRequestSpec(
            title=f"{format_path(subject.path, settings.root)}, part {number}",
            instructions=review.INSTRUCTIONS,
            prompt=review.build_review_prompt(subject.description, chunks),
            reply_type=review.ReviewReply,
            rehearsal_reply=review.ReviewReply([]),
        )
        yield _ReviewCall(subject, chunks, request)


def _iter_failures(
    calls: Sequence[_ReviewCall], batch: ModelCallBatch[review.ReviewReply], settings: Settings
) -> Iterator[Finding]:
    """Yield a `not-measured` finding for each subject that has a call with no reply."""
    failed_paths = set[Path]()
    for (subject, _, _), result in zip(calls, batch.results, strict=True):
        if result.reply is None and subject.path not in failed_paths:
            failed_paths.add(subject.path)
            name = subject.skill_name or subject.path.name
            message = f"the review of {name} is incomplete: {result.error or batch.stop_error}"
            yield _build_failure(subject, message, batch.stop_error, settings)


def _build_failure(
    subject: _ReviewSubject, message: str, error: SkillTiersError | None, settings: Settings
) -> Finding:
    problem = Problem(Location(subject.path), message, (error and error.help) or _RESUME_HELP)
    return build_finding(_NOT_MEASURED, problem, settings.rule_config, subject.skill_name)


def _extend_report(report: Report, findings: list[Finding], summary: str) -> Report:
    has_failed = any(finding.rule == _NOT_MEASURED.name for finding in findings)
    tiers = [structs.replace(tier, summary=f"{tier.summary}, {summary}") for tier in report.tiers]
    return structs.replace(
        report,
        tiers=tiers,
        findings=report.findings + findings,
        outcome=Outcome.ERRORED if has_failed else report.outcome,
    )
