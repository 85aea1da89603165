"""Runs the commands of one invocation, which share a catalog and a report."""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name

from msgspec import structs

from skill_tiers import reporters
from skill_tiers.catalog import Catalog, load_catalog
from skill_tiers.commands import process
from skill_tiers.commands.boundary import build_error_report
from skill_tiers.commands.downloads import UnpackedDownload, split_downloads, unpack_download
from skill_tiers.commands.plugins import load_plugins
from skill_tiers.commands.skill_paths import assign_skill_paths
from skill_tiers.commands.table import COMMANDS, SESSIONS
from skill_tiers.commands.tier import run_tier
from skill_tiers.core.errors import Outcome, UsageError
from skill_tiers.core.events import subscribe_to_rows
from skill_tiers.core.output_files import validate_output_file, validate_output_tree
from skill_tiers.core.report import Report, combine_reports
from skill_tiers.reporters.json_report import REPORT_FILE_NAME
from skill_tiers.reporters.jsonl import EventStream
from skill_tiers.reporters.redaction import redact_report
from skill_tiers.settings import Settings, load_settings
from skill_tiers.settings.config import find_parent_config
from skill_tiers.settings.option import STATIC_TIERS
lazy from skill_tiers.commands import review
lazy from skill_tiers.commands.scan import restrict_review_settings

_log = logging.getLogger(__name__)


