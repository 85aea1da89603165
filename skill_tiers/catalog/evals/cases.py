"""Build one `Case` from its entry and the header of its file."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.check_factories import make_judged_check, make_unsupported_check
from skill_tiers.catalog.evals.checks import (
    list_foreign_check_keys,
    read_case_checks,
    read_scorer_checks,
)
from skill_tiers.catalog.evals.command_mocks import read_command_mocks
from skill_tiers.catalog.evals.context import EvalFileContext, strip_namespace
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.catalog.evals.fixtures import FixtureErrorCache, FixtureResolver
from skill_tiers.catalog.evals.keys import DESCRIPTIVE_KEYS, may_affect_result
from skill_tiers.catalog.evals.labels import RoutingLabel
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError, get_field_types
from skill_tiers.catalog.evals.tools import read_tool_library, read_tools, serialize_value
from skill_tiers.core.case import (
    Case,
    Check,
    CommandMock,
    FixtureUse,
    InputFile,
    MockTool,
    Rehearsal,
)
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.core.skill import Skill
from skill_tiers.core.verdict import ScoreShare

_GRADER_KEYS = ("graders", "assert", "verifiers", "validators")
"""Where other harnesses keep checks. A case must not pass without them."""
_ENTRY_KEYS = frozenset(get_field_types(grammar.CaseSchema))


@dataclasses.dataclass
class FileHeader:
    """The top-level keys of a file, which hold the defaults of its cases."""

    node: EvalNode
    fields: grammar.FileSchema
    context: EvalFileContext
    error_cache: FixtureErrorCache = dataclasses.field(default_factory=dict)

    @cached_property
    def tool_library(self) -> dict[str, MockTool]:
        paths = self.node["tool_libraries"] if self.fields.tool_libraries else ()
        return {
            name: tool
            for path in paths
            for name, tool in read_tool_library(path, self.context).items()
        }


@dataclasses.dataclass
class CaseBuilder:
    node: EvalNode
    entry: grammar.CaseSchema
    label: RoutingLabel
    header: FileHeader
    skill: Skill

    def build_case(self, id: str) -> Case | None:
        """Return the case with `id`, or None if it has no prompt. Errors are reported on `node`."""
        entry, file_fields = self.entry, self.header.fields
        conversations, first_prompt = self._read_conversations()
        expected = self._find_expected_outputs()
        used = [
            *self.label.keys,
            *list_foreign_check_keys(self.node),
            *(node.keys[-1] for node in expected),
        ]
        extra = self.node.report_unknown_keys(_ENTRY_KEYS, list(map(str, used)))
        if first_prompt is None:
            if not any(
                r.is_blocking and r.key in grammar.PROMPT_KEYS for r in self.node.diagnostics
            ):
                help = "Add 'prompt': what the user says. A command's test belongs in test_*.py."
                self.node.report_diagnostic(
                    DiagnosticKind.UNREAD
                    if self._has_foreign_prompt(extra)
                    else DiagnosticKind.INVALID,
                    f"{self.node.name} has no prompt",
                    help,
                )
            return None

        prompt_text = "\n".join([*turns for turns in conversations])
        directory = self.node.document.source.path.parent
        fixtures = FixtureResolver(
            self.skill, directory, self.header.context, prompt_text, self.header.error_cache
        )
        inputs = list(self._resolve_inputs(fixtures))
        files = self._deduplicate_files([each for each in inputs if isinstance(each, InputFile)])
        checks = [
            self._attach_verifier_files(check, fixtures, files)
            for check in self._read_checks(expected)
        ]
        should_trigger = self.label.should_trigger(self.skill, self._aliases)
        command_mocks, call_checks = self._read_command_mocks(fixtures)
        checks = self._apply_pass_score(checks) + call_checks
        if checks or should_trigger is None:
            checks += self._list_unsupported_checks(extra, has_checks=bool(checks))
        defaults = file_fields.defaults or grammar.DefaultsSchema()
        tags = [*_to_list(file_fields.tags), *_to_list(entry.tags)]
        rehearsal = entry.rehearsal
        choice = {"tool_choice": entry.tool_choice} if entry.tool_choice else {}
        is_skill_lens = entry.sessions or first_prompt.keys[-1] == "task"
        return Case(
            skill=self.skill.name,
            id=id,
            name=entry.name or entry.eval_name,
            conversations=conversations,
            location=first_prompt.location,
            tags=tuple(dict.fromkeys(tags)),
            split=self._get_inherited("split") or _get_list_split(self.node),
            should_trigger=should_trigger,
            expected_skill=None if should_trigger else self.label.get_competing_skill(self.skill),
            lexical=entry.lexical,
            trigger_only=should_trigger is not None and not checks,
            expected_output="\n\n".join(serialize_value(node.value) for node in expected),
            checks=tuple(checks),
            min_pass=entry.min_pass,
            skill_min_pass=file_fields.min_pass,
            files=files,
            fixtures=tuple(each for each in inputs if isinstance(each, FixtureUse)),
            setup=tuple(self._get_inherited("setup") or ()),
            tools=self._read_tools(),
            command_mocks=command_mocks,
            hosts=tuple(self._get_inherited("hosts") or ()),
            mode=self._get_inherited("mode") or ("loaded" if is_skill_lens else None),
            libraries=self._read_libraries(),
            baseline=self._get_inherited("baseline") is not False,
            params=_get_params(defaults.target) | file_fields.params | entry.params | choice,
            judge_params=_get_params(defaults.judge)
            | file_fields.judge_params
            | entry.judge_params,
            rehearsal=Rehearsal(rehearsal.command, rehearsal.answer) if rehearsal else None,
            extra=extra,
        )

    def _has_foreign_prompt(self, extra: dict[str, Any]) -> bool:
        """Return whether the entry may keep its prompt under a key or in a shape that we ignore."""
        has_other_shape = any(
            self.node.value.get(key) for key in (*grammar.PROMPT_KEYS, "turns", "conversations")
        )
        is_reported = any(each.is_error for each in self.node.diagnostics)
        return not is_reported and (has_other_shape or bool(extra.keys() - DESCRIPTIVE_KEYS))

    def _list_unsupported_checks(self, extra: dict[str, Any], *, has_checks: bool) -> list[Check]:
        """Return a check that never passes if the case's own may be under ignored keys."""
        keys = [key for key in extra if key in _GRADER_KEYS and extra[key]]
        if not has_checks and not any(each.is_error for each in self.node.diagnostics):
            ignored = (d.key for d in self.node.diagnostics if d.kind is DiagnosticKind.IGNORED)
            keys = [key for key in ignored if _may_hold_checks(key, self.node.value.get(key))]
        reason = f"checks under {format_list(map(repr, dict.fromkeys(keys)))} are not supported"
        return [make_unsupported_check(self.node[keys[0]], reason)] if keys else []

    def _apply_pass_score(self, checks: list[Check]) -> list[Check]:
        """Return `checks`, each with its `share` of the case's `pass_score`.

        Without a `pass_score`, every `share` is removed, so each check must pass.
        """
        pass_score = self._get_inherited("pass_score")
        if pass_score is None:
            return [replace(check, share=None) if check.share else check for check in checks]
        return [
            replace(check, share=ScoreShare(check.share.weight if check.share else 1, pass_score))
            for check in checks
        ]

    def _read_command_mocks(
        self, fixtures: FixtureResolver
    ) -> tuple[tuple[CommandMock, ...], list[Check]]:
        if self._get_inherited("command_mocks"):
            try:
                return read_command_mocks(self._get_inherited_node("command_mocks"), fixtures)
            except UnsupportedValueError as error:
                error.node.report_diagnostic(
                    DiagnosticKind.INVALID, error.reason, "Correct the mock."
                )
        return (), []

    @property
    def _aliases(self) -> set[str]:
        names = (self.entry.skill, self.header.fields.skill_name, self.header.fields.skill)
        return {
            strip_namespace(name)
            for name in names
            if name and not self.header.context.has_skill(name)
        }

    def _get_inherited(self, key: str) -> Any:
        """Return the case's value for `key`, or else the file's."""
        value = getattr(self.entry, key)
        return getattr(self.header.fields, key) if value is None else value

    def _get_inherited_node(self, key: str) -> EvalNode:
        holder = self.header.node if getattr(self.entry, key) is None else self.node
        return holder[key]

    def _read_conversations(self) -> tuple[tuple[tuple[str, ...], ...], EvalNode | None]:
        """Return the user's turns in each conversation, and the node of the first prompt."""
        entry, node = self.entry, self.node
        prompt_keys = [key for key in grammar.PROMPT_KEYS if getattr(entry, key) is not None]
        texts = [key for key in prompt_keys if isinstance(getattr(entry, key), str)]
        for key in prompt_keys:
            if key not in texts[:1]:
                node.report_ignored_key(key, "Add it to the prompt.")
        groups = [[*(node[key] for key in texts[:1]), *(node["turns"] if entry.turns else ())]]
        for key in ("conversations", "sessions"):
            if getattr(entry, key):
                groups += [
                    list(item) if isinstance(item.value, list) else [item] for item in node[key]
                ]
        groups = [group for group in groups if group]
        conversations = tuple(tuple(turn.require_text() for turn in group) for group in groups)
        return conversations, groups[0][0] if groups else None

    def _find_expected_outputs(self) -> list[EvalNode]:
        nodes = [self.node[key] for key in grammar.OUTPUT_KEYS]
        if "expected" not in self.label.keys and isinstance(self.node["expected"].value, str):
            nodes.append(self.node["expected"])
        if self.entry.judge:
            nodes.append(self.node["judge"]["expected"])
        nodes = [
            node for node in nodes if node.value not in (None, [], {}) and str(node.value).strip()
        ]
        for node in nodes:
            if isinstance(node.value, str):
                node.require_text()
        return nodes

    def _read_checks(self, expected: list[EvalNode]) -> list[Check]:
        checks = list(read_case_checks(self.node, self.entry))
        if scorers := self._get_inherited("scorers"):
            checks += read_scorer_checks(self._get_inherited_node("scorers"), scorers)
        return checks or [
            make_judged_check(node, serialize_value(node.value), {}) for node in expected[:1]
        ]

    def _resolve_inputs(self, fixtures: FixtureResolver) -> Iterator[FixtureUse | InputFile]:
        entry, node = self.entry, self.node
        if self._get_inherited("fixture"):
            # skill-evals' fixture directories are sbx kits, which mean nothing as a copy.
            uses_kits = self._get_inherited("scorers") or self.header.fields.libraries is not None
            yield from fixtures.resolve_named(
                self._get_inherited_node("fixture"), allow_paths=not uses_kits
            )
        if isinstance(entry.workspace, str):
            yield from fixtures.resolve_copy(node["workspace"], entry.workspace, ".")
        elif entry.workspace and entry.workspace.files:
            yield from fixtures.resolve_files(node["workspace"]["files"])
        for key in ("files", "input_files"):
            if getattr(entry, key):
                yield from fixtures.resolve_files(node[key])

    def _deduplicate_files(self, files: list[InputFile]) -> tuple[InputFile, ...]:
        by_path: dict[str, InputFile] = {}
        for file in files:
            if file.path != "." and by_path.setdefault(file.path, file) != file:
                message = f"two fixtures would be put at {file.path!r}"
                self.node["files"].report_diagnostic(
                    DiagnosticKind.BAD_FIXTURE, message, "Give each its own 'path'."
                )
        return tuple(dict.fromkeys(files))

    def _attach_verifier_files(
        self, check: Check, fixtures: FixtureResolver, inputs: tuple[InputFile, ...]
    ) -> Check:
        """Return `check` with its verifier's files, which must not be among `inputs`."""
        written = check.args.get("files") if check.kind == "verifier" else None
        if not isinstance(written, list):
            return check
        fixtures = dataclasses.replace(fixtures, prompt=str(check.args.get("command")))
        verifier_files = [
            file for path in written for file in fixtures.resolve_copy(self.node, str(path))
        ]
        for file in verifier_files:
            if any(_are_overlapping(file, other) for other in inputs):
                message = f"the verifier's {file.path!r} is also given to the agent"
                self.node.report_diagnostic(
                    DiagnosticKind.BAD_FIXTURE, message, "Keep it outside the fixtures."
                )
        return replace(check, files=tuple(verifier_files))

    def _read_tools(self) -> tuple[MockTool, ...]:
        header = self.header
        if (tools := self._get_inherited("tools")) is not None:
            return read_tools(self._get_inherited_node("tools"), tools, header.tool_library)
        if header.fields.defaults and header.fields.defaults.tools:
            return read_tools(header.node["defaults"]["tools"], header.fields.defaults.tools, {})
        return ()

    def _read_libraries(self) -> tuple[str, ...]:
        if not (names := self._get_inherited("libraries")):
            return ()
        defined = self.header.context.settings.behavioral.libraries
        for item in self._get_inherited_node("libraries"):
            if item.value not in defined:
                help = format_suggestion(item.value, defined) or (
                    f"Give behavioral.libraries.{item.value} a 'path', or 'git' and 'ref', in "
                    "skill-tiers.yaml. An sbx kit does not carry over: name the skills it installs."
                )
                item.report_diagnostic(
                    DiagnosticKind.BAD_FIXTURE, f"there is no library named {item.value!r}", help
                )
        return tuple(names)


def _may_hold_checks(key: str, value: Any) -> bool:
    is_structure = isinstance(value, list | dict) and bool(value) and key not in DESCRIPTIVE_KEYS
    return is_structure or may_affect_result(key, value)


def _get_list_split(node: EvalNode) -> str:
    """Return the name of the list that holds `node` if it is that of a data split."""
    return next((key for key in ("train", "validation", "test") if key in node.keys[:1]), "")


def _are_overlapping(first: InputFile, second: InputFile) -> bool:
    if first.origin is None or second.origin is None:
        return False
    return first.origin.is_relative_to(second.origin) or second.origin.is_relative_to(first.origin)


def _get_params(defaults: grammar.ModelDefaultsSchema | None) -> dict[str, Any]:
    return defaults.params if defaults else {}


def _to_list(texts: str | list[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else texts or []
