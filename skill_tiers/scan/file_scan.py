"""Run every analysis on one file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from skill_tiers.catalog.plugins import ComponentRole
from skill_tiers.scan.detections import (
    MAX_NESTING_DEPTH,
    AnalysisLimitError,
    CodeContext,
    Detection,
    DetectionKind,
    DetectionRecorder,
    FileScanResult,
    get_severity_rank,
)
from skill_tiers.scan.duplicates import DuplicateIndex
from skill_tiers.scan.files.contents import FileContent
from skill_tiers.scan.frontends import config
from skill_tiers.scan.frontends.dispatch import analyze_nested_code
from skill_tiers.scan.frontends.lines import analyze_lines
from skill_tiers.scan.frontends.source_file import analyze_file
from skill_tiers.scan.patterns import SearchableText
from skill_tiers.scan.prose.matcher import scan_prose
from skill_tiers.scan.ranking import INFORMATIONAL_KINDS, FileScanOptions, rank_detections
from skill_tiers.scan.taint.sensitive_resources import get_file_name
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.text_checks.characters import scan_characters
from skill_tiers.scan.text_checks.encoded import find_encoded_texts
from skill_tiers.scan.text_checks.layout import scan_layout
from skill_tiers.scan.text_checks.secrets import scan_secrets

MAX_RECURSION_DEPTH = 10_000
"""Python frames. A bundler writes chains of a thousand operators."""


def scan_content(
    content: FileContent, options: FileScanOptions, duplicates: DuplicateIndex
) -> FileScanResult:
    """Run every analysis on `content`, and return one detection per kind and line."""
    if content.detection:
        return FileScanResult([content.detection])
    result = duplicates.analyze_once(content, options, _analyze_content)
    detections = rank_detections(result.detections, content.source.text, options)
    return replace(result, detections=detections)


def _analyze_content(content: FileContent, options: FileScanOptions) -> FileScanResult:
    state = AnalysisState(
        DetectionRecorder(), analyze_nested_code, options.file_name, options.local_files
    )
    text = content.source.text
    with _report_limit_errors(state):
        if get_file_name(options.file_name).lower() == "skill.md":
            config.analyze_load_time_commands(state, text)
        elif options.role is ComponentRole.PROMPT:
            config.analyze_load_time_commands(state, text, "it is invoked")
        elif options.role is ComponentRole.LAUNCH_CONFIG:
            config.analyze_json(state, text, runs_every_command=True)
        if options.frontmatter:
            config.analyze_frontmatter(state, options.frontmatter)
        if content.is_binary:
            _scan_binary_strings(state, SearchableText(text))
        else:
            name = content.member or content.source.path.name
            _scan_text(state, SearchableText(text), name.rpartition(".")[2].lower(), 0)
    return state.recorder.result


@contextmanager
def _report_limit_errors(state: AnalysisState) -> Iterator[None]:
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(recursion_limit, MAX_RECURSION_DEPTH))
    try:
        yield
    except (AnalysisLimitError, RecursionError) as error:
        cause = error if isinstance(error, AnalysisLimitError) else "its code is nested too deeply"
        state.recorder.context = CodeContext.SCRIPT
        state.recorder.report(DetectionKind.UNREADABLE_FILE, f"was not scanned completely: {cause}")
    finally:
        sys.setrecursionlimit(recursion_limit)


def _scan_text(state: AnalysisState, text: SearchableText, suffix: str, depth: int) -> None:
    is_program = analyze_file(state, text, suffix)
    scan_layout(state.recorder, text, suffix, is_program=is_program)
    scan_secrets(state.recorder, text)
    scan_prose(state.recorder, text, is_program=is_program)
    for start, end, line, plain in scan_characters(state.recorder, text):
        visible_text = line if is_program else ""
        _scan_decoded_text(state, plain, (start, end), "disguised letters", depth, visible_text)
    for start, end, encoding, decoded_text in find_encoded_texts(text):
        _scan_decoded_text(state, decoded_text, (start, end), encoding, depth)


def _scan_binary_strings(state: AnalysisState, text: SearchableText) -> None:
    scan_secrets(state.recorder, text)
    scan_prose(state.recorder, text, is_program=False)
    with state.recorder.in_context(CodeContext.STRING_LITERAL):
        analyze_lines(state, text)


def _scan_decoded_text(
    state: AnalysisState,
    decoded_text: str,
    span: tuple[int, int],
    disguise: str,
    depth: int,
    visible_text: str = "",
) -> None:
    """Scan `decoded_text` and report its errors at `span`, where no context mitigates them.

    An error that `visible_text` gives without decoding is not hidden, and is left out.
    """
    state.recorder.move_to(*span)
    if depth >= MAX_NESTING_DEPTH:
        raise AnalysisLimitError(f"it nests code or encodings over {MAX_NESTING_DEPTH} deep")
    inner = AnalysisState(DetectionRecorder(steps=state.recorder.steps), analyze_nested_code)
    _scan_text(inner, SearchableText(decoded_text), "", depth + 1)
    state.recorder.steps = inner.recorder.steps
    recorder, detections = state.recorder, inner.recorder.result.detections
    for detection in rank_detections(detections, decoded_text, None):
        is_error = detection.kind not in INFORMATIONAL_KINDS and get_severity_rank(detection) == 0
        if is_error and not _is_visible_in(detection, visible_text):
            encoding = detection.encoding or disguise
            recorder.result.detections.append(
                detection._replace(
                    start=span[0], end=span[1], context=CodeContext.SCRIPT, encoding=encoding
                )
            )
    state.recorder.result.hosts |= inner.recorder.result.hosts


def _is_visible_in(detection: Detection, line: str) -> bool:
    """Return whether the commands in `line`, as it is written, give `detection`."""
    state = AnalysisState(DetectionRecorder(), analyze_nested_code)
    analyze_lines(state, SearchableText(line))
    return any(
        (found.kind, found.message) == (detection.kind, detection.message)
        for found in state.recorder.result.detections
    )
