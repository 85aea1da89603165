"""Analyze identical files once in a run, since repositories often hold a copy for each agent."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from skill_tiers.scan.detections import FileScanResult
from skill_tiers.scan.files.contents import FileContent
from skill_tiers.scan.ranking import FileScanOptions
from skill_tiers.scan.taint.local_files import LocalFiles, Resolution, compute_digest

MAX_VARIANTS = 4
"""Copies of one file that import different files."""


class _Analysis(NamedTuple):
    directory: str
    resolutions: list[Resolution]
    """Each import that the analysis resolved, transitively."""
    digests: dict[str, bytes]
    """Of the files that those imports resolved to."""
    result: FileScanResult


class DuplicateIndex:
    """The results of the files that were analyzed so far, by their content."""

    def __init__(self) -> None:
        self._analyses: dict[tuple[object, ...], list[_Analysis]] = defaultdict(list)

    def analyze_once(
        self,
        content: FileContent,
        options: FileScanOptions,
        analyze: Callable[[FileContent, FileScanOptions], FileScanResult],
    ) -> FileScanResult:
        """Return the result of `analyze`, or that of an equal file that imports equal files."""
        local_files = options.local_files
        if local_files is None:
            return analyze(content, options)
        directory, name = posixpath.split(options.file_name)
        key = (
            compute_digest(content.source.text),
            name,
            "node_modules/" in options.file_name,
            options.role,
            options.frontmatter is None,
            content.is_binary,
        )
        analyses = self._analyses[key]
        for analysis in analyses:
            if _is_equivalent(analysis, directory, local_files):
                return analysis.result
        result = analyze(content, options)
        if len(analyses) < MAX_VARIANTS:
            resolutions = local_files.list_resolutions(options.file_name)
            targets = {each.target for each in resolutions if each.target}
            digests = {target: local_files.get_digest(target) for target in targets}
            analyses.append(_Analysis(directory, resolutions, digests, result))
        return result


def _is_equivalent(analysis: _Analysis, directory: str, local_files: LocalFiles) -> bool:
    """Return whether each import of `analysis` leads to the same content from `directory`."""

    def move_path(name: str) -> str:
        if directory == analysis.directory:
            return name
        relative = posixpath.relpath(f"/{name}", f"/{analysis.directory}")
        return posixpath.normpath(posixpath.join(directory, relative))

    for importer, language, specifier, target in analysis.resolutions:
        actual = local_files.find_target(move_path(importer), language, specifier)
        if actual != (target and move_path(target)):
            return False
    return all(
        local_files.get_digest(move_path(name)) == digest
        for name, digest in analysis.digests.items()
    )
