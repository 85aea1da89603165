"""Build an agent's command line, environment and config files from its definition."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from skill_tiers.core.json_values import map_json_strings
from skill_tiers.core.merging import merge_settings
from skill_tiers.settings.agents import Launch

_PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")


class Invocation(Struct, frozen=True):
    args: list[str]
    env: dict[str, str]
    files: dict[str, bytes]
    """By path relative to HOME."""


def build_invocation(layers: Iterable[Launch], values: Mapping[str, str]) -> Invocation:
    """Merge `layers` in order, and substitute `values` for their placeholders."""
    args: list[str] = []
    env: dict[str, str] = {}
    files: dict[str, Any] = {}
    for layer in layers:
        args += layer.args
        env |= layer.env
        for path, content in layer.files.items():
            previous = files.get(path, "")
            is_text = isinstance(previous, str) and isinstance(content, str)
            files[path] = previous + content if is_text else merge_settings(previous, content)
    contents = {
        path: (content if isinstance(content, str) else json.dumps(content)).encode()
        for path, content in substitute_placeholders(files, values).items()
    }
    return Invocation(
        substitute_placeholders(args, values), substitute_placeholders(env, values), contents
    )


def substitute_placeholders(template: Any, values: Mapping[str, str]) -> Any:
    """Replace each known `{name}` in one pass, leaving other braces and those in `values`."""
    substitute = partial(_PLACEHOLDER_PATTERN.sub, lambda match: values.get(match[1], match[0]))
    return map_json_strings(template, substitute)
