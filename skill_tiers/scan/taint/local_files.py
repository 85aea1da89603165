"""Resolve imports and `source` commands to other files of the scanned set."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from skill_tiers.scan.detections import AnalysisLimitError
from skill_tiers.scan.taint.sensitive_resources import get_file_name

MAX_MODULE_CHARS = 300_000
MAX_GLUE_CHARS = 12_000
"""A longer file with no source, sink or network call is not parsed for what it imports."""
MAX_IMPORT_DEPTH = 8

_JAVASCRIPT_SUFFIXES = ("", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts")
_IMPORTS = {
    "python": re.compile(r"(?m)^[ \t]*(?:from +([\w.]+) +)?import +\(?([\w., ]+|\*)"),
    "javascript": re.compile(r"(?:from |import ?\(?|require\()['\"](\.\.?/[^'\"\n]+)()['\"]"),
}


class CodeRelevance(IntEnum):
    """The most significant thing that the prefilters find in a file."""

    NONE = 0
    NETWORK_OR_CONSTANTS = 1
    SOURCE_OR_SINK = 2


class Resolution(NamedTuple):
    importer: str
    language: str
    specifier: str
    target: str | None


def compute_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class LocalFiles:
    """The files that code can load, and a cache of the modules that were analyzed."""

    def __init__(
        self,
        names: Collection[str],
        read_text: Callable[[str], str],
        classify_code: Callable[[str], CodeRelevance],
    ) -> None:
        self.classify_code = classify_code
        self._names = names
        self.read_text = read_text
        self._modules: dict[tuple[str, str], Any] = {}
        self._import_depth = 0
        self._targets: dict[str, dict[tuple[str, str], str | None]] = defaultdict(dict)
        self._digests: dict[str, bytes] = {}
        self._summaries: dict[str, tuple[CodeRelevance, list[str]]] = {}

    @cached_property
    def _names_by_base_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in self._names:
            index[get_file_name(name)].append(name)
        return index

    def resolve_import(self, importer: str, language: str, specifier: str) -> str | None:
        """Return the file that `importer` loads with the module `specifier`, if it is local."""
        targets = self._targets[importer]
        if (language, specifier) not in targets:
            targets[language, specifier] = self.find_target(importer, language, specifier)
        return targets[language, specifier]

    def resolve_path(self, importer: str, path: str) -> str | None:
        """Return the file that `importer` names with `path`, if it is local."""
        return self.resolve_import(importer, "shell", path)

    def list_resolutions(self, importer: str) -> list[Resolution]:
        """Return what was resolved so far for `importer`, and for the files that it leads to."""
        resolutions, pending, visited = [], [importer], {importer}
        for name in pending:
            for (language, specifier), target in self._targets.get(name, {}).items():
                resolutions.append(Resolution(name, language, specifier, target))
                if target and target not in visited:
                    visited.add(target)
                    pending.append(target)
        return resolutions

    def get_digest(self, name: str) -> bytes:
        if name not in self._digests:
            self._digests[name] = compute_digest(self.read_text(name))
        return self._digests[name]

    def find_target(self, importer: str, language: str, specifier: str) -> str | None:
        """Return the result of `resolve_import`, without recording it."""
        if language == "shell":
            return self._find_path(importer, specifier)
        directory = posixpath.dirname(importer)
        if language == "javascript":
            if not specifier.startswith(("./", "../")):
                return None
            path = posixpath.normpath(posixpath.join(directory, specifier))
            candidates = [path + suffix for suffix in _JAVASCRIPT_SUFFIXES]
            candidates.append(f"{path.removesuffix('.js')}.ts")
            return next((name for name in candidates if name in self._names), None)
        module = specifier.lstrip(".")
        path = "../" * (len(specifier) - len(module) - 1) + module.replace(".", "/")
        package = posixpath.join(path, "__init__.py")
        return self._find_path(importer, f"{path}.py") or self._find_path(importer, package)

    def _find_path(self, importer: str, path: str) -> str | None:
        """Return the file at `path` from the directory of `importer`, or the only one ending so.

        Scripts locate their siblings through variables and `sys.path`, which are often unknown.
        """
        candidates = self._names_by_base_name.get(get_file_name(path))
        if not candidates:
            return None
        path = path.rpartition("}")[2].lstrip("/")
        relative = posixpath.normpath(posixpath.join(posixpath.dirname(importer), path))
        if relative in self._names:
            return relative
        suffix = "/" + re.sub(r"^(?:\.\.?/)+", "", path)
        matches = [name for name in candidates[:50] if f"/{name}".endswith(suffix)]
        return matches[0] if len(matches) == 1 else None

    def load_module[Module](
        self, name: str, language: str, analyze: Callable[[str], Module | None]
    ) -> Module | None:
        """Return the cached result of `analyze` for the text of `name`.

        The result is None in an import cycle, and past a limit, which the scan of `name` reports.
        """
        key = (name, language)
        if key not in self._modules and self._import_depth < MAX_IMPORT_DEPTH:
            self._modules[key] = None
            self._import_depth += 1
            with suppress(AnalysisLimitError, RecursionError):
                if len(text := self.read_text(name)) <= MAX_MODULE_CHARS:
                    self._modules[key] = analyze(text)
            self._import_depth -= 1
        module: Module | None = self._modules.get(key)
        return module

    def is_worth_loading(self, name: str, language: str) -> bool:
        """Return whether the file `name` or its imports can take part in a flow."""
        return self.get_relevance([name], language) > CodeRelevance.NONE

    def get_relevance(self, names: list[str], language: str) -> CodeRelevance:
        """Return the highest relevance among the files `names` and their transitive imports."""
        highest, pending, visited = CodeRelevance.NONE, list(names), set(names)
        while pending and highest < CodeRelevance.SOURCE_OR_SINK:
            if (name := pending.pop()) not in self._summaries:
                text = self.read_text(name)
                relevance = self.classify_code(text)
                is_parsed = relevance or len(text) <= MAX_GLUE_CHARS
                imports = self.find_imports(name, language, text) if is_parsed else []
                self._summaries[name] = (relevance, imports)
            relevance, imports = self._summaries[name]
            highest = max(highest, relevance)
            pending += sorted(set(imports) - visited)
            visited.update(imports)
        return highest

    def find_imports(self, importer: str, language: str, text: str) -> list[str]:
        specifiers = []
        for module, names in _IMPORTS[language].findall(text):
            separator = "." if module.strip(".") else ""
            specifiers += [module, *(module + separator + n for n in re.findall(r"[\w.]+", names))]
        resolved = (self.resolve_import(importer, language, name) for name in specifiers if name)
        return [name for name in resolved if name]
