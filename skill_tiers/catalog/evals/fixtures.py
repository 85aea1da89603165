"""Resolve the files that a case starts with to their sources and destinations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.context import EvalFileContext
from skill_tiers.catalog.evals.diagnostics import Diagnostic, DiagnosticKind
from skill_tiers.catalog.evals.fixture_safety import FixtureValidator
from skill_tiers.catalog.evals.layouts import CASE_DIRECTORIES
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError, get_field_types
from skill_tiers.core.case import FixtureUse, InputFile
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.core.skill import Skill
from skill_tiers.documents.source_files import read_source

type FixtureErrorCache = dict[tuple[Skill, Path], str | None]
"""The error of each fixture, if any. A file's cases often share a large directory."""

_STORAGE_DIRECTORIES = ("files", "fixtures", "inputs")
_TEST_PATH_STARTS = (*_STORAGE_DIRECTORIES, "evals", "..")
_ENTRY_KEYS = frozenset(get_field_types(grammar.InputFileSchema))


def resolve_existing_path(base: Path, written: str) -> Path | None:
    """Return the real path of `written` under `base`, or None if nothing is there."""
    try:
        return (base / written.replace("\\", "/")).resolve(strict=True)
    except OSError, ValueError, RuntimeError:
        return None


@dataclass(frozen=True)
class FixtureResolver:
    """Resolves the paths of one case."""

    skill: Skill
    directory: Path
    """The directory of the eval file."""
    context: EvalFileContext
    prompt: str
    error_cache: FixtureErrorCache

    def resolve_files(self, node: EvalNode) -> Iterator[InputFile]:
        """Yield the files of a `files` value.

        It holds paths, `{path, content}`, `{path, source}`, or contents by path.
        """
        if isinstance(node.value, dict):
            for path, content in node.value.items():
                yield from self.resolve_text(node[path], path, content)
            return
        # A list that names SKILL.md gives the skill's own files, which the skill's arm has anyway.
        origins = {
            item.value: self.find_path(item.value) for item in node if isinstance(item.value, str)
        }
        lists_skill = self.skill.source.path in origins.values()
        for item in node:
            if isinstance(item.value, str):
                if not (lists_skill and self._is_skill_file(origins[item.value])):
                    yield from self.resolve_copy(item, item.value)
                continue
            item.report_unknown_keys(_ENTRY_KEYS)
            entry = item.parse_struct(grammar.InputFileSchema)
            path = entry.path or entry.name
            if entry.content is not None:
                yield from self.resolve_text(item, path, entry.content)
            elif entry.source:
                yield from self.resolve_copy(item, entry.source, path)
            else:
                yield from self.resolve_copy(item, path)

    def resolve_text(self, node: EvalNode, path: str, text: str) -> Iterator[InputFile]:
        """Yield a file with `text` at `path`, or report that `path` is outside the workspace."""
        return _validate_destination(node, InputFile(path, content=text.encode()))

    def read_text(self, node: EvalNode) -> str:
        """Return the text of the file that `node` names. Raises `UnsupportedValueError`."""
        written = node.get_text()
        from_parent = resolve_existing_path(self.directory.parent, written)
        origin = self.find_path(written) or from_parent
        if error := self.find_error(origin) if origin and origin.is_file() else "is not a file":
            raise UnsupportedValueError(node, f"{written!r} {error}")
        assert origin
        try:
            return read_source(origin).text
        except InvalidFileError as read_error:
            problem = read_error.problems[0]
            line = f" on line {problem.location.line}" if problem.location.line else ""
            raise UnsupportedValueError(node, f"{problem.message}{line}") from None

    def resolve_copy(
        self, node: EvalNode, written: str, destination: str = ""
    ) -> Iterator[InputFile]:
        """Yield the file or directory `written`, or report why it cannot be copied."""
        if not written.strip():
            node.report_diagnostic(
                DiagnosticKind.INVALID, f"{node.name} names no file", "Fill it in, or remove it."
            )
        elif written.startswith("~") or PureWindowsPath(written).anchor:
            problem = Problem(
                node.location,
                f"the fixture {written!r} is an absolute path",
                "Copy it beside the eval file.",
                # A set-up script of the suite's own runner may create it there.
                Severity.WARNING if written.startswith("/tmp/") else None,
            )
            node.diagnostics.append(Diagnostic(DiagnosticKind.BAD_FIXTURE, problem))
        elif not (origin := self.find_path(written)):
            directories = dict.fromkeys(
                format_path(base, self.context.project) for base in self._base_directories
            )
            searched = format_list(map(repr, directories))
            help = f"Add it, or correct the path. It was looked up in {searched}."
            problem = Problem(node.location, f"the fixture {written!r} does not exist", help)
            is_stored = written.removeprefix("./").split("/")[0] in _TEST_PATH_STARTS
            node.diagnostics.append(
                Diagnostic(DiagnosticKind.BAD_FIXTURE, problem, names_project_file=not is_stored)
            )
        elif error := self.find_error(origin):
            help = "Put a copy of just what the task needs beside the eval file, under files/."
            node.report_diagnostic(
                DiagnosticKind.BAD_FIXTURE, f"the fixture {written!r} {error}", help
            )
        else:
            yield from _validate_destination(
                node, InputFile(destination or self._choose_destination(written, origin), origin)
            )

    def find_path(self, written: str) -> Path | None:
        """Return the real path of `written`, from the eval file, the skill or the project."""
        parents = [self.directory]
        if self.directory.name in CASE_DIRECTORIES:
            parents.append(self.directory.parent)
        locator = self.context.locator
        parents += (*locator.list_test_trees(root) for root in locator.list_test_roots(self.skill))
        stores = (parent / name for parent in parents for name in _STORAGE_DIRECTORIES)
        # A suite's own runner may start anywhere between it and the project, such as in its plugin.
        ancestors = (p for p in self.directory.parents if p.is_relative_to(self.context.project))
        bases = chain(self._base_directories, stores, ancestors if "/" in written else ())
        return next(filter(None, (resolve_existing_path(base, written) for base in bases)), None)

    def resolve_named(
        self, node: EvalNode, *, allow_paths: bool
    ) -> Iterator[FixtureUse | InputFile]:
        """Yield the config's fixtures that `node` names or, with `allow_paths`, files."""
        defined = self.context.settings.behavioral.fixtures
        for item in node:
            fields: Any = {"name": item.value} if isinstance(item.value, str) else item.value
            use = FixtureUse(fields["name"], fields.get("args") or {})
            paths = (use.name, f"fixtures/{use.name}") if allow_paths and not use.args else ()
            found = {path: origin for path in paths if (origin := self.find_path(path))}
            if use.name in defined:
                _validate_arguments(item, use, defined[use.name].args)
                yield use
            elif paths and use.name.startswith("/"):
                yield from self.resolve_copy(item, use.name)
            elif found:
                path = next(iter(found))
                yield from self.resolve_copy(item, path, "." if found[path].is_dir() else "")
            else:
                help = format_suggestion(use.name, defined) or (
                    f"Give behavioral.fixtures.{use.name} a 'path', 'files' or 'setup' commands in "
                    "skill-tiers.yaml. An sbx kit does not carry over: write its steps as 'setup'."
                )
                message = f"there is no fixture named {use.name!r}"
                # With no fixture in the config, the name is likely one of another harness.
                severity = Severity.WARNING if allow_paths and not defined else None
                problem = Problem(item.location, message, help, severity)
                item.diagnostics.append(Diagnostic(DiagnosticKind.BAD_FIXTURE, problem))

    @property
    def _base_directories(self) -> tuple[Path, ...]:
        return self.directory, self.skill.folder, self.context.project

    def _choose_destination(self, written: str, origin: Path) -> str:
        """Return the workspace path: as in the prompt, or else without storage directories."""
        parts = [part for part in PurePosixPath(written.replace("\\", "/")).parts if part != ".."]
        forms = [parts]
        if origin.is_relative_to(self.directory) and self.directory != self.skill.folder:
            depth = len(origin.relative_to(self.directory).parts)
            forms.append(parts := parts[-depth:])
        if len(parts) > 1 and parts[0] in _STORAGE_DIRECTORIES:
            forms.append(parts[1:])
        paths = ["/".join(form) for form in forms]
        return next((path for path in paths if path in self.prompt), paths[-1])

    def _is_skill_file(self, origin: Path | None) -> bool:
        """Return whether `origin` is in the skill, and not among its tests."""
        skill = self.skill
        tests = self.context.locator.list_test_directories(skill)
        return bool(origin and origin.is_relative_to(skill.folder)) and not any(
            origin and origin.is_relative_to(directory) for directory in tests
        )

    def find_error(self, origin: Path) -> str | None:
        """Return why an agent must not get `origin`, or None."""
        if (self.skill, origin) not in self.error_cache:
            validator = FixtureValidator(self.skill, self.directory, self.context)
            self.error_cache[self.skill, origin] = validator.find_error(origin)
        return self.error_cache[self.skill, origin]


