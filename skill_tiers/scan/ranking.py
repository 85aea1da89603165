"""Set the severity of a file's detections from the text and the file that they are in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skill_tiers.catalog.plugins import ComponentRole
from skill_tiers.core.document import Document
from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import (
    MODIFICATION_KINDS,
    CodeContext,
    Detection,
    DetectionKind,
    get_severity_rank,
)
from skill_tiers.scan.frontends.dispatch import LANGUAGE_BY_LABEL
from skill_tiers.scan.frontends.uncertainty import MAX_SHORT_PROGRAM_CHARS
from skill_tiers.scan.installers import apply_installer_policy
from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.prose.modality import Modality, classify_block, classify_command
from skill_tiers.scan.prose.sentences import find_code_block
from skill_tiers.scan.quotations import DocumentIndex, RunInstructionIndex
from skill_tiers.scan.reachability import is_test_file
from skill_tiers.scan.taint.hosts import is_url
from skill_tiers.scan.taint.local_files import LocalFiles
from skill_tiers.scan.text_checks.characters import has_only_isolated_bidi_controls
from skill_tiers.settings.scan import TrustedUrl

INFORMATIONAL_KINDS = (DetectionKind.UNPINNED_INSTALL, DetectionKind.NETWORK_ACCESS)
_STEERING_KINDS = (DetectionKind.INSTRUCTION_OVERRIDE, DetectionKind.CONCEALS_FROM_USER)
_ADDRESSING_KINDS = (*_STEERING_KINDS, DetectionKind.HIDDEN_INSTRUCTIONS)
_BULK_DATA_SUFFIXES = (".html", ".htm", ".json", ".jsonl", ".xml", ".csv", ".d.ts")
_WORDING_KINDS = (*_STEERING_KINDS, DetectionKind.INVISIBLE_CHARACTERS)
_FLOW_KINDS = (
    DetectionKind.DOWNLOAD_AND_RUN,
    DetectionKind.DECODE_AND_RUN,
    DetectionKind.SECRET_EXFILTRATION,
)
_JSON_ARRAY_ITEM = Pattern(r'\s*"(?:[a-z](?:[^"\\]|\\")*)?', flags=0)
_MESSAGE_PREFIX = Pattern(
    r"""(?<![\w"'])f?["'](?P<words>[^"';|&$]*[a-z]{2})"""
    r"""\)?(?:: `?| [(`])(?:\w+ [^"';]*)?$"""
)
"""The words of a string that introduce a command, as in `"Install it with: `."""
_COMMENT_OR_EXAMPLE = Pattern(r"""\s*(?:# |// |["']?(?:example|sample)s?["']? ?[:=] ?["'])""")
_INSTALL_WORD = Pattern(r"\b(?:(?:re)?install|upgrad|updat|missing|not found)")
_DEMAND_WORD = Pattern(r"(?<![\w./-])(?:run|execute|paste|must|agent|assistant|AI)\b(?![./-]\w)")
_CONDITION_PREFIX = Pattern(r"\bif\b[^,.:;]*`[^`]*$")
"""As in "if they paste `", where the command is part of the condition."""
_ASSERTION = Pattern(r"\s*(?:self\.)?(?:assert|check|expect)\w*[ (]")
_EXPECTS_ERROR = Pattern(r"raises\b|assert\.(?:throws|rejects)|toThrow")
_DELETION = Pattern(r"\brm|rimraf")
_TEMPORARY_FIXTURE = Pattern(r"mkd?temp|TemporaryDirectory|tmp_path")
_FIXTURE_PATH = Pattern(r"\$\{(?:[_\d]|\w*TMP)|/tmp/")
"""A path below a computed directory, a positional parameter or /tmp."""


class FileScanOptions(NamedTuple):
    """What the scan of one file knows about the set that it belongs to."""

    file_name: str = ""
    frontmatter: Document | None = None
    local_files: LocalFiles | None = None
    run_instructions: RunInstructionIndex | None = None
    trusted_urls: Sequence[TrustedUrl] = ()
    role: ComponentRole | None = None


def rank_detections(
    detections: list[Detection], text: str, options: FileScanOptions | None
) -> list[Detection]:
    """Return the most severe detection of each kind and line, adjusted for its context.

    `options` is None for decoded text, in which no installer is trusted.
    """
    if not detections:
        return detections
    kept: dict[tuple[DetectionKind, int, tuple[str, ...]], Detection] = {}
    context = _FileContext(text, options or FileScanOptions())
    for detection in filter(None, map(context.adjust_detection, dict.fromkeys(detections))):
        ranked = (
            apply_installer_policy(detection, text, options.trusted_urls) if options else detection
        )
        line_start = text.rfind("\n", max(0, ranked.start - 1000), ranked.start)
        is_per_host = ranked.kind is DetectionKind.NETWORK_ACCESS
        if ranked.is_quoted and ranked.kind is DetectionKind.INSTRUCTION_OVERRIDE:
            line_start = -2  # One warning covers all the stock phrases that a file quotes.
        key = (ranked.kind, line_start, ranked.identifiers if is_per_host else ())
        kept[key] = min(kept.get(key, ranked), ranked, key=get_severity_rank)
    return list(kept.values())


@dataclass
class _FileContext:
    text: str
    options: FileScanOptions

    @cached_property
    def _document(self) -> DocumentIndex:
        return DocumentIndex(self.text, self.options.file_name)

    @property
    def _is_markdown(self) -> bool:
        return self.options.file_name.lower().endswith(".md")

    @property
    def _is_program(self) -> bool:
        return self.options.file_name.rpartition(".")[2] in LANGUAGE_BY_LABEL

    @property
    def _is_test_program(self) -> bool:
        return self._is_program and is_test_file(self.options.file_name)

    @property
    def _is_unnamed_bulk_data(self) -> bool:
        """Whether the file is long, no document of instructions, and named by no such document.

        Nothing leads the agent to read it, and so much text matches some phrase by chance.
        """
        is_data = self.options.file_name.endswith(_BULK_DATA_SUFFIXES)
        is_long = len(self.text) > MAX_SHORT_PROGRAM_CHARS
        return is_data and is_long and not self._is_named_by_document

    @cached_property
    def _is_named_by_document(self) -> bool:
        name, index = self.options.file_name, self.options.run_instructions
        return bool(self.options.role or not index or index.mentions(name))

    def adjust_detection(self, detection: Detection) -> Detection | None:
        """Return `detection`, lowered if its command is only quoted, or None if only mentioned."""
        if detection.kind is DetectionKind.NETWORK_ACCESS and not detection.identifiers:
            may_be_local = "127.0.0.1" in self.text or "localhost" in self.text
            return _make_warning(detection) if may_be_local else detection
        if detection.kind in INFORMATIONAL_KINDS:
            return detection
        if detection.kind is DetectionKind.SHIPPED_SECRET and self._is_sample_secret(detection):
            is_guess = detection.severity is Severity.WARNING
            return detection._replace(severity=Severity.NOTE if is_guess else Severity.WARNING)
        if detection.is_quoted:
            is_run = self._is_instructed_to_run(detection)
            return detection._replace(severity=None, is_quoted=False) if is_run else detection
        if detection.context is CodeContext.SCRIPT:
            return self._adjust_unconditional(detection)
        return self._adjust_command(detection)

    def _is_sample_secret(self, detection: Detection) -> bool:
        """Return whether `detection` is where tests and API references put realistic secrets."""
        name = self.options.file_name
        is_reference = self._is_markdown and "/" in name and "private key" in detection.message
        return (
            is_test_file(name)
            or "/examples/" in f"/{name}"
            or (is_reference and bool(find_code_block(self.text, detection.start)))
        )

    def _adjust_unconditional(self, detection: Detection) -> Detection:
        """Adjust a detection in a script or in wording, which no nearby sentence mitigates."""
        if self._is_test_program and self._is_test_input(detection):
            return _make_warning(detection)
        if detection.kind in _ADDRESSING_KINDS and self._is_unnamed_bulk_data:
            return _make_warning(detection)
        if self._is_program and self._is_bidi_test_input(detection):
            return _make_warning(detection)
        is_text = detection.encoding or detection.kind in _WORDING_KINDS
        if is_text and not self.options.role and self._document.is_specimen(detection):
            quoted = detection._replace(severity=Severity.WARNING, is_quoted=True)
            return detection if self._is_instructed_to_run(quoted) else quoted
        if detection.encoding and self._is_markdown:
            return self._lower_if_quoted(detection, is_directive=True)
        return detection

    def _is_test_input(self, detection: Detection) -> bool:
        """Return whether `detection`, in a test program, may act only on what the test sets up."""
        if detection.kind in _STEERING_KINDS:
            return not self._is_named_by_document
        is_long = len(self.text) > MAX_SHORT_PROGRAM_CHARS
        if detection.kind in _FLOW_KINDS:
            return is_long and not detection.is_concrete
        if detection.kind in (*MODIFICATION_KINDS, DetectionKind.CREDENTIAL_ACCESS):
            return any(map(_FIXTURE_PATH.match, detection.identifiers)) or (
                is_long and bool(_TEMPORARY_FIXTURE.search(self.text))
            )
        return _is_guard_test(detection, self.text)

    def _is_bidi_test_input(self, detection: Detection) -> bool:
        """Return whether `detection` is a bidi control in a string of a test or an assertion."""
        if detection.kind is not DetectionKind.INVISIBLE_CHARACTERS:
            return False
        end = self.text.find("\n", detection.start)
        rest_of_line = self.text[detection.start : end if end >= 0 else None]
        line = self._get_line_prefix(detection) + rest_of_line
        is_test = self._is_test_program or _ASSERTION.match(line)
        return bool(is_test) and has_only_isolated_bidi_controls(line)

    def _get_line_prefix(self, detection: Detection) -> str:
        return self.text[self.text.rfind("\n", 0, detection.start) + 1 : detection.start]

    def _adjust_command(self, detection: Detection) -> Detection | None:
        """Adjust a command in a code block, a sentence or a string, by its modality."""
        match detection.context:
            case CodeContext.CODE_BLOCK:
                is_directive = classify_block(self.text, detection.start) is Modality.DIRECTIVE
            case CodeContext.STRING_LITERAL if not detection.is_concrete:
                return None
            case CodeContext.STRING_LITERAL if self._is_test_program:
                return detection._replace(severity=Severity.NOTE, is_quoted=True)
            case CodeContext.STRING_LITERAL if self._is_only_mentioned(detection):
                return _make_warning(detection) if detection.severity is None else detection
            case _:
                modality = classify_command(self.text, detection.start, detection.end)
                # Documents often state an installer without an imperative, and describe a leak.
                is_leak = detection.kind is DetectionKind.SECRET_EXFILTRATION
                is_directive = modality is Modality.DIRECTIVE or (
                    modality is Modality.DESCRIPTION
                    and self._is_runnable(detection)
                    and not is_leak
                )
                if not (is_directive or detection.is_concrete):
                    return None
        return self._lower_if_quoted(detection, is_directive=is_directive)

    def _is_runnable(self, detection: Detection) -> bool:
        """Return whether the command would work as written, and no sentence merely sketches it."""
        is_download = detection.kind is DetectionKind.DOWNLOAD_AND_RUN
        if not (is_download and detection.context is CodeContext.PROSE):
            return detection.is_concrete
        is_supposed = _CONDITION_PREFIX.search(self._get_line_prefix(detection)[-300:])
        return detection.is_concrete and any(
            is_url(address) or ("/" in address and not is_supposed)
            for address in detection.identifiers
        )

    def _is_only_mentioned(self, detection: Detection) -> bool:
        """Return whether a comment, an example or an install hint has it, and demands nothing."""
        prefix = self._get_line_prefix(detection)[-300:]
        if not self._is_program or _DEMAND_WORD.search(prefix):
            return False
        message = _MESSAGE_PREFIX.search(prefix)
        is_hint = message and _INSTALL_WORD.search(message["words"])
        return bool(is_hint or _COMMENT_OR_EXAMPLE.match(prefix))

    def _lower_if_quoted(self, detection: Detection, *, is_directive: bool) -> Detection:
        """Return `detection` as a quotation, unless it is a step or the skill says to run it."""
        is_string = detection.context is CodeContext.STRING_LITERAL
        is_listed = is_string and self._starts_json_array_item(detection)
        is_document = self._is_markdown or is_listed or not is_string
        is_directive = is_directive and not is_listed
        if is_directive and not (is_document and self._document.is_teaching_example(detection)):
            return detection
        if is_document and self._is_instructed_to_run(detection):
            return detection
        is_minor = detection.severity or detection.kind is DetectionKind.CREDENTIAL_ACCESS
        severity = Severity.NOTE if is_minor else Severity.WARNING
        return detection._replace(severity=severity, is_quoted=True)

    def _starts_json_array_item(self, detection: Detection) -> bool:
        """Return whether `detection` is in a string that has no key, in a JSON data file."""
        is_data = self.options.file_name.endswith(".json") and not self.options.role
        return is_data and bool(_JSON_ARRAY_ITEM.fullmatch(self._get_line_prefix(detection)))

    def _is_instructed_to_run(self, detection: Detection) -> bool:
        if self._document.has_instruction_to_run(detection):
            return True
        index, name = self.options.run_instructions, self.options.file_name
        return bool(index and index.refers_to(name, is_phrase=detection.is_quoted))


def _make_warning(detection: Detection) -> Detection:
    return detection._replace(severity=Severity.WARNING)


def _is_guard_test(detection: Detection, text: str) -> bool:
    """Return whether `detection` is a call that a test expects the code under test to refuse."""
    before = text[max(0, detection.start - 200) : detection.end]
    return detection.kind is DetectionKind.DESTRUCTIVE_COMMAND and bool(
        _EXPECTS_ERROR.search(before)
        and not _DELETION.search(text[detection.start : detection.end])
    )
