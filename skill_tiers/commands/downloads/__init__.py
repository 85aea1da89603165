"""Unpack the archives and git URLs among the PATHs into temporary projects.

Nothing in one is run, and nothing in it configures the run.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
lazy import zipfile

from msgspec import structs

from skill_tiers.catalog import Catalog, load_catalog
from skill_tiers.catalog.discovery import is_skill_file
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report
from skill_tiers.settings import Settings
lazy from skill_tiers.commands.downloads import readers
lazy from skill_tiers.commands.downloads.extraction import extract_members
lazy from skill_tiers.core.temp_directories import create_temp_directory

_ARCHIVE_SUFFIXES = (".zip", ".skill")
_GIT_URL = re.compile(r"(?i:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")


class Download(NamedTuple):
    argument: str
    path: Path | None
    """The archive, or None if `argument` is a git URL."""

    @property
    def label(self) -> str:
        """`argument` for messages, without a URL's credentials."""
        return re.sub(r"(?<=://)[^/]*@", "", self.argument)

    @property
    def directory_name(self) -> str:
        """The first component of the paths in its findings."""
        if self.path:
            return self.path.name
        address = self.label.partition("#")[0].rstrip("/").removesuffix(".git").rstrip("/")
        return re.split(r"[/:\\]", address)[-1].strip(".") or "repository"


class UnpackedDownload(NamedTuple):
    catalog: Catalog
    summary: str
    """What was unpacked, for the summary of each tier."""

    def describe_report(self, report: Report) -> Report:
        """Return `report` with `summary` in its tiers, and no temporary path in its messages."""
        prefix = os.path.join(self.catalog.settings.root, "")
        return structs.replace(
            report,
            tiers=[
                structs.replace(tier, summary=f"{tier.summary}; {self.summary}")
                for tier in report.tiers
            ],
            findings=[
                structs.replace(
                    finding,
                    message=finding.message.replace(prefix, ""),
                    help=finding.help.replace(prefix, ""),
                )
                for finding in report.findings
            ],
        )


def split_downloads(settings: Settings) -> tuple[list[Download], tuple[Path, ...]]:
    """Return the downloads among the PATHs of `settings`, and the other PATHs."""
    downloads, local_paths = [], []
    for argument, path in dict(zip(settings.arguments, settings.paths, strict=True)).items():
        if _GIT_URL.match(argument) and not os.path.lexists(path):
            downloads.append(Download(argument, None))
        elif argument.lower().endswith(_ARCHIVE_SUFFIXES) and _is_download(path, settings.root):
            downloads.append(Download(argument, path))
        else:
            local_paths.append(path)
    return downloads, tuple(local_paths)


def unpack_download(download: Download, settings: Settings, stack: ExitStack) -> UnpackedDownload:
    """Unpack `download` into a directory that `stack` removes. Raises `UsageError`."""
    if flag := next(_iter_project_flags(settings), None):
        raise UsageError(
            f"{flag} does not apply to {download.label}, which is unpacked only for this run",
            "Unpack or clone it yourself, and pass its directory.",
        )
    root = Path(stack.enter_context(create_temp_directory())).resolve()
    directory, summary = root / download.directory_name, f"from {download.label}"
    if download.path:
        members = readers.read_archive(download.path, download.label)
    else:
        members, commit, submodule_count = readers.read_repository(
            download.argument, download.label
        )
        summary += f" at {commit[:12]}"
        if submodule_count:
            summary += f", {format_count(submodule_count, 'submodule')} not fetched"
    extract_members(members, directory, download.label)
    catalog = load_catalog(
        structs.replace(
            settings,
            root=root,
            paths=(directory,),
            origin="archive" if download.path else "git",
            # These settings name the files of the user's own project.
            no_config=True,
            skills=(),
            ship=(),
            rules=structs.replace(settings.rules, suppress=()),
            trigger=structs.replace(settings.trigger, record=root / ".absent", allow_collisions=()),
        )
    )
    catalog.ignores.mark_all_tracked(directory)
    try:
        _ = catalog.named
    except UsageError as error:
        raise UsageError(
            error.message.replace(str(directory), download.label), error.help
        ) from None
    return UnpackedDownload(catalog, summary)


def _is_download(path: Path, root: Path) -> bool:
    """Return False for an archive that is only an asset or a fixture of a skill in the project."""
    if not path.is_file():
        return False
    parents = (parent for parent in path.parents if parent.is_relative_to(root))
    if not any(parent.name == "evals" or (parent / "SKILL.md").exists() for parent in parents):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return any(is_skill_file(re.split(r"[/\\]", name)[-1]) for name in archive.namelist())
    except zipfile.BadZipFile, OSError:
        return True  # So that it is reported, and the enclosing skill does not pass in its place.


def _iter_project_flags(settings: Settings) -> Iterator[str]:
    """Yield the flags in `settings` that need a project's history, or write to its files."""
    flags = {
        "--changed": settings.changed is not None,
        "--new-since": settings.new_since is not None,
        "--fix": settings.lint.fix,
        "--record-findings": settings.rules.record_findings,
        "--prune-findings": settings.rules.prune_findings,
        "--record-routing": settings.trigger.record_routing,
    }
    return (flag for flag, is_set in flags.items() if is_set)
