"""Loads the Python files that a project names in its config."""

import logging
import runpy
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.documents import read_source

_log = logging.getLogger(__name__)


def load_plugins(paths: Iterable[Path], *, trusted: bool) -> None:
    """Run each plugin in `paths` once per process or, unless `trusted`, warn that it is skipped."""
    for path in paths:
        if trusted:
            _run_plugin(path)
        else:
            _warn_not_loaded(path)


@cache
def _run_plugin(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"the plugin {path} does not exist", "Correct `plugins` in the config.")
    try:
        runpy.run_path(str(path), run_name=f"skill_tiers_plugin_{path.stem}")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = (line_numbers[-1] if line_numbers else getattr(error, "lineno", None)) or 1
        message = f"the plugin raised {type(error).__name__}: {error}"
        raise InvalidFileError(Problem(read_source(path).at_line(line), message)) from error


@cache
def _warn_not_loaded(path: Path) -> None:
    _log.warning(
        "%s was not loaded: this command runs a project's Python only under nox", path.name
    )
