"""Copy the latest results to paths with no iteration number: agent-skills-eval's flat layout."""

import shutil
from pathlib import Path

from skill_tiers.core.files import write_atomically
from skill_tiers.core.report import Report
from skill_tiers.core.results.trials import WITH_SKILL, TrialResult
from skill_tiers.store.benchmark import BENCHMARK_FILE, META_FILE
from skill_tiers.store.layout import COPY_MARKER_FILE
from skill_tiers.store.skill_creator import (
    GRADING_FILE,
    build_expectations,
    summarize_verdicts,
    write_viewer_json,
)


def write_flat_layout(report: Report, root: Path) -> None:
    """Replace the copy beside each iteration of `report`. Errored trials are left out."""
    for iteration in report.iterations:
        iteration_path = root / iteration.folder
        for marker in list(iteration_path.parent.glob(f"eval-*/{COPY_MARKER_FILE}")):
            shutil.rmtree(marker.parent)
        for name in (META_FILE, BENCHMARK_FILE):
            write_atomically(iteration_path.parent / name, (iteration_path / name).read_bytes())
    for trial in report.trials:
        if trial.status != "errored":
            _copy_trial(trial, root / trial.folder)


def _copy_trial(trial: TrialResult, source: Path) -> None:
    arm_path, case_path, _, skill_path, *_ = source.parents
    repeat_suffix = f".run-{trial.repeat}" if trial.repeat > 1 else ""
    case_target = skill_path / (case_path.name + repeat_suffix)
    if not case_target.exists():
        write_atomically(case_target / COPY_MARKER_FILE, b"")
    target = case_target / (WITH_SKILL if trial.arm == WITH_SKILL else arm_path.name)
    for path in filter(Path.is_file, [source / "timing.json", *source.glob("outputs/**/*")]):
        write_atomically(target / path.relative_to(source), path.read_bytes())
    write_atomically(target / "outputs/response.txt", trial.answer.encode())
    results, summary = build_expectations(trial.checks), summarize_verdicts(trial.checks)
    write_viewer_json(target / GRADING_FILE, {"assertion_results": results, "summary": summary})
