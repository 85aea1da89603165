"""Parse a whole eval file, and assign each case and diagnostic to its skill."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from skill_tiers.catalog.evals import grammar, labels
from skill_tiers.catalog.evals.cases import CaseBuilder, FileHeader
from skill_tiers.catalog.evals.context import (
    EvalFileContext,
    derive_skill_names,
    has_name,
    strip_namespace,
)
from skill_tiers.catalog.evals.detection import has_eval_file_name
from skill_tiers.catalog.evals.diagnostics import (
    Diagnostic,
    DiagnosticKind,
    ParseResult,
    demote_to_warning,
)
from skill_tiers.catalog.evals.keys import DESCRIPTIVE_KEYS
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.catalog.evals.rows import CaseRow, find_rows
from skill_tiers.catalog.evals.structure import has_header
from skill_tiers.core.case import Case
from skill_tiers.core.document import Document
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.core.skill import Skill

_MIN_IMAGINED_FILE_COUNT = 3
_MIN_DIALECT_KEY_COUNT = 3
"""With this many keys that we ignore, a file is written for another harness."""


def read_eval_file(document: Document, context: EvalFileContext) -> dict[Skill | None, ParseResult]:
    """Return what `document` holds for each skill. What belongs to none is under None."""
    return _FileReader(document, context).read_cases()


class _FileReader:
    def __init__(self, document: Document, context: EvalFileContext) -> None:
        self.context = context
        self.root = EvalNode(document, (), document.data, [])
        fields = (
            self.root.parse_struct(grammar.FileSchema)
            if has_header(document.data)
            else grammar.FileSchema()
        )
        self.header = FileHeader(self.root, fields, context)
        self.declared_name = strip_namespace(fields.skill_name or fields.skill)
        self.owner = context.resolve_skill(
            self.declared_name, *derive_skill_names(document.source.path)
        )
        self.owner = self.owner or context.default
        self.rows = find_rows(self.root, context)
        self.used_ids = {row.written_id for row in self.rows}
        self.first_with_id: dict[tuple[Skill, bool, str], EvalNode] = {}
        self.results: dict[Skill | None, ParseResult] = defaultdict(ParseResult)

    def read_cases(self) -> dict[Skill | None, ParseResult]:
        if self.owner and self.declared_name:
            key = "skill_name" if self.header.fields.skill_name else "skill"
            _validate_skill_name(self.root[key], self.owner)
        orphans = []
        for row_number, row in enumerate(self.rows, 1):
            id = row.written_id or self._assign_default_id(row, row_number)
            owners = self._list_named_skills(row) or [self.owner]
            if not all(self._read_row(row, id, owner) for owner in owners):
                orphans.append((row, id))
        skills = [skill for skill in self.results if skill]
        if orphans and not skills:
            skills = self._list_sibling_skills()
        for row, id in orphans:
            # In a routing list, a prompt for no skill is a near-miss of each skill in the list.
            if skills and labels.get_expected_skills(row.node.value, row.routing_key) == ():
                for skill in skills:
                    self._read_row(row, id, skill)
            else:
                self._report_orphan_row(row)
        for owner in list(self.results) or [self.owner]:
            result = self.results[owner]
            diagnostics = [
                *_rank_by_evidence([*self.root.diagnostics, *result.diagnostics], result.cases)
            ]
            result.diagnostics = _deduplicate_diagnostics(diagnostics, result.cases)
        self._fold_unknown_format()
        return dict(self.results)

    def _fold_unknown_format(self) -> None:
        """Replace the errors with one warning if nothing shows that the file is in our grammar.

        The evidence would be its name, or one readable case.
        """
        path, results = self.root.document.source.path, self.results.values()
        errors = [
            each.problem for result in results for each in result.diagnostics if each.is_error
        ]
        if len(self.rows) < 2 or has_eval_file_name(path) or not errors:
            return
        if not any(result.cases for result in results):
            message = f"no case is read from {path.name}: {errors[0].message}"
            problem = replace(errors[0], message=message)
            for result in results:
                result.diagnostics = [Diagnostic(DiagnosticKind.UNREAD, problem)]

    def _list_named_skills(self, row: CaseRow) -> list[Skill | None]:
        """Return the skills in the `skills` of a case whose file has no owner. It tests each."""
        names = [] if self.owner else labels.parse_skill_names(row.node.value.get("skills"))
        return [*dict.fromkeys(filter(None, map(self.context.resolve_skill, names)))]

    def _list_sibling_skills(self) -> list[Skill]:
        """Return the skills after which this file's siblings with its suffix are named."""
        path = self.root.document.source.path
        siblings = (
            p
            for p in self.context.eval_files
            if p.parent == path.parent and p.suffix == path.suffix
        )
        skills = (self.context.resolve_skill(*derive_skill_names(each)) for each in siblings)
        return [*dict.fromkeys(filter(None, skills))]

    def _assign_default_id(self, row: CaseRow, row_number: int) -> str:
        name = row.node.value.get("name") or row.node.value.get("eval_name")
        default = name if name and isinstance(name, str) else str(row_number)
        while default in self.used_ids:
            default += f"-{row_number}"
        self.used_ids.add(default)
        return default

    def _read_row(self, row: CaseRow, id: str, default: Skill | None) -> bool:
        """Add the case of `row` to its skill. Return False if nothing identifies that skill."""
        node = EvalNode(row.node.document, row.node.keys, row.node.value, [])
        entry = node.parse_struct(grammar.CaseSchema)
        label = labels.read_label(node, entry, row.routing_key, row.list_label)
        skill = self.context.resolve_skill(entry.skill) or default
        skill = skill or self.context.resolve_skill(*label.names, *self._list_invoked_skills(entry))
        if skill is None:
            return False
        if entry.skill:
            _validate_skill_name(node["skill"], skill)
        case = CaseBuilder(node, entry, label, self.header, skill).build_case(id)
        if case:
            self._validate_case(case, node, skill)
            self.results[skill].cases.append(case)
        self.results[skill].diagnostics += (
            _adjust_for_case(each, case, label) for each in node.diagnostics
        )
        return True

    def _list_invoked_skills(self, entry: grammar.CaseSchema) -> list[str]:
        scorers = entry.scorers or self.header.fields.scorers or ()
        return [str(each.args.get("skill")) for each in scorers if each.name == "skill_invoked"]

    def _validate_case(self, case: Case, node: EvalNode, skill: Skill) -> None:
        first = self.first_with_id.setdefault((skill, case.trigger_only, case.id), node)
        if first is not node:
            message = f"the id {case.id!r} is already used on line {first['id'].location.line}"
            node["id"].report_diagnostic(
                DiagnosticKind.DUPLICATE_ID, message, "Give each case its own id."
            )
        if case.expected_skill and not self.context.has_skill(case.expected_skill):
            message = f"a case expects the skill {case.expected_skill!r}, which is not here"
            help = (
                format_suggestion(case.expected_skill, [skill.name]) or "It counts as a near-miss."
            )
            node["expected_skill"].report_diagnostic(DiagnosticKind.UNKNOWN_SKILL, message, help)
        has_error = any(
            each.kind in (DiagnosticKind.INVALID, DiagnosticKind.MISSPELLED)
            for each in node.diagnostics
        )
        if not case.checks and not case.trigger_only and not has_error:
            help = "Add 'expectations' or 'expected_output'; or 'should_trigger', to test routing."
            if case.extra:
                help += f" These keys are ignored: {format_list(map(repr, case.extra))}."
            node.report_diagnostic(
                DiagnosticKind.CHECKS_NOTHING, f"case {case.id!r} checks nothing", help
            )

    def _report_orphan_row(self, row: CaseRow) -> None:
        expected_skills = labels.get_expected_skills(row.node.value, row.routing_key) or ()
        if name := row.node.value.get("skill") or self.declared_name or ", ".join(expected_skills):
            message = f"there is no skill named {name!r}, so its cases never run"
            help = "Correct the name, or remove them."
        else:
            message = "nothing says which skill this file tests, so its cases never run"
            help = "Add 'skill_name', or move the file to evals/SKILL/."
        problem = Problem(row.node.location, message, help)
        self.results[None].diagnostics.append(Diagnostic(DiagnosticKind.UNKNOWN_SKILL, problem))


