"""Find the tests that a change deleted or made easier to pass, in the skills that it kept."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.base_revision import BaseRevision
from skill_tiers.core.case import Case
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.results.changes import WeakenedCheck
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import sanitize_report_text


def find_weakened_tests(catalog: Catalog, base: BaseRevision) -> list[WeakenedCheck]:
    """Return each deleted test file, case and check, and each relaxed threshold or label."""
    named, comparer = set(catalog.named), _TestComparer(catalog, base)
    rows = (
        *comparer.compare_tests(old, new) for old, new in base.successors.items() if new in named
    )
    return list(dict.fromkeys(rows))


@dataclass
class _TestComparer:
    catalog: Catalog
    base: BaseRevision

    def compare_tests(self, old_skill: Skill, skill: Skill) -> Iterator[WeakenedCheck]:
        old_tests, tests = self.base.catalog.tests, self.catalog.tests
        old_files = (*old_tests.list_eval_files(old_skill), *old_tests.list_scripts(old_skill))
        files = {*tests.list_eval_files(skill), *tests.list_scripts(skill)}
        pairs = _pair_cases(old_tests.get_cases(old_skill), tests.get_cases(skill))
        for old_file in old_files:
            path = self._get_current_path(old_file)
            own_pairs = [(old, new) for old, new in pairs if old.location.path == old_file]
            lost_cases = [old for old, new in own_pairs if not new]
            if path not in files and len(lost_cases) == len(own_pairs):
                action = "is no longer read" if os.path.lexists(path) else "deleted"
                count = f", with {format_count(len(lost_cases), 'case')}" if lost_cases else ""
                yield self._build_row(path, f"test file of {skill.name} {action}{count}")
                continue
            for old, new in own_pairs:
                if not new:
                    yield self._build_row(path, f"{_format_case(old, skill)} deleted")
                    continue
                for change in _compare_cases(old, new):
                    message = f"{_format_case(new, skill)}: {change}"
                    yield self._build_row(new.location.path, message, new.location.line)

    def _get_current_path(self, base_path: Path) -> Path:
        path = self.base.to_working_path(base_path)
        return self.base.renamed_paths.get(path, path)

    def _build_row(self, path: Path, message: str, line: int = 1) -> WeakenedCheck:
        relative_path = format_path(path, self.catalog.settings.root)
        return WeakenedCheck(relative_path, sanitize_report_text(message), line)


def _pair_cases(
    old_cases: tuple[Case, ...], cases: tuple[Case, ...]
) -> list[tuple[Case, Case | None]]:
    """Pair each old case with the current one of its prompt or, for a task, else of its id."""
    by_prompt: dict[tuple[bool, str], list[Case]] = {}
    for case in reversed(cases):
        by_prompt.setdefault((case.trigger_only, case.prompt), []).append(case)
    groups = (by_prompt.get((old.trigger_only, old.prompt)) for old in old_cases)
    matches = [group.pop() if group else None for group in groups]
    unmatched = (*group for group in by_prompt.values())
    tasks_by_id = {case.id: case for case in unmatched if not case.trigger_only}
    return [
        (old, new or (None if old.trigger_only else tasks_by_id.pop(old.id, None)))
        for old, new in zip(old_cases, matches, strict=True)
    ]


def _compare_cases(old: Case, new: Case) -> Iterator[str]:
    """Yield each way in which `new` is easier to pass than `old`."""
    if old.should_trigger is not None and old.should_trigger != new.should_trigger:
        yield "trigger label removed" if new.should_trigger is None else "trigger label reversed"
    if old.lexical and not new.lexical:
        yield "marked lexical: false"
    checks = {check.text: check for check in new.checks}
    thresholds = [("min_pass", old.min_pass, new.min_pass)]
    thresholds.append(("the file's min_pass", old.skill_min_pass, new.skill_min_pass))
    for check in old.checks:
        text = truncate_line(check.text)
        if check.text in checks:
            thresholds.append(
                (f'min_pass of "{text}"', check.min_pass, checks[check.text].min_pass)
            )
        else:
            action = "removed" if len(new.checks) < len(old.checks) else "replaced"
            yield f'check "{text}" {action}'
    for name, before, after in thresholds:
        if before is not None and after is None:
            yield f"{name} of {before} removed"
        elif after is not None and after < (1 if before is None else before):
            yield f"{name} lowered to {after}" + ("" if before is None else f" from {before}")


def _format_case(case: Case, skill: Skill) -> str:
    label = "trigger case" if case.trigger_only else f"case {case.id}"
    return f'{label} of {skill.name} ("{truncate_line(case.prompt, 60)}")'
