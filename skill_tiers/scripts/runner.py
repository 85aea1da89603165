"""Runs one test file."""

import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from threading import Event
from typing import NamedTuple
from xml.etree import ElementTree

from msgspec import structs

from skill_tiers.core.formatting import format_count
from skill_tiers.core.skill import FileKind, Skill
from skill_tiers.core.source import Source
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.documents import read_source
from skill_tiers.scripts.coverage import match_executed_scripts
from skill_tiers.scripts.dependencies import (
    build_install_commands,
    get_venv_python,
    parse_requirements,
)
from skill_tiers.scripts.environment import build_installer_environment, build_test_environment
from skill_tiers.scripts.execution_log import add_probe_variables, read_executed_files
from skill_tiers.scripts.process import run_process
from skill_tiers.scripts.runner_detection import (
    RunnerKind,
    detect_python_runners,
    detect_shell_runners,
)

DEFAULT_TIMEOUT_SECONDS = 120
INSTALL_TIMEOUT_SECONDS = 600
_PYTEST_MAIN = Path(__file__).with_name("pytest_main.py")
_PYTEST_NO_TESTS_EXIT_CODE = 5


class ScriptRunConfig(NamedTuple):
    root: Path
    env_patterns: tuple[str, ...]
    """The names or globs of the additional environment variables that tests inherit."""
    timeout_seconds: float | None
    bundled_scripts: Mapping[Skill, Sequence[Path]]


class ScriptOutcome(Enum):
    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    NO_TESTS_RAN = auto()
    NOT_STARTED = auto()


@dataclass(frozen=True)
class ScriptRun:
    skill: Skill
    source: Source
    outcome: ScriptOutcome
    cause: str
    """Completes a sentence that starts with the file's name."""
    output: str
    seconds: float
    executed_scripts: frozenset[Path] = frozenset()
    """The bundled scripts of `skill` that the test executed."""

    @property
    def path(self) -> Path:
        return self.source.path


class _ScriptRunError(Exception):
    """Ends the run of a test file that did not pass."""

    def __init__(self, outcome: ScriptOutcome, cause: str) -> None:
        self.outcome, self.cause = outcome, cause


def run_test_file(
    path: Path, skill: Skill, config: ScriptRunConfig, cancel_event: Event
) -> ScriptRun:
    """Run the test file at `path` in a temporary environment, and return its result."""
    source, start_time = read_source(path, errors="replace"), time.monotonic()
    outcome, cause = ScriptOutcome.PASSED, "passed"
    with create_temp_directory() as temp_directory:
        script_runner = _ScriptRunner(source, skill, config, cancel_event, Path(temp_directory))
        try:
            script_runner.run()
        except _ScriptRunError as error:
            outcome, cause = error.outcome, error.cause
        seconds = time.monotonic() - start_time
        executed_scripts = script_runner.find_executed_scripts()
    return ScriptRun(skill, source, outcome, cause, script_runner.output, seconds, executed_scripts)