def _validate_skill_name(node: EvalNode, skill: Skill) -> None:
    if not has_name(skill, node.value):
        message = f"what is marked for {node.value!r} is read as a test of {skill.name!r}"
        node.report_diagnostic(
            DiagnosticKind.UNKNOWN_SKILL, message, "Correct the name, or move it to that skill."
        )


def _adjust_for_case(
    diagnostic: Diagnostic, case: Case | None, label: labels.RoutingLabel
) -> Diagnostic:
    """Return `diagnostic` with the severity and routing effect that it has in `case`."""
    if diagnostic.kind is DiagnosticKind.IGNORED and case and case.trigger_only:
        # No agent runs a trigger case, so nothing else in it could have been checked.
        return replace(
            diagnostic, problem=replace(diagnostic.problem, severity=Severity.NOTE, help="")
        )
    about_prompt = case is None or diagnostic.key in grammar.PROMPT_KEYS
    affects_routing = diagnostic.key in labels.LABEL_KEYS or (label.is_given and about_prompt)
    return replace(diagnostic, affects_routing=affects_routing)


def _rank_by_evidence(diagnostics: list[Diagnostic], cases: list[Case]) -> Iterator[Diagnostic]:
    """Yield `diagnostics`, with a lower severity for those that the whole file explains."""
    ignored_keys = {
        each.key
        for each in diagnostics
        if each.problem.message == f"the key {each.key!r} is ignored"
    }
    missing = {each.problem.message for each in diagnostics if each.names_project_file}
    has_fixture = any(
        file.origin and case.location.path.parent in file.origin.parents
        for case in cases
        for file in case.files
    )
    # With several such paths and none that exists, `files` describes an imagined project.
    describes_project = len(missing) >= _MIN_IMAGINED_FILE_COUNT and not has_fixture
    is_dialect = len(ignored_keys - DESCRIPTIVE_KEYS) >= _MIN_DIALECT_KEY_COUNT
    for each in diagnostics:
        if each.kind is DiagnosticKind.INVALID and each.key in ignored_keys:
            yield replace(demote_to_warning(each), kind=DiagnosticKind.IGNORED)
        elif each.kind is DiagnosticKind.UNREAD and cases:
            yield replace(each, drops_case=True)
        elif (describes_project and each.problem.message in missing) or _is_foreign_fixture(each):
            yield demote_to_warning(each)
        elif is_dialect and each.is_error and not each.affects_routing:
            yield demote_to_warning(each)  # Its own harness may accept what our grammar does not.
        else:
            yield each


def _is_foreign_fixture(diagnostic: Diagnostic) -> bool:
    """Return whether `diagnostic` is about a key of `fixture` that resembles none of ours."""
    message, is_misspelled = diagnostic.problem.message, "Did you mean" in diagnostic.problem.help
    return message.startswith("unknown key") and message.endswith(".fixture") and not is_misspelled


def _deduplicate_diagnostics(diagnostics: list[Diagnostic], cases: list[Case]) -> list[Diagnostic]:
    """Return `diagnostics` without duplicates.

    In a file of trigger cases, a case that checks nothing has lost its label, which affects
    routing.
    """
    for_routing = any(case.trigger_only for case in cases) and not any(c.checks for c in cases)
    unique: dict[object, Diagnostic] = {}
    for diagnostic in diagnostics:
        if for_routing and diagnostic.kind is DiagnosticKind.CHECKS_NOTHING:
            diagnostic = replace(diagnostic, affects_routing=True)
        identity = diagnostic.problem if diagnostic.is_blocking else diagnostic.problem.message
        if identity not in unique or (
            unique[identity].problem.severity and not diagnostic.problem.severity
        ):
            unique[identity] = diagnostic  # A warning replaces a note with the same message.
    return list(unique.values())
