"""Select and validate the cases of a run, and read their files into memory."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from skill_tiers import checks
from skill_tiers.agents import Agent, Task, find_unsupported_features
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.planning.fixtures import (
    build_conversations,
    build_setup_commands,
    list_input_files,
    read_input_files,
)
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.trial import Rubric
from skill_tiers.behavioral.verdicts import build_case_gate_config
from skill_tiers.catalog import Catalog
from skill_tiers.catalog.shipping import Omissions, find_fixture_omissions
from skill_tiers.core.case import JUDGED, Case
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import CaseEntry
from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.core.skill import Skill
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.gateway.serving.hosts import HostAllowlist
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store.manifests import StoredCase


@dataclass(frozen=True)
class PreparedCase:
    rubric: Rubric
    task: Task
    """With no skill installed."""
    stored: StoredCase
    omissions: Omissions
    """What was left out of its fixture directories, by path from the project's root."""

    @property
    def case(self) -> Case:
        return self.rubric.case


def select_task_cases(catalog: Catalog, skills: Sequence[Skill]) -> dict[Skill, list[Case]]:
    """Return the task cases of `skills` that match the filters. There is at least one.

    The errors of all eval files are raised together.
    """
    cases: dict[Skill, Sequence[Case]] = {}
    problems: list[Problem] = []
    for skill in skills:
        try:
            cases[skill] = catalog.tests.get_task_cases(skill, runnable=True)
        except InvalidFileError as error:
            problems += error.problems
    all_cases = [*own for own in cases.values()]
    if problems := problems + checks.validate_python_checks(all_cases):
        raise InvalidFileError(*problems)
    if not all_cases:
        raise UsageError(
            f"there is no behavioral case for {format_list(skill.name for skill in skills)}",
            "Write them in evals/SKILL/evals.json; `skill-tiers init SKILL` starts one.",
        )
    return filter_cases(cases, catalog.settings.behavioral, catalog.settings.root)


def filter_cases(
    cases: Mapping[Skill, Sequence[Case]], settings: BehavioralSettings, root: Path
) -> dict[Skill, list[Case]]:
    """Return the `cases` that match `--case` and `--tag`, without the skills that have none."""
    all_cases = [*own for own in cases.values()]
    matching = set(map(id, _match_cases(all_cases, settings.cases, settings.tags)))
    filtered = {skill: [c for c in own if id(c) in matching] for skill, own in cases.items()}
    filtered = {skill: own for skill, own in filtered.items() if own}
    _validate_unique_names(filtered, root)
    return filtered


def validate_support(runs: Iterable[tuple[Case, Agent, Task]]) -> None:
    """Raise `InvalidFileError` for each of `runs` whose agent lacks a feature that it needs."""
    problems = {
        Problem(
            case.location,
            f"case {case.id} cannot run on {agent.label}: {reason}",
            "Choose another agent, or other cases with --case or --tag.",
        ): None
        for case, agent, task in runs
        for reason in find_unsupported_features(agent, task)
    }
    if problems:
        raise InvalidFileError(*problems)


def prepare_cases(
    catalog: Catalog, skill: Skill, cases: Sequence[Case], config: RunConfig
) -> list[PreparedCase]:
    """Read the files of `cases`, and build the task and rubric of each.

    A fixture directory is copied without the skill, its eval and verifier files, stored results,
    and what `find_fixture_omissions` returns.
    """
    settings = config.settings
    eval_files = map(Path.resolve, {case.location.path for case in cases})
    excluded = {skill.folder, settings.output, *eval_files}
    find_omissions = cache(partial(find_fixture_omissions, catalog))
    prepared, problems = [], list[Problem]()
    interned: dict[FileData, FileData] = {}  # A fixture of many cases is held in memory once.
    for case in cases:
        try:
            inputs = list_input_files(case, settings.behavioral.fixtures)
            directories = (each.origin for each in inputs if each.origin and each.origin.is_dir())
            omitted = {**find_omissions(directory) for directory in directories}
            verifier_files = {*check.files for check in case.checks}
            hidden = {file.origin.resolve() for file in verifier_files if file.origin}
            files = read_input_files(inputs, excluded | hidden | omitted.keys())
            workspace = {path: interned.setdefault(file, file) for path, file in files.items()}
            omissions = {format_path(path, settings.root): why for path, why in omitted.items()}
            prepared.append(_prepare_case(skill, case, workspace, omissions, config))
        except InvalidFileError as error:
            problems += error.problems
    if problems:
        raise InvalidFileError(*problems)
    return prepared


