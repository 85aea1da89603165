"""Build the report row of a stored trial."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from skill_tiers.behavioral.rehearsal import UNSCRIPTED_ANSWER
from skill_tiers.behavioral.verdicts import REHEARSAL_VERDICT_KIND, REPLAY_VERDICT_KIND
from skill_tiers.behavioral.verdicts.gates import UNSCRIPTED_CASE_ERROR
from skill_tiers.checks import describe_command_failure, describe_script_failures
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_list
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, Refinement, TrialResult
from skill_tiers.core.transcript import Usage
from skill_tiers.core.verdict import Verdict, get_overall_status
from skill_tiers.store import StoredIteration, TrialDirectory
from skill_tiers.store.manifests import TrialKey
from skill_tiers.store.mutations import MutationManifest
from skill_tiers.store.records import Execution


def build_trial_result(
    iteration: StoredIteration | StoredIteration[MutationManifest], key: TrialKey, root: Path
) -> TrialResult | None:
    """Return the row of the trial `key`, or None if it has not run."""
    directory, case = iteration.get_trial_directory(key), iteration.manifest.cases[key.case]
    execution = directory.load_execution()
    if execution is None:
        return None
    grading = None if execution.error else directory.load_grading(case.rubric_hash)
    verdicts = grading.verdicts if grading else ()
    stage, error = execution.stage, execution.error
    status = get_overall_status(verdicts)
    if status == "errored" and not error:
        causes = (verdict.evidence for verdict in verdicts if verdict.status == "errored")
        stage, error = "grading", next(causes, "it has not been graded")
    is_mismatch = execution.is_replay_mismatch or (grading and grading.is_replay_mismatch)
    if error and is_mismatch and key.arm not in BASELINES:
        # The model's replies are fixed, so the skill caused the difference.
        graded = (verdict for verdict in verdicts if verdict.status != "errored")
        mismatch = Verdict("The run follows its recording", "failed", error, REPLAY_VERDICT_KIND)
        verdicts = (*graded, mismatch)
        status, stage, error = "failed", "", ""
    transcript = execution.transcript
    is_rehearsed = iteration.manifest.model_source == "rehearsal" and key.arm not in BASELINES
    if is_rehearsed and not error and (failure := describe_command_failure(transcript)):
        # The scripted answer is given regardless, so the checks alone could pass.
        crash = Verdict("The rehearsal command succeeds", "failed", failure, REHEARSAL_VERDICT_KIND)
        verdicts, status = (*verdicts, crash), "failed"
    if is_rehearsed and status == "failed" and transcript.answer == UNSCRIPTED_ANSWER:
        verdicts, status, stage, error = (), "errored", "setup", UNSCRIPTED_CASE_ERROR
    return TrialResult(
        skill=iteration.manifest.skill.name,
        case=key.case,
        agent=key.agent,
        arm=key.arm,
        repeat=key.repeat,
        status=status,
        skill_loaded=execution.skill_loaded,
        reused=execution.reused,
        checks=verdicts,
        id=key.id,
        error=error,
        stage=stage,
        notes=tuple(_build_notes(execution)),
        script_failures=describe_script_failures(transcript),
        usage=transcript.final_metrics,
        judge_usage=grading.usage if grading else Usage(),
        seconds=round(transcript.seconds, 3),
        versions=execution.versions,
        folder=format_path(directory.path, root),
        transcript_file=directory.format_transcript_path(root),
        prompt=case.prompt,
        answer=transcript.answer,
        steps=transcript.steps,
        skills_loaded=transcript.skills_loaded,
        files=execution.outputs,
        refinement=_find_best_refinement(directory, case.rubric_hash, root)
        if key.arm == WITH_SKILL
        else None,
    )


def count_passed_checks(verdicts: Sequence[Verdict]) -> int:
    return sum(verdict.status == "passed" for verdict in verdicts)


def _build_notes(execution: Execution) -> Iterator[str]:
    """Yield the events of `execution` that may explain its verdicts."""
    transcript = execution.transcript
    if transcript.refused_hosts:
        yield (
            f"the gateway refused {format_list(transcript.refused_hosts)}: allow a host with the "
            "case's `hosts` or --allow-host, and a provider's tool with --allow-hosted-tools"
        )
    if any(step.truncated for step in transcript.steps):
        yield "a reply was cut at the model's output limit"
    if execution.built_ins_loaded:
        yield f"the agent loaded its own {format_list(execution.built_ins_loaded)}"
    if execution.left_out:
        reasons = (f"{path} ({reason})" for path, reason in execution.left_out.items())
        yield f"not copied out of the sandbox: {format_list(reasons, max_items=3)}"


def _find_best_refinement(directory: TrialDirectory, rubric: str, root: Path) -> Refinement | None:
    """Return the refinement attempt that passed the most checks, or None if none was graded."""
    fixes = directory.list_refinement_directories()
    gradings = {
        n: grading for n, fix in enumerate(fixes, 1) if (grading := fix.load_grading(rubric))
    }
    if not gradings:
        return None
    best = max(gradings, key=lambda attempt: count_passed_checks(gradings[attempt].verdicts))
    agent_usages = [run.transcript.final_metrics for fix in fixes if (run := fix.load_execution())]
    return Refinement(
        attempt=best,
        attempts=len(fixes),
        status=get_overall_status(gradings[best].verdicts),
        checks=gradings[best].verdicts,
        folder=format_path(directory.get_refinement_directory(best).path, root),
        usage=sum([*agent_usages, *(grading.usage for grading in gradings.values())], Usage()),
    )
