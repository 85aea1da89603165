"""Index each skill's tests: where they are, and the cases that they hold."""

import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from skill_tiers.catalog.evals.diagnostics import Diagnostic, ParseResult
from skill_tiers.catalog.evals.loader import EvalFileLoader
from skill_tiers.catalog.evals.locator import TestFileLocator
from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.skill import Skill
from skill_tiers.settings import Settings


@dataclass
class SkillTestIndex:
    """Lists and parses a skill's tests on first use, and caches the result."""

    skills: tuple[Skill, ...]
    projects: tuple[Path, ...]
    settings: Settings
    _cases: dict[Skill, tuple[Case, ...]] = field(default_factory=dict)

    def list_test_paths(self, skill: Skill) -> tuple[Path, ...]:
        """Return the test directories of `skill`, and its test files and fixtures outside them."""
        directories = self._locator.list_test_directories(skill)
        cases = self.get_cases(skill)
        results = self._loader.load_results(skill)
        standalone = {
            *results,
            *(*result.sources for result in results.values()),
            *(
                tree
                for tree in self._locator.list_test_trees(skill.folder)
                if any(tree in path.parents for path in results)
                and f"{tree.name}/" not in skill.body
            ),
            *(
                path
                for path in _collect_input_paths(cases)
                if not path.is_relative_to(skill.folder)
            ),
            *(
                path
                for path in (*_collect_verifier_paths(cases), *self.list_scripts(skill))
                if not _is_used_by_skill(skill, path)
            ),
        }
        standalone.update(
            directory.resolve() for directory in directories if directory.is_symlink()
        )
        outside = (path for path in standalone if {path, *path.parents}.isdisjoint(directories))
        return (*directories, *sorted(outside))

    def list_test_directories(self, skill: Skill) -> tuple[Path, ...]:
        """Return the directories that hold only the tests of `skill`."""
        return self._locator.list_test_directories(skill)

    def get_unlistable_directories(self, skill: Skill) -> dict[Path, str]:
        """Return why each directory that may hold test scripts of `skill` cannot be listed."""
        locator = self._locator
        locator.list_scripts(skill)
        shared = {
            *(
                *locator.list_test_trees(test_root),
                *locator.list_evals_directories(test_root),
            )
            for test_root in locator.list_test_roots(skill)
        }
        own = set(locator.list_test_directories(skill))
        return {
            path: cause
            for path, cause in locator.unlistable.items()
            if path == skill.folder or path in shared or not own.isdisjoint((path, *path.parents))
        }

    def list_scripts(self, skill: Skill) -> tuple[Path, ...]:
        """Return the test_*.py and test_*.sh files of `skill` that are not a case's fixtures."""
        found = self._locator.list_scripts(skill)
        cases = self.get_cases(skill) if found else ()
        fixtures = _collect_input_paths(cases) | _collect_verifier_paths(cases)
        return tuple(path for path in found if fixtures.isdisjoint((path, *path.parents)))

    def list_eval_files(self, skill: Skill) -> tuple[Path, ...]:
        """Return the eval files that hold cases or errors for `skill`."""
        return tuple(self._loader.load_results(skill))

    def get_cases(self, skill: Skill) -> tuple[Case, ...]:
        """Return every case of `skill` that could be parsed, valid or not."""
        if skill not in self._cases:
            self._cases[skill] = _make_ids_unique(self._loader.load_results(skill))
        return self._cases[skill]

    def get_trigger_cases(self, skill: Skill) -> tuple[Case, ...]:
        """Return the cases with a trigger label.

        Raises `InvalidFileError` if an error may have changed or dropped one.
        """
        diagnostics = self.get_diagnostics(skill)
        if problems := [d.problem for d in diagnostics if d.affects_routing and d.is_error]:
            raise InvalidFileError(*problems)
        return tuple(case for case in self.get_cases(skill) if case.should_trigger is not None)

    def get_task_cases(self, skill: Skill, *, runnable: bool = False) -> tuple[Case, ...]:
        """Return the behavioral cases. With `runnable`, an error raises `InvalidFileError`."""
        if runnable and (problems := self._list_blocking_problems(skill)):
            help = " ".join(filter(None, [problems[-1].help, self._exclusion_help]))
            raise InvalidFileError(*problems[:-1], replace(problems[-1], help=help))
        return tuple(case for case in self.get_cases(skill) if not case.trigger_only)

    def get_diagnostics(self, skill: Skill) -> list[Diagnostic]:
        """Return the errors and the ignored keys in the eval files of `skill`."""
        return [*file.diagnostics for file in self._loader.load_results(skill).values()]

    def get_orphan_diagnostics(self) -> list[Diagnostic]:
        """Return a diagnostic for each test directory and case that belongs to no skill."""
        return self._loader.list_orphan_diagnostics()

    def _list_blocking_problems(self, skill: Skill) -> list[Problem]:
        return [each.problem for each in self.get_diagnostics(skill) if each.is_blocking]

    @cached_property
    def _exclusion_help(self) -> str:
        """The flags that leave out every skill with invalid files, if another has cases to run."""
        invalid = dict.fromkeys(filter(self._list_blocking_problems, self.skills))
        if not any(self.get_task_cases(skill) for skill in self.skills if skill not in invalid):
            return ""
        flags = shlex.join(word for skill in invalid for word in ("--exclude", skill.name))
        return f"To run the other skills, repeat the command with: {flags}"

    @cached_property
    def _locator(self) -> TestFileLocator:
        return TestFileLocator(
            self.skills, self.projects, self.settings.root, self.settings.test_directories
        )

    @cached_property
    def _loader(self) -> EvalFileLoader:
        return EvalFileLoader(self._locator, self.settings)


def _make_ids_unique(files: dict[Path, ParseResult]) -> tuple[Case, ...]:
    """Return the cases of `files`, prefixing a file's ids with its name where they collide."""
    cases: list[Case] = []
    used_ids: set[tuple[bool, str]] = set()
    for path, result in files.items():
        prefix = ""
        while any((case.trigger_only, prefix + case.id) in used_ids for case in result.cases):
            # The main files of other tools' suites all have one name.
            prefix += f"{path.parent.name if result.sources else path.name.partition('.')[0]}-"
        cases += (replace(case, id=prefix + case.id) for case in result.cases)
        used_ids.update((case.trigger_only, prefix + case.id) for case in result.cases)
    return tuple(cases)


def _collect_input_paths(cases: tuple[Case, ...]) -> set[Path]:
    return {file.origin for case in cases for file in case.files if file.origin}


def _collect_verifier_paths(cases: tuple[Case, ...]) -> set[Path]:
    checks = (*case.checks for case in cases)
    return {file.origin for check in checks for file in check.files if file.origin}


def _is_used_by_skill(skill: Skill, path: Path) -> bool:
    """Return whether `path` is a file of `skill` that its SKILL.md names."""
    return path.is_relative_to(skill.folder) and path.name in skill.body
