#!/usr/bin/env python3
"""Writes the references and JSON Schemas from the code. With --check, fails if one is stale."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import get_args

from skill_tiers.commands.known_rules import load_all_rules
from skill_tiers.commands.schemas import SCHEMAS, render_schema
from skill_tiers.settings.fields import SettingField, get_section_fields, iter_leaf_fields
from skill_tiers.settings.flags import get_metavar
from skill_tiers.settings.option import SettingsSection
from skill_tiers.settings.schema import to_config_value

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by `nox -s generate`. Edit the code, not this page. -->"

SETTINGS_INTRODUCTION = """\
Flags override the project's `skill-tiers.yaml`, which overrides the user config (`init --global`
writes it; `SKILL_TIERS_USER_CONFIG` sets its path). Under nox, flags follow `--`. A path in a flag
is relative to the working directory, and one in a config to the project's root. A flag for a list
can be repeated. In a glob, `*` matches slashes, and a directory matches everything in it."""


def render_rules_page() -> Iterator[str]:
    yield from (NOTICE, "# Rules", "`skill-tiers explain RULE` prints the same text.")
    rules = sorted(load_all_rules().values(), key=lambda rule: (rule.tier, rule.name))
    for tier, members in groupby(rules, key=lambda rule: rule.tier):
        yield f"## {tier}"
        for rule in members:
            yield from (f"### {rule.name}", f"*{rule.rating}*", rule.doc)


def render_settings_page() -> Iterator[str]:
    yield from (NOTICE, "# Settings", SETTINGS_INTRODUCTION)
    public = [field for field in iter_leaf_fields() if field.config or field.flag]
    for section, members in groupby(public, key=lambda field: field.keys[:-1][:1]):
        yield f"## {section[0] if section else 'General'}"
        yield _render_table(list(members))
    entries = {
        kind: field for field in public for kind in get_args(field.type) if _is_section_type(kind)
    }
    for kind, field in entries.items():
        yield f"## An entry of `{'.'.join(field.keys)}`"
        yield _render_table(list(get_section_fields(kind).values()))


def _is_section_type(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, SettingsSection)


def _render_table(fields: list[SettingField]) -> str:
    rows = [["Key", "Flag", "Default", "Meaning"], ["---"] * 4]
    for field in fields:
        has_default = isinstance(field.default, bool | int | float | str | Path | tuple)
        codes = [
            ".".join(field.keys) if field.config else "",
            f"{field.flag} {get_metavar(field)}".strip() if field.flag else "",
            json.dumps(to_config_value(field.default)) if has_default and field.default else "",
        ]
        rows.append([*(f"`{code}`" if code else "" for code in codes), _describe_field(field)])
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def _describe_field(field: SettingField) -> str:
    return f"{field.help} `{field.flag}`: {field.flag_help}" if field.flag_help else field.help


def main() -> int:
    expected = {
        "docs/rules.md": "\n\n".join(render_rules_page()) + "\n",
        "docs/settings.md": "\n\n".join(render_settings_page()) + "\n",
        **{f"schemas/{name}": render_schema(name) for name in SCHEMAS},
    }
    stale = {
        name: text
        for name, text in expected.items()
        if not (ROOT / name).exists() or (ROOT / name).read_text("utf-8") != text
    }
    for name, text in stale.items():
        if "--check" in sys.argv:
            print(f"{name} is stale: run `nox -s generate`.")
        else:
            (ROOT / name).parent.mkdir(exist_ok=True)
            (ROOT / name).write_text(text, "utf-8", newline="\n")
    return bool(stale) and "--check" in sys.argv


if __name__ == "__main__":
    sys.exit(main())
