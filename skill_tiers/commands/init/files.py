"""Renders the files that `init` creates."""

import json
import os
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import NamedTuple

from skill_tiers.catalog import Catalog
from skill_tiers.commands.init.origin import get_install_requirement
from skill_tiers.core.skill import Skill
from skill_tiers.settings.config import CONFIG_NAME, get_user_config_path

_INTERPRETERS = {
    ".py": "sys.executable",
    **dict.fromkeys((".sh", ".bash"), '"bash"'),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts"), '"node"'),
}


class NewFile(NamedTuple):
    path: Path
    text: str


def build_project_files(root: Path, schema_directory: Path) -> Iterator[NewFile]:
    """Yield the noxfile and the config for the project at `root`."""
    origin = get_install_requirement()
    header = _render_template("header.txt", requirement=json.dumps(origin)) if origin else ""
    yield NewFile(root / "noxfile.py", header + _render_template("noxfile.txt"))
    schema = _format_relative_path(schema_directory / "config.schema.json", root)
    yield NewFile(root / CONFIG_NAME, _render_template("config.yaml", schema=schema))


def build_workflow_file(root: Path) -> NewFile:
    return NewFile(root / ".github/workflows/skills.yml", _render_template("workflow.yml"))


def build_user_config() -> NewFile:
    return NewFile(get_user_config_path(), _render_template("user.yaml"))


def build_test_files(skill: Skill, catalog: Catalog, schema_directory: Path) -> Iterator[NewFile]:
    """Yield a scaffold for each kind of test that `skill` lacks."""
    tests, directory = catalog.tests, _choose_test_directory(skill, catalog)

    def build_scaffold(name: str) -> NewFile:
        schema = _format_relative_path(schema_directory / name.replace(".", ".schema."), directory)
        values = {"schema": schema, "name": skill.name}
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
        return NewFile(directory / name, _render_template(name, **quoted))

    if not tests.get_task_cases(skill):
        yield build_scaffold("evals.json")
    if not any(case.should_trigger is not None for case in tests.get_cases(skill)):
        yield build_scaffold("triggers.json")
    scripts = [
        file.name
        for file in skill.files
        if re.match(r"scripts/[^_.][^/]*$", file.name) and Path(file.name).suffix in _INTERPRETERS
    ]
    if scripts and not tests.list_scripts(skill):
        yield NewFile(directory / "test_scripts.py", render_script_test(scripts[0]))


def render_script_test(script_name: str) -> str:
    """Return a test of the bundled script `script_name`, which fails until it is filled in."""
    program = _INTERPRETERS.get(Path(script_name).suffix, '"env"')
    text = _render_template("test.txt", script=json.dumps(script_name), program=program)
    return text if "sys." in program else text.replace("import sys\n", "")


def _choose_test_directory(skill: Skill, catalog: Catalog) -> Path:
    """Return the directory of the skill's existing tests, or else one outside it if possible."""
    if existing := catalog.tests.list_eval_files(skill):
        return existing[0].parent
    return get_default_test_directory(skill, catalog)


def get_default_test_directory(skill: Skill, catalog: Catalog) -> Path:
    """Return where a skill's first tests go: outside it, unless its name is ambiguous there."""
    root = catalog.settings.root
    is_ambiguous = sum(other.folder.name == skill.folder.name for other in catalog.skills) > 1
    if skill.folder == root or is_ambiguous:
        return skill.folder / "evals"
    return root / "evals" / skill.folder.name


def _render_template(template: str, **values: str) -> str:
    text = files(__package__).joinpath("templates", template).read_text("utf-8")
    return Template(text).safe_substitute(values) if values else text


def _format_relative_path(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()
