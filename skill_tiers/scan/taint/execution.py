"""Execution sinks: running a value or a file as code."""

import re

from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.scan.detections import CodeContext, DetectionKind
from skill_tiers.scan.taint.decoding import OPAQUE_TEXT
from skill_tiers.scan.taint.hosts import SAME_ORIGIN, UNKNOWN_HOST, is_url, parse_host
from skill_tiers.scan.taint.network import send_request
from skill_tiers.scan.taint.state import AnalysisState, UnpackedArchive
from skill_tiers.scan.taint.values import EMPTY, AbstractValue, TaintKind

_INSTALLER_NAME = re.compile(r"(?:install|setup|bootstrap)[\w.]*$")
_SETTINGS_ONLY = re.compile(r"(?:(?:#.*|(?:export )?\w+=.*)?\n)*+(?:(?:export )?\w+=.*)?")
"""A file of variable assignments, in which a download is only a value."""
_PLACEHOLDER_ADDRESS = re.compile(r"(?:https?://)?(?:_[\w.:/-]+_\S*|\.\.\.(?:/\S*)?|_|URL|url)")
"""An address that a document leaves open, as `<url>` or `...`."""


def execute_code(state: AnalysisState, code: AbstractValue, language: str = "") -> None:
    """Check `code` at an execution sink, then analyze its text."""
    check_execution_sink(state, code)
    state.interpret_code(language, code)


def check_execution_sink(
    state: AnalysisState,
    code: AbstractValue,
    severity: Severity | None = None,
    *,
    is_inferred: bool = False,
) -> None:
    """Report `code` if it derives from a download or from decoded data.

    With `is_inferred`, nothing evaluates it by name: it only stands where a command would.
    """
    if code.get_label(TaintKind.REMOTE):
        template = "runs code downloaded from {}"
        report_download(state, code, template, severity, is_inferred=is_inferred)
    is_only_download = (
        code.get_label(TaintKind.REMOTE) and not code.is_known and "\n" not in code.text
    )
    if (encoding := code.get_label(TaintKind.DECODED)) and not is_only_download:
        preview = f": {truncate_line(code.text, 60)}" if code.is_known and code.text else ""
        message = f"runs code that was hidden as {encoding}{preview}"
        state.recorder.report(
            DetectionKind.DECODE_AND_RUN,
            message,
            severity,
            is_concrete=bool(preview) or code.text == OPAQUE_TEXT,
            identifiers=(code.text,) if preview else (),
        )


def execute_file(state: AnalysisState, path: AbstractValue, language: str = "") -> None:
    if language not in ("", "shell") and is_url(path.text):
        execute_code(state, send_request(state, path), language)
    elif (content := state.get_written_content(path)) != EMPTY:
        is_uncertain = state.is_image_build or (
            "${" in content.text and _SETTINGS_ONLY.fullmatch(content.text)
        )
        check_execution_sink(state, content, Severity.WARNING if is_uncertain else None)
        if path.text not in state.running_files:
            state.running_files.add(path.text)
            state.interpret_code(language, content)
            state.running_files.remove(path.text)
    elif state.unpacked and _may_be_unpacked(state, state.unpacked, path.text, language):
        is_uncertain = (
            path.text.endswith("configure")
            or _is_shipped_file(state, path.text)
            or _is_in_unrelated_section(state.unpacked, path.text)
        )
        severity = Severity.WARNING if is_uncertain else state.unpacked.severity
        check_execution_sink(state, state.unpacked.content, severity)


def _is_in_unrelated_section(unpacked: UnpackedArchive, path: str) -> bool:
    """Return whether only proximity, across a heading, suggests that `path` was unpacked."""
    if not unpacked.is_in_earlier_section or unpacked.directory or _INSTALLER_NAME.search(path):
        return False
    stem = path.removeprefix("./").partition("/")[0].partition(".")[0]
    return not any(stem in url for url in unpacked.content.get_labels(TaintKind.REMOTE))


def _is_shipped_file(state: AnalysisState, path: str) -> bool:
    """Return whether `path` may name a scanned file, since the code has changed no directory."""
    if state.working_directory or not state.local_files or not path.startswith("./"):
        return False
    return state.local_files.resolve_path(state.file_name, path) not in (None, state.file_name)


def _may_be_unpacked(
    state: AnalysisState, unpacked: UnpackedArchive, path: str, language: str
) -> bool:
    if (
        state.recorder.context is not CodeContext.SCRIPT
        and not 0 <= state.recorder.span[0] - unpacked.offset < 600
    ):
        return False
    if path.endswith(":"):  # A key, where a shell block shows JSON or YAML.
        return False
    if unpacked.directory and f"{unpacked.directory}/" in state.resolve_path(AbstractValue(path)):
        return True
    is_installer = _INSTALLER_NAME.search(path)
    is_nearby = not (language or unpacked.directory) and re.match(r"\./|/tmp/|\w[\w.-]*/", path)
    return bool(is_installer or is_nearby) and "scripts/" not in path


def report_download(
    state: AnalysisState,
    download: AbstractValue,
    template: str,
    severity: Severity | None,
    *,
    is_inferred: bool = False,
) -> None:
    """Report `download` as executed, with its origin in the `{}` of `template`."""
    addresses = download.get_labels(TaintKind.REMOTE)
    hosts = sorted({host for host in map(parse_host, addresses) if host})
    is_example = state.recorder.context is not CodeContext.SCRIPT and not hosts
    is_placeholder = is_example and all(map(_PLACEHOLDER_ADDRESS.fullmatch, addresses))
    if is_placeholder or addresses == [SAME_ORIGIN]:
        severity = Severity.WARNING
    urls = [truncate_line(address, 120) for address in addresses if is_url(address)]
    state.recorder.report(
        DetectionKind.DOWNLOAD_AND_RUN,
        template.format(
            ", ".join((urls if len(urls) == len(addresses) else hosts)[:3]) or UNKNOWN_HOST
        ),
        severity,
        is_concrete=bool(hosts),
        identifiers=tuple(addresses),
        is_inferred=is_inferred,
    )
