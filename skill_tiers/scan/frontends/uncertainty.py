"""Lower to warnings the flows that the analysis may have produced by merging unrelated values.

It joins every branch, element and attribute, so its precision falls with the length of a flow.
"""

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import MODIFICATION_KINDS, Detection, DetectionKind
from skill_tiers.scan.frontends import prefilters
from skill_tiers.scan.patterns import SearchableText
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import UNKNOWN_MARKER

MIN_MINIFIED_CHARS = 20_000
MAX_SHORT_PROGRAM_CHARS = 8_000
"""With the local modules that it imports."""
MAX_SOURCE_DISTANCE_CHARS = 1_500
"""In a long program, how far before a sink its source counts as shown."""
MAX_DECODER_DISTANCE_CHARS = 300
"""The same for a decoder with no known payload, which ordinary programs use everywhere."""

_EXECUTION_KINDS = (DetectionKind.DOWNLOAD_AND_RUN, DetectionKind.DECODE_AND_RUN)


def lower_uncertain_flows(state: AnalysisState, text: SearchableText, language: str) -> None:
    """Lower the uncertain errors among the detections of the program `text`."""
    code, detections = text.text, state.recorder.result.detections
    is_dependency = language == "javascript" and "node_modules/" in state.file_name
    is_minified = language == "javascript" and len(code) > max(
        MIN_MINIFIED_CHARS, 200 * code.count("\n")
    )
    for index, detection in enumerate(detections):
        if detection.severity:
            continue
        if (is_minified or is_dependency) and detection.kind in _EXECUTION_KINDS:
            # A minifier reuses a few names everywhere, and a dependency may embed WebAssembly.
            is_shown = detection.is_concrete and bool(detection.identifiers or not is_dependency)
        else:
            is_visible = _has_visible_source(detection, text, is_parsed=language != "generic")
            is_shown = is_visible or _is_short(state, code, language)
        if not is_shown:
            detections[index] = detection._replace(severity=Severity.WARNING)


def _is_short(state: AnalysisState, code: str, language: str) -> bool:
    char_count, files = len(code), state.local_files
    if files and language in ("python", "javascript"):
        imports = set(files.find_imports(state.file_name, language, code))
        char_count += sum(len(files.read_text(name)) for name in imports)
    return char_count <= MAX_SHORT_PROGRAM_CHARS


def _has_visible_source(detection: Detection, text: SearchableText, *, is_parsed: bool) -> bool:
    """Return whether a direct flow names its source, or one is shortly before the sink.

    Unless the language `is_parsed`, any literal in a decoder's statement passes for a payload.
    """
    is_named = detection.is_concrete and not detection.is_indirect
    if detection.kind is DetectionKind.DOWNLOAD_AND_RUN and not is_named:
        sources = [prefilters.NETWORK_CALL, prefilters.DOWNLOAD_COMMAND]
    elif detection.kind is DetectionKind.DECODE_AND_RUN and not (
        detection.is_concrete and is_parsed
    ):
        start = max(0, detection.start - MAX_DECODER_DISTANCE_CHARS)
        has_decoder = text.find_span(prefilters.DECODER, start, detection.end)
        return bool(has_decoder) and not detection.is_indirect
    elif detection.kind in MODIFICATION_KINDS:  # Below an unknown directory, it may be a fixture.
        return not any(path.startswith(UNKNOWN_MARKER) for path in detection.identifiers)
    elif detection.is_aggregate:
        sources = [prefilters.AGGREGATE_SECRET]
    else:
        return detection.kind is not DetectionKind.SECRET_EXFILTRATION or detection.is_concrete
    start = max(0, detection.start - MAX_SOURCE_DISTANCE_CHARS)
    return any(text.find_span(source, start, detection.end) for source in sources)
