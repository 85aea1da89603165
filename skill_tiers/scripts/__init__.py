"""The scripts tier: runs each skill's `test_*.py` and `test_*.sh` files."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import Outcome
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.scripts import ScriptCoverage, ScriptResult
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Source
from skill_tiers.core.text import escape_surrogates, sanitize_report_text
from skill_tiers.scripts.coverage import SkillCoverage, list_bundled_scripts
from skill_tiers.scripts.rules import coverage_rule, rule
from skill_tiers.scripts.runner import ScriptOutcome, ScriptRun, ScriptRunConfig, run_test_file
from skill_tiers.settings import Settings


def run(catalog: Catalog, settings: Settings) -> Report:
    """Run the test files of the selected skills, and return the tier's report."""
    test_files = {
        path: skill for skill in catalog.selected for path in catalog.tests.list_scripts(skill)
    }
    scripts = {skill: list_bundled_scripts(catalog, skill) for skill in catalog.selected}
    config = ScriptRunConfig(settings.root, settings.scripts.env, settings.timeout, scripts)
    runs = list(_run_test_files(test_files, config, settings.jobs))
    unlistable_runs = list(_iter_unlistable_directories(catalog))
    coverages = _compute_coverage(scripts, runs)
    coverage_rows = [*_build_coverage_rows(coverage, settings.root) for coverage in coverages]
    if not runs and not unlistable_runs:
        summary = "no skill has a test_*.py or test_*.sh" + _summarize_coverage(coverage_rows)
        tier = TierResult("scripts", summary, applicable=False)
        return Report(tiers=[tier], script_coverage=coverage_rows)

    passed_count = sum(run.outcome is ScriptOutcome.PASSED for run in runs)
    summary = (
        f"{passed_count} of {format_count(len(test_files), 'test file')} passed, "
        f"for {len({*test_files.values()})} of {format_count(len(catalog.selected), 'skill')}"
    )
    if unlistable_runs:
        directory_count = len({run.path for run in unlistable_runs})
        summary += f", {format_count(directory_count, 'directory', 'directories')} unreadable"
        runs += unlistable_runs
    summary += _summarize_coverage(coverage_rows)
    findings = [*rule.run(run, settings.rule_config, run.skill.name) for run in runs]
    for coverage in coverages:
        findings += coverage_rule.run(coverage, settings.rule_config, coverage.skill.name)
    has_errors = any(run.outcome is ScriptOutcome.NOT_STARTED for run in runs)
    return Report(
        tiers=[TierResult("scripts", summary, Outcome.ERRORED if has_errors else Outcome.PASSED)],
        findings=findings,
        scripts=[_build_result(run, settings.root) for run in runs],
        script_coverage=coverage_rows,
    )


def _compute_coverage(
    scripts: dict[Skill, list[Path]], runs: list[ScriptRun]
) -> list[SkillCoverage]:
    test_paths = defaultdict(list)
    for run in runs:
        for script in run.executed_scripts:
            test_paths[script].append(run.path)
    tested_skills = {run.skill for run in runs if run.outcome is ScriptOutcome.PASSED}
    return [
        SkillCoverage(skill, {path: test_paths[path] for path in paths}, skill in tested_skills)
        for skill, paths in scripts.items()
    ]


def _build_coverage_rows(coverage: SkillCoverage, root: Path) -> Iterator[ScriptCoverage]:
    for script, test_paths in coverage.tests_by_script.items():
        yield ScriptCoverage(
            skill=escape_surrogates(coverage.skill.name),
            skill_path=format_path(coverage.skill.folder, root),
            path=format_path(script, root),
            executed=bool(test_paths),
            tests=tuple(format_path(path, root) for path in test_paths),
        )


def _summarize_coverage(rows: list[ScriptCoverage]) -> str:
    """Return text such as `; 1 of 8 bundled scripts executed`, or "" if `rows` is empty."""
    executed_count, total = (
        sum(row.executed for row in rows),
        format_count(len(rows), "bundled script"),
    )
    return f"; {executed_count:,} of {total} executed" if rows else ""


def _iter_unlistable_directories(catalog: Catalog) -> Iterator[ScriptRun]:
    """Yield a NOT_STARTED result for each directory of a skill that may hide test files."""
    for skill in catalog.selected:
        for directory, error in catalog.tests.get_unlistable_directories(skill).items():
            cause = f"cannot be searched for test files: {error}"
            yield ScriptRun(skill, Source(directory, ""), ScriptOutcome.NOT_STARTED, cause, "", 0)


def _run_test_files(
    test_files: dict[Path, Skill], config: ScriptRunConfig, max_workers: int | None
) -> Iterator[ScriptRun]:
    cancel_event = Event()
    with ThreadPoolExecutor(max_workers or os.process_cpu_count()) as pool:
        try:
            yield from pool.map(
                lambda path: run_test_file(path, test_files[path], config, cancel_event), test_files
            )
        finally:
            cancel_event.set()  # On Ctrl-C, stop the running tests before the pool waits for them.


def _build_result(run: ScriptRun, root: Path) -> ScriptResult:
    has_passed = run.outcome is ScriptOutcome.PASSED
    has_started = run.outcome is not ScriptOutcome.NOT_STARTED
    return ScriptResult(
        skill=escape_surrogates(run.skill.name),
        path=format_path(run.path, root),
        status="passed" if has_passed else "failed" if has_started else "errored",
        seconds=round(run.seconds, 3),
        output=sanitize_report_text(run.output),
    )
