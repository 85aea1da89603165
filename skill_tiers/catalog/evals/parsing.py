"""Give each candidate file to the reader of its format, and name the suites that have none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from skill_tiers.catalog.evals import detection
from skill_tiers.catalog.evals.context import EvalFileContext, derive_skill_names
from skill_tiers.catalog.evals.diagnostics import (
    Diagnostic,
    DiagnosticKind,
    ParseResult,
    ResultsBySkill,
    make_unreadable_result,
)
from skill_tiers.catalog.evals.formats import SUITE_FORMATS, SuiteFormat
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.layouts import CASE_DIRECTORIES
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.catalog.evals.reader import read_eval_file
from skill_tiers.catalog.evals.syntax import parse_source
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_count
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location, Source

MAX_UNREAD_WARNING_COUNT = 3
"""For one skill in one place. The last warning counts the remaining files."""


def parse_files(
    paths: list[Path],
    directories: Sequence[Path],
    context: EvalFileContext,
    candidate_owners: Sequence[Skill] = (),
) -> ResultsBySkill:
    """Parse the eval files among `paths`, which were found under `directories`.

    A broken file that names no skill is reported for each of `candidate_owners`.
    """
    return _FileSetParser(context, set(directories), candidate_owners).parse_paths(paths)


@dataclass
class _FileSetParser:
    context: EvalFileContext
    directories: set[Path]
    candidate_owners: Sequence[Skill]
    results: ResultsBySkill = field(default_factory=lambda: defaultdict(dict))

    def parse_paths(self, paths: list[Path]) -> ResultsBySkill:
        context, suites, others = self.context, [], []
        for path in paths:
            with self._catch_unreadable(path):
                if not (source := detection.read_eval_source(path, _find_suite_format)):
                    continue
                if suite_format := _find_suite_format(source):
                    suites.append((source, suite_format))
                    context.real_eval_paths.add(path.resolve())
                else:
                    others.append(source)
        # Suites come first, since they say which of the other files are their parts.
        parts = {*self._read_suite(source, suite_format) for source, suite_format in suites}
        documents, unread = {}, []
        for source in (each for each in others if each.path not in parts):
            with self._catch_unreadable(source.path):
                if document := detection.open_eval_file(
                    source, is_nested=self._is_nested(source.path)
                ):
                    documents[source.path] = document
                elif detection.looks_like_suite(source):
                    unread.append(source.path)
        context.eval_files += documents
        context.real_eval_paths.update(map(Path.resolve, documents))
        for path, document in documents.items():
            self._add_results(path, read_eval_file(document, context))
        self._report_unread(unread)
        # The order of the files decides which ids get a prefix: our own files keep theirs.
        for skill, files in self.results.items() if suites else ():
            self.results[skill] = dict(sorted(files.items(), key=lambda f: f[0] not in documents))
        return self.results

    def _read_suite(self, source: Source, suite_format: SuiteFormat) -> list[Path]:
        """Add the cases of the suite in `source`, and return the paths of its parts."""
        parts: list[Path] = []
        with self._catch_unreadable(source.path):
            document = parse_source(source)
            suite = Suite(EvalNode(document, (), document.data, []), self.context, parts)
            with suite.catch_case_errors(suite.root):
                suite_format.read_suite(suite)
            self._add_results(source.path, suite.build_results())
        return parts

    def _add_results(self, path: Path, results: dict[Skill | None, ParseResult]) -> None:
        for skill, result in results.items():
            self.results[skill][path] = result

    def _is_nested(self, path: Path) -> bool:
        parents = path.parents[: 2 if path.parent.name in CASE_DIRECTORIES else 1]
        return self.directories.isdisjoint(parents)

    def _find_owner(self, path: Path) -> Skill | None:
        return self.context.resolve_skill(*derive_skill_names(path)) or self.context.default

    @contextmanager
    def _catch_unreadable(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InvalidFileError as error:
            owner = self._find_owner(path)
            is_for_all = not owner and self.candidate_owners and not self._is_nested(path)
            for skill in self.candidate_owners if is_for_all else [owner]:
                self.results[skill][path] = make_unreadable_result(*error.problems)

    def _report_unread(self, paths: list[Path]) -> None:
        paths_by_owner = defaultdict(list)
        for path in paths:
            owner = self._find_owner(path)
            if not (owner and path.parent == owner.folder and path.name in owner.body):
                paths_by_owner[owner].append(path)
        help = "Convert it to evals.json, or register a reader in the group skill_tiers.suite."
        for owner, own_paths in paths_by_owner.items():
            for index, path in enumerate(own_paths):
                self.results[owner][path] = result = ParseResult()
                if index >= MAX_UNREAD_WARNING_COUNT:
                    continue
                message = f"{path.name} looks like a test suite, but its format is not read"
                if index == MAX_UNREAD_WARNING_COUNT - 1 and (rest := len(own_paths) - index - 1):
                    message += f"; the same holds for {format_count(rest, 'more file')}"
                problem = Problem(Location(path), message, help)
                result.diagnostics.append(Diagnostic(DiagnosticKind.UNREAD, problem))


def _find_suite_format(source: Source) -> SuiteFormat | None:
    formats = _load_suite_formats(tuple(SUITE_FORMATS.list_names()))
    return next((each for each in formats if each.matches_file(source.path, source.text)), None)


@cache
def _load_suite_formats(names: tuple[str, ...]) -> list[SuiteFormat]:
    return [SUITE_FORMATS[name] for name in names]
