"""Rules that convert the result of a test file, and the coverage of a skill, to findings."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.rules import RuleGroup
from skill_tiers.scripts.coverage import SkillCoverage
from skill_tiers.scripts.runner import ScriptOutcome, ScriptRun

rule = RuleGroup[ScriptRun]("scripts")
coverage_rule = RuleGroup[SkillCoverage]("scripts")

MAX_HEAD_LINES, MAX_TAIL_LINES = 15, 45
_FAILED_TEST_HEADING = re.compile(r"^_+ ([^\s_].*) _+$|^(?:FAIL|ERROR): (\w+) \(", re.MULTILINE)
"""As pytest and unittest print it."""


@rule("test-failed", Severity.ERROR, scope="file")
def check_test_failed(run: ScriptRun) -> Iterator[Problem]:
    """A test of a bundled script failed.

    Tests get a temporary HOME and only a few environment variables; `scripts.env` adds more.
    """
    if run.outcome is ScriptOutcome.FAILED:
        names = tuple(map("".join, _FAILED_TEST_HEADING.findall(run.output)))
        yield replace(_build_problem(run, ""), identifiers=names)


@rule("test-timed-out", Severity.ERROR)
def check_test_timed_out(run: ScriptRun) -> Iterator[Problem]:
    """A script that hangs in its test would hang an agent too."""
    if run.outcome is ScriptOutcome.TIMED_OUT:
        yield _build_problem(run, "Look for a wait on input or the network, or raise --timeout.")


@rule("test-ran-nothing", Severity.ERROR)
def check_test_ran_nothing(run: ScriptRun) -> Iterator[Problem]:
    """A test file that ran no test proves nothing, though it exits 0."""
    if run.outcome is ScriptOutcome.NO_TESTS_RAN:
        help = "Add a `test_` function, or code that exits non-zero on failure. Rename a helper."
        yield _build_problem(run, help)


@rule("test-not-started", Severity.ERROR)
def check_test_not_started(run: ScriptRun) -> Iterator[Problem]:
    """The tests could not be started, so nothing is known about the script. The exit code is 3.

    It covers a missing interpreter, a failed install, and a test directory that cannot be read.
    """
    if run.outcome is ScriptOutcome.NOT_STARTED:
        yield _build_problem(run, "")


@coverage_rule("script-not-executed", Severity.NOTE)
def check_script_not_executed(coverage: SkillCoverage) -> Iterator[Problem]:
    """No test ran, sourced or imported this bundled script, so passing tests say nothing about it.

    It is a warning if the skill has a passing test file and its tests execute none of its scripts.
    """
    is_vacuous = coverage.has_passing_test and not any(coverage.tests_by_script.values())
    for script, test_paths in coverage.tests_by_script.items():
        if not test_paths:
            yield Problem(
                Location(script),
                f"no test executed {format_path(script, coverage.skill.folder)}",
                "Add a test that runs or imports it. SKILL_DIR is the skill's directory.",
                severity=Severity.WARNING if is_vacuous else None,
            )


def _build_problem(run: ScriptRun, help: str) -> Problem:
    lines = run.output.strip("\n").splitlines()
    if (omitted_count := len(lines) - MAX_HEAD_LINES - MAX_TAIL_LINES) > 0:
        separator = f"[{omitted_count:,} more lines are in report.json]"
        lines = [*lines[:MAX_HEAD_LINES], separator, *lines[-MAX_TAIL_LINES:]]
    output = tuple(f"| {line[:300]}" for line in lines)
    return Problem(_locate_failure(run), f"{run.path.name} {run.cause}", help, details=output)


def _locate_failure(run: ScriptRun) -> Location:
    """Return the test file's first line in pytest's output, or else its last in a traceback."""
    name = re.escape(run.path.name)
    line_numbers = re.findall(rf"{name}:(\d+):", run.output)[:1]
    line_numbers = line_numbers or re.findall(rf'{name}(?:",|:) line (\d+)', run.output)
    return run.source.at_line(int(line_numbers[-1])) if line_numbers else Location(run.path)
