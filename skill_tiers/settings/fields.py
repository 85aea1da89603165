"""Introspection of the settings definition."""

from collections.abc import Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from msgspec import NODEFAULT, Meta, structs

from skill_tiers.settings.definition import Settings
from skill_tiers.settings.option import SettingsSection, option


class SettingField(NamedTuple):
    """One setting: its key path, type, default and the arguments of its `option`."""

    keys: tuple[str, ...]
    annotation: Any
    """`type`, with its constraints."""
    type: Any
    """Without `| None`."""
    default: Any
    help: str
    flag: str
    flag_help: str
    metavar: str
    config: bool
    implicit_value: Any
    commands: tuple[str, ...]
    is_output_path: bool
    appends: bool

    @property
    def is_section(self) -> bool:
        return isinstance(self.type, type) and issubclass(self.type, SettingsSection)

    @property
    def is_list(self) -> bool:
        """Whether it takes a list, possibly besides a single value."""
        members = get_args(self.type) if get_origin(self.type) is Union else (self.type,)
        return any(get_origin(member) in (tuple, list) for member in members)


@cache
def get_section_fields(section: type[SettingsSection]) -> dict[str, SettingField]:
    """Return the fields of `section` by name."""
    fields = {}
    for info in structs.fields(section):
        has_metadata = get_origin(info.type) is Annotated
        annotation, meta = get_args(info.type)[:2] if has_metadata else (info.type, option(""))
        assert isinstance(meta, Meta)
        default = info.default if info.default_factory is NODEFAULT else info.default_factory()
        extra, plain_type = dict(meta.extra or {}), _strip_optional(annotation)
        constrained_type: Any = Annotated[plain_type, Meta(**extra.pop("constraints"))]
        fields[info.name] = SettingField(
            (info.name,), constrained_type, plain_type, default, meta.description or "", **extra
        )
    return fields


def iter_leaf_fields(
    section: type[SettingsSection] = Settings, parent: SettingField | None = None
) -> Iterator[SettingField]:
    """Yield every setting that is not a section, with what it inherits from its sections."""
    for field in get_section_fields(section).values():
        if parent:
            field = field._replace(
                keys=parent.keys + field.keys,
                config=parent.config and field.config,
                commands=field.commands or parent.commands,
            )
        if field.is_section and field.default is not None:
            yield from iter_leaf_fields(field.type, field)
        else:
            yield field


def _strip_optional(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        members = [member for member in get_args(annotation) if member is not NoneType]
        return members[0] if len(members) == 1 else annotation
    return annotation
