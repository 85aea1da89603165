"""The result of running an agent on a task, with the evidence that validates its arm."""

import json

from msgspec import Struct

from skill_tiers.agents.errors import TrialFailure
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.task import Task
from skill_tiers.agents.traffic_analysis.fragments import (
    MIN_DISTINCTIVE_CHARS,
    contains_most_fragments,
    count_characters,
    get_leading_fragments,
)
from skill_tiers.agents.traffic_analysis.listing import ListingEntry
from skill_tiers.agents.traffic_analysis.loads import get_case_texts
from skill_tiers.core.sandbox import Snapshot
from skill_tiers.core.transcript import Transcript

MIN_COPY_CHARS = 200


class AgentRunResult(Struct, frozen=True, kw_only=True):
    transcript: Transcript
    snapshot: Snapshot
    produced: frozenset[str] = frozenset()
    """The snapshot's files that are new or changed since the fixtures were set up."""
    listings: dict[str, ListingEntry] = {}
    """By the full name of each installed skill."""
    built_ins_loaded: tuple[str, ...] = ()
    input_messages: tuple[str, ...] = ()
    """Every message that was sent to the model."""
    failure: TrialFailure | None = None
    log: str = ""
    """The tail of the sandbox commands' output."""

    def is_listed(self, name: str) -> bool:
        """Return whether the agent listed the skill `name` to the model."""
        return any(
            entry.listed
            for full_name, entry in self.listings.items()
            if _matches_name(full_name, name)
        )

    def is_loaded(self, name: str) -> bool:
        """Return whether the body of the skill `name` was sent to the model."""
        return any(_matches_name(full_name, name) for full_name in self.transcript.skills_loaded)

    def find_leaked_text(self, version: InstalledSkill, task: Task) -> str | None:
        """Return a fragment that only `version` contains and that was sent to the model, or None.

        Text that is also in the case, or that the model wrote, is allowed unless the skill's whole
        opening was sent.
        """
        installed_texts = [
            file.content.decode(errors="ignore")
            for skill in task.skills
            for file in skill.files.values()
        ]
        installed_texts += [
            text for skill in task.skills for text in (skill.description, skill.body)
        ]
        allowed_texts = [*installed_texts, *get_case_texts(task), *self._get_model_output()]
        return self._find_unique_fragment(version, allowed_texts) or self._find_complete_copy(
            version, installed_texts
        )

    def _find_unique_fragment(
        self, version: InstalledSkill, allowed_texts: list[str]
    ) -> str | None:
        for unique in (
            get_leading_fragments(version.body, allowed_texts),
            get_leading_fragments(version.description, allowed_texts),
        ):
            for text in (
                self.input_messages if count_characters(unique) >= MIN_DISTINCTIVE_CHARS else ()
            ):
                if contains_most_fragments(text, unique):
                    return max((fragment for fragment in unique if fragment in text), key=len)
        return None

    def _find_complete_copy(
        self, version: InstalledSkill, installed_texts: list[str]
    ) -> str | None:
        fragments = get_leading_fragments(version.body)
        if count_characters(fragments) < MIN_COPY_CHARS:
            fragments += get_leading_fragments(version.description)
        unique = [
            fragment
            for fragment in fragments
            if not any(fragment in text for text in installed_texts)
        ]
        is_copied = any(
            all(fragment in text for fragment in fragments) for text in self.input_messages
        )
        return (
            max(unique, key=len)
            if is_copied and count_characters(unique) >= MIN_DISTINCTIVE_CHARS
            else None
        )

    def _get_model_output(self) -> list[str]:
        return [
            step.message
            + json.dumps([call.arguments for call in step.tool_calls], ensure_ascii=False)
            for step in self.transcript.steps
            if step.source == "agent"
        ]


def _matches_name(full_name: str, name: str) -> bool:
    return name in (full_name, full_name.partition(":")[2])
