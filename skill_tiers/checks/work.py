"""The answer, transcript and workspace of one trial, as checks see them."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from skill_tiers.core.case import Case
from skill_tiers.core.sandbox import Snapshot
from skill_tiers.core.transcript import ToolCall, Transcript
from skill_tiers.documents import decode_source
lazy from skill_tiers.checks.office import extract_office_text

OUTPUTS_DIRECTORY = "outputs/"
"""Other eval tools have the agent write here, and omit this prefix in their checks."""
_TOOL_ARTIFACT_PATTERN = re.compile(
    r"(^|/)(\.git|\.venv|venv|node_modules|__pycache__|\.\w+_cache)/"
)


@dataclass(frozen=True, kw_only=True)
class Work:
    """What the agent produced in one trial. Python checks receive this."""

    case: Case
    transcript: Transcript
    snapshot: Snapshot = field(default_factory=lambda: Snapshot({}))
    """The whole final workspace."""
    produced: frozenset[str] = frozenset()
    """The files in it that the agent created or changed."""

    @property
    def answer(self) -> str:
        return self.transcript.answer

    @property
    def tool_calls(self) -> list[ToolCall]:
        return self.transcript.tool_calls

    @property
    def commands(self) -> tuple[str, ...]:
        return self.transcript.commands

    @property
    def skills_loaded(self) -> tuple[str, ...]:
        return self.transcript.skills_loaded

    @property
    def files(self) -> dict[str, bytes]:
        return {path: file.content for path, file in self.snapshot.files.items()}

    def text(self, path: str) -> str:
        """Return the workspace file `path` as text. For an Office file, extract the text."""
        content = self.snapshot.files[path].content
        text = extract_office_text(path, content)
        return decode_source(Path(path), content, errors="replace").text if text is None else text

    def find_paths(
        self, name: str, *, glob: bool = False, include_directories: bool = False
    ) -> list[str]:
        """Return the paths that match `name`, in the workspace or else in `outputs/`.

        Files that could not be copied out of the sandbox are included.
        """
        directories = self.snapshot.empty_folders if include_directories else ()
        known_paths = (*self.snapshot.files, *self.snapshot.left_out, *directories)
        paths = {path: _normalize_path(path) for path in known_paths}
        matches = PurePosixPath.full_match if glob else PurePosixPath.__eq__
        for candidate in (_normalize_path(name), _normalize_path(OUTPUTS_DIRECTORY + name)):
            if matching := [
                path for path, normalized in paths.items() if matches(normalized, candidate)
            ]:
                return sorted(matching)
        return []


def sort_produced_paths(work: Work) -> list[str]:
    """Return `work.produced`, shallowest first, with caches and dependencies last."""
    return sorted(
        work.produced,
        key=lambda path: (bool(_TOOL_ARTIFACT_PATTERN.search(path)), path.count("/"), path),
    )


def _normalize_path(path: str) -> PurePosixPath:
    return PurePosixPath(normalize("NFC", path).lstrip("/"))