@dataclass
class _ScriptRunner:
    source: Source
    skill: Skill
    config: ScriptRunConfig
    cancel_event: Event
    temp_directory: Path
    output: str = ""
    _env: dict[str, str] | None = None
    """The test's environment, once it has started."""

    def run(self) -> None:
        path = self.source.path
        runners = (detect_shell_runners if path.suffix == ".sh" else detect_python_runners)(
            self.source.text
        )
        if not runners:
            raise _ScriptRunError(
                ScriptOutcome.NO_TESTS_RAN, "contains no test, or never calls one"
            )
        python = self._prepare_python(with_pytest=RunnerKind.PYTEST in runners)
        env = build_test_environment(
            self.temp_directory, python, self.skill.folder, self.config.env_patterns
        )
        self._env = env = add_probe_variables(env, self._log_path)
        for runner in runners:
            if runner is RunnerKind.PYTEST:
                self._run_with_pytest(python, env)
            else:
                self._run_as_script(python, env)

    def find_executed_scripts(self) -> frozenset[Path]:
        """Return the skill's bundled scripts that `run` executed, whatever its outcome."""
        if self._env is None:
            return frozenset()
        scripts = self.config.bundled_scripts[self.skill]
        names = {name for path in scripts for name in (path.name, path.resolve().name)}
        files = read_executed_files(self._log_path, self.output, self._cwd, self._env, names)
        return frozenset(match_executed_scripts(files, scripts))

    @property
    def _log_path(self) -> Path:
        return self.temp_directory / "executions.log"

    @property
    def _cwd(self) -> Path:
        """The skill's directory if the test is inside it, and otherwise the root."""
        path = self.source.path
        return next(filter(path.is_relative_to, [self.skill.folder, self.config.root, path.parent]))

    def _run_as_script(self, python: Path, env: dict[str, str]) -> None:
        path = self.source.path
        is_shell = path.suffix == ".sh"
        if exit_code := self._run_command([self._find_bash() if is_shell else python, path], env):
            has_crlf = is_shell and b"\r\n" in path.read_bytes()
            hint = "; bash cannot read its CRLF line endings" if has_crlf else ""
            raise _ScriptRunError(ScriptOutcome.FAILED, f"exited with code {exit_code}{hint}")

    def _run_with_pytest(self, python: Path, env: dict[str, str]) -> None:
        results = self.temp_directory / "results.xml"
        options = ["-q", "--tb=short", "-rs", "-p", "no:cacheprovider", f"--junit-xml={results}"]
        exit_code = self._run_command([python, _PYTEST_MAIN, *options, self.source.path], env)
        cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
        executed_cases = [case for case in cases if case.find("skipped") is None]
        failed_cases = [
            case for case in executed_cases if {child.tag for child in case} & {"failure", "error"}
        ]
        if failed_cases:
            raise _ScriptRunError(
                ScriptOutcome.FAILED,
                f"failed {len(failed_cases)} of {format_count(len(executed_cases), 'test')}",
            )
        if exit_code not in (0, _PYTEST_NO_TESTS_EXIT_CODE):
            raise _ScriptRunError(ScriptOutcome.FAILED, f"made pytest exit with code {exit_code}")
        if not executed_cases:
            raise _ScriptRunError(
                ScriptOutcome.NO_TESTS_RAN, "skipped every test" if cases else "ran no test"
            )

    def _run_command(self, command: list[str | Path], env: dict[str, str]) -> int:
        """Run `command` and return its exit code. Raises `_ScriptRunError` on a timeout."""
        timeout = self.config.timeout_seconds or DEFAULT_TIMEOUT_SECONDS
        exit_code, output = run_process(command, self._cwd, env, timeout, self.cancel_event)
        self.output += output
        if exit_code is None:
            raise _ScriptRunError(ScriptOutcome.TIMED_OUT, f"timed out after {timeout:g} s")
        return exit_code

    def _find_bash(self) -> str:
        if bash := shutil.which("bash"):
            return bash
        raise _ScriptRunError(ScriptOutcome.NOT_STARTED, "needs bash, which is not on PATH")

    def _prepare_python(self, *, with_pytest: bool) -> Path:
        """Return an interpreter with the inline dependencies, installing them if necessary."""
        requirements = parse_requirements([self.source, *self._iter_scripts_under_test()])
        if not requirements.dependencies and requirements.supports_current_python:
            return Path(sys.executable)
        if with_pytest:
            requirements = structs.replace(
                requirements, dependencies=(*requirements.dependencies, "pytest")
            )
        commands = build_install_commands(requirements, self.temp_directory / "venv")
        if commands is None:
            cause = f"needs Python {requirements.requires_python}: use that Python, or install uv"
            raise _ScriptRunError(ScriptOutcome.NOT_STARTED, cause)
        for command in commands:
            env = build_installer_environment()
            exit_code, output = run_process(
                command, self.temp_directory, env, INSTALL_TIMEOUT_SECONDS, self.cancel_event
            )
            if exit_code != 0:
                self.output = output
                raise _ScriptRunError(
                    ScriptOutcome.NOT_STARTED, "has dependencies that could not be installed"
                )
        return get_venv_python(self.temp_directory / "venv")

    def _iter_scripts_under_test(self) -> Iterator[Source]:
        """Yield the skill's Python files that the test names, whose dependencies it needs too."""
        for file in self.skill.files:
            path = self.skill.folder / file.name
            is_script = file.kind is FileKind.FILE and path.suffix == ".py"
            if is_script and not path.name.startswith("test_") and path.stem in self.source.text:
                yield read_source(path, errors="replace")
