"""What a format's reader works with: the suite's files, and the cases that it has added."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from skill_tiers.catalog.evals.context import EvalFileContext, derive_skill_names
from skill_tiers.catalog.evals.diagnostics import (
    Diagnostic,
    DiagnosticKind,
    ParseResult,
    demote_to_warning,
)
from skill_tiers.catalog.evals.fixtures import (
    FixtureErrorCache,
    FixtureResolver,
    resolve_existing_path,
)
from skill_tiers.catalog.evals.formats.draft import CaseDraft
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.catalog.evals.syntax import parse_source
from skill_tiers.core.case import Case
from skill_tiers.core.findings import Problem
from skill_tiers.core.skill import Skill
from skill_tiers.documents import read_source

SCENARIOS_KEY = re.compile(r"^scenarios:", re.MULTILINE)
"""Matches the text of a file that `Suite.add_scenarios` can read."""

_HYPHENATED_WORD = re.compile(r"[a-z\d]++(?:-[a-z\d]++)++")


class _NoSkillError(Exception):
    """Nothing identifies the skill of a case."""


@dataclass
class Suite:
    root: EvalNode
    """The main file. For Markdown, its frontmatter."""
    context: EvalFileContext
    sources: list[Path] = field(default_factory=list)
    """The other files and directories that define the cases. No agent is given these."""
    _cases: dict[Skill, dict[str, Case]] = field(default_factory=lambda: defaultdict(dict))
    _orphan_diagnostics: list[Diagnostic] = field(default_factory=list)
    _error_cache: FixtureErrorCache = field(default_factory=dict)

    def __post_init__(self) -> None:
        _report_dropped_text(self.root)

    @property
    def path(self) -> Path:
        return self.root.document.source.path

    def read_text(self, path: Path) -> str:
        """Return the text of another file of the suite."""
        self._add_source(path)
        return read_source(path).text

    def open_file(self, path: Path) -> EvalNode:
        """Parse another file of the suite. Raises `InvalidFileError` if it is broken."""
        self._add_source(path)
        return self._parse_file(path)

    def open_listed_files(self, patterns: EvalNode, *bases: Path) -> list[EvalNode]:
        """Parse the files that `patterns` match, each from the first of `bases` with a match."""
        paths: dict[Path, None] = {}
        for item in patterns:
            pattern = item.get_text()
            searched = bases if Path(pattern).parts and not Path(pattern).anchor else ()
            matches = (sorted(filter(Path.is_file, base.glob(pattern))) for base in searched)
            if not (found := next(filter(None, matches), [])):
                message = f"no file matches {pattern!r}, so its cases never run"
                item.report_diagnostic(DiagnosticKind.UNREAD, message, "Correct the path.")
            paths |= dict.fromkeys(found)
        for path in paths:  # If one is broken, the rest are still parts of this suite.
            self._add_source(path)
        return list(map(self._parse_file, paths))

    @contextmanager
    def catch_case_errors(self, node: EvalNode) -> Iterator[None]:
        """Report why the case at `node` cannot be added, and go on with the next one."""
        try:
            yield
        except UnsupportedValueError as error:
            message = f"a case is not read: {error.reason}"
            error.node.report_diagnostic(DiagnosticKind.UNREAD, message)
        except _NoSkillError:
            message = "nothing says which skill this case tests, so it never runs"
            help = "Start its name with the skill's, or move it to evals/SKILL/."
            problem = Problem(node.location, message, help)
            self._orphan_diagnostics.append(Diagnostic(DiagnosticKind.UNKNOWN_SKILL, problem))

    @contextmanager
    def add_case(
        self,
        node: EvalNode,
        id: str,
        turns: Sequence[str],
        skill_names: Iterable[str] = (),
        description: str = "",
    ) -> Iterator[CaseDraft]:
        """Yield the draft of a case with the user's `turns`, and then add it to its skill.

        Call it inside `catch_case_errors`. If neither `skill_names` nor the file's location
        identifies the skill, a name in `id`, `turns` or `description` does.
        """
        if not turns or not all(map(str.strip, turns)):
            raise UnsupportedValueError(node, f"{node.name} has no prompt")
        skill = self._resolve_skill(list(skill_names), id, "\n".join([*turns, description]))
        cases = self._cases[skill]
        id = id or str(len(cases) + 1)
        while id in cases:
            id += f"-{len(cases) + 1}"
        case = Case(
            skill=skill.name,
            id=id,
            conversations=(tuple(turns),),
            location=node.location,
            lists_files=False,
        )
        resolver = FixtureResolver(skill, self.path.parent, self.context, "", self._error_cache)
        draft = CaseDraft(node, case, resolver)
        with draft.catch_unsupported():
            yield draft
        cases[id] = draft.build_case()

    def add_scenarios(self, read_scenario: Callable[[CaseDraft, EvalNode], None]) -> None:
        """Add a case for each `{name, prompt}` in `scenarios`. `read_scenario` adds the rest."""
        for scenario in self.root["scenarios"]:
            with self.catch_case_errors(scenario):
                name, prompt = scenario["name"].get_text(), scenario["prompt"].get_text()
                with self.add_case(scenario, name, [prompt]) as draft:
                    read_scenario(draft, scenario)

    def build_results(self) -> dict[Skill | None, ParseResult]:
        """Return the cases by skill. A suite's diagnostics are warnings: its tool may accept it."""
        unique = {each.problem.message: each for each in reversed(self.root.diagnostics)}
        diagnostics = [
            replace(
                demote_to_warning(each),
                drops_case=each.kind is DiagnosticKind.UNREAD and bool(self._cases),
            )
            for each in reversed(unique.values())
        ]
        results: dict[Skill | None, ParseResult] = {
            skill: ParseResult(list(cases.values()), diagnostics, self.sources)
            for skill, cases in self._cases.items()
        }
        is_explained = any(each.kind is not DiagnosticKind.IGNORED for each in diagnostics)
        if not (results or is_explained or self._orphan_diagnostics):
            problem = Problem(self.root.location, f"no case is read from {self.path.name}")
            diagnostics.append(Diagnostic(DiagnosticKind.UNREAD, problem))
        if self._orphan_diagnostics:
            results[None] = ParseResult([], self._orphan_diagnostics[:1], self.sources)
        return results or {self.context.default: ParseResult([], diagnostics, self.sources)}

    def _parse_file(self, path: Path) -> EvalNode:
        document = parse_source(read_source(path))
        node = EvalNode(document, (), document.data, self.root.diagnostics)
        _report_dropped_text(node)
        return node

    def _add_source(self, path: Path) -> None:
        """Record that `path` is a part of this suite, and no eval file of its own."""
        real_path = resolve_existing_path(path.parent, path.name)
        if not real_path or not real_path.is_relative_to(self.context.project):
            raise UnsupportedValueError(self.root, f"{path.name} is not a file in the project")
        self.sources.append(path)
        self.context.real_eval_paths.add(real_path)

    def _resolve_skill(self, names: list[str], id: str, text: str) -> Skill:
        context, directory_name = self.context, self.path.parent.name
        descendants = context.locator.by_ancestor.get(context.test_root, [])
        skill = (
            context.resolve_skill(*names, *derive_skill_names(self.path))
            or context.default
            or context.resolve_skill(*_list_name_parts(directory_name), *_list_name_parts(id))
            or (descendants[0] if len(descendants) == 1 and not names else None)
        )
        if not skill:
            mentions = Counter(_HYPHENATED_WORD.findall(text.lower())).most_common()
            mentioned = (name for name, _ in mentions if context.has_skill(name))
            skill = context.resolve_skill(*mentioned, context.test_root.name)
        if not skill:
            raise _NoSkillError
        return skill


def _report_dropped_text(root: EvalNode) -> None:
    """Report the repeated keys and cut values in the file of `root`.

    The suite's own tool may drop the same text, so these do not stop a run.
    """
    scratch = EvalNode(root.document, (), root.value, [])
    scratch.report_duplicate_keys()
    scratch.report_yaml_pitfalls()
    root.diagnostics += (replace(each, kind=DiagnosticKind.IGNORED) for each in scratch.diagnostics)


def _list_name_parts(name: str) -> list[str]:
    """Return each run of the hyphenated words in `name`: the earliest first, then the longest."""
    words = re.split(r"[-_ ]", name.lower())[:12]
    return [
        "-".join(words[start:end])
        for start in range(len(words))
        for end in range(len(words), start, -1)
    ]
