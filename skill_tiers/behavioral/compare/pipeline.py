"""Run `compare`: find two iterations of each skill, and report how they differ."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from skill_tiers.behavioral.compare.diff import build_skill_diff
from skill_tiers.behavioral.compare.pairwise import (
    iter_output_pairs,
    judge_pair,
    summarize_judgements,
)
from skill_tiers.behavioral.compare.scoring import (
    AgentIteration,
    compare_agent_iterations,
    find_previous_iteration,
    has_graded_trials,
    load_skill_trials,
    match_agents,
)
from skill_tiers.behavioral.findings import build_stop_findings, make_unmeasured_finding
from skill_tiers.behavioral.judges import select_judges
from skill_tiers.behavioral.model_calls.batch import run_model_call_matrix
from skill_tiers.behavioral.results import make_skipped_report
from skill_tiers.behavioral.run_config import (
    build_run_config,
    get_model_source,
    validate_stored_urls,
)
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import Outcome, SkillTiersError, UsageError
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.iteration_comparisons import IterationComparison, PairwiseResult
from skill_tiers.core.results.trials import NOT_LIVE
from skill_tiers.core.transcript import Usage
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration

TIER = "compare"

type _Sides = tuple[AgentIteration, AgentIteration]
"""The old and the new."""


class _PairwiseRun(NamedTuple):
    results: list[PairwiseResult]
    stop_error: SkillTiersError | None


def compare_iterations(catalog: Catalog, settings: Settings) -> Report:
    """Compare two iterations of each selected skill that has two. At least one must."""
    if not catalog.selected:
        return make_skipped_report(f"nothing changed since {settings.changed}", TIER)
    names = dict.fromkeys(skill.name for skill in catalog.selected)
    found = {name: pair for name in names if (pair := _find_iterations(name, settings))}
    if not found:
        raise _make_missing_iterations_error(list(names), settings)
    sides, rows = list[_Sides](), list[IterationComparison]()
    for old, new in found.values():
        own_sides = _match_agents(old, new, settings)
        sides += own_sides
        rows += _build_rows(own_sides)
    stop_error = None
    if settings.behavioral.pairwise:
        if (pairwise_run := _run_pairwise(sides, settings)) is None:
            return make_skipped_report("a dry run: no judge was asked", TIER)
        results, stop_error = pairwise_run
        rows = [
            structs.replace(row, pairwise=each) for row, each in zip(rows, results, strict=True)
        ]
    report = _build_report(rows, stop_error, skipped_count=len(names) - len(found))
    return structs.replace(report, skills=[new.manifest.skill for _, new in found.values()])


def _find_iterations(
    skill_name: str, settings: Settings
) -> tuple[StoredIteration, StoredIteration] | None:
    """Return the old and the new iteration of a skill, or None if it lacks either."""
    behavioral, store = settings.behavioral, Store(settings.output)
    model_source = get_model_source(behavioral)
    new = store.find_skill_iteration(skill_name, model_source, behavioral.iteration)
    if new and behavioral.iteration is None and not has_graded_trials(new):
        new = find_previous_iteration(new)
    if new is None:
        return None
    if behavioral.against is None:
        old = find_previous_iteration(new)
    elif behavioral.against == new.number:
        raise UsageError(
            f"--against {new.number} would compare {new.path.name} of {skill_name} with itself",
            "Name an earlier iteration, or choose the new one with --iteration N.",
        )
    else:
        old = store.find_skill_iteration(skill_name, model_source, behavioral.against)
    return (old, new) if old else None


def _make_missing_iterations_error(skill_names: Sequence[str], settings: Settings) -> UsageError:
    numbers = {
        "--iteration": settings.behavioral.iteration,
        "--against": settings.behavioral.against,
    }
    flags = "".join(f" {flag} {number}" for flag, number in numbers.items() if number)
    return UsageError(
        f"{settings.output} has no two iterations of {format_list(skill_names)} to compare"
        + (f" for{flags}" if flags else ""),
        "Run `behavioral` before and after an edit, or pass the --output of those runs.",
    )


def _match_agents(old: StoredIteration, new: StoredIteration, settings: Settings) -> list[_Sides]:
    trials = (load_skill_trials(each, settings.root) for each in (old, new))
    if sides := match_agents(old, new, *trials):
        return sides
    old_agents, new_agents = (format_list(each.manifest.agent_models) for each in (old, new))
    raise UsageError(
        f"{old.path.name} of {new.manifest.skill.name} ran {old_agents}, "
        f"and {new.path.name} ran {new_agents}",
        "Choose iterations that share an agent, with --iteration N and --against N.",
    )


def _build_rows(sides: Sequence[_Sides]) -> list[IterationComparison]:
    """Return a row for each agent of one skill. The first has the diff."""
    old, new = (side.iteration for side in sides[0])
    diff, diff_note = build_skill_diff(old, new)
    notes = [diff_note] if diff_note else []
    matched = {side.agent for pair in sides for side in pair}
    if agents := sorted({*old.manifest.agent_models, *new.manifest.agent_models} - matched):
        notes.append(f"Left out, because only one iteration ran it: {format_list(agents)}.")
    first, *others = (compare_agent_iterations(*pair) for pair in sides)
    return [structs.replace(first, diff=diff, notes=(*first.notes, *notes)), *others]


def _run_pairwise(sides: Sequence[_Sides], settings: Settings) -> _PairwiseRun | None:
    """Return a result for each of `sides`, or None for a dry run."""
    manifests = [new.iteration.manifest for _, new in sides]
    judges = select_judges(
        settings,
        [*manifest.agent_models.values() for manifest in manifests],
        next((manifest.judges for manifest in manifests if manifest.judges), ()),
    )
    if cli_judge := next((judge for judge in judges if judge.agent), None):
        raise UsageError(
            f"--pairwise calls its judge's API, and {cli_judge.label} is an agent CLI",
            "Pass --judge PROVIDER:NAME.",
        )
    models = [judge.model for judge in judges]
    config = build_run_config(settings, agents=(), models=models)
    validate_stored_urls(config, [manifest.urls for manifest in manifests])
    pairs_by_sides = [list(iter_output_pairs(*each, settings.behavioral)) for each in sides]
    requests = [*pair.requests for pairs in pairs_by_sides for pair in pairs]
    plan_lines = [("pairwise", "each pair of outputs that differ is judged in both orders")]
    if (batches := run_model_call_matrix(TIER, requests, models, settings, plan_lines)) is None:
        return None
    streams, results = [iter(batch.results) for batch in batches], []
    for pairs in pairs_by_sides:
        replies = [[list(islice(each, len(pair.requests))) for each in streams] for pair in pairs]
        usage = sum((call.usage for pair in replies for calls in pair for call in calls), Usage())
        judgements = list(map(judge_pair, pairs, replies, strict=True))
        results.append(summarize_judgements(judgements, models, usage))
    return _PairwiseRun(results, batches[0].stop_error)


def _build_report(
    rows: list[IterationComparison], stop_error: SkillTiersError | None, *, skipped_count: int
) -> Report:
    findings = [
        make_unmeasured_finding(TIER, row.skill, row.agent, error)
        for row in rows
        if (error := _find_measurement_error(row))
    ]
    outcome = Outcome.ERRORED if findings else Outcome.PASSED
    summary = [
        format_count(len({row.skill for row in rows}), "skill"),
        f"{format_count(sum(len(row.fixed) for row in rows), 'case')} fixed",
        f"{sum(len(row.broken) for row in rows):,} broken",
        *{row.model for row in rows if row.model in NOT_LIVE},
    ]
    if skipped_count:
        summary.append(f"{format_count(skipped_count, 'more skill')} without two iterations")
    return Report(
        outcome=outcome,
        tiers=[TierResult(TIER, ", ".join(summary), outcome)],
        findings=[*build_stop_findings(stop_error, outcome, TIER), *findings],
        iteration_comparisons=rows,
    )


def _find_measurement_error(row: IterationComparison) -> str:
    pairs = row.pairwise.pairs if row.pairwise else ()
    if reasons := [pair.reason for pair in pairs if pair.preference == "errored"]:
        return f"{format_count(len(reasons), 'pair')} could not be judged: {reasons[0]}"
    return "" if row.cases or pairs else "no case can be compared"
