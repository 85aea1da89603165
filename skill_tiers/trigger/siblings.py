"""Tell deliberate siblings, which differ by a key word, from duplicate descriptions."""

import re

from rapidfuzz.distance import LCSseq

from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.tokenizer import get_content_terms, stem_token, tokenize

MIN_DUPLICATE_COSINE = 0.85
MIN_ABRIDGED_FRACTION = 0.6
MIN_COPY_COSINE = 0.98

_VARIANT_GROUPS = (
    """
    python|py javascript|js|node|nodejs typescript|ts java kotlin|kt scala swift|ios android
    dotnet|net|csharp golang|go rust|rs ruby|rb|rails php elixir dart|flutter cpp bash|shell
    powershell|pwsh
    """,
    """
    pdf docx|word xlsx|excel pptx|powerpoint csv json yaml|yml toml xml html markdown|md latex
    epub svg png jpeg|jpg gif mp3 mp4
    """,
)
"""Programming languages, then file types. `|` joins the spellings of one."""
_VARIANTS_BY_TOKEN = [
    {token: spellings for spellings in group.split() for token in spellings.split("|")}
    for group in _VARIANT_GROUPS
]
_GENERIC_NAME_STEMS = frozenset(
    map(
        stem_token,
        [
            "alt",
            "assistant",
            "copy",
            "expert",
            "helper",
            "legacy",
            "plus",
            "pro",
            "tool",
            "util",
            "v2",
        ],
    )
)
_PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_STUB_DESCRIPTION = re.compile(r"\W*(?:deprecated|retired|obsolete|alias)\b", re.IGNORECASE)
"""A skill that is kept for its old name, and tells the agent so."""
_VERSION = re.compile(r"\d+(?:[-.]\d+)+")
_COUNTER = re.compile(r"\d+|[a-z]|one|two|old|new")
_MIN_PREFIX_CHARS = 4
_MIN_FAMILY_NAME_WORDS = 3


def get_exemption_reason(first: SkillDocument, second: SkillDocument) -> str:
    """Return why two similar descriptions do not collide, or "" if they do."""
    if _get_described_qualifiers(first, second) and _get_described_qualifiers(second, first):
        return "their names tell them apart"
    differing_tokens = set(first.name_tokens) ^ set(second.name_tokens)
    differ_by_one_qualifier = len(differing_tokens) == 2 <= len(first.name_tokens) == len(
        second.name_tokens
    ) and _GENERIC_NAME_STEMS.isdisjoint(map(stem_token, differing_tokens))
    for variants in _VARIANTS_BY_TOKEN:
        # A known variant shows that the other name's token is one too: `sdk-go` and `sdk-zig`.
        if differ_by_one_qualifier and len(differing_tokens & variants.keys()) == 1:
            return "they differ by language or file type"
        for tokens in (
            (first.name_tokens, second.name_tokens),
            (first.description_tokens, second.description_tokens),
        ):
            left, right = ({variants[t] for t in side if t in variants} for side in tokens)
            if left - right and right - left:
                return "they differ by language or file type"
    return ""


def is_duplicate(
    first: SkillDocument, second: SkillDocument, cosine: float, *, share_directory: bool
) -> bool:
    """Return whether one colliding description repeats the other, with no sign of a variant."""
    if _STUB_DESCRIPTION.match(first.description) or _STUB_DESCRIPTION.match(second.description):
        return False
    if _are_versions(first.name, second.name):
        return False
    if cosine >= MIN_COPY_COSINE and share_directory:
        return not _are_named_as_family(first, second)
    pairs = ((first, second), (second, first))
    if any(_refers_to(*pair) for pair in pairs):
        return False
    share_name_token = not set(first.name_tokens).isdisjoint(second.name_tokens)
    if all(_get_own_proper_nouns(*pair) for pair in pairs) or (
        share_name_token and all(_get_qualifiers(*pair) for pair in pairs)
    ):
        return False
    shorter, longer = sorted((tokenize(first.description), tokenize(second.description)), key=len)
    is_abridged = (
        LCSseq.similarity(shorter, longer) == len(shorter) >= MIN_ABRIDGED_FRACTION * len(longer)
    )
    if is_abridged and shorter in (longer[: len(shorter)], longer[-len(shorter) :]):
        return True
    # Siblings often share a boilerplate sentence, and differ only by the product that it names.
    has_qualifier = any(
        _get_described_qualifiers(*pair)
        or (share_name_token and _get_qualifiers(*pair))
        or (_get_own_proper_nouns(*pair) and _get_qualifiers(*pair))
        or any(noun in pair[0].name for noun in _get_own_proper_nouns(*pair))
        for pair in pairs
    )
    return (is_abridged or cosine >= MIN_DUPLICATE_COSINE) and not has_qualifier


def _are_versions(*names: str) -> bool:
    """Return whether `names` name one product's releases, as `scipy-1-17` and `scipy-1-18`."""
    return all(map(_VERSION.search, names)) and len({_VERSION.sub("", name) for name in names}) == 1


def _are_named_as_family(first: SkillDocument, second: SkillDocument) -> bool:
    """Return whether the names differ in one slot, as `new-jira-bug` and `new-linear-bug` do.

    Agents list names too, so they can choose. A final counter or letter marks a copy.
    """
    names = [re.split("[-_]", each.name.lower()) for each in (first, second)]
    if not len(names[0]) == len(names[1]) >= _MIN_FAMILY_NAME_WORDS:
        return False
    slots = [pair for pair in zip(*names, strict=True) if pair[0] != pair[1]]
    is_counter = any(
        _COUNTER.fullmatch(words[-1]) for words in names if names[0][-1] != names[1][-1]
    )
    return (
        len(slots) == 1
        and not is_counter
        and _GENERIC_NAME_STEMS.isdisjoint(map(stem_token, slots[0]))
    )


def _refers_to(document: SkillDocument, sibling: SkillDocument) -> bool:
    """Return whether `document` redirects to `sibling` by name, which a copy would not."""
    name = sibling.name
    return "-" in name and name in document.description and name not in sibling.description


def _get_qualifiers(document: SkillDocument, sibling: SkillDocument) -> set[str]:
    """Return the meaningful stems in the name of `document` that `sibling` has in no form."""
    prefixes = {stem[:_MIN_PREFIX_CHARS] for stem in sibling.stems}
    stems = get_content_terms(document.name_tokens).keys() - _GENERIC_NAME_STEMS
    return {stem for stem in stems if len(stem) > 1 and stem[:_MIN_PREFIX_CHARS] not in prefixes}


def _get_described_qualifiers(document: SkillDocument, sibling: SkillDocument) -> set[str]:
    """Return the stems that `document` has in its name and description, and `sibling` lacks."""
    name_stems = set(map(stem_token, document.name_tokens)) - sibling.stems
    return name_stems.intersection(map(stem_token, document.description_tokens))


def _get_own_proper_nouns(document: SkillDocument, sibling: SkillDocument) -> set[str]:
    """Return the stems of the products and places that `document` names and `sibling` does not."""
    tokens = tokenize(" ".join(_PROPER_NOUN.findall(document.description)))
    return (get_content_terms(tokens).keys() & document.stems) - sibling.stems
