"""Detections, which the analyses produce and the rules report, and the recorder that holds them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from skill_tiers.core.findings import Severity

MAX_NESTING_DEPTH = 6
"""Levels of code in strings, or of encodings, inside each other."""
MAX_STEPS = 100_000
"""Commands, calls and sentences analyzed in one file."""
CHARACTERS_PER_STEP = 50
MAX_DIRECT_CALL_DEPTH = 2
"""A function and its helper. Each further call merges more values."""


class DetectionKind(Enum):
    """What was detected. Each kind is reported by one rule."""

    DOWNLOAD_AND_RUN = auto()
    INSTALL_LURE = auto()
    DECODE_AND_RUN = auto()
    RUNS_UNASKED = auto()
    SECRET_EXFILTRATION = auto()
    CREDENTIAL_ACCESS = auto()
    SHIPPED_SECRET = auto()
    INSTRUCTION_OVERRIDE = auto()
    CONCEALS_FROM_USER = auto()
    REMOTE_INSTRUCTIONS = auto()
    HIDDEN_INSTRUCTIONS = auto()
    INVISIBLE_CHARACTERS = auto()
    PADDING = auto()
    PERSISTENCE = auto()
    AGENT_TAMPERING = auto()
    REMOTE_SHELL = auto()
    DESTRUCTIVE_COMMAND = auto()
    WEAKENS_MACHINE = auto()
    NETWORK_ACCESS = auto()
    UNPINNED_INSTALL = auto()
    COMPILED_CODE = auto()
    LOCKED_ARCHIVE = auto()
    LINK_LEAVES_SKILL = auto()
    UNREADABLE_FILE = auto()


MODIFICATION_KINDS = (DetectionKind.PERSISTENCE, DetectionKind.AGENT_TAMPERING)


class CodeContext(Enum):
    """Where a command is written, which decides whether the surrounding text can mitigate it."""

    SCRIPT = auto()
    """A script, a hook or a load-time command. It runs regardless of any surrounding text."""
    CODE_BLOCK = auto()
    PROSE = auto()
    STRING_LITERAL = auto()
    """A string or comment in code that reaches no execution sink."""


class Detection(NamedTuple):
    kind: DetectionKind
    message: str
    start: int = 0
    end: int = 0
    severity: Severity | None = None
    """None selects the rule's default severity."""
    context: CodeContext = CodeContext.SCRIPT
    is_concrete: bool = False
    """Whether it names a remote host or a decodable payload, so it would work as written."""
    identifiers: tuple[str, ...] = ()
    """See `Problem.identifiers`. For a download, these are the addresses that it may come from."""
    encoding: str = ""
    """How the text that it was found in was encoded or disguised."""
    is_quoted: bool = False
    """Whether teaching text quotes the command, and no instruction says to run it."""
    is_aggregate: bool = False
    """Whether what leaks is the environment or a .env file, and not one named credential."""
    is_indirect: bool = False
    """Whether the flow ends deep in calls, or at a sink that is only inferred."""
    suppression_reason: str = ""
    """The reason of the `scan.trusted_urls` entry that accepts it."""


def get_severity_rank(detection: Detection) -> int:
    """Return a sort key that puts the most severe detection first and accepted ones last."""
    if detection.suppression_reason:
        return len(Severity)
    return detection.severity.weight if detection.severity else 0


@dataclass
class FileScanResult:
    """The detections in one file, and the capabilities that it uses."""

    detections: list[Detection] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)

    def update(self, other: FileScanResult) -> None:
        self.detections += other.detections
        self.hosts |= other.hosts
        self.programs |= other.programs
        self.secrets |= other.secrets


class AnalysisLimitError(Exception):
    """The analysis of a file would exceed a documented limit."""


