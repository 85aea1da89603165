"""Rerun a failed trial with its critique (`--refine`), to show whether the agent can pass.

An attempt has seen the expected answers, so it is stored beside the trial and never scored.
"""

from collections.abc import Iterator, Sequence

from msgspec import structs

from skill_tiers.behavioral.progress import MAX_ERROR_CHARS
from skill_tiers.behavioral.rows import count_passed_checks
from skill_tiers.behavioral.running.runner import Rounds, TrialJob
from skill_tiers.behavioral.trial import GradedTrial
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.results.trials import WITH_SKILL
from skill_tiers.core.text import print_progress
from skill_tiers.core.verdict import Verdict, get_overall_status
from skill_tiers.store import StoredIteration, TrialDirectory


def plan_refinements(
    trials: Sequence[GradedTrial], iteration: StoredIteration, max_attempts: int
) -> Iterator[Rounds]:
    """Yield the attempts for the first failed with-skill repeat of each case on each agent."""
    refined = set()
    for trial in trials:
        case_and_agent = trial.key.case, trial.key.agent
        if trial.arm.name == WITH_SKILL and case_and_agent not in refined:
            directory = iteration.get_trial_directory(trial.key)
            grading = directory.load_grading(trial.rubric.hash)
            if grading and get_overall_status(grading.verdicts) == "failed":
                refined.add(case_and_agent)
                yield _iter_attempts(trial, directory, grading.verdicts, max_attempts)


def _iter_attempts(
    trial: GradedTrial, directory: TrialDirectory, verdicts: Sequence[Verdict], max_attempts: int
) -> Rounds:
    """Yield one attempt at a time, until one passes or passes no more checks than the last."""
    for attempt in range(1, max_attempts + 1):
        retry = _add_critique(trial, verdicts, attempt)
        retry_directory = directory.get_refinement_directory(attempt)
        yield [TrialJob(retry, retry_directory)]
        grading = retry_directory.load_grading(trial.rubric.hash)
        if grading is None:
            if execution := retry_directory.load_execution():
                error = truncate_line(execution.error, MAX_ERROR_CHARS)
                print_progress(f"refined {retry.name}: errored ({error})")
            return
        previous_count, verdicts = count_passed_checks(verdicts), grading.verdicts
        passed_count = count_passed_checks(verdicts)
        print_progress(
            f"refined {retry.name}: {passed_count} of {len(verdicts)} checks, from {previous_count}"
        )
        if get_overall_status(verdicts) != "failed" or passed_count <= previous_count:
            return


def _add_critique(trial: GradedTrial, verdicts: Sequence[Verdict], attempt: int) -> GradedTrial:
    """Return `trial` with its failed `verdicts` appended to each conversation's first prompt."""
    # Recordings contain this text, so rewording it breaks `--replay`.
    critique = "\n\nAn earlier attempt at this fell short. Do it afresh, and meet these too:"
    critique += "".join(
        f"\n- {verdict.text} (last time: {verdict.evidence})"
        for verdict in verdicts
        if verdict.status == "failed"
    )
    conversations = tuple((first + critique, *rest) for first, *rest in trial.task.conversations)
    return structs.replace(
        trial,
        key=structs.replace(trial.key, id=f"{trial.id}-fix-{attempt}"),
        task=structs.replace(trial.task, conversations=conversations),
        name=f"{trial.name}/fix-{attempt}",
    )
