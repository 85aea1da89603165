"""Command-line parsing and help, generated from the settings definition."""

import argparse
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import msgspec

from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.settings.fields import SettingField, iter_leaf_fields


class _RaisingArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "), "See --help.")


def parse_flags(arguments: Sequence[str]) -> dict[str, Any]:
    """Return the flags in `arguments` as a nested mapping with the config's keys.

    Every command accepts every flag, because nox passes the same arguments to each session.
    """
    fields = {field.flag: field for field in iter_leaf_fields() if field.flag}
    parser = _RaisingArgumentParser(
        add_help=False,
        allow_abbrev=False,
        usage=argparse.SUPPRESS,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("arguments", nargs="*", default=[])
    for field in fields.values():
        _add_flag(parser, field)
    parser.add_argument("--json", dest="--format", action="store_const", const="json")
    parser.add_argument("-v", dest="--verbose", action="store_const", const=True)
    parsed, unknown = parser.parse_known_intermixed_args(
        list(_insert_implicit_values(arguments, fields))
    )
    if unknown:
        flag = unknown[0].partition("=")[0]
        raise UsageError(f"unknown flag {flag}", format_suggestion(flag, fields) or "See --help.")

    layer: dict[str, Any] = {}
    if typed_flags := [flag for flag in fields if flag in parsed]:
        layer["flags"] = typed_flags
    if parsed.arguments:
        layer["arguments"] = layer["paths"] = parsed.arguments
    for flag, field in fields.items():
        if flag in parsed:
            section = layer
            for key in field.keys[:-1]:
                section = section.setdefault(key, {})
            section[field.keys[-1]] = _convert_flag_value(getattr(parsed, flag), field)
    return layer


def format_flag_help(command: str, usage: str, description: str) -> str:
    """Return the help of `command`, which lists only the flags that affect it."""
    parser = _RaisingArgumentParser(usage=usage, description=description, add_help=False)
    specific_group = parser.add_argument_group("options")
    common_group = parser.add_argument_group("options of every command")
    for field in iter_leaf_fields():
        if field.flag and (command in field.commands or not field.commands):
            _add_flag(specific_group if field.commands else common_group, field)
    return parser.format_help()


def get_metavar(field: SettingField) -> str:
    """Return the placeholder for the flag's value, or an empty string for a switch."""
    if field.type is bool:
        return ""
    if get_origin(field.type) is Literal and not field.metavar:
        return "|".join(get_args(field.type))
    return field.metavar or "VALUE"


def _insert_implicit_values(
    arguments: Sequence[str], fields: dict[str, SettingField]
) -> Iterator[str]:
    """Yield `arguments` with each omitted optional number written out, as in `--refine=3`.

    Otherwise argparse would consume a following PATH as that number.
    """
    for argument, next_argument in pairwise([*arguments, ""]):
        implicit_value = fields[argument].implicit_value if argument in fields else None
        is_complete = implicit_value is None or re.fullmatch(r"-?[.\d]*\d", next_argument)
        yield argument if is_complete else f"{argument}={implicit_value}"


def _add_flag(parser: argparse._ActionsContainer, field: SettingField) -> None:
    help = (field.flag_help or field.help).replace("%", "%%")
    options: dict[str, Any] = {"dest": field.flag, "default": argparse.SUPPRESS}
    if field.type is bool:
        options |= {"action": "store_const", "const": not field.default}
    else:
        options |= {"action": "append" if field.is_list else "store", "metavar": get_metavar(field)}
        if field.implicit_value is not None:
            options |= {"nargs": "?", "const": field.implicit_value}
        if field.default:
            default = ", ".join(map(str, field.default)) if field.is_list else field.default
            help += f" Default: {default}."
    parser.add_argument(field.flag, help=help, **options)


def _convert_flag_value(value: Any, field: SettingField) -> Any:
    """Convert a flag's text to the type of `field`, or raise `UsageError`."""
    if field.type is float:
        value = re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", value)  # msgspec reads numbers as JSON does.
    try:
        return msgspec.convert(value, field.annotation, strict=False, dec_hook=_decode_path)
    except msgspec.ValidationError as error:
        cause = str(error).partition(" - at ")[0].partition(", got")[0]
        cause = cause.replace("`int`", "a whole number").replace("`float`", "a number")
        usage = f"{field.flag} {get_metavar(field)}"
        raise UsageError(
            f"{field.flag} cannot be {value!r}: {cause[0].lower()}{cause[1:]}",
            f"{usage}: {field.help}",
        ) from None


def _decode_path(_: type, value: Any) -> Path:
    return Path(value)