def _validate_destination(node: EvalNode, file: InputFile) -> Iterator[InputFile]:
    """Yield `file` with a normalized path, or report a path outside the workspace."""
    path = PurePosixPath(file.path.replace("\\", "/"))
    is_directory = file.origin is not None and file.origin.is_dir()
    if PureWindowsPath(file.path).anchor or ".." in path.parts or "\0" in file.path:
        message = f"{file.path!r} is not a path inside the workspace"
        node.report_diagnostic(
            DiagnosticKind.BAD_FIXTURE, message, "Use a relative path with no '..'."
        )
    elif not path.parts and not is_directory:
        node.report_diagnostic(
            DiagnosticKind.INVALID, f"{node.name} has no 'path'", "Say where the file goes."
        )
    else:
        yield InputFile(str(path), file.origin, file.content)


def _validate_arguments(node: EvalNode, use: FixtureUse, defaults: dict[str, object]) -> None:
    for name in use.args.keys() - defaults.keys():
        help = (
            format_suggestion(name, defaults)
            or "Declare it under the fixture's 'args' in the config."
        )
        node.report_diagnostic(
            DiagnosticKind.BAD_FIXTURE, f"the fixture {use.name!r} takes no {name!r}", help
        )
    for name, default in defaults.items():
        if default is None and name not in use.args:
            node.report_diagnostic(
                DiagnosticKind.BAD_FIXTURE,
                f"the fixture {use.name!r} needs {name!r}",
                "Add it to 'args'.",
            )
