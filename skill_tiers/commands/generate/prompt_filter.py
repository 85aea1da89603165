"""Drop the drafted prompts that would pass or fail whatever the description says."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from rapidfuzz import fuzz, process

from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_control_characters, normalize_words
from skill_tiers.trigger.case_quality import MAX_COMPARED_CHARS, MIN_DUPLICATE_PERCENT

MAX_PROMPT_CHARS = 4_000
MIN_COPIED_CHARS = 40
MIN_COPIED_FRACTION = 0.8
"""Of the prompt or the description, whichever is shorter."""


@dataclass
class PromptFilter:
    skill: Skill
    _seen: dict[bool, list[str]] = field(default_factory=lambda: {True: [], False: []})
    """The normalized prompts so far, by whether they should load the skill."""

    def add_prompt(self, prompt: str, *, is_positive: bool) -> None:
        self._seen[is_positive].append(_normalize_prompt(prompt))

    def find_rejection(self, prompt: str, *, is_positive: bool) -> str:
        """Return why `prompt` must be dropped, or "" if it can be kept."""
        text = _normalize_prompt(prompt)
        if not text or prompt.startswith("TODO") or len(prompt) > MAX_PROMPT_CHARS:
            return "is empty, a placeholder or too long"
        if escape_control_characters(prompt) != prompt or redact_secrets(prompt) != prompt:
            return "has a control character or a secret"
        if self._names_skill(prompt):
            return "names the skill"
        if self._copies_description(text):
            return "copies the description"
        # A near-miss that differs from a positive by one word is a good case.
        if text in self._seen[not is_positive] or process.extractOne(
            text, self._seen[is_positive], scorer=fuzz.ratio, score_cutoff=MIN_DUPLICATE_PERCENT
        ):
            return "repeats another prompt"
        return ""

    def _names_skill(self, prompt: str) -> bool:
        """Return whether `prompt` uses the name as a name. One like `pdf` is also a subject."""
        name, words = re.escape(self.skill.name), normalize_words(self.skill.name)
        text, description = (f" {normalize_words(t)} " for t in (prompt, self.skill.description))
        is_subject = " " not in words and f" {words} " in description
        prefix = r"(?<!\S)[/$@]" if is_subject else r"(?<![\w.-])"
        return bool(re.search(rf"{prefix}{name}(?![\w-]|\.\w)", prompt, re.IGNORECASE)) or any(
            phrase in text for phrase in (f" {words} skill ", f" skill {words} ")
        )

    def _copies_description(self, text: str) -> bool:
        description = _normalize_prompt(self.skill.description)
        length = SequenceMatcher(None, text, description, autojunk=False).find_longest_match().size
        shorter_length = min(len(text), len(description)) or len(text)
        return length >= min(MIN_COPIED_CHARS, MIN_COPIED_FRACTION * shorter_length)


def _normalize_prompt(prompt: str) -> str:
    return normalize_words(prompt)[:MAX_COMPARED_CHARS]
