"""Determine from a model request how the agent listed each skill."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.placement import get_name_variants
from skill_tiers.core.gateway import Request
from skill_tiers.core.results.listings import ListingStatus
from skill_tiers.settings.agents import AgentDefinition

_XML_ENTRY = re.compile(r"<name>([^<]*)</name>\s*(?:<description>(.*?)</description>)?", re.DOTALL)
# After the last entry, a line that ends in `: a, b` names skills that are listed by name only.
_OVERFLOW_NAMES = re.compile(r"^[^<\n:]+: (.+)$", re.MULTILINE)
# `- name (a remark): description`, where the remark and the description may be missing.
_BULLET = re.compile(r"^- (.+?)(?: \([^()\n]*\))?(?::(?: (.*))?)?$", re.MULTILINE)
_LOCATION = re.compile(r" ?\(file: .*\)$")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
MIN_PREFIX_CHARS = 12
"""The length of the prefix that identifies a description."""


class ListingEntry(Struct, frozen=True):
    status: ListingStatus
    shown: str = ""
    """The description that the model saw under the skill's name."""
    beside_built_in: bool = False
    """A built-in skill has the same name, and both are listed."""
    has_ellipsis: bool = False
    """The agent marked the description as cut, so it did not misparse it."""

    @property
    def listed(self) -> bool:
        return self.beside_built_in or self.status not in ("dropped", "shadowed")


def read_listing(
    requests: Iterable[Request], skills: Sequence[InstalledSkill], agent: AgentDefinition
) -> dict[str, ListingEntry]:
    """Return each skill's first listing entry in `requests`, by full name.

    Some skills are listed only late in a task.
    """
    marker = agent.listing_marker
    texts = dict.fromkeys(
        text for request in requests for text in extract_listing_texts(request, marker)
    )
    descriptions: dict[str, list[str]] = {}
    for text in texts:
        current: dict[str, list[str]] = {}
        for name, description in iter_listing_entries(text):
            current.setdefault(name, []).append(description)
        descriptions = current | descriptions
    # In an unknown listing format, only a complete description can be recognized.
    normalized_listing = "" if marker else _normalize_text(" ".join(texts))
    results = {}
    for skill in skills:
        names = get_name_variants(skill, agent)
        name = next(filter(descriptions.__contains__, names), names[0])
        if (
            normalized_listing
            and skill.description
            and _normalize_text(skill.description) in normalized_listing
        ):
            descriptions[name] = [skill.description]
        results[skill.full_name] = _classify_entry(
            skill, descriptions.get(name), name in agent.built_in_skills
        )
    return results


def extract_listing_texts(request: Request, marker: str) -> list[str]:
    """Return each part of `request` from `marker` on, up to its closing tag if it has one."""
    closing = marker.replace("<", "</", 1) if marker.startswith("<") else "\0"
    parts = (text[text.index(marker) :] for text in request.strings if marker in text)
    return [part.rpartition(closing)[0] or part for part in parts]


def iter_listing_entries(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and description in an XML or Markdown bullet listing."""
    if matches := _XML_ENTRY.findall(text):
        yield from ((html.unescape(name).strip(), description) for name, description in matches)
        for names in _OVERFLOW_NAMES.findall(text.rpartition("</skill>")[2]):
            yield from ((html.unescape(name), "") for name in names.split(", "))
    else:
        yield from (
            (name, _LOCATION.sub("", description)) for name, description in _BULLET.findall(text)
        )


def _classify_entry(
    skill: InstalledSkill, descriptions: list[str] | None, is_built_in: bool
) -> ListingEntry:
    """Return the listing status of `skill`, given the `descriptions` shown under its name."""
    if not descriptions:
        return ListingEntry("dropped")
    expected = _normalize_text(skill.description)

    def matches_skill(description: str) -> bool:
        actual = _normalize_text(description)
        return bool(actual and expected) and (
            expected.startswith(actual) or actual.startswith(expected[:MIN_PREFIX_CHARS])
        )

    shown = max(
        descriptions, key=lambda description: (matches_skill(description), len(description))
    )
    text = html.unescape(shown).strip()
    if is_built_in and len(descriptions) > 1:
        return ListingEntry("shadowed", text, beside_built_in=True)
    if matches_skill(shown):
        is_whole = len(_normalize_text(shown)) >= len(expected)
        return (
            ListingEntry("whole", skill.description)
            if is_whole
            else ListingEntry("cut", text.rstrip("…"), has_ellipsis=text.endswith("…"))
        )
    # An agent that finds no description may show the start of the body instead.
    is_misread = "\ufffd" in shown  # The agent decoded a UTF-16 file as UTF-8.
    if is_misread or _normalize_text(shown) in _normalize_text(skill.body[:2000] + skill.name):
        return ListingEntry("name-only", text)
    if _normalize_text(shown) in _normalize_text(skill.source[:20_000]):
        # Either the agent reads frontmatter that we cannot, or it misparses what we can read.
        return ListingEntry("name-only" if expected else "whole", text)
    return ListingEntry("shadowed" if is_built_in else "name-only", text)


@lru_cache(maxsize=4096)
def _normalize_text(text: str) -> str:
    """Return the letters and digits of `text`, which survive agents' escaping and wrapping."""
    plain = html.unescape(html.unescape(text))
    return _NON_ALPHANUMERIC.sub("", plain) or plain.strip()
