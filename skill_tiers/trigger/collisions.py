"""Detect pairs of descriptions that are too similar for an agent to tell apart."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import structs

from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.results.routing import SimilarSkillPair
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.rules import RuleGroup
from skill_tiers.settings import Settings
from skill_tiers.settings.config import locate_setting
from skill_tiers.settings.trigger import AllowedCollision, TriggerSettings
from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.explanations import format_terms
from skill_tiers.trigger.siblings import get_exemption_reason, is_duplicate
from skill_tiers.trigger.tokenizer import get_content_terms, join_character_bigrams
lazy from skill_tiers.trigger.scoring.similarity import SimilarityIndex

MAX_TERMS = 8
MAX_COLLISIONS_PER_SKILL = 3
"""A family of a thousand copies would otherwise give half a million findings."""
MIN_BOILERPLATE_USES = 5
"""A description that this many skills share is deliberate: they are chosen by name."""


@dataclass(frozen=True)
class Collision:
    skill: Skill
    row: SimilarSkillPair
    is_duplicate: bool


@dataclass(frozen=True)
class UnusedAllowance:
    entry: AllowedCollision
    location: Location


collision_rule = RuleGroup[Collision]("trigger")


@collision_rule("description-collision", Severity.ERROR, scope="catalog")
def check_description_collision(collision: Collision) -> Iterator[Problem]:
    """Two descriptions say nearly the same, so an agent has to guess between the skills.

    They are compared by TF-IDF cosine, without names and exclusion clauses. It is an error if one
    repeats another in the same directory of skills, and otherwise a warning, as it is if five or
    more skills share the description, or the names differ in one slot (`new-jira-bug`,
    `new-linear-bug`). Siblings that differ by language, file type or a word in both name and
    description (`aws-deploy` and `azure-deploy`) are exempt. List other deliberate pairs under
    `trigger.allow_collisions`.
    """
    row = collision.row
    evidence = {
        "both say": row.shared,
        f"only {row.skill}": row.only_skill,
        f"only {row.other}": row.only_other,
    }
    yield Problem(
        collision.skill.locate("description"),
        f"the descriptions of {row.skill} and {row.other} are {row.similarity:.0%} similar",
        "Say in each what only that skill is for, merge the two, or list the pair under "
        "trigger.allow_collisions.",
        None if collision.is_duplicate else Severity.WARNING,
        skill=row.skill,
        identifiers=tuple(sorted((row.skill_path, row.other_path))),
        details=tuple(
            f"{label}: {format_terms(terms) or 'nothing'}" for label, terms in evidence.items()
        ),
    )


allowance_rule = RuleGroup[UnusedAllowance]("trigger")


@allowance_rule("stale-allowed-collision", Severity.WARNING)
def check_stale_allowed_collision(unused: UnusedAllowance) -> Iterator[Problem]:
    """An allowance that nothing needs today would silently accept a new collision tomorrow."""
    message = f"no collision is left among {format_list(unused.entry.skills)}"
    yield Problem(unused.location, message, "Remove this entry, or correct its names.")


def check_collisions(
    documents: Mapping[Skill, SkillDocument], selected: Sequence[Skill], settings: Settings
) -> tuple[list[Finding], list[SimilarSkillPair]]:
    """Return the collision findings and the similar pairs of the `selected` skills."""
    skills, selected_set = list(documents), set(selected)
    selected_indexes = [index for index, skill in enumerate(skills) if skill in selected_set]
    findings: list[Finding] = []
    rows, used_allowances = [], set()
    paths = [format_path(skill.folder, settings.root) for skill in skills]
    pairs = find_similar_pairs([*documents.values()], selected_indexes, settings.trigger)
    use_counts = Counter(document.description for document in documents.values())
    for index, other_index, pair in pairs:
        row = structs.replace(pair, skill_path=paths[index], other_path=paths[other_index])
        if row.collides:
            skill, other = skills[index], skills[other_index]
            is_boilerplate = use_counts[documents[skill].description] >= MIN_BOILERPLATE_USES
            duplicates = (
                _get_collection(skill) == _get_collection(other)
                and not is_boilerplate
                and is_duplicate(
                    documents[skill],
                    documents[other],
                    row.similarity,
                    share_directory=skill.folder.parent == other.folder.parent,
                )
            )
            reported = collision_rule.run(Collision(skill, row, duplicates), settings.rule_config)
            if allowance := _find_allowance(row, settings.trigger):
                used_allowances.add(allowance)
                # It stays a finding, a suppressed one, so that every summary counts it.
                reason = allowance.reason
                reported = [structs.replace(f, suppressed=True, reason=reason) for f in reported]
                row = structs.replace(row, collides=False, excused=reason)
            findings += reported
        rows.append(row)
    for index, entry in enumerate(settings.trigger.allow_collisions):
        if entry not in used_allowances and len(selected_indexes) == len(skills):
            location = locate_setting(settings, "trigger", "allow_collisions", index)
            findings += allowance_rule.run(
                UnusedAllowance(entry, location or Location(Path())), settings.rule_config
            )
    return findings, rows


def _get_collection(skill: Skill) -> Path:
    """Return the directory whose skills an agent lists together with `skill`."""
    parents = skill.folder.parents
    return next((path for path in parents[:3] if path.name.endswith("skills")), parents[0])


def find_similar_pairs(
    documents: Sequence[SkillDocument], selected_indexes: Sequence[int], settings: TriggerSettings
) -> list[tuple[int, int, SimilarSkillPair]]:
    """Return each selected skill's nearest neighbor and collisions, as two indexes and a row."""
    invocable_indexes = [index for index, document in enumerate(documents) if document.invocable]
    position_by_index = {index: position for position, index in enumerate(invocable_indexes)}
    catalog, query_positions = (
        [documents[n] for n in invocable_indexes],
        [position_by_index[n] for n in selected_indexes if n in position_by_index],
    )
    if len(catalog) < 2 or not query_positions:
        return []
    similarity, threshold = SimilarityIndex(catalog), settings.collision_similarity
    pairs: dict[frozenset[int], tuple[int, int, SimilarSkillPair]] = {}
    seen, failures = set(), [0] * len(catalog)
    for first, second, cosine in similarity.find_nearest(query_positions, threshold):
        is_nearest, is_similar = first not in seen, cosine >= threshold
        seen.add(first)
        if failures[first] == MAX_COLLISIONS_PER_SKILL:
            continue
        exemption = get_exemption_reason(catalog[first], catalog[second]) if is_similar else ""
        collides = is_similar and not exemption
        row = SimilarSkillPair(
            skill=catalog[first].name,
            other=catalog[second].name,
            similarity=cosine,
            collides=collides,
            excused=exemption,
        )
        failures[first] += collides and not _find_allowance(row, settings)
        if (is_nearest or collides) and (pair := frozenset((first, second))) not in pairs:
            if is_similar:
                row = _add_term_evidence(row, catalog[first], catalog[second], similarity.idf)
            pairs[pair] = invocable_indexes[first], invocable_indexes[second], row
    return sorted(pairs.values(), key=lambda pair: (-pair[2].similarity, pair[0]))