def _match_cases(cases: Sequence[Case], patterns: Sequence[str], tags: Sequence[str]) -> list[Case]:
    """Return the `cases` with one of `patterns` and one of `tags`. Each must match some case."""

    def matches_pattern(case: Case, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in (case.id, case.name))

    for pattern in patterns:
        if not any(matches_pattern(case, pattern) for case in cases):
            ids = format_list(dict.fromkeys(case.id for case in cases))
            raise UsageError(f"--case {pattern} matches no case", f"Their ids are {ids}.")
    known_tags = dict.fromkeys(tag for case in cases for tag in case.tags)
    for tag in tags:
        if tag not in known_tags:
            help_text = f"Their tags: {format_list(known_tags) or 'none'}."
            raise UsageError(f"no case has the tag {tag!r}", help_text)
    matching = [
        case
        for case in cases
        if (not patterns or any(matches_pattern(case, pattern) for pattern in patterns))
        and (not tags or not set(tags).isdisjoint(case.tags))
    ]
    if not matching:
        raise UsageError(f"--case and --tag leave none of the {format_count(len(cases), 'case')}")
    return matching


def _prepare_case(
    skill: Skill, case: Case, workspace: Files, omissions: Omissions, config: RunConfig
) -> PreparedCase:
    settings = config.behavioral
    task = Task(
        conversations=build_conversations(case),
        workspace=workspace,
        setup=build_setup_commands(case, settings.fixtures),
        tools=case.tools,
        command_mocks=case.command_mocks,
        env=case.env,
        hosts=tuple(dict.fromkeys(settings.hosts + case.hosts)),
        params=settings.params | case.params,
        timeout=config.timeout_seconds,
    )
    HostAllowlist(task.hosts)  # Raises for a malformed host.
    rubric = _build_rubric(case, config)
    path, line = format_path(case.location.path, config.settings.root), case.location.line
    stored = StoredCase(
        entry=CaseEntry(case.skill, case.id, len(case.checks), case.should_trigger, path, line),
        gate_config=build_case_gate_config(case, [file.name for file in skill.files]),
        title=case.name or case.id,
        prompt=case.prompt,
        inputs_hash=compute_hash(
            task.conversations,
            workspace,
            task.setup,
            case.tools,
            case.hosts,
            case.params,
            *filter(None, (case.command_mocks, case.env)),
        ),
        rubric_hash=rubric.hash,
    )
    return PreparedCase(rubric, task, stored, omissions)


def _build_rubric(case: Case, config: RunConfig) -> Rubric:
    files = {check.files: read_input_files(check.files) for check in case.checks}
    check_inputs = [
        (each.kind, each.text, each.args, files[each.files], *filter(None, [each.share]))
        for each in case.checks
    ]
    inputs_by_kind: dict[str, list[object]] = {}
    if checks.needs_judge(case) and config.judges:
        params = config.behavioral.judge_params | case.judge_params
        judges = map(config.get_judge_identity, config.judges)
        inputs_by_kind[JUDGED] = [*judges, params, case.expected_output]
    if any(check.kind == "python" for check in case.checks):
        inputs_by_kind["python"] = list(map(read_bytes, config.settings.plugins))
    return Rubric(
        case=case,
        verifier_files=files,
        hash=compute_hash(*check_inputs, *[*inputs for inputs in inputs_by_kind.values()]),
        check_hashes=tuple(
            compute_hash(inputs, inputs_by_kind.get(check.kind))
            for check, inputs in zip(case.checks, check_inputs, strict=True)
        ),
    )


def _validate_unique_names(skills: Collection[Skill], root: Path) -> None:
    """Raise `UsageError` if two of `skills` have one name, by which results are stored."""
    name, skill_count = Counter(skill.name for skill in skills).most_common(1)[0]
    if skill_count > 1:
        paths = (format_path(skill.folder, root) for skill in skills if skill.name == name)
        raise UsageError(
            f"{format_list(paths)} are all named {name!r}, so their results would mix",
            "Name one as a PATH, or leave the others out with --exclude.",
        )
