from pathlib import Path

from skill_tiers.core.source import Source
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.duplicates import DuplicateIndex
from skill_tiers.scan.file_scan import FileScanOptions, scan_content
from skill_tiers.scan.files.contents import FileContent

_NON_ERROR_KINDS = {
    DetectionKind.NETWORK_ACCESS,
    DetectionKind.UNPINNED_INSTALL,
    DetectionKind.CREDENTIAL_ACCESS,
}


def scan_text(text, suffix):
    return scan_content(
        FileContent(Source(Path(f"a.{suffix}"), text)), FileScanOptions(), DuplicateIndex()
    )


def get_error_kinds(text, suffix):
    """Return the kinds of the errors in a file with this `text` and `suffix`."""
    kinds = {
        detection.kind for detection in scan_text(text, suffix).detections if not detection.severity
    }
    return kinds - _NON_ERROR_KINDS
