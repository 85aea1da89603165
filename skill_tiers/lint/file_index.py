"""An index of one skill's files, shared by the lint rules."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.discovery import is_skill_file
from skill_tiers.catalog.file_kinds import is_test_file_name
from skill_tiers.catalog.git import find_repository, match_missing_paths
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import find_closest_match
from skill_tiers.core.skill import FileKind, Skill
from skill_tiers.core.source import Source
from skill_tiers.documents import read_source
from skill_tiers.lint.path_search import PathMatch, find_path_mentions
from skill_tiers.lint.script_imports import ScriptImport, find_unbundled_imports

MAX_SCRIPT_CHARS = 2_000_000
"""The limit for parsing. A syntax tree takes about a hundred times the memory of its text."""

REFERENCE_DIRECTORIES = ("references", "reference")
CONVENTIONAL_DIRECTORIES = ("scripts", "assets", *REFERENCE_DIRECTORIES)
HUMAN_DOCUMENTS = (
    "readme",
    "changelog",
    "contributing",
    "licen",
    "attribution",
    "notice",
    "install",
)
"""How the lowercase names of documents for people start."""
_NON_AUTHORED_DIRECTORIES = {"evals", "test", "tests", "fixtures", "node_modules", "vendor", "venv"}
_SHARED_DIRECTORIES = ("shared", "_shared", "common")
"""Where a repository keeps the files that its build copies into several skills."""
_LANGUAGE_BY_SUFFIX = {
    ".py": "Python",
    **dict.fromkeys((".sh", ".bash"), "shell"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "JavaScript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "TypeScript"),
    **dict.fromkeys((".rb", ".pl", ".zsh"), ""),
}
_SHEBANG = re.compile(
    r"#!.*?\b(?:(?P<Python>python(?!2)[\d.]*|uv)|(?P<shell>(?:ba|da)?sh)|(?P<JavaScript>node))\b"
)


class BundledScript(NamedTuple):
    source: Source
    language: str
    """From the shebang or else the suffix. Empty for a language that lint does not read."""


class CatalogLayout(NamedTuple):
    """The directories of the catalog, in a form that is cheap to send to a worker process."""

    root: Path
    search_roots: tuple[Path, ...]
    directories_by_name: dict[str, list[str]]
    ignored_paths: frozenset[str]
    plugin_roots: dict[str, Path]
    """The root of the plugin that installs a skill, by the skill's directory."""

    @classmethod
    def from_catalog(cls, catalog: Catalog) -> CatalogLayout:
        directories_by_name: dict[str, list[str]] = {}
        for skill in catalog.skills:
            for name in {skill.name, skill.folder.name}:
                directories_by_name.setdefault(name, []).append(str(skill.folder))
        repositories = set(map(find_repository, catalog.projects))
        ignored_paths = frozenset().union(*map(catalog.ignores.get_ignored_paths, repositories))
        plugin_roots = {
            str(skill.folder): plugin.root
            for skill in catalog.skills
            if (plugin := catalog.plugins.find_plugin(skill.folder))
        }
        return cls(
            catalog.settings.root,
            catalog.projects,
            directories_by_name,
            ignored_paths,
            plugin_roots,
        )


