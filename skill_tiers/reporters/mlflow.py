"""Export trials as MLflow traces, with each verdict as feedback."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

lazy import mlflow

from skill_tiers.core.case import JUDGED
from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.trials import TrialResult
from skill_tiers.core.verdict import Verdict

MAX_FEEDBACK_NAME_CHARS = 200

# MLflow takes these from the environment only.
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Otherwise it downloads a price list.
    "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",  # Feedback needs its trace to be stored.
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


def require_mlflow() -> None:
    """Raise `UsageError` unless the `mlflow` extra is installed."""
    if find_spec("mlflow") is None:
        raise UsageError("MLflow is not installed", "Install skill-tiers with its `mlflow` extra.")


def export_trials(report: Report, tracking_uri: str) -> int:
    """Write each skill's trials to the experiment `skill-tiers/SKILL`, and return their count."""
    require_mlflow()
    os.environ.update(_ENVIRONMENT)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    tags_by_skill = {
        i.skill: {"iteration": i.number, "traffic": i.model} for i in report.iterations
    }
    try:
        mlflow.set_tracking_uri(tracking_uri)
        for skill in dict.fromkeys(trial.skill for trial in report.trials):
            mlflow.set_experiment(f"skill-tiers/{skill}")
            for trial in report.trials:
                if trial.skill == skill:
                    _log_verdicts(
                        mlflow, _log_trace(mlflow, trial, tags_by_skill.get(skill, {})), trial
                    )
    except Exception as error:  # Each kind of store has errors of its own.
        raise Unmeasured(
            f"the export to MLflow failed: {truncate_line(str(error), 300)}",
            "Check the tracking URI. The trials are stored, so `report` can export them again.",
        ) from error
    return len(report.trials)


def _log_trace(mlflow: Any, trial: TrialResult, iteration_tags: dict[str, Any]) -> str:
    """Log `trial` and return the trace id. Steps have no timing, so their spans have no length."""
    tag_fields = (
        "skill",
        "case",
        "agent",
        "arm",
        "repeat",
        "status",
        "skill_loaded",
        "reused",
        "folder",
    )
    tags = (
        {name: getattr(trial, name) for name in tag_fields}
        | iteration_tags
        | {"model": trial.versions.model}
    )
    start = time.time_ns() - int(trial.seconds * 1e9)
    root = mlflow.start_span_no_context(
        f"{trial.case} {trial.arm}",
        span_type="AGENT",
        inputs={"prompt": trial.prompt},
        attributes=_build_usage_attributes(trial),
        tags={name: str(value) for name, value in tags.items()},
        start_time_ns=start,
    )
    for index, (name, kind, inputs, outputs) in enumerate(_iter_spans(trial), 1):
        timestamp = start + index * 1000
        span = mlflow.start_span_no_context(name, kind, root, inputs, start_time_ns=timestamp)
        span.end(outputs=outputs, end_time_ns=timestamp)
    root.end(
        outputs={"answer": trial.answer, "files": list(trial.files)},
        status="ERROR" if trial.status == "errored" else "OK",
    )
    return str(root.trace_id)


def _iter_spans(trial: TrialResult) -> Iterator[tuple[str, str, Any, Any]]:
    """Yield the name, type, inputs and outputs of each agent message and tool call."""
    for step in trial.steps:
        if step.source == "agent" and step.message:
            yield "subagent" if step.subagent else "agent", "CHAT_MODEL", None, step.message
        for call in step.tool_calls:
            yield call.function_name, "TOOL", call.arguments, call.result


def _build_usage_attributes(trial: TrialResult) -> dict[str, Any]:
    usage = trial.usage
    tokens = {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.completion_tokens,
        "total_tokens": usage.tokens,
    }
    return {"mlflow.chat.tokenUsage": tokens, "cost_usd": usage.cost_usd} if usage.measured else {}


def _log_verdicts(mlflow: Any, trace_id: str, trial: TrialResult) -> None:
    """Log the trial's status and each check's verdict as feedback on its trace."""
    name_counts: Counter[str] = Counter()
    for verdict in (Verdict("passed", trial.status, trial.error), *trial.checks):
        # MLflow refuses a dot in a name, and shows only the last of two with the same name.
        name = (
            truncate_line(verdict.text, MAX_FEEDBACK_NAME_CHARS).rstrip(".").replace(".", "_")
            or "check"
        )
        name_counts[name] += 1
        errored = verdict.status == "errored"
        mlflow.log_feedback(
            trace_id=trace_id,
            name=name if name_counts[name] == 1 else f"{name} ({name_counts[name]})",
            value=None if errored else verdict.status == "passed",
            error=mlflow.entities.AssessmentError("ERRORED", verdict.evidence) if errored else None,
            rationale=verdict.evidence or None,
            source=mlflow.entities.AssessmentSource(
                "LLM_JUDGE" if verdict.kind == JUDGED else "CODE", "skill-tiers"
            ),
            metadata={"check": verdict.text},
        )
    mlflow.log_feedback(trace_id=trace_id, name="skills_used", value=list(trial.skills_loaded))
