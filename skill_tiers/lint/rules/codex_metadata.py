"""Rules for `agents/openai.yaml`."""

import os
from collections.abc import Iterator

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.codex_metadata import (
    IMPLICIT_INVOCATION_KEYS,
    is_hidden_from_codex,
    read_codex_metadata,
)
from skill_tiers.catalog.manifests import resolve_within
from skill_tiers.core.document import Document
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import find_closest_match
from skill_tiers.core.skill import Skill
from skill_tiers.documents.validation import list_duplicate_key_warnings
from skill_tiers.lint.registry import catalog_rule, rule
lazy from skill_tiers.lint import manifest_schemas


@rule("codex-metadata-invalid", Severity.ERROR)
def check_codex_metadata_invalid(skill: Skill) -> Iterator[Problem]:
    """Codex ignores all of an `agents/openai.yaml` that it cannot read, including its policy.

    A missing icon, and a misplaced or misspelled `allow_implicit_invocation`, are warnings.
    """
    try:
        metadata = read_codex_metadata(skill)
    except InvalidFileError as error:
        yield from error.problems
        return
    if metadata is None or metadata.data is None:
        return
    yield from list_duplicate_key_warnings(metadata)
    if problems := manifest_schemas.find_type_errors(
        metadata, manifest_schemas.CodexMetadataSchema
    ):
        yield from problems
        return
    yield from _check_icons(skill, metadata)
    policy, flag = IMPLICIT_INVOCATION_KEYS
    for parents in ((), (policy,), ("interface",)):
        for key in (metadata.data.get(parents[0]) or ()) if parents else metadata.data:
            keys = (*parents, str(key))
            if keys != IMPLICIT_INVOCATION_KEYS and find_closest_match(str(key), [flag]):
                message = f"Codex does not read {'.'.join(keys)}"
                help_text = f"Write `{flag}` under `{policy}`."
                yield Problem(metadata.locate_key(*keys), message, help_text, Severity.WARNING)


@catalog_rule("hidden-from-one-agent", Severity.WARNING, fold_from=5)
def check_hidden_from_one_agent(catalog: Catalog) -> Iterator[Problem]:
    """`allow_implicit_invocation: false` hides a skill from Codex alone.

    Claude Code, pi and Copilot CLI hide it only with `disable-model-invocation: true`.
    """
    for skill in catalog.selected:
        try:
            metadata = read_codex_metadata(skill) if skill.model_invocable else None
        except InvalidFileError:
            continue
        if metadata and is_hidden_from_codex(metadata):
            is_expected = any(case.should_trigger for case in catalog.tests.get_cases(skill))
            contrast = "trigger cases expect it to load" if is_expected else "other agents list it"
            yield Problem(
                metadata.locate(*IMPLICIT_INVOCATION_KEYS),
                f"this hides the skill from Codex, but {contrast}",
                "Remove it, or add `disable-model-invocation: true` to SKILL.md.",
                skill=skill.name,
            )


def _check_icons(skill: Skill, metadata: Document) -> Iterator[Problem]:
    interface = metadata.data.get("interface") or {}
    for key in ("icon_small", "icon_large"):
        if (text := interface.get(key)) and isinstance(text, str):
            is_local = resolve_within(skill.folder, text)
            if is_local and not os.path.isfile(skill.folder / text):
                yield Problem(
                    metadata.locate("interface", key),
                    f"{key} {text!r} does not exist",
                    "The path starts at the skill's directory.",
                    Severity.WARNING,
                )
