"""The abstract state that the front ends update while they interpret one file."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import DetectionRecorder
from skill_tiers.scan.taint.local_files import LocalFiles
from skill_tiers.scan.taint.sensitive_resources import get_file_name, normalize_path
from skill_tiers.scan.taint.values import EMPTY, TEMPORARY_MARKER, AbstractValue, make_unknown


class UnpackedArchive(NamedTuple):
    """A download that was extracted to files whose names are unknown."""

    content: AbstractValue
    offset: int
    directory: str
    severity: Severity | None
    is_in_earlier_section: bool = False
    """Whether a heading of the document has come since."""


@dataclass(eq=False)
class AnalysisState:
    recorder: DetectionRecorder
    analyze_code: Callable[[AnalysisState, str, AbstractValue], None]
    """Dispatches code to the front end for a language, or guesses the language if it is empty."""
    file_name: str = ""
    local_files: LocalFiles | None = None
    """The files that this one can import."""
    sourced_files: set[str] = field(default_factory=set)
    running_files: set[str] = field(default_factory=set)
    """The written files whose content is being interpreted, which may start themselves."""
    running_code: set[tuple[object, ...]] = field(default_factory=set)
    """The nested code that is being interpreted, which may evaluate its own text again."""
    is_home_redirected: bool = False
    """Whether the code has set HOME to a temporary directory, as a test harness does."""
    stdin: AbstractValue = EMPTY
    stdout: AbstractValue = EMPTY
    """The output of the code that was analyzed last."""
    variables: dict[str, AbstractValue] = field(default_factory=dict)
    """Shell variables. They persist across the code blocks of a document."""
    shadowed_variables: list[dict[str, AbstractValue | None]] = field(default_factory=list)
    """For each running shell function, its caller's values of the variables local to it."""
    generic_variables: dict[str, AbstractValue] = field(default_factory=dict)
    """The variables of the generic front end."""
    script_variables: dict[str, AbstractValue] = field(default_factory=dict)
    """Tainted variables of the document's earlier Python and JavaScript blocks."""
    files: dict[str, AbstractValue] = field(default_factory=dict)
    """Written content by base name, because the initial working directory is unknown."""
    working_directory: str = ""
    unpacked: UnpackedArchive | None = None
    is_image_build: bool = False
    """Whether the code is a Dockerfile, which does not modify the user's machine."""

    def make_module_state(self, file_name: str) -> AnalysisState:
        """Return a new state for analyzing the local file `file_name` on its own."""
        return AnalysisState(DetectionRecorder(), self.analyze_code, file_name, self.local_files)

    def make_result(self, *inputs: AbstractValue) -> AbstractValue:
        """Return an unknown value with the taints of `inputs`, identified by the current offset."""
        return make_unknown(self.recorder.span[0], *inputs)

    def make_temporary_path(self) -> AbstractValue:
        return AbstractValue(f"{TEMPORARY_MARKER}{self.recorder.span[0]}}}")

    def resolve_path(self, path: AbstractValue) -> str:
        """Return `path` normalized, and joined to the working directory if it is relative."""
        is_relative = self.working_directory and not re.match(r"[/~$%]|\w:", path.text)
        return normalize_path(f"{self.working_directory}/{path.text}" if is_relative else path.text)

    def get_written_content(self, path: AbstractValue) -> AbstractValue:
        """Return what the analyzed code wrote to `path`, or `EMPTY`."""
        return self.files.get(get_file_name(path.text), EMPTY) if self.files else EMPTY

    def record_content(self, path: AbstractValue, content: AbstractValue) -> None:
        """Store `content` at `path`. Earlier taints are kept, since a write may append."""
        earlier_taints = self.get_written_content(path).taints
        self.files[get_file_name(path.text)] = content.with_taints(earlier_taints)

    def interpret_code(self, language: str, code: AbstractValue) -> None:
        """Analyze the known parts of `code.text` as nested code in `language`."""
        if not code.text or (code.text.startswith("${") and " " not in code.text):
            return
        if (key := (language, code.text, code.taints)) in self.running_code:
            return
        self.running_code.add(key)
        with self.recorder.in_nested_code():
            self.recorder.consume_characters(len(code.text))
            self.analyze_code(self, language, code)
        self.running_code.remove(key)