@dataclass(frozen=True, eq=False)
class SkillFileIndex:
    """Lazily computed views of the files in `skill`."""

    skill: Skill
    layout: CatalogLayout
    read_errors: list[Problem] = field(default_factory=list)
    """The errors of `read_file` so far."""

    @cached_property
    def paths(self) -> set[str]:
        """The skill-relative path of every file and directory."""
        paths = {"."}
        for file in self.skill.files:
            name = file.name
            while name and name not in paths:
                paths.add(name)
                name = name.rpartition("/")[0]
        return paths

    @cached_property
    def authored_files(self) -> list[str]:
        """The files written for this skill, without tests, packages, links or nested skills."""
        parts = [file.name.rpartition("/") for file in self.skill.files]
        nested = tuple(
            f"{directory}/" for directory, _, name in parts if directory and is_skill_file(name)
        )
        return [
            file.name
            for file in self.skill.files
            if file.kind is not FileKind.LINK
            and not file.name.startswith((".", *nested))
            and _NON_AUTHORED_DIRECTORIES.isdisjoint(file.name.split("/")[:-1])
        ]

    @cached_property
    def markdown_files(self) -> dict[str, Source]:
        """The Markdown files, SKILL.md first."""
        skill_source = self.skill.source
        others = (
            name
            for name in self.authored_files
            if name.endswith(".md") and name != skill_source.path.name
        )
        return {skill_source.path.name: skill_source} | {
            name: self.read_file(name) for name in others
        }

    @cached_property
    def instruction_files(self) -> dict[str, Source]:
        """The Markdown files that are written for the agent."""
        return {
            name: source
            for name, source in self.markdown_files.items()
            if not name.rpartition("/")[2].lower().startswith(HUMAN_DOCUMENTS)
        }

    @cached_property
    def path_mentions(self) -> list[PathMatch]:
        return find_path_mentions(self.skill)

    @cached_property
    def mentioned_paths_by_directory(self) -> dict[str, set[str]]:
        """The distinct paths that SKILL.md names, by their first segment."""
        groups: dict[str, set[str]] = {}
        for match in self.path_mentions:
            groups.setdefault(match["path"].partition("/")[0], set()).add(match["path"])
        return groups

    @cached_property
    def scripts(self) -> dict[str, BundledScript]:
        """The scripts in `scripts/`, `bin/` or the top directory, and those SKILL.md names."""
        scripts = {}
        for name in self.authored_files:
            suffix = posixpath.splitext(name)[1]
            if (suffix and suffix not in _LANGUAGE_BY_SUFFIX) or "template" in name.lower():
                continue
            is_script = name.startswith(("scripts/", "bin/")) or "/" not in name
            is_named = suffix and not name.startswith("assets/") and name in self.skill.source.text
            if is_script or is_named:
                source, language = self.read_file(name), _LANGUAGE_BY_SUFFIX.get(suffix)
                if source.text.startswith("#!") and language != "TypeScript":
                    shebang = _SHEBANG.match(source.text[:200])
                    language = (shebang and shebang.lastgroup) or ""
                if language is not None:
                    scripts[name] = BundledScript(source, language)
        return scripts

    @cached_property
    def unbundled_imports(self) -> dict[str, list[ScriptImport]]:
        """The imports of each script that resolve to nothing in the skill."""
        return {
            name: find_unbundled_imports(source, language, self.skill.folder)
            for name, (source, language) in self.scripts.items()
            if language
            and len(source.text) <= MAX_SCRIPT_CHARS
            and not is_test_file_name(source.path.name)
        }

    @property
    def plugin_root(self) -> Path | None:
        return self.layout.plugin_roots.get(str(self.skill.folder))

    @cached_property
    def is_project_skill(self) -> bool:
        """Whether the skill is used where it lies, in a directory such as `.claude/skills`."""
        parts = self.skill.folder.parts[-4:-1]
        return any(one.startswith(".") and other == "skills" for one, other in pairwise(parts))

    def is_ignored(self, name: str) -> bool:
        """Return whether git ignores the skill-relative path `name`, but not the whole skill."""
        while name and self.layout.ignored_paths:
            if os.path.normpath(f"{self.skill.folder}/{name}") in self.layout.ignored_paths:
                return True
            name = name.rpartition("/")[0]
        return False

    def find_generated(self, names: Iterable[str]) -> set[str]:
        """Return those of the missing paths `names` that a build or a script probably creates.

        Git would ignore them, or a built copy of this skill or a shared directory has them.
        """
        inside = sorted({name for name in names if not name.startswith(("..", "/"))})
        copies = self.layout.directories_by_name.get(self.skill.name, ())
        is_source = "src" in self.skill.folder.parts[-3:]
        ignored = set() if self.is_ignored(".") else match_missing_paths(self.skill.folder, inside)
        return ignored | {
            name
            for name in inside
            if (is_source and any(os.path.exists(f"{copy}/{name}") for copy in copies))
            or any(
                self.find_in_ancestors(f"{directory}/{path}")
                for directory in _SHARED_DIRECTORIES
                for path in (name, posixpath.basename(name))
            )
        }

    def has_template(self, name: str) -> bool:
        """Return whether the skill ships a model of `name`, such as `config.example.json`."""
        stem, suffix = posixpath.splitext(name)
        return any(
            f"{stem}.{word}{suffix}" in self.paths or f"{name}.{word}" in self.paths
            for word in ("example", "sample", "template", "dist")
        )

    def find_in_ancestors(self, name: str) -> Path | None:
        """Return the path `name` in the nearest ancestor directory that has it."""
        paths = (f"{directory}/{name}" for directory in self._ancestors)
        return next(map(Path, filter(os.path.exists, paths)), None)

    def read_file(self, name: str) -> Source:
        """Return the text of the file `name`. On failure, record the error and return no text."""
        path = self.skill.folder / name
        try:
            return read_source(path, errors="replace")
        except InvalidFileError as error:
            self.read_errors.extend(error.problems)
            return Source(path, "")

    def exists(self, name: str) -> bool:
        """Return whether the skill-relative path `name` exists, with the same case."""
        name = posixpath.normpath(name)
        if name in self.paths and name not in self._symlink_paths:
            return True
        if name.lower() in self._lowercase_paths and name not in self.paths:
            return False
        return any(os.path.exists(os.path.normpath(base / name)) for base in self._base_directories)

    def exists_nearby(self, name: str) -> bool:
        """Return whether `name` exists in a subdirectory, an ancestor or a mentioned skill."""
        return (
            any(path.endswith(f"/{name}") for path in self.paths)
            or bool(self.find_in_ancestors(name))
            or self.exists_in_mentioned_skill(name)
        )

    def exists_in_mentioned_skill(self, name: str) -> bool:
        return any(os.path.exists(f"{each}/{name}") for each in self._mentioned_skill_directories)

    def find_closest_path(self, name: str) -> str | None:
        """Return the file that the missing path `name` probably means: moved or misspelled."""
        base_name = posixpath.basename(name).lower()
        same_name_paths = [
            other for other in self.authored_files if posixpath.basename(other).lower() == base_name
        ]
        if len(same_name_paths) == 1 and base_name not in ("skill.md", "readme.md"):
            return same_name_paths[0]
        return find_closest_match(name, self.authored_files)

    @cached_property
    def _base_directories(self) -> set[Path]:
        """The skill's directory and, if SKILL.md is a link, that of its target."""
        path = self.skill.source.path
        return {self.skill.folder, *([path.resolve().parent] if path.is_symlink() else [])}

    @cached_property
    def _ancestors(self) -> tuple[Path, ...]:
        """Up to four ancestors within the repository."""
        directory = self.skill.folder
        repository = find_repository(directory) or Path(directory.anchor)
        return tuple(directory.parents[: min(len(directory.parts) - len(repository.parts), 4)])

    @cached_property
    def _mentioned_skill_directories(self) -> list[str]:
        by_name = self.layout.directories_by_name
        names = (by_name.keys() & re.findall(r"[\w-]+", self.skill.body)) - {self.skill.name}
        return [*by_name[name] for name in names]

    @cached_property
    def _symlink_paths(self) -> set[str]:
        return {file.name for file in self.skill.files if file.kind is FileKind.LINK}

    @cached_property
    def _lowercase_paths(self) -> set[str]:
        return {name.lower() for name in self.paths}
