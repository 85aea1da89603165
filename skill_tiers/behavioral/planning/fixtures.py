"""Build what a case's agent starts with: its workspace, setup commands and prompts."""

import json
import os
import shlex
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from skill_tiers.core.case import Case, InputFile
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_list
from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.core.text import escape_surrogates
from skill_tiers.documents.source_files import read_bytes
from skill_tiers.settings.behavioral import Fixture


def list_input_files(case: Case, fixtures: Mapping[str, Fixture]) -> list[InputFile]:
    """Return the inputs of the named `fixtures` that `case` uses, and then its own."""
    named = [*_iter_fixture_files(use.name, fixtures[use.name], case) for use in case.fixtures]
    return [*named, *case.files]


def build_setup_commands(case: Case, fixtures: Mapping[str, Fixture]) -> tuple[str, ...]:
    """Return the setup commands of the named `fixtures` that `case` uses, and then its own.

    Arguments are exported as shell variables, so that no value is parsed as a command.
    """
    commands = []
    for use in case.fixtures:
        fixture, exports = fixtures[use.name], ""
        for name, value in (fixture.args | use.args).items():
            variable = name.replace("-", "_")
            if not (variable.isascii() and variable.isidentifier()):
                problem = f"has the argument {name!r}, which cannot name a shell variable"
                raise _make_fixture_error(use.name, case, problem)
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            exports += f"export {variable}={shlex.quote(text)}\n"
        commands += [exports + command for command in fixture.setup]
    return (*commands, *case.setup)


def build_conversations(case: Case) -> tuple[tuple[str, ...], ...]:
    """Return the conversations of `case`, with input files that its prompt omits listed in it."""
    unnamed = [f.path for f in case.files if f.path != "." and f.path not in case.prompt]
    if not unnamed or not case.lists_files:
        return case.conversations
    (first, *turns), *others = case.conversations
    # This text is in trial ids and recordings.
    prompt = f"{first}\n\nIn the working directory: {format_list(unnamed, max_items=20)}"
    return ((prompt, *turns), *others)


def read_input_files(inputs: Iterable[InputFile], excluded_paths: Collection[Path] = ()) -> Files:
    """Return the contents of `inputs`. A directory is read without `excluded_paths`."""
    files = {}
    for each in inputs:
        if each.origin is None:
            files[str(PurePosixPath(each.path))] = FileData(each.content)
            continue
        for path in _iter_files(each.origin, excluded_paths):
            name = PurePosixPath(each.path, path.relative_to(each.origin).as_posix())
            content, executable = read_bytes(path), path.stat().st_mode & stat.S_IXUSR
            files[escape_surrogates(str(name))] = FileData(content, bool(executable))
    return files


def _iter_files(path: Path, excluded_paths: Collection[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.name != "__pycache__" and Path(os.path.realpath(entry)) not in excluded_paths:
            yield from _iter_files(entry, excluded_paths)


def _iter_fixture_files(name: str, fixture: Fixture, case: Case) -> Iterator[InputFile]:
    """Validate and yield the inputs of `fixture`. The catalog validates only a case's own."""
    if fixture.path:
        if not fixture.path.is_dir():
            problem = f"has the path {fixture.path}, which is not a directory"
            raise _make_fixture_error(name, case, problem)
        for link in filter(Path.is_symlink, fixture.path.rglob("*")):
            target = Path(os.path.realpath(link))
            if target.is_dir() or not target.is_relative_to(fixture.path.resolve()):
                problem = f"contains {link.name}, a symlink to a directory or out of the fixture"
                raise _make_fixture_error(name, case, problem)
        yield InputFile(".", fixture.path)
    for path, text in fixture.files.items():
        if path.startswith("/") or ".." in path.split("/") or not PurePosixPath(path).parts:
            problem = f"has the file {path!r}, which is not in the workspace"
            raise _make_fixture_error(name, case, problem)
        yield InputFile(path, content=text.encode())


def _make_fixture_error(name: str, case: Case, problem: str) -> InvalidFileError:
    help_text = f"Correct behavioral.fixtures.{name} in skill-tiers.yaml."
    return InvalidFileError(Problem(case.location, f"the fixture {name!r} {problem}", help_text))
