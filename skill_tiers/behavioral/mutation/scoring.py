"""Build the report rows of `mutate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from skill_tiers.behavioral.findings import build_stop_findings, make_unmeasured_finding
from skill_tiers.behavioral.mutation.experiment import MutationExperiment
from skill_tiers.behavioral.mutation.search import INTACT, Confirmation, MutationSearch, Series
from skill_tiers.core.errors import Outcome, SkillTiersError
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.mutations import MUTATION_STATUSES, Mutation, MutationRun
from skill_tiers.core.results.trials import NOT_LIVE, TrialResult
from skill_tiers.core.text import escape_surrogates
from skill_tiers.core.transcript import Usage
from skill_tiers.store import StoredIteration
from skill_tiers.store.mutations import MutationManifest

TIER = "mutate"
MAX_FAILURE_CHARS = 300

_BASELINE_NOTE = (
    "The baseline passes too, with no skill, so the suite cannot show that the skill is needed. "
    "Add a case that the agent fails without it."
)


def score_experiments(
    experiments: Sequence[MutationExperiment],
) -> tuple[tuple[MutationRun, ...], tuple[Mutation, ...]]:
    """Return the rows of `experiments`, which may be unfinished."""
    searches = [(experiment, experiment.evaluate_search()) for experiment in experiments]
    return tuple(_build_run(*each) for each in searches), tuple(
        _build_mutation(experiment, search, index)
        for experiment, search in searches
        for index in range(len(experiment.parts))
    )


def build_mutation_report(
    iterations: Sequence[StoredIteration[MutationManifest]],
    root: Path,
    stop_error: SkillTiersError | None = None,
    untested_skills: Sequence[str] = (),
) -> Report:
    """Return the report of `iterations`. A surviving mutant does not fail it."""
    runs = [
        structs.replace(run, folder=format_path(iteration.path, root))
        for iteration in iterations
        for run in iteration.manifest.runs
    ]
    mutations = [*iteration.manifest.mutations for iteration in iterations]
    findings = [
        make_unmeasured_finding(TIER, run.skill, run.agent, run.error) for run in runs if run.error
    ]
    outcome = Outcome.ERRORED if findings else Outcome.PASSED
    counts = Counter(mutation.status for mutation in mutations)
    summary = [
        format_count(len(iterations), "skill"),
        format_count(len(mutations), "mutant"),
        *(f"{counts[status]:,} {status}" for status in MUTATION_STATUSES if counts[status]),
        format_count(sum(run.trials for run in runs), "trial"),
        *{run.model for run in runs if run.model in NOT_LIVE},
    ]
    if untested_skills:
        summary.append(f"{format_count(len(untested_skills), 'more skill')} with no case")
    return Report(
        outcome=outcome,
        tiers=[TierResult(TIER, ", ".join(summary), outcome, applicable=bool(mutations))],
        skills=[iteration.manifest.skill for iteration in iterations],
        findings=[*build_stop_findings(stop_error, outcome, TIER), *findings],
        mutation_runs=runs,
        mutations=mutations,
    )


def _build_run(experiment: MutationExperiment, search: MutationSearch) -> MutationRun:
    skill = experiment.plan.manifest.skill
    results = [*own for own in experiment.results.values()]
    return MutationRun(
        skill=skill.name,
        skill_path=skill.path,
        agent=experiment.agent.label,
        model=experiment.plan.manifest.model_source,
        error=_find_measurement_error(experiment, search),
        cases=tuple(search.passing_cases),
        baseline_passes=search.baseline_passes,
        trials=len(results),
        reused=sum(result.reused for result in results),
        usage=sum((each.usage + each.judge_usage for each in results if not each.reused), Usage()),
        notes=tuple(_build_notes(experiment, search)),
    )


def _build_mutation(experiment: MutationExperiment, search: MutationSearch, index: int) -> Mutation:
    part, skill, entry = (
        experiment.parts[index],
        experiment.plan.skill,
        experiment.plan.manifest.skill,
    )
    row = Mutation(
        skill=entry.name,
        skill_path=entry.path,
        agent=experiment.agent.label,
        kind=part.kind,
        path=format_path(skill.folder / part.file_name, experiment.builder.config.settings.root),
        line=part.line,
        title=escape_surrogates(part.title),
        tokens=part.tokens,
        status=search.statuses.get(index, "inconclusive"),
        text=skill.body[slice(*part.body_span)].strip("\n") if part.body_span else "",
    )
    if search.passing_cases and index in (experiment.unopened_parts or ()):
        return structs.replace(row, status="survived", reason="no trial opened it")
    if index not in search.statuses:
        reason = "the run ended before it was decided" if search.requests else "no case passes"
        return structs.replace(row, reason=reason)
    if row.status == "survived":
        cases = format_count(len(search.passing_cases), "case")
        return structs.replace(row, reason=f"{cases} passed without it")
    confirmation = search.confirmations[index]
    reason = _describe_confirmation(confirmation)
    if row.status != confirmation.status:
        reason += ", and it was not run on every other case"
    results = experiment.results[Series((index,), confirmation.case)]
    failed = min(results, key=lambda result: ("failed", "errored", "passed").index(result.status))
    return structs.replace(
        row,
        reason=reason,
        case=confirmation.case,
        failure=_describe_failure(failed),
        transcript_file=failed.transcript_file,
    )


def _describe_confirmation(confirmation: Confirmation) -> str:
    case, intact, mutant, _ = confirmation
    text = (
        f"case {case} passed {intact.passed}/{intact.graded} with it and "
        f"{mutant.passed}/{mutant.graded} without it"
    )
    error_count = intact.errored + mutant.errored
    return f"{text}, and {format_count(error_count, 'trial')} errored" if error_count else text


def _describe_failure(result: TrialResult) -> str:
    failures = (
        f"{each.text} ({each.evidence})" for each in result.checks if each.status != "passed"
    )
    return truncate_line(result.error or next(failures, ""), MAX_FAILURE_CHARS)


def _find_measurement_error(experiment: MutationExperiment, search: MutationSearch) -> str:
    """Return why some mutants were not measured, or "" if all were."""
    if search.requests:
        return "the run is unfinished; continue it with --resume"
    for case in experiment.config.cases:
        results = experiment.results[Series(INTACT, case)]
        if case not in search.passing_cases and (error := _find_prevailing_error(results)):
            return f"most trials of case {case} errored on the intact skill: {error}"
    if not search.passing_cases:
        return "the intact skill passes no case, so no mutant can fail one; see `behavioral`"
    for index, (case, *_) in search.confirmations.items():
        for variant in ((index,), INTACT) if search.statuses[index] == "inconclusive" else ():
            if error := _find_prevailing_error(experiment.results[Series(variant, case)]):
                title = escape_surrogates(experiment.parts[index].title)
                return f"most trials that test {title!r} errored: {error}"
    return ""


def _find_prevailing_error(results: Sequence[TrialResult]) -> str:
    """Return the last error of `results` if at least half of them errored, or else ""."""
    errors = [result.error for result in results if result.status == "errored"]
    is_prevailing = errors and 2 * len(errors) >= len(results)
    return truncate_line(errors[-1], MAX_FAILURE_CHARS) if is_prevailing else ""


def _build_notes(experiment: MutationExperiment, search: MutationSearch) -> Iterator[str]:
    if (model_source := experiment.plan.manifest.model_source) in NOT_LIVE:
        yield NOT_LIVE[model_source]
    if search.baseline_passes:
        yield _BASELINE_NOTE
    cases, passing_cases = experiment.config.cases, set(search.passing_cases)
    failing_cases = [case for case in cases if case not in passing_cases]
    if failing_cases and experiment.unopened_parts is not None:
        yield f"Left out, because the intact skill fails: case {format_list(failing_cases)}."
    if near_misses := [case for case in experiment.plan.manifest.cases if case not in cases]:
        yield f"Left out, because the skill must not load: case {format_list(near_misses)}."
