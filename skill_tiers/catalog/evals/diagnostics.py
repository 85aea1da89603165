"""The result of parsing an eval file: cases, and diagnostics."""

from enum import Enum, auto
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skill_tiers.core.case import Case
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.skill import Skill


class DiagnosticKind(Enum):
    UNREADABLE = auto()
    INVALID = auto()
    MISSPELLED = auto()
    BAD_FIXTURE = auto()
    DUPLICATE_ID = auto()
    BAD_REGEX = auto()
    CHECKS_NOTHING = auto()
    PLACEHOLDER = auto()
    IGNORED = auto()
    UNKNOWN_SKILL = auto()
    UNSUPPORTED = auto()
    """A part of a case cannot run here, so the case has a check that never passes."""
    UNREAD = auto()
    """A file looks like a suite, but no reader knows its format."""


_NON_BLOCKING_KINDS = frozenset(
    (
        DiagnosticKind.IGNORED,
        DiagnosticKind.UNKNOWN_SKILL,
        DiagnosticKind.UNSUPPORTED,
        DiagnosticKind.UNREAD,
    )
)


class Diagnostic(Struct, frozen=True):
    kind: DiagnosticKind
    problem: Problem
    key: str = ""
    """The key that it is about, spelled as we know it."""
    affects_routing: bool = False
    """A trigger case may be wrong or missing because of it."""
    drops_case: bool = False
    """A case is left out while its file's other cases would run, and could pass without it."""
    names_project_file: bool = False
    """It is about a missing file whose path could be one in a user's project."""

    @property
    def is_blocking(self) -> bool:
        """Whether it stops a paid run."""
        return self.drops_case or self.kind not in _NON_BLOCKING_KINDS

    @property
    def is_error(self) -> bool:
        """Whether it shows a mistake of the author's, and not only a limit of ours."""
        return self.kind not in _NON_BLOCKING_KINDS and self.problem.severity is None


def demote_to_warning(diagnostic: Diagnostic) -> Diagnostic:
    """Return `diagnostic` as a warning, unless it is a note. `is_blocking` stays."""
    problem = diagnostic.problem
    return replace(
        diagnostic, problem=replace(problem, severity=problem.severity or Severity.WARNING)
    )


class ParseResult(Struct):
    """What one eval file holds for one skill."""

    cases: list[Case] = []
    diagnostics: list[Diagnostic] = []
    sources: list[Path] = []
    """The other files and directories that define these cases."""


type ResultsBySkill = dict[Skill | None, dict[Path, ParseResult]]
"""What each file holds for each skill. Cases that belong to no skill are under None."""


def make_unreadable_result(*problems: Problem) -> ParseResult:
    diagnostics = [
        Diagnostic(DiagnosticKind.UNREADABLE, problem, affects_routing=True) for problem in problems
    ]
    return ParseResult(diagnostics=diagnostics)
