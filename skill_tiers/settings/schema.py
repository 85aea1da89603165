"""The config's JSON Schema, for validation and for editors."""

from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from skill_tiers.settings.definition import Settings
from skill_tiers.settings.fields import SettingField, get_section_fields
from skill_tiers.settings.option import SettingsSection


def build_config_schema() -> dict[str, Any]:
    """Return the JSON Schema of `skill-tiers.yaml`."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "skill-tiers.yaml",
        **_build_section_schema(Settings),
    }


def to_config_value(value: Any) -> Any:
    """Convert a setting's `value` to its JSON representation."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=Path.as_posix))


def _build_section_schema(section: type[SettingsSection]) -> dict[str, Any]:
    fields = {name: field for name, field in get_section_fields(section).items() if field.config}
    required = [name for name, field in fields.items() if field.default is msgspec.NODEFAULT]
    return {
        # A section whose keys are all commented out is null.
        "type": "object" if required else ["object", "null"],
        "properties": {name: _build_field_schema(field) for name, field in fields.items()},
        "additionalProperties": False,
        **({"required": required} if required else {}),
    }


def _build_field_schema(field: SettingField) -> dict[str, Any]:
    schema = _build_container_schema(field.type) or _build_value_schema(field.annotation)
    schema["description"] = field.help
    if field.default not in (msgspec.NODEFAULT, None) and not field.is_section:
        schema["default"] = to_config_value(field.default)
    return schema


def _build_container_schema(annotation: Any) -> dict[str, Any] | None:
    """Return the schema of a section, mapping or list type, or None for any other type."""
    if isinstance(annotation, type) and issubclass(annotation, SettingsSection):
        return _build_section_schema(annotation)
    if get_origin(annotation) is dict:
        member = get_args(annotation)[1]
        values = _build_container_schema(member) or _build_value_schema(member)
        return {"type": ["object", "null"], "additionalProperties": values}
    if get_origin(annotation) is tuple and get_args(annotation)[-1] is ...:
        member = get_args(annotation)[0]
        items = _build_container_schema(member) or _build_value_schema(member)
        return {"type": ["array", "null"], "items": items}
    return None


def _build_value_schema(annotation: Any) -> dict[str, Any]:
    schema = msgspec.json.schema(annotation, schema_hook=lambda _: {"type": "string"})
    definitions = schema.pop("$defs", {})

    def inline_references(node: Any) -> Any:
        if isinstance(node, list):
            return [inline_references(item) for item in node]
        if isinstance(node, dict):
            target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
            return {
                key: inline_references(value)
                for key, value in (target | node).items()
                if key != "$ref"
            }
        return node

    return dict(inline_references(schema))
