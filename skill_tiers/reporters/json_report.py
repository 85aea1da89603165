"""The JSON report, which is also how a run is stored."""

from pathlib import Path

import msgspec

from skill_tiers.core.report import Report
from skill_tiers.documents import VersionedFormat
from skill_tiers.settings import Settings

REPORT_FILE_NAME = "report.json"
_REPORT_FORMAT = VersionedFormat(Report, "Run the tiers again.")


def render_report(report: Report, settings: Settings) -> bytes:
    return encode_report(report)


def encode_report(report: Report) -> bytes:
    """Return `report` as UTF-8 JSON. As a `str`, one emoji would make it four times the size."""
    return msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n"


def load_report(path: Path) -> Report:
    """Return the report stored at `path`, or an empty one if there is none."""
    return _REPORT_FORMAT.read_file(path) or Report()
