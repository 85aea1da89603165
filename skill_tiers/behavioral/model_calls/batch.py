"""Plan, confirm and run a batch of model-only trials, and read their replies."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec import Struct

from skill_tiers.behavioral.confirmation import PlanLine, confirm_plan, format_workload
from skill_tiers.behavioral.model_calls.trial import ModelRequestSpec, ModelTrial, build_model_trial
from skill_tiers.behavioral.progress import MAX_ERROR_CHARS, show_progress
from skill_tiers.behavioral.run_config import build_run_config
from skill_tiers.behavioral.running.resume import plan_resume
from skill_tiers.behavioral.running.runner import TrialJob, open_runner
from skill_tiers.behavioral.trial import validate_trial_count
from skill_tiers.core.errors import SkillTiersError
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.output_files import validate_output_tree
from skill_tiers.core.transcript import Usage
from skill_tiers.settings import Settings
from skill_tiers.store import Store, TrialDirectory
from skill_tiers.store.manifests import ModelCallManifest


class ModelCallResult[R](NamedTuple):
    reply: R | None
    """None if the call failed, or was never made."""
    error: str = ""
    """Why the call failed. Empty if it was never made."""
    usage: Usage = Usage()
    """What this run spent on the call, which is nothing for a reused one."""


class ModelCallBatch[R](NamedTuple):
    results: list[ModelCallResult[R]]
    """One for each request, in order."""
    stop_error: SkillTiersError | None
    """The cap or the provider error that stopped the run."""


def run_model_calls[R: Struct](
    command: str,
    requests: Sequence[ModelRequestSpec[R]],
    model: str,
    settings: Settings,
    plan_lines: Iterable[PlanLine] = (),
) -> ModelCallBatch[R] | None:
    """Send `requests` to `model` under the caps, or return None for a dry run."""
    batches = run_model_call_matrix(command, requests, [model], settings, plan_lines)
    return batches[0] if batches else None


def run_model_call_matrix[R: Struct](
    command: str,
    requests: Sequence[ModelRequestSpec[R]],
    models: Sequence[str],
    settings: Settings,
    plan_lines: Iterable[PlanLine] = (),
) -> list[ModelCallBatch[R]] | None:
    """Send `requests` to each of `models` in one run. Return a batch each, or None for a dry run.

    The replies are stored in `COMMAND.runs/` of the output directory, where `--resume` finds them.
    """
    validate_trial_count(len(requests) * len(models))
    validate_output_tree(settings.output, settings.root)
    behavioral, store = settings.behavioral, Store(settings.output)
    config = build_run_config(settings, agents=(), models=models)
    trials = [build_model_trial(request, model, config) for request in requests for model in models]
    manifest = ModelCallManifest(
        command=command,
        model_source=config.model_source,
        started=time.time(),
        agent_models={model: model for model in models},
        urls=config.urls,
        trial_keys=tuple(trial.key for trial in trials),
    )
    plan = plan_resume(manifest, trials, store, behavioral)
    headline = format_workload("model call", len(trials), len(plan.pending_trials), behavioral)
    reuse = plan.describe_reuse(config.urls, resume=behavioral.resume)
    lines = [*plan_lines, ("model", ", ".join(models)), *(("resume", phrase) for phrase in reuse)]
    if not confirm_plan(headline, lines, config):
        return None
    with open_runner(config, store, plan.pending_trials) as runner:
        iteration = runner.open_iteration(plan)
        directories = {trial.id: iteration.get_trial_directory(trial.key) for trial in trials}
        with show_progress(len(trials)) as advance:
            jobs = [
                TrialJob(
                    trial,
                    directories[trial.id],
                    plan.reusable.get(trial.id),
                    partial(_print_result, trial, directories[trial.id], advance),
                )
                for trial in trials
            ]
            runner.run_rounds([iter([jobs])])
        results = [load_model_result(trial, directories[trial.id]) for trial in trials]
        results = [
            result._replace(usage=Usage()) if trial.id in plan.completed_ids else result
            for trial, result in zip(trials, results, strict=True)
        ]
        step = len(models)
        return [ModelCallBatch(results[index::step], runner.stop_error) for index in range(step)]


def load_model_result[R: Struct](
    trial: ModelTrial[R], directory: TrialDirectory
) -> ModelCallResult[R]:
    """Return the result of `trial` that is stored in `directory`."""
    if (execution := directory.load_execution()) is None:
        return ModelCallResult(None)
    usage = Usage() if execution.reused else execution.transcript.final_metrics
    if execution.error:
        return ModelCallResult(None, execution.error, usage)
    try:
        reply = msgspec.json.decode(execution.transcript.answer, type=trial.request.reply_type)
    except msgspec.MsgspecError as error:
        return ModelCallResult(None, f"{directory.execution_path} is corrupt: {error}", usage)
    return ModelCallResult(reply, usage=usage)


def _print_result[R: Struct](
    trial: ModelTrial[R], directory: TrialDirectory, advance_progress: Callable[[str], None]
) -> None:
    error = truncate_line(load_model_result(trial, directory).error, MAX_ERROR_CHARS)
    advance_progress(f"{trial.key.case}: {f'errored ({error})' if error else 'done'}")
