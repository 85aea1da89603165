"""Merges the defaults, the user's config, the project's config and the flags, in that order."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any
lazy from urllib.parse import unquote

import msgspec
from msgspec import structs

from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.output_files import is_in_project, is_replaceable
from skill_tiers.settings.config import get_user_config_path, iter_config_paths, read_config
from skill_tiers.settings.definition import Settings
from skill_tiers.settings.fields import get_section_fields, iter_leaf_fields
from skill_tiers.settings.flags import parse_flags
from skill_tiers.settings.option import SettingsSection

_LOCAL_TRACKING_URI = r"(?i)(?:sqlite[\w+]*:///|file:(?://[^/]*)?|(?![\w+-]{2,}:))([^?]+)"
"""Captures the path of an MLflow store on this machine."""


def load_settings(arguments: Sequence[str], root: Path, invoked_from: Path) -> Settings:
    """Return the settings of the project at `root` for the command-line `arguments`.

    Paths in flags are relative to `invoked_from`, and paths in a config to `root`.
    """
    flags = parse_flags(arguments)
    try:
        flag_layer = _convert_layer(flags, invoked_from)
    except msgspec.ValidationError as error:
        raise UsageError(str(error), "See --help.") from None
    settings, config_file = _resolve_default_paths(Settings(), root), flag_layer.config_file
    for path in iter_config_paths(root, config_file, no_config=flag_layer.no_config):
        config = read_config(path)
        values = _drop_empty_sections(config.data or {})
        try:
            layer = _convert_layer(values, root)
        except msgspec.ValidationError as error:
            raise InvalidFileError(Problem(config.locate(), str(error))) from None
        if path.parent == root and path != config_file:
            _validate_output_paths(layer, values, config, root)
        if layer.behavioral.login_file and path not in (get_user_config_path(), config_file):
            message = "behavioral.login_file may not be set in a project's config"
            help = f"Pass --login-file, or set it in {get_user_config_path()}."
            raise InvalidFileError(
                Problem(config.locate("behavioral", "login_file"), message, help)
            )
        settings = _merge_layer(settings, layer, values)
    return _merge_layer(settings, flag_layer, flags)


def load_config_only(root: Path, config_file: Path | None) -> Settings:
    """Return the settings that apply without flags. A `config_file` that is absent is empty."""
    if config_file is None:
        return load_settings((), root, root)
    flag = f"--config={config_file}" if config_file.is_file() else "--no-config"
    return load_settings([flag], root, root)


def _convert_layer(values: Mapping[str, Any], base: Path) -> Settings:
    """Convert `values` to `Settings`, resolving relative paths against `base`."""

    def resolve_path(_: type, value: str | Path) -> Path:
        return Path(os.path.realpath(base / os.path.expanduser(value)))

    builtin_values = msgspec.to_builtins(values, enc_hook=str)
    return msgspec.convert(builtin_values, Settings, dec_hook=resolve_path)


def _drop_empty_sections(
    values: dict[str, Any], section: type[SettingsSection] = Settings
) -> dict[str, Any]:
    """Return `values` without the sections, lists and mappings that are null."""
    fields = get_section_fields(section)
    return {
        key: _drop_empty_sections(value, fields[key].type)
        if value and fields[key].is_section
        else value
        for key, value in values.items()
        if value is not None or not isinstance(fields[key].default, SettingsSection | tuple | dict)
    }


def _resolve_default_paths[S: SettingsSection](section: S, root: Path) -> S:
    """Return `section` with each default path resolved against `root`."""
    changes: dict[str, Any] = {}
    for name, value in structs.asdict(section).items():
        if isinstance(value, SettingsSection):
            changes[name] = _resolve_default_paths(value, root)
        elif isinstance(value, Path):
            changes[name] = root / value
    return structs.replace(section, **changes)


def _merge_layer[S: SettingsSection](base: S, layer: S, values: Mapping[str, Any]) -> S:
    """Return `base` with the fields that `values` sets explicitly taken from `layer`."""
    changes = {}
    for name in values:
        base_value, layer_value = getattr(base, name), getattr(layer, name)
        if isinstance(base_value, SettingsSection) and isinstance(layer_value, SettingsSection):
            layer_value = _merge_layer(base_value, layer_value, values[name])
        elif isinstance(base_value, dict):
            layer_value = base_value | layer_value
        elif get_section_fields(type(base))[name].appends:
            layer_value = base_value + layer_value
        changes[name] = layer_value
    return structs.replace(base, **changes)


def _validate_output_paths(
    layer: Settings, values: Mapping[str, Any], config: Document, root: Path
) -> None:
    """Raise `InvalidFileError` if the project's config sets an output path outside `root`.

    Nor may a report replace a file that is not ours. Otherwise checking an untrusted repository
    could overwrite any file.
    """
    local_store = re.match(_LOCAL_TRACKING_URI, layer.reports.mlflow or "")
    if local_store and not is_in_project(root / unquote(local_store[1]), root):
        message = f"reports.mlflow must be inside the project, but is {local_store[1]}"
        help = "Name a path under the root, or pass --mlflow."
        raise InvalidFileError(Problem(config.locate("reports", "mlflow"), message, help))
    for field in (field for field in iter_leaf_fields() if field.is_output_path):
        configured_value = reduce(
            lambda section, key: (section or {}).get(key, {}), field.keys, values
        )
        path: Any = reduce(getattr, field.keys, layer)
        if not configured_value or not isinstance(path, Path):
            continue
        key = ".".join(field.keys)
        if path == root or not is_in_project(path, root):
            message = f"{key} must be inside the project, but is {path}"
            help = f"Name a path under the root, or pass {field.flag or 'it in your own config'}."
            raise InvalidFileError(Problem(config.locate(*field.keys), message, help))
        if field.keys[0] == "reports" and path.is_file() and not is_replaceable(path):
            message = f"{key} would overwrite {path}, which skill-tiers did not write"
            help = f"Name another file, or pass this one as {field.flag}."
            raise InvalidFileError(Problem(config.locate(*field.keys), message, help))