def _find_allowance(row: SimilarSkillPair, settings: TriggerSettings) -> AllowedCollision | None:
    """Return the `allow_collisions` entry that matches both skills of `row`, if any."""

    def matches_name(entry: AllowedCollision, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in entry.skills)

    entries = settings.allow_collisions
    return next(
        (e for e in entries if matches_name(e, row.skill) and matches_name(e, row.other)), None
    )


def _add_term_evidence(
    row: SimilarSkillPair, first: SkillDocument, second: SkillDocument, idf: Mapping[str, float]
) -> SimilarSkillPair:
    """Return `row` with the shared terms and those unique to each description, rarest first."""
    first_terms, second_terms = (
        get_content_terms(first.redacted.description_tokens),
        get_content_terms(second.redacted.description_tokens),
    )

    def get_rarest_terms(
        spellings: dict[str, str], others: dict[str, str], shared: bool
    ) -> tuple[str, ...]:
        stems = sorted(spellings, key=lambda stem: -idf.get(stem, 0))
        terms = (spellings[stem] for stem in stems if (stem in others) is shared)
        return tuple(join_character_bigrams(terms)[:MAX_TERMS])

    return structs.replace(
        row,
        shared=get_rarest_terms(first_terms, second_terms, shared=True),
        only_skill=get_rarest_terms(first_terms, second_terms, shared=False),
        only_other=get_rarest_terms(second_terms, first_terms, shared=False),
    )