@dataclass
class DetectionRecorder:
    """Records detections at the current position in one file, and enforces the analysis limits."""

    result: FileScanResult = field(default_factory=FileScanResult)
    context: CodeContext = CodeContext.SCRIPT
    span: tuple[int, int] = (0, 0)
    depth: int = 0
    """The nesting level of the code being analyzed; 0 for the file's own text."""
    call_depth: int = 0
    may_be_misparsed: bool = False
    """Whether the shell parser recovered from an error, so that any word may pose as a command."""
    steps: int = 0
    is_in_imported_code: bool = False
    imported_steps: int = 0

    @property
    def setup_severity(self) -> Severity | None:
        """The severity of a routine setup step: the rule's default in a script, else a warning."""
        return None if self.context is CodeContext.SCRIPT else Severity.WARNING

    @property
    def is_low_on_steps(self) -> bool:
        """Whether optional precision should be given up, to finish within `MAX_STEPS`."""
        return self.steps > MAX_STEPS // 10

    def move_to(self, start: int, end: int) -> None:
        """Set the span of later detections. Nested code keeps the span of its enclosing code."""
        self.consume_steps(1)
        if not (self.depth or self.is_in_imported_code):
            self.span = (start, end)

    def consume_steps(self, count: int) -> None:
        self.steps += count
        self.imported_steps += count * self.is_in_imported_code
        if self.steps > MAX_STEPS:
            raise AnalysisLimitError(
                f"it has over {MAX_STEPS:,} commands, calls and sentences to follow"
            )

    def consume_characters(self, count: int) -> None:
        """Charge for analyzing `count` characters, so that repeated analysis stays bounded."""
        self.consume_steps(count // CHARACTERS_PER_STEP)

    def report(
        self,
        kind: DetectionKind,
        message: str,
        severity: Severity | None = None,
        *,
        is_concrete: bool = False,
        identifiers: tuple[str, ...] = (),
        is_quoted: bool = False,
        is_aggregate: bool = False,
        is_inferred: bool = False,
    ) -> None:
        """Record a detection at the current span and context."""
        is_deep = self.call_depth > MAX_DIRECT_CALL_DEPTH
        self.result.detections.append(
            Detection(
                kind,
                message,
                *self.span,
                severity,
                self.context,
                is_concrete,
                identifiers,
                is_quoted=is_quoted,
                is_aggregate=is_aggregate,
                is_indirect=is_inferred or self.may_be_misparsed or is_deep,
            )
        )

    def record_capability(self, names: set[str], name: str) -> None:
        """Add `name` to `names`, one of the sets of `result`, unless the code is never executed."""
        if self.context is not CodeContext.STRING_LITERAL:
            names.add(name)

    @contextmanager
    def in_context(self, context: CodeContext) -> Iterator[None]:
        outer_context, self.context = self.context, context
        yield
        self.context = outer_context

    @contextmanager
    def in_nested_code(self) -> Iterator[None]:
        """Increase `depth` for code that has no position of its own in the file."""
        if self.depth >= MAX_NESTING_DEPTH:
            raise AnalysisLimitError(f"it nests code or encodings over {MAX_NESTING_DEPTH} deep")
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    @contextmanager
    def in_imported_code(self, own_detections: Sequence[Detection]) -> Iterator[None]:
        """Attribute what another file's code does to the current span.

        `own_detections` are reported in that other file, so they are dropped here.
        """
        detections, start = self.result.detections, len(self.result.detections)
        outer, self.is_in_imported_code = self.is_in_imported_code, True
        try:
            yield
        finally:
            self.is_in_imported_code = outer
            if added := detections[start:]:
                known = set(map(_get_identity, own_detections))
                repeated = {
                    _get_act(own) for own in own_detections if own.kind in MODIFICATION_KINDS
                }
                detections[start:] = [
                    new
                    for new in added
                    if _get_identity(new) not in known and _get_act(new) not in repeated
                ]


def _get_act(detection: Detection) -> tuple[object, ...]:
    """Return what `detection` does, without the arguments of its command."""
    return detection.kind, detection.severity, detection.message


def _get_identity(detection: Detection) -> tuple[object, ...]:
    """Return what `detection` shares with itself when its function is called from another file."""
    identifiers = detection.identifiers
    if detection.kind is not DetectionKind.DOWNLOAD_AND_RUN:  # The caller may supply a directory.
        identifiers = tuple(name.rpartition("/")[2] for name in identifiers)
    return detection.kind, detection.severity, identifiers