@dataclass
class CommandRunner:
    arguments: Sequence[str]
    root: Path
    invoked_from: Path
    trusts_project: bool = False
    """True under nox, which has already run the project's noxfile."""
    _reports: list[Report] = field(default_factory=list)
    _cleanup: ExitStack = field(default_factory=ExitStack)

    def execute(self, name: str) -> Outcome:
        """Run the command `name`, print its result, update the report files, return its outcome."""
        outcomes = []
        with process.configure_process():
            for subcommand in COMMANDS[name].subcommands or (name,):
                outcomes.append(self._execute_subcommand(subcommand))
                if outcomes[-1] is Outcome.INVALID:
                    break
            if COMMANDS[name].writes_report:
                outcomes.append(self._write_report_files())
        return Outcome.get_worst(outcomes)

    def close(self) -> None:
        """Remove the downloads, and end the event stream or print the combined report."""
        self._cleanup.close()
        if not self._reports:
            return
        report = combine_reports(self._reports)
        if self._event_stream:
            self._event_stream.write_end(report)
        else:
            reporters.print_final_report(report, self._output_settings)

    def _execute_subcommand(self, name: str) -> Outcome:
        start_time = time.monotonic()
        try:
            with self._stream_published_rows(name):
                report = self._call_command(name)
            if report:
                self._add_report(_finalize_report(report, time.monotonic() - start_time))
                reporters.print_tier_report(self._reports[-1], self._settings)
        except Exception as error:
            return self._report_error(name, error)
        _log.debug("%s took %.2f s", name, time.monotonic() - start_time)
        return self._reports[-1].outcome if report else Outcome.PASSED

    def _add_report(self, report: Report) -> Report:
        """Redact `report`, add it to this run and return it. Every report passes through here."""
        self._reports.append(redact_report(report))
        if self._event_stream:
            self._event_stream.write_missing_rows(combine_reports(self._reports))
        return self._reports[-1]

    def _stream_published_rows(self, name: str) -> AbstractContextManager[None]:
        """Return a context in which the rows that the command `name` publishes are printed."""
        if not (COMMANDS[name].writes_report and (stream := self._event_stream)):
            return nullcontext()

        def write_rows(report: Report) -> None:
            report = assign_skill_paths(report)
            stream.write_rows(redact_report(structs.replace(report, skills=[])))

        return subscribe_to_rows(write_rows)

    def _call_command(self, name: str) -> Report | None:
        command, settings = COMMANDS[name], self._settings
        trusted = self.trusts_project or command.trusts_project
        load_plugins(settings.plugins, trusted=trusted)
        _validate_outputs(name, settings)
        function = resolve_name(command.function)
        downloads, local_paths = split_downloads(settings)
        if downloads and name not in STATIC_TIERS:
            raise UsageError(
                f"{name} does not take an archive or a git URL, such as {downloads[0].label}",
                "Use `check`, `lint` or `scan`, which run nothing of it.",
            )
        if name not in SESSIONS or command.resolves_skills:
            report: Report | None = function(self._catalog, settings)
            return assign_skill_paths(report) if report else None
        run = partial(run_tier, name, function, plugins_loaded=trusted)
        reports = [
            download.describe_report(run(download.catalog, download.catalog.settings))
            for download in self._unpacked_downloads
        ]
        if local_paths or not downloads:
            reports.insert(0, self._add_change_summary(run(self._catalog, self._catalog.settings)))
        return reports[0] if len(reports) == 1 else combine_reports(reports)

    def _add_change_summary(self, report: Report) -> Report:
        """Return `report` with the change summary, if it is the first to use --new-since."""
        is_first = not any(tier.new_since for each in self._reports for tier in each.tiers)
        if is_first and any(tier.new_since for tier in report.tiers):
            return review.add_change_summary(report, self._catalog)
        return report

    def _write_report_files(self) -> Outcome:
        try:
            report, settings = combine_reports(self._reports), self._output_settings
            reporters.store_report(report, settings.output, settings.root)
            reporters.write_report_files(report, settings)
            reporters.export_report(self._reports[-1], settings.reports.mlflow)
        except Exception as error:
            return self._report_error("report", error)
        return Outcome.PASSED

    def _report_error(self, name: str, error: Exception) -> Outcome:
        report = self._add_report(
            build_error_report(error, name, self._output_settings.rule_config)
        )
        reporters.print_error_report(report, self._output_settings)
        return report.outcome

    @cached_property
    def _settings(self) -> Settings:
        settings = load_settings(self.arguments, self.root, self.invoked_from)
        process.configure_logging(verbose=settings.verbose)
        if settings.scan.review and not self.trusts_project:
            arguments = [*self.arguments, "--no-config"]
            user_settings = load_settings(arguments, self.root, self.invoked_from)
            settings = restrict_review_settings(settings, user_settings)
        reads_project_config = not (settings.no_config or settings.config_file)
        if reads_project_config and (config := find_parent_config(self.root)):
            _log.warning("%s is not read: to use it and its tests, run from its directory", config)
        return settings

    @cached_property
    def _event_stream(self) -> EventStream | None:
        return reporters.open_event_stream(self._output_settings)

    @cached_property
    def _catalog(self) -> Catalog:
        _, local_paths = split_downloads(self._settings)
        return load_catalog(structs.replace(self._settings, paths=local_paths))

    @cached_property
    def _unpacked_downloads(self) -> list[UnpackedDownload]:
        downloads, _ = split_downloads(self._settings)
        return [unpack_download(each, self._settings, self._cleanup) for each in downloads]

    @cached_property
    def _output_settings(self) -> Settings:
        """The settings or, if they are invalid, enough of them to report that as requested."""
        with suppress(Exception):
            return self._settings
        with suppress(Exception):
            return load_settings([*self.arguments, "--no-config"], self.root, self.invoked_from)
        tokens = [word for argument in self.arguments for word in argument.split("=", 1)]
        flag_values = dict(pairwise(tokens))
        output = self.invoked_from / flag_values["--output"] if "--output" in flag_values else None
        return Settings(
            root=self.root,
            output=output or self.root / Settings().output,
            format="json" if "--json" in tokens else flag_values.get("--format", "text"),
        )


def _validate_outputs(command_name: str, settings: Settings) -> None:
    """Raise `UsageError`, before a command starts, if it cannot safely write its results."""
    reporters.validate_output_options(settings.format, settings.reports)
    if COMMANDS[command_name].writes_report:
        validate_output_file(settings.output / REPORT_FILE_NAME, settings.root)
    if COMMANDS[command_name].writes_store:
        validate_output_tree(settings.output, settings.root)
    record = settings.trigger.record
    if settings.trigger.record_routing and record.name != Settings().trigger.record.name:
        validate_output_file(record, settings.root)


def _finalize_report(report: Report, seconds: float) -> Report:
    """Return `report` with its duration in `seconds` and the worst outcome of its tiers."""
    tiers = [structs.replace(tier, seconds=round(seconds, 3)) for tier in report.tiers]
    outcome = Outcome.get_worst([report.outcome, *(tier.outcome for tier in tiers)])
    return structs.replace(report, tiers=tiers, outcome=outcome)
