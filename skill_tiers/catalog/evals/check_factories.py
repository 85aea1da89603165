"""Create a `Check` from a node of any format, and report its invalid arguments."""

import json
from dataclasses import dataclass
from typing import Any

from skill_tiers.catalog.evals.diagnostics import Diagnostic, DiagnosticKind
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.case import JUDGED, Check
from skill_tiers.core.check_kinds import (
    CHECK_KINDS,
    UNSUPPORTED,
    find_argument_error,
)
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import (
    truncate_line,
)
from skill_tiers.core.regexes import InvalidPatternError, compile_pattern
from skill_tiers.core.source import Location, Source
from skill_tiers.documents import validate_document

ABSENT_ARGUMENTS = {"absent": True}
"""The arguments of a judged check whose sentence names what must not happen."""


def make_check(
    node: EvalNode, kind: str, args: dict[str, Any], text: str = "", min_pass: float | None = None
) -> Check:
    """Return a check of `kind`, and report each of `args` that is invalid for it."""
    problems = validate_document(_ArgumentsDocument(node, args, kind), CHECK_KINDS[kind], kind)
    for problem in problems:
        message = f"{node.name}: {problem.message}"
        node.diagnostics.append(
            Diagnostic(DiagnosticKind.INVALID, Problem(problem.location, message, problem.help))
        )
    if not problems and (error := find_argument_error(kind, args)):
        diagnostic_kind = (
            DiagnosticKind.BAD_REGEX if has_bad_pattern(args) else DiagnosticKind.INVALID
        )
        node.report_diagnostic(diagnostic_kind, f"{node.name}: {error}", "Correct the check.")
    text = text or describe_check(kind, args)
    return Check(kind=kind, text=text, args=args, min_pass=min_pass, location=node.location)


def make_judged_check(
    node: EvalNode, sentence: str, args: dict[str, Any], min_pass: float | None = None
) -> Check:
    """Return an LLM-judged check of `sentence`."""
    if args.get("absent"):
        sentence = f"This does not happen: {sentence}"
    if args not in ({}, ABSENT_ARGUMENTS):
        return make_check(node, JUDGED, args, sentence, min_pass)
    return Check(kind=JUDGED, text=sentence, args=args, min_pass=min_pass, location=node.location)


def make_unsupported_check(node: EvalNode, reason: str) -> Check:
    """Report `reason`, and return the check that keeps the case of `node` from passing."""
    help = "The case's trials are errored. Rewrite that part, or select other cases with --case."
    node.report_diagnostic(DiagnosticKind.UNSUPPORTED, f"a case cannot pass: {reason}", help)
    return Check(kind=UNSUPPORTED, text=reason, args={"reason": reason}, location=node.location)


def has_bad_pattern(args: dict[str, Any]) -> bool:
    try:
        compile_pattern(args.get("pattern", ""), args.get("flags", ""))
    except InvalidPatternError:
        return True
    return False


def describe_check(kind: str, args: dict[str, Any], width: int = 80) -> str:
    """Return text such as `contains: value "total", file "report.md"`."""
    formatted_args = {
        key: truncate_line(json.dumps(value, ensure_ascii=False), width)
        for key, value in args.items()
    }
    if len(formatted_args) == 1 and kind not in ("budget", "tool_count"):
        return f"{kind}: {''.join(formatted_args.values())}"
    return ": ".join(filter(None, [kind, ", ".join(map(" ".join, formatted_args.items()))]))


@dataclass(frozen=True)
class _ArgumentsDocument:
    """A check's arguments as a document whose locations are those of the check."""

    node: EvalNode
    args: dict[str, Any]
    kind: str

    @property
    def source(self) -> Source:
        return self.node.document.source

    @property
    def data(self) -> dict[str, Any]:
        return {self.kind: self.args}

    def locate(self, *keys: str | int) -> Location:
        return self.node.document.locate(*self.node.keys, *keys[1:])

    def locate_key(self, *keys: str | int) -> Location:
        return self.node.document.locate_key(*self.node.keys, *keys[1:])

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        return []
