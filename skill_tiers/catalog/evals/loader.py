"""Parse each eval file once, and group the results by skill."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from skill_tiers.catalog.evals.context import EvalFileContext
from skill_tiers.catalog.evals.diagnostics import (
    Diagnostic,
    DiagnosticKind,
    ParseResult,
    ResultsBySkill,
    demote_to_warning,
    make_unreadable_result,
)
from skill_tiers.catalog.evals.locator import TestFileLocator
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.settings import Settings
lazy from skill_tiers.catalog.evals.parsing import parse_files


@dataclass
class EvalFileLoader:
    locator: TestFileLocator
    settings: Settings
    _by_skill: dict[Skill, dict[Path, ParseResult]] = field(default_factory=dict)
    _by_test_root: dict[Path, ResultsBySkill] = field(default_factory=dict)

    def load_results(self, skill: Skill) -> dict[Path, ParseResult]:
        """Return what each eval file holds for `skill`."""
        if skill not in self._by_skill:
            self._by_skill[skill] = self._load_skill_files(skill)
        return self._by_skill[skill]

    def list_orphan_diagnostics(self) -> list[Diagnostic]:
        """Return the diagnostics of the shared eval files that concern no skill."""
        locator = self.locator
        test_roots = dict.fromkeys([*locator.list_test_roots(skill) for skill in locator.skills])
        shared_results = (
            self._load_shared_files(test_root)
            for test_root in test_roots
            if test_root not in locator.by_directory
        )
        files = (file for results in shared_results for file in results.get(None, {}).values())
        return [demote_to_warning(each) for file in files for each in file.diagnostics]

    def _load_skill_files(self, skill: Skill) -> dict[Path, ParseResult]:
        locator = self.locator
        own = [
            *locator.list_data_files(directory)
            for directory in locator.list_named_directories(skill)
        ]
        context = EvalFileContext(
            locator, self.settings, skill.folder, default=skill, is_shared=False
        )
        paths = [*dict.fromkeys([*own, *locator.list_data_files_beside(skill)])]
        directories = (skill.folder, *locator.list_named_directories(skill))
        found = parse_files(paths, directories, context)[skill] if paths else {}
        for test_root in locator.list_test_roots(skill):
            found |= self._load_shared_files(test_root).get(skill, {})
        for directory in locator.list_test_directories(skill):
            if cause := locator.unlistable.get(directory):
                message = f"the test directory cannot be listed: {cause}"
                found[directory] = make_unreadable_result(
                    Problem(Location(directory), message, "Make it readable.")
                )
        return _deduplicate_files(found)

    def _load_shared_files(self, test_root: Path) -> ResultsBySkill:
        """Parse the files in the test trees that the skills under `test_root` share."""
        if test_root not in self._by_test_root:
            locator = self.locator
            evals = locator.list_evals_directories(test_root)
            files = locator.list_shared_files(test_root)
            orphan_files = {
                directory: locator.list_data_files(directory, depth=1)
                for each in (evals if test_root not in locator.by_directory else ())
                for directory in locator.list_orphan_directories(each)
            }
            files_to_skip = {*each for each in orphan_files.values()}
            files = [path for path in files if path not in files_to_skip]
            descendants = locator.by_ancestor.get(test_root, [])
            owner = locator.by_directory.get(test_root) or (
                descendants[0] if len(descendants) == 1 else None
            )
            context = EvalFileContext(locator, self.settings, test_root, owner)
            trees = locator.list_test_trees(test_root)
            results = (
                parse_files(files, trees, context, descendants) if files else defaultdict(dict)
            )
            self._by_test_root[test_root] = results
            for directory, paths in orphan_files.items():
                self._add_orphan_directory(directory, paths, test_root, results)
        return self._by_test_root[test_root]

    def _add_orphan_directory(
        self, directory: Path, paths: list[Path], test_root: Path, results: ResultsBySkill
    ) -> None:
        """Add the `paths` in a `directory` that is named after no skill to `results`.

        If they do not name a skill themselves, a diagnostic says that they never run.
        """
        context = EvalFileContext(self.locator, self.settings, test_root)
        found = parse_files(paths, [directory], context) if paths else {}
        is_explained = any(
            result.sources or result.diagnostics[0].kind is DiagnosticKind.UNREAD
            for result in found.get(None, {}).values()
            if result.diagnostics
        )
        if any(found) or is_explained:
            for skill, files in found.items():
                results[skill] |= files
        elif found or any(self.locator.iter_scripts(directory)):
            message = f"these tests never run: there is no skill named {directory.name!r}"
            help = (
                format_suggestion(directory.name, self.locator.by_name)
                or "Rename or remove the directory."
            )
            problem = Problem(Location(directory), message, help)
            results[None][directory] = ParseResult(
                diagnostics=[Diagnostic(DiagnosticKind.UNKNOWN_SKILL, problem)]
            )


def _deduplicate_files(found: dict[Path, ParseResult]) -> dict[Path, ParseResult]:
    """Return `found` without the paths that reach an earlier file through a symlink."""
    if len({path.name for path in found}) == len(found) and not any(map(os.path.islink, found)):
        return found
    first_paths = {os.path.realpath(path): path for path in reversed(found)}
    return {path: found[path] for path in found if path in first_paths.values()}
