"""Name and find the directories of the store. Skill and case names are untrusted text."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.core.results.trials import ModelSource
from skill_tiers.core.text import escape_surrogates

ITERATION_PREFIXES: dict[ModelSource, str] = {
    "live": "iteration",
    "rehearsal": "rehearsal",
    "replayed": "replay",
}
"""Trials that no live model answered are stored apart, so that they are never reused as live."""

TRIGGER_RUNS_DIRECTORY = "trigger.runs"
"""It cannot collide with a skill's directory, whose name has no dot."""
SKILL_MANIFEST_FILE = "iteration.json"
TRIGGER_MANIFEST_FILE = "scorecard.json"
COPY_MARKER_FILE = ".copied-by-skill-tiers"
"""Marks a case directory of the flat layout. No directory without it is ever removed."""

_MAX_SLUG_BYTES = 80
_ITERATION_NAME = re.compile(rf"(?:{'|'.join(ITERATION_PREFIXES.values())})-([0-9]+)")


def make_directory_name(text: str) -> str:
    """Return a name for `text` that is valid on every file system and unique to `text`."""
    slug = re.sub(r"[^\w-]+", "-", text.lower()).strip("-")
    slug = slug.encode()[:_MAX_SLUG_BYTES].decode(errors="ignore")
    if slug == text and slug:
        return text
    return f"{slug}-{hashlib.sha256(escape_surrogates(text).encode()).hexdigest()[:8]}".lstrip("-")


def parse_iteration_number(path: Path) -> int:
    """Return the N of a directory named like `iteration-N`, or 0 for any other name."""
    match = _ITERATION_NAME.fullmatch(path.name)
    return int(match[1]) if match else 0


def find_run_directories(root: Path, manifest_name: str, *, max_depth: int) -> Iterator[Path]:
    """Yield the directories under `root` that contain a file named `manifest_name`.

    Iterations are not searched, because an agent's outputs could contain a file of that name.
    """
    for path, subdirectories, file_names in root.walk():
        if manifest_name in file_names:
            yield path
        has_outputs = (
            SKILL_MANIFEST_FILE in file_names
            or TRIGGER_MANIFEST_FILE in file_names
            or COPY_MARKER_FILE in file_names
            or (path.parent.suffix == ".runs" and parse_iteration_number(path))
        )
        if has_outputs or len(path.parts) - len(root.parts) == max_depth:
            subdirectories.clear()
        subdirectories.sort()
