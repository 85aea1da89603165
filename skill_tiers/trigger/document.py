"""The text by which a model selects a skill, in tokenized form."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from skill_tiers.core.errors import UsageError
from skill_tiers.core.results.routing import NotJudged
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates
from skill_tiers.settings import Settings
from skill_tiers.trigger.exclusions import remove_negated_clauses, split_exclusions
from skill_tiers.trigger.tokenizer import (
    MAX_TEXT_CHARS,
    get_content_terms,
    is_in_another_script,
    stem_token,
    tokenize,
)
lazy from skill_tiers.agents.definitions import load_definition, resolve_alias
lazy from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS


def redact_for_report(text: str) -> str:
    """Redact secrets in `text`. Call it before tokenizing, which makes them unrecognizable."""
    return escape_surrogates(redact_secrets(text))


@dataclass(frozen=True)
class SkillDocument:
    """A skill's listing entry: all that a model sees before it loads the skill."""

    name: str
    description: str
    invocable: bool = True

    @cached_property
    def redacted(self) -> SkillDocument:
        """This document with secrets redacted, for printing or storing."""
        description = redact_for_report(self.description)
        return self if description == self.description else replace(self, description=description)

    @cached_property
    def name_tokens(self) -> tuple[str, ...]:
        return tokenize(self.name)

    @cached_property
    def description_tokens(self) -> tuple[str, ...]:
        """The tokens of the description, without its exclusion clauses."""
        return tokenize(self._clauses[0])

    @cached_property
    def exclusion_tokens(self) -> tuple[str, ...]:
        return tokenize(self._clauses[1])

    @cached_property
    def stems(self) -> frozenset[str]:
        """The stems of the name and the description, without exclusion clauses."""
        return frozenset(map(stem_token, self.name_tokens + self.description_tokens))

    def get_unjudged_reason(self, prompt: str) -> NotJudged | None:
        """Return why lexical scoring cannot judge `prompt`, or None if it can."""
        if not self.invocable:
            return NotJudged.NOT_INVOCABLE
        return (
            NotJudged.OTHER_SCRIPT
            if is_in_another_script(tokenize(prompt), self.description_tokens)
            else None
        )

    def get_near_miss_exemption(self, prompt: str) -> NotJudged | None:
        """Return why the words that the near-miss `prompt` shares with this skill prove nothing."""
        excluded_stems = get_content_terms(self.exclusion_tokens).keys() - self.stems
        if not excluded_stems.isdisjoint(map(stem_token, tokenize(prompt))):
            return NotJudged.EXCLUDED
        matched, affirmed = (
            get_content_terms(tokenize(text)).keys() & self.stems
            for text in (prompt, remove_negated_clauses(prompt))
        )
        return NotJudged.NEGATED if matched and 2 * len(affirmed) <= len(matched) else None

    @cached_property
    def _clauses(self) -> tuple[str, str]:
        return split_exclusions(self.description[:MAX_TEXT_CHARS])


def build_documents(skills: Iterable[Skill], settings: Settings) -> dict[Skill, SkillDocument]:
    """Return the document of each of `skills` that has a description.

    `when_to_use` follows the description if one of the configured agents lists it.
    """
    described = [skill for skill in skills if skill.description]
    keys = ["description"]
    if any("when_to_use" in skill.fields for skill in described) and _targets_claude(settings):
        keys.append("when_to_use")
    return {
        skill: SkillDocument(
            escape_surrogates(skill.name),
            escape_surrogates("\n".join(filter(None, map(skill.text_field, keys)))),
            skill.model_invocable,
        )
        for skill in described
    }


def _targets_claude(settings: Settings) -> bool:
    """Return whether Claude Code, the default agent, or a variant of it is among the agents."""
    for agent in settings.agents:
        with suppress(UsageError):  # A plugin, which this tier does not load, may define it.
            name = resolve_alias(agent.partition(":")[0], settings)
            if load_definition(name, settings).package == SHIPPED_AGENTS["claude"].package:
                return True
    return not settings.agents
