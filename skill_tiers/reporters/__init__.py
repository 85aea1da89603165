"""Render a report in each format, and print it, write it to files or export it."""

import io
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

from skill_tiers.core.errors import UsageError
from skill_tiers.core.files import create_output_directory
from skill_tiers.core.output_files import validate_output_file, write_output_file
from skill_tiers.core.registry import PluginRegistry
from skill_tiers.core.report import Report
from skill_tiers.reporters import json_report, jsonl, text
from skill_tiers.settings import Settings
from skill_tiers.settings.reports import ReportSettings
lazy from skill_tiers.reporters import mlflow

type Format = Callable[[Report, Settings], str | bytes]
FILE_FORMATS = ("html", "markdown", "sarif", "junit")
FORMATS = PluginRegistry[Format](
    "format",
    {
        "text": f"{__name__}.text:render_report",
        "json": f"{__name__}.json_report:render_report",
        **{name: f"{__name__}.{name}:render_report" for name in ("jsonl", "github", *FILE_FORMATS)},
    },
)
DEFAULT_PAGE_NAME = "report.html"

_log = logging.getLogger(__name__)


def validate_output_options(format_name: str, reports: ReportSettings) -> None:
    """Raise `UsageError` for an output that cannot be produced, before any work is done."""
    FORMATS[format_name]
    for name in FILE_FORMATS:
        if (path := getattr(reports, name)) and path.is_dir():
            raise UsageError(f"--{name} takes a file, but {path} is a directory")
    if reports.mlflow:
        mlflow.require_mlflow()


def open_event_stream(settings: Settings) -> jsonl.EventStream | None:
    """Start printing events to stdout if the format is jsonl, and otherwise return None."""
    # Bound now, because a progress bar replaces sys.stdout while it is shown.
    write = partial(_write_to_stream, stream=sys.stdout)
    return jsonl.EventStream(write) if settings.format == "jsonl" else None


def print_tier_report(report: Report, settings: Settings) -> None:
    """Print the report of one command as soon as it ends, if the format is text."""
    if settings.format == "text":
        _print_text(report, sys.stdout, verbose=settings.verbose)


def print_error_report(report: Report, settings: Settings) -> None:
    """Print to stderr, as text, the report of the error that ended a command."""
    _print_text(report, sys.stderr, verbose=settings.verbose)


def print_final_report(report: Report, settings: Settings) -> None:
    """Print the report of the whole run after its last command, unless the format is text."""
    if settings.format != "text" and settings.format in FORMATS:
        _write_to_stream(_render_bytes(settings.format, report, settings), sys.stdout)


def store_report(report: Report, output_directory: Path, root: Path) -> None:
    """Write report.json for the `report` command. A failure only logs a warning.

    The user did not ask for this file, so a read-only checkout must still work.
    """
    path = output_directory / json_report.REPORT_FILE_NAME
    try:
        validate_output_file(path, root)
        create_output_directory(output_directory)
        write_output_file(path, json_report.encode_report(report), root)
    except UsageError as error:  # It has already ended the command.
        _log.debug("the report was not stored: %s", error)
    except OSError as error:
        _log.warning("the report was not stored in %s: %s", output_directory, error.strerror)


def write_report_files(report: Report, settings: Settings) -> None:
    """Write each file that `settings.reports` names."""
    for name in FILE_FORMATS:
        if path := getattr(settings.reports, name):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_render_bytes(name, report, settings))  # Not atomic: may be a device.


def write_default_page(report: Report, settings: Settings) -> Path:
    """Write the HTML report into the output directory, and return its path."""
    path = settings.output / DEFAULT_PAGE_NAME
    write_output_file(path, _render_bytes("html", report, settings), settings.root)
    return path


def export_report(report: Report, tracking_uri: str | None) -> None:
    """Export the report's trials to the MLflow store at `tracking_uri`, if one is given."""
    if tracking_uri and report.trials:
        mlflow.export_trials(report, tracking_uri)


def _render_bytes(format_name: str, report: Report, settings: Settings) -> bytes:
    content = FORMATS[format_name](report, settings)
    return content if isinstance(content, bytes) else content.encode()


def _print_text(report: Report, stream: TextIO, *, verbose: bool) -> None:
    rendered = text.render_for_stream(report, stream, verbose=verbose)
    _write_to_stream(rendered.encode(stream.encoding or "utf-8", "backslashreplace"), stream)


def _write_to_stream(content: bytes, stream: TextIO) -> None:
    if isinstance(stream, io.StringIO):
        stream.write(content.decode())
        return
    try:
        stream.flush()
        stream.buffer.write(content)
        stream.buffer.flush()
    except BrokenPipeError:  # As with `| head`. The exit code must still be the run's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
