"""Write the files of one iteration that skill-creator's aggregator and viewer read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from skill_tiers.core.report import Report
from skill_tiers.core.results.comparisons import Comparison
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, TrialResult
from skill_tiers.store.manifests import SkillManifest
from skill_tiers.store.redaction import redact_text
from skill_tiers.store.skill_creator import (
    build_expectations,
    summarize_verdicts,
    write_viewer_json,
)

BENCHMARK_FILE = "benchmark.json"
META_FILE = "meta.json"

_DELTA_FORMATS = {"pass_rate": "+.2f", "time_seconds": "+.1f", "tokens": "+.0f"}


def write_case_metadata(iteration_path: Path, manifest: SkillManifest) -> None:
    """Write `eval_metadata.json` for each case (the aggregator's) and each arm (the viewer's)."""
    case_ids = {}
    for key in manifest.required_keys:
        arm_path = manifest.get_trial_directory(iteration_path, key).path.parent
        case_ids[arm_path] = case_ids[arm_path.parent] = key.case
    eval_ids = _build_eval_ids(manifest)
    for directory, case_id in case_ids.items():
        case = manifest.cases[case_id]
        metadata = {"eval_id": eval_ids[case_id], "eval_name": case.title, "prompt": case.prompt}
        write_viewer_json(directory / "eval_metadata.json", metadata)


def write_benchmark(
    iteration_path: Path,
    manifest: SkillManifest,
    report: Report,
    notes: Sequence[str],
) -> None:
    """Write `benchmark.json` from the trials of one skill's `report` that are not errored."""
    eval_ids, trials = _build_eval_ids(manifest), report.trials
    graded = [trial for trial in trials if trial.status != "errored"]
    runs = [_build_run(manifest, trial, eval_ids[trial.case]) for trial in graded]
    results_by_arm = defaultdict(list)
    for run in runs:
        results_by_arm[run["configuration"]].append(run["result"])
    summary: dict[str, Any] = {
        arm: {name: _summarize_values([each[name] for each in results]) for name in _DELTA_FORMATS}
        for arm, results in sorted(results_by_arm.items())
    }
    if delta := _compute_delta(graded):
        summary["delta"] = delta
    metadata = {
        "skill_name": manifest.skill.name,
        "skill_path": manifest.skill.path,
        "executor_model": ", ".join(sorted({trial.versions.model for trial in graded})),
        "analyzer_model": ", ".join(manifest.judges),
        "timestamp": _format_start_time(manifest),
        "evals_run": sorted({run["eval_id"] for run in runs}),
        "runs_per_configuration": max((trial.repeat for trial in trials), default=0),
        "model": manifest.model_source,
    }
    benchmark = {
        "version": 1,
        "metadata": metadata,
        "runs": runs,
        "run_summary": summary,
        "notes": list(map(redact_text, notes)),
        **_rank_agents(report.comparisons),
    }
    write_viewer_json(iteration_path / BENCHMARK_FILE, benchmark)


def write_meta(iteration_path: Path, manifest: SkillManifest) -> None:
    """Write `meta.json`, with agent-skills-eval's keys."""
    meta = {
        "name": manifest.skill.name,
        "slug": manifest.directory_name,
        "relPath": manifest.skill.path,
        "target": ", ".join(dict.fromkeys(manifest.agent_models.values())),
        "judge": ", ".join(manifest.judges),
        "modes": list(dict.fromkeys(key.arm for key in manifest.trial_keys)),
        "generated_at": _format_start_time(manifest),
        "model_source": manifest.model_source,
    }
    write_viewer_json(iteration_path / META_FILE, meta)


def _format_start_time(manifest: SkillManifest) -> str:
    return datetime.fromtimestamp(manifest.started, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _rank_agents(comparisons: Sequence[Comparison]) -> dict[str, str | None]:
    """Return the agents that the skill helps most and least. Both are None if none differs."""
    return {
        key: next((each.agent for each in comparisons if each.helped == rank), None)
        for key, rank in (("best_model", "most"), ("worst_model", "least"))
    }


def _build_eval_ids(manifest: SkillManifest) -> dict[str, int | str]:
    """Map case ids to eval ids, which are all numbers or all text because the scripts sort them."""
    is_numbered = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", case) for case in manifest.cases)
    return {case: int(case) if is_numbered else case for case in manifest.cases}


def _build_run(manifest: SkillManifest, trial: TrialResult, eval_id: int | str) -> dict[str, Any]:
    return {
        "eval_id": eval_id,
        "eval_name": manifest.cases[trial.case].title,
        "agent": trial.agent,
        "configuration": manifest.get_arm_directory_name(trial.arm),
        "run_number": trial.repeat,
        "result": _build_result(trial),
        "expectations": build_expectations(trial.checks),
        "notes": trial.notes,
    }


def _build_result(trial: TrialResult) -> dict[str, float]:
    return summarize_verdicts(trial.checks) | {
        "time_seconds": round(trial.seconds, 3),
        "tokens": trial.usage.tokens,
        "tool_calls": sum(len(step.tool_calls) for step in trial.steps),
        "errors": 0,
    }


def _compute_delta(graded: Sequence[TrialResult]) -> dict[str, str]:
    """Return the mean differences over complete pairs, so that an error is never a gain."""
    arms: defaultdict[tuple[str, str, int], dict[bool, dict[str, float]]] = defaultdict(dict)
    for trial in graded:
        if (is_treatment := trial.arm == WITH_SKILL) or trial.arm in BASELINES:
            arms[trial.case, trial.agent, trial.repeat][is_treatment] = _build_result(trial)
    pairs = [pair for pair in arms.values() if len(pair) == 2]
    return {
        name: format(fmean(pair[True][name] - pair[False][name] for pair in pairs), spec)
        for name, spec in _DELTA_FORMATS.items()
        if pairs
    }


def _summarize_values(values: Sequence[float]) -> dict[str, float]:
    deviation = stdev(values) if len(values) > 1 else 0.0
    summary = {"mean": fmean(values), "stddev": deviation, "min": min(values), "max": max(values)}
    return {name: round(value, 4) for name, value in summary.items()}
