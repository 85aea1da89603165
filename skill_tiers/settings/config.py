"""Finds, reads and validates the config files."""

import os
from collections.abc import Iterator
from pathlib import Path

lazy from platformdirs import user_config_path as get_platform_config_directory

from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location
from skill_tiers.documents import parse_yaml, read_source
from skill_tiers.settings.definition import Settings
lazy from skill_tiers.documents import validate_document
lazy from skill_tiers.settings.schema import build_config_schema

CONFIG_NAME = "skill-tiers.yaml"
_MISSPELLED_NAMES = ("skill-tiers.yml", "skill_tiers.yaml", ".skill-tiers.yaml", ".skill-tiers.yml")


def get_user_config_path() -> Path:
    """Return the path of the user's config, which SKILL_TIERS_USER_CONFIG overrides."""
    if override := os.environ.get("SKILL_TIERS_USER_CONFIG"):
        return Path(override).absolute()
    return get_platform_config_directory("skill-tiers", appauthor=False) / CONFIG_NAME


def get_project_config_path(settings: Settings) -> Path:
    """Return the file that --config names, or else the root's config, which may not exist."""
    return settings.config_file or settings.root / CONFIG_NAME


def iter_config_paths(root: Path, config_file: Path | None, *, no_config: bool) -> Iterator[Path]:
    """Yield the config files that apply to `root`, lowest precedence first.

    `config_file` replaces the project's config. It is a flag, so `no_config` does not disable it.
    """
    if os.path.lexists(user_file := get_user_config_path()):
        yield user_file
    if config_file:
        if not config_file.is_file():
            raise UsageError(f"--config names {config_file}, which is not a file")
        yield config_file
    if config_file or no_config:
        return
    if os.path.lexists(root / CONFIG_NAME):
        yield root / CONFIG_NAME
        return
    for name in _MISSPELLED_NAMES:
        if os.path.lexists(root / name):
            message = f"{name} looks like a skill-tiers config, but is not read"
            raise InvalidFileError(
                Problem(Location(root / name), message, f"Name it {CONFIG_NAME}.")
            )


def find_parent_config(root: Path) -> Path | None:
    """Return the nearest config above `root`, which is not read, unless `root` has its own."""
    paths = (directory / CONFIG_NAME for directory in (root, *root.parents))
    nearest = next(filter(os.path.lexists, paths), None)
    return nearest if nearest not in (root / CONFIG_NAME, get_user_config_path()) else None


def read_config(path: Path) -> Document:
    """Parse and validate the config at `path`. Raises `InvalidFileError`."""
    config = parse_yaml(read_source(path))
    problems = [
        Problem(location, f"{key!r} is set twice", "Merge the two, or the first is lost.")
        for key, location in config.find_duplicate_keys()
    ]
    if config.data is not None:
        problems += validate_document(config, build_config_schema())
    if problems:
        raise InvalidFileError(*problems)
    return config


def locate_setting(settings: Settings, *keys: str | int) -> Location | None:
    """Return the location of the setting at `keys`, or None if no config file sets it."""
    paths = iter_config_paths(settings.root, settings.config_file, no_config=settings.no_config)
    for path in reversed(list(paths)):
        config = read_config(path)
        try:
            value = config.data
            for key in keys:
                value = value[key]
        except LookupError, TypeError:
            continue
        return config.locate_key(*keys)
    return None
