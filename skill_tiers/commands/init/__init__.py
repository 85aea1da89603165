"""`skill-tiers init`: sets up a repository, a skill's tests or the user's defaults."""

import os
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.commands.init.advice import iter_baseline_advice
from skill_tiers.commands.init.files import (
    NewFile,
    build_project_files,
    build_test_files,
    build_user_config,
    build_workflow_file,
)
from skill_tiers.commands.init.origin import get_install_requirement
from skill_tiers.commands.schemas import SCHEMAS, render_schema
from skill_tiers.commands.skill_arguments import load_named_skills
from skill_tiers.core.files import create_output_directory, format_path, write_atomically
from skill_tiers.core.output_files import validate_output_file, validate_project_file
from skill_tiers.core.report import Report
from skill_tiers.core.text import sanitize_terminal_line
from skill_tiers.settings import Settings


def run(catalog: Catalog, settings: Settings) -> Report:
    """Create the requested files that do not exist yet, and print the next steps."""
    if settings.init.user:
        _write_new_file(build_user_config(), settings)
        return Report()
    schema_directory = settings.output / "schemas"
    if settings.arguments:
        named_catalog = load_named_skills("init", settings)
        files = [
            file
            for skill in named_catalog.named
            for file in build_test_files(skill, named_catalog, schema_directory)
        ]
        next_steps = ["Next: replace each TODO, then run `nox`. Until then they are errors."]
        next_steps = next_steps if files else ["It already has every kind of test."]
    else:
        files, next_steps = (
            list(build_project_files(settings.root, schema_directory)),
            list(_iter_next_steps(settings.root)),
        )
    if settings.init.github:
        files.append(build_workflow_file(settings.root))
    for name in SCHEMAS:
        validate_output_file(schema_directory / name, settings.root)
    for file in files:
        validate_project_file(file.path, settings.root)
    create_output_directory(settings.output)
    for name in SCHEMAS:
        write_atomically(schema_directory / name, render_schema(name).encode())
    for file in files:
        _write_new_file(file, settings)
    if not settings.arguments:
        next_steps = [*iter_baseline_advice(catalog), *next_steps]
    print("", *next_steps, sep="\n", file=settings.console)
    return Report()


def _write_new_file(file: NewFile, settings: Settings) -> None:
    exists = os.path.lexists(file.path)
    if not exists:
        write_atomically(file.path, file.text.encode())
    display_path = sanitize_terminal_line(format_path(file.path, settings.root), is_fragment=True)
    print(
        f"kept   {display_path}, which exists" if exists else f"wrote  {display_path}",
        file=settings.console,
    )


def _iter_next_steps(root: Path) -> Iterator[str]:
    noxfile, origin = root / "noxfile.py", get_install_requirement()
    if noxfile.is_file() and b"skill_tiers" not in noxfile.read_bytes():
        yield "Add to your noxfile.py, where the prefix avoids conflicts with your sessions:\n"
        yield '    import skill_tiers\n    skill_tiers.register(prefix="skills-")\n'
        yield f"and install this beside nox: {origin or 'this library'}\n"
    if not origin:
        yield "It is not known where this library was installed from, so install it beside nox."
    elif "file:" in origin:
        yield (
            "This library was installed from a path on this machine. For colleagues and CI, "
            "put its git URL in the header of noxfile.py."
        )
    yield "Next: `uvx nox` or `nox` runs the free tiers, and `skill-tiers init SKILL` adds tests."
