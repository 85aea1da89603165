"""Recursive merging of configuration values."""

from typing import Any

from msgspec import Struct, structs


def merge_settings(base: Any, override: Any) -> Any:
    """Return `base` updated with `override`.

    Mappings merge by key, and structs by their non-default fields. Any other value is replaced.
    """
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merge_settings(base.get(key), value) for key, value in override.items()}
    if isinstance(base, Struct) and isinstance(override, Struct):
        defaults = structs.asdict(type(override)())
        explicit_values = {
            key: value for key, value in structs.asdict(override).items() if value != defaults[key]
        }
        return type(override)(**merge_settings(structs.asdict(base), explicit_values))
    return override
