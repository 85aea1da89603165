"""`Problem`, which a rule yields, and `Finding`, which a report contains."""

from enum import StrEnum

from msgspec import Struct

from skill_tiers.core.source import Location


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    @property
    def weight(self) -> int:
        """A sort key that puts errors first."""
        return list(Severity).index(self)


class Confidence(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Problem(Struct, frozen=True):
    """A defect in the user's files. Unset fields default to the rule's or the subject's."""

    location: Location
    message: str
    help: str = ""
    severity: Severity | None = None
    confidence: Confidence | None = None
    skill: str | None = None
    details: tuple[str, ...] = ()
    """Further lines of evidence, shown under the excerpt."""
    identifiers: tuple[str, ...] = ()
    """Values from the user's files that tell this problem from another with the same source line,
    such as a URL or an archive member. They are hashed into the fingerprint, so no wording."""
    suppression_reason: str = ""
    """Set if the project's configuration accepts this problem."""


class Finding(Struct, frozen=True, kw_only=True):
    """A reported problem, with its rule, a portable path and secrets redacted."""

    tier: str
    rule: str
    severity: Severity
    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    path: str
    """Relative to the project's root where it is under it, with forward slashes."""
    line: int
    message: str
    help: str
    suppressed: bool = False
    reason: str = ""
    """Why it is suppressed."""
    why: str = ""
    """Why the rule matters."""
    confidence: Confidence = Confidence.HIGH
    owasp: str = ""
    column: int = 1
    excerpt: str = ""
    mark: tuple[int, int] = (0, 0)
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    repeats: tuple[int, ...] = ()
    """The other lines of this file with the same finding."""
    identifiers: tuple[str, ...] = ()
    fingerprint: str = ""
    """A hash of `rule`, `path`, `excerpt` and `identifiers`: it survives moves and rewording."""
    new: bool | None = None
    """With --new-since, whether the base commit lacks it. Otherwise null."""

    @property
    def is_active(self) -> bool:
        """Whether it counts towards the outcome: it is neither suppressed nor pre-existing."""
        return not self.suppressed and self.new is not False
