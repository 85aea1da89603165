"""Find the directories inside a skill that belong to the checkout, and not to the skill."""

import os
import sys
from pathlib import Path

from skill_tiers.catalog import git
from skill_tiers.catalog.ignores import IgnoreIndex
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.settings import Settings

_RUNNING_ENVIRONMENT = Path(sys.prefix)


def find_checkout_paths(
    directory: Path, settings: Settings, ignores: IgnoreIndex
) -> frozenset[Path]:
    """Return what git, nox and this library keep in a skill that is also a project's root."""
    output, prefix = settings.output, f"{directory}{os.sep}"
    paths = {_RUNNING_ENVIRONMENT}
    # Otherwise `output: scripts` would hide a skill's scripts from every rule.
    if str(output).startswith(prefix) and not git.has_tracked_files(output):
        paths.add(output)
    if os.path.isfile(f"{prefix}.git/HEAD"):
        paths.add(directory / ".git")
    if directory == settings.root:
        caches = (directory / name for name in (".nox", ".venv", "__pycache__"))
        ignored = ignores.get_ignored_paths(git.find_repository(directory))
        paths.update(path for path in caches if str(path) in ignored)
        environments = [directory / ".venv", *directory.glob(".nox/*")]
        paths.update(filter(is_local_environment, environments))
    return frozenset(path for path in paths if str(path).startswith(prefix))


def is_local_environment(directory: Path) -> bool:
    """Return whether `directory` is a virtual environment that was created at this path.

    Its activate script then holds its absolute path, which a shipped copy's would not.
    """
    scripts = filter(
        os.path.isfile, [directory / "bin/activate", directory / "Scripts/activate.bat"]
    )
    return any(os.fsencode(directory) in read_bytes(script) for script in scripts)
