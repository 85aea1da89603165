"""Collect the parts of one case of another tool's suite."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skill_tiers.catalog.evals.check_factories import make_check, make_unsupported_check
from skill_tiers.catalog.evals.fixtures import FixtureResolver, resolve_existing_path
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.core.case import JUDGED, Case, Check, InputFile
from skill_tiers.core.check_kinds import UNSUPPORTED, VERIFIER
from skill_tiers.core.verdict import ScoreShare

type GraderReader = Callable[[CaseDraft, EvalNode], None]
"""Adds the checks of one grader, given its arguments."""

STAGING_DIRECTORY = ".skill-tiers-staging"
UNSTAGE_COMMAND = f'staged="$(mktemp -d)/files" && mv {STAGING_DIRECTORY} "$staged"'
"""Moves a script's files out of the workspace, to `$staged`, before the script runs."""

_PARENT_REFERENCE = re.compile(r"\.\./([\w-][\w.-]*)")


@dataclass
class CaseDraft:
    """A case under construction. What cannot run becomes a check that never passes."""

    node: EvalNode
    case: Case
    resolver: FixtureResolver
    checks: list[Check] = field(default_factory=list)
    files: list[InputFile] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    _group_count: int = 0

    def set_fields(self, **fields: Any) -> None:
        """Replace `fields` of the `Case`."""
        self.case = replace(self.case, **fields)

    def add_check(self, node: EvalNode, kind: str, text: str = "", /, **args: Any) -> None:
        """Add a check of `kind`, without those of `args` that are None."""
        args = {key: value for key, value in args.items() if value is not None}
        with node.raise_on_error() as scratch:
            check = make_check(scratch, kind, args, text)
        self.checks.append(check)

    def add_listed_checks(self, node: EvalNode, argument: str, **kinds_by_key: str) -> None:
        """Add a check for each item under each key of `node`, with the item as its `argument`."""
        for key, kind in kinds_by_key.items():
            for item in node[key]:
                self.add_check(item, kind, **{argument: item.value})

    def add_answer_check(self, node: EvalNode, text: str = "The answer is not empty") -> None:
        """Add a check, which reports show as `text`, that the agent gives any answer."""
        self.add_check(node, "regex", text, pattern=r"\S")

    def add_sentences(self, node: EvalNode) -> None:
        """Add an LLM-judged check of each sentence in the list `node`."""
        for item in node:
            self.add_sentence(item, item.get_text())

    def add_sentence(self, node: EvalNode, sentence: str, artifacts: Iterable[str] = ()) -> None:
        """Add an LLM-judged check of `sentence`."""
        if not sentence.strip():
            raise UnsupportedValueError(node, f"{node.name} gives the judge nothing to check")
        self.add_check(node, JUDGED, sentence.strip(), artifacts=list(artifacts) or None)

    def add_verifier(
        self, node: EvalNode, command: str, text: str, files: Iterable[InputFile] = (), **args: Any
    ) -> None:
        """Add a verifier that runs `command` with `files` added to the workspace."""
        self.add_check(node, VERIFIER, text, command=command, **args)
        self.checks[-1] = replace(self.checks[-1], files=tuple(files))

    def add_unsupported(self, node: EvalNode, reason: str) -> None:
        """Report `reason`, and keep the case from passing."""
        self.checks.append(make_unsupported_check(node, reason))

    def reject_keys(self, node: EvalNode, *keys: str) -> None:
        """Call `add_unsupported` for each of `keys` that is set in `node`."""
        for key in keys:
            if node[key].value:
                self.add_unsupported(node[key], f"the key {key!r} is not supported")

    @contextmanager
    def catch_unsupported(self, subject: str = "") -> Iterator[None]:
        """Convert an `UnsupportedValueError` about `subject` to a call of `add_unsupported`."""
        try:
            yield
        except UnsupportedValueError as error:
            self.add_unsupported(error.node, ": ".join(filter(None, [subject, error.reason])))

    def add_grader(
        self, grader: EvalNode, arguments: EvalNode, readers: Mapping[str, GraderReader]
    ) -> range:
        """Add `grader` with the reader for its `type`, and return the indexes of its checks."""
        start, type_name = len(self.checks), grader["type"].get_text()
        with self.catch_unsupported(f"the grader {type_name!r}" if type_name else ""):
            if not type_name:
                raise UnsupportedValueError(grader, "a grader has no 'type'")
            if type_name not in readers:
                raise UnsupportedValueError(grader, "this type is not supported")
            readers[type_name](self, arguments)
            if len(self.checks) == start:
                raise UnsupportedValueError(grader, "it checks nothing")
        return range(start, len(self.checks))

    def add_configured_grader(self, grader: EvalNode, readers: Mapping[str, GraderReader]) -> range:
        """Call `add_grader` with the arguments under `config`, or else those beside `type`."""
        arguments = grader["config"] if grader["config"].value else grader
        return self.add_grader(grader, arguments, readers)

    def set_score(self, weights: Iterable[tuple[range, float]], pass_score: float) -> None:
        """Make one score of the checks at each range of indexes, which share its weight."""
        self._group_count += 1
        for indexes, weight in weights:
            for index in indexes:
                share = ScoreShare(weight / len(indexes), pass_score, self._group_count)
                self.checks[index] = replace(self.checks[index], share=share)

    def copy_path(self, node: EvalNode, written: str, destination: str) -> list[InputFile]:
        """Return the file or directory `written` as an input at `destination`."""
        with node.raise_on_error() as scratch:
            return list(self.resolver.resolve_copy(scratch, written, destination))

    def add_input(self, node: EvalNode, written: str, destination: str) -> None:
        """Copy `written` to `destination` in the workspace."""
        with self.catch_unsupported():
            self.files += self.copy_path(node, written, destination)

    def add_text_input(self, node: EvalNode, destination: str) -> None:
        """Write the text of `node` to `destination` in the workspace."""
        with self.catch_unsupported(), node.raise_on_error() as scratch:
            self.files += self.resolver.resolve_text(scratch, destination, node.get_text())

    def list_directory_inputs(self, directory: Path, destination: str) -> list[InputFile]:
        """Return the entries of `directory` that may be fixtures, as inputs under `destination`."""
        origins = (
            (entry.name, resolve_existing_path(directory, entry.name))
            for entry in sorted(directory.iterdir())
        )
        return [
            InputFile(f"{destination}/{name}".removeprefix("./"), origin)
            for name, origin in origins
            if origin and not self.resolver.find_error(origin)
        ]

    def add_setup_script(self, node: EvalNode, written: str) -> None:
        """Run the script `written` before the agent, with the files beside it at hand."""
        directory = self.resolver.directory
        staged_directory = f"{STAGING_DIRECTORY}/{directory.name}"
        (script,) = self.copy_path(node, written, f"{staged_directory}/{Path(written).name}")
        assert script.origin
        self.files += [script, *self.list_directory_inputs(script.origin.parent, staged_directory)]
        text = script.origin.read_text(errors="replace") if script.origin.is_file() else ""
        for name in dict.fromkeys(_PARENT_REFERENCE.findall(text)):
            if (sibling := script.origin.parent.parent / name).is_dir():
                self.files += self.list_directory_inputs(sibling, f"{STAGING_DIRECTORY}/{name}")
        path = shlex.quote(script.path.removeprefix(STAGING_DIRECTORY))
        self.setup.append(f'{UNSTAGE_COMMAND}\nbash "$staged"{path}')

    def build_case(self) -> Case:
        if not self.checks and not self.case.trigger_only:
            self.add_unsupported(self.node, "it has no check")
        is_trigger_only = self.case.trigger_only and all(
            check.kind != UNSUPPORTED for check in self.checks
        )
        return replace(
            self.case,
            checks=() if is_trigger_only else tuple(self.checks),
            trigger_only=is_trigger_only,
            # A task's prompt is not written to be routed by its words alone.
            lexical=is_trigger_only,
            files=tuple(dict.fromkeys(self.files)),
            setup=tuple(self.setup),
        )
