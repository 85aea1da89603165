"""Score each skill's prompts against the catalog and collect the evidence for each ranking."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from msgspec import structs

from skill_tiers.core.case import Case
from skill_tiers.core.results.routing import NotJudged, RankedSkill, Routing, SkillRouting
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates
from skill_tiers.trigger.document import SkillDocument, redact_for_report
from skill_tiers.trigger.tokenizer import (
    get_content_terms,
    iter_unmatched_tokens,
    join_character_bigrams,
    tokenize,
)
lazy from skill_tiers.trigger.scoring.router import Router, RoutingScore
lazy from skill_tiers.trigger.scoring.similarity import SimilarityIndex

MAX_TERMS = 6
MAX_RANKED_SKILLS = 20


class ScoredPrompt(NamedTuple):
    """One case, its report row, and its prompt's cosine with the description."""

    case: Case
    row: Routing
    cosine: float


@dataclass(frozen=True)
class SkillMeasurement:
    """One skill and its scored prompts."""

    skill: Skill
    document: SkillDocument
    prompts: tuple[ScoredPrompt, ...]

    @property
    def advisory(self) -> bool:
        return self.prompts[0].row.advisory

    @cached_property
    def positives(self) -> list[ScoredPrompt]:
        return [p for p in self.prompts if p.row.should_trigger and not p.row.not_judged]

    @cached_property
    def near_misses(self) -> list[ScoredPrompt]:
        return [p for p in self.prompts if not p.row.should_trigger and not p.row.not_judged]

    @cached_property
    def misrouted(self) -> list[ScoredPrompt]:
        return [p for p in self.positives + self.near_misses if not p.row.as_labelled]

    @cached_property
    def metrics(self) -> SkillRouting:
        positives, near_misses = self.positives, self.near_misses
        return SkillRouting(
            skill=self.document.name,
            positives=len(positives),
            ranked_first=sum(p.row.as_labelled for p in positives),
            near_misses=len(near_misses),
            near_misses_drawn=sum(not p.row.as_labelled for p in near_misses),
            not_judged=len(self.prompts) - len(positives) - len(near_misses),
            advisory=self.advisory,
            likeness=round(fmean(p.cosine for p in positives), 4) if positives else None,
            auc=compute_auc([p.row.score for p in positives], [p.row.score for p in near_misses]),
        )


def compute_auc(positives: Sequence[float], negatives: Sequence[float]) -> float | None:
    """Return the fraction of pairs in which the positive scores higher. A tie counts half."""
    if not positives or not negatives:
        return None
    ordered = sorted(negatives)
    rank_sum = sum(
        bisect_left(ordered, score) + bisect_right(ordered, score) for score in positives
    )
    return round(rank_sum / (2 * len(positives) * len(negatives)), 4)


def find_missing_terms(
    document: SkillDocument, prompts: Sequence[str], allowed_stems: Set[str] | None = None
) -> list[str]:
    """Return the terms of `prompts` that `document` lacks, most frequent first."""
    terms_by_prompt = [
        get_content_terms(iter_unmatched_tokens(tokenize(prompt), document.stems))
        for prompt in prompts
    ]
    prompt_counts = Counter(
        stem
        for terms in terms_by_prompt
        for stem in terms
        if allowed_stems is None or stem in allowed_stems
    )
    spellings = {stem: word for terms in terms_by_prompt for stem, word in terms.items()}
    return join_character_bigrams(spellings[stem] for stem, _ in prompt_counts.most_common())[
        : 2 * MAX_TERMS
    ]


def measure_skills(
    documents: Mapping[Skill, SkillDocument], cases: Mapping[Skill, Sequence[Case]]
) -> list[SkillMeasurement]:
    """Score each skill's `cases` against all `documents`. An unlabelled case is advisory."""
    if not any(cases.values()):
        return []
    catalog = list(documents.values())
    index_by_skill = {skill: index for index, skill in enumerate(documents)}
    owned_cases = [(index_by_skill[skill], case) for skill, own in cases.items() for case in own]
    owners = [owner for owner, _ in owned_cases]
    prompts = [redact_for_report(case.prompt) for _, case in owned_cases]
    router = Router(catalog, prompts)
    rows = [
        _apply_case_label(
            _build_routing_row(router, catalog, n, owner, prompts[n], routing_score),
            case,
            catalog[owner],
        )
        for n, ((owner, case), routing_score) in enumerate(
            zip(owned_cases, router.score_prompts(owners), strict=True)
        )
    ]
    cosine = SimilarityIndex(catalog, prompts).compute_cosines(owners)
    scored = map(ScoredPrompt, (case for _, case in owned_cases), rows, cosine, strict=False)
    return [
        SkillMeasurement(
            skill,
            documents[skill],
            _judge_near_misses(list(islice(scored, len(own))), documents[skill]),
        )
        for skill, own in cases.items()
        if own
    ]


def rank_skills(
    documents: Sequence[SkillDocument], skill_paths: Sequence[str], prompt: str
) -> list[Routing]:
    """Return a row for each of the best-matching skills for `prompt`."""
    prompt = redact_for_report(prompt)
    best_indexes = Router(documents, [prompt]).rank_skills()[:MAX_RANKED_SKILLS]
    if not best_indexes:
        return []
    router = Router(documents, [prompt] * len(best_indexes))
    return [
        structs.replace(
            _build_routing_row(router, documents, 0, owner, prompt, routing_score),
            advisory=True,
            skill_path=skill_paths[owner],
        )
        for owner, routing_score in zip(
            best_indexes, router.score_prompts(best_indexes), strict=True
        )
    ]


def _build_routing_row(
    router: Router,
    catalog: Sequence[SkillDocument],
    index: int,
    owner: int,
    prompt: str,
    routing_score: RoutingScore,
) -> Routing:
    """Return the report row of the prompt at `index` for the skill at `owner`."""
    spellings = router.get_terms_by_idf(index)

    def build_ranked_skill(skill: int, match: float) -> RankedSkill:
        stems = catalog[skill].stems
        terms = join_character_bigrams(word for stem, word in spellings if stem in stems)
        return RankedSkill(catalog[skill].name, round(match, 4), tuple(terms[:MAX_TERMS]))

    own = build_ranked_skill(owner, routing_score.match)
    ranking = [build_ranked_skill(*competitor) for competitor in routing_score.competitors]
    if routing_score.match > 0:
        ranking.insert(routing_score.rank - 1, own)
    return Routing(
        skill=own.skill,
        prompt=prompt,
        should_trigger=True,
        score=round(routing_score.score, 4),
        rank=routing_score.rank,
        match=own.match,
        as_labelled=routing_score.is_first,
        terms=own.terms,
        ranking=tuple(ranking[:3]),
    )


def _apply_case_label(row: Routing, case: Case, document: SkillDocument) -> Routing:
    """Return `row` with the id, label and judging status of `case`."""
    is_positive = case.should_trigger is not False
    is_missed = is_positive and not row.as_labelled
    return structs.replace(
        row,
        case=escape_surrogates(case.id),
        should_trigger=is_positive,
        advisory=case.should_trigger is None,
        not_judged=document.get_unjudged_reason(row.prompt)
        if case.lexical
        else NotJudged.NOT_LEXICAL,
        missing=tuple(find_missing_terms(document, [row.prompt])[:MAX_TERMS]) if is_missed else (),
    )


def _judge_near_misses(
    prompts: list[ScoredPrompt], document: SkillDocument
) -> tuple[ScoredPrompt, ...]:
    """Mark each near-miss that ranks the skill first and scores as high as a won positive.

    Rank alone is not enough, since some skill ranks first for any prompt. A near-miss that scores
    high only through negated or excluded words is not judged.
    """
    judged_scores = [p.row.score for p in prompts if p.row.should_trigger and not p.row.not_judged]
    weakest_score = min(judged_scores, default=0.0)
    won_rows = (p.row for p in prompts if p.row.should_trigger and p.row.as_labelled)
    min_score = min((row.score for row in won_rows if not row.not_judged), default=0.0)

    def mark_prompt(prompt: ScoredPrompt) -> ScoredPrompt:
        row = prompt.row
        if row.should_trigger:
            return prompt
        is_strong = row.score >= min_score or bool(
            prompt.case.expected_skill and len(row.ranking) > 1
        )
        is_false_positive = row.rank == 1 and is_strong and bool(get_content_terms(row.terms))
        if not row.not_judged and (is_false_positive or row.score >= weakest_score):
            row = structs.replace(row, not_judged=document.get_near_miss_exemption(row.prompt))
        excused = ""
        if row.rank == 1 and not is_strong:
            excused = (
                f"its score ({row.score:.3f}) is below that of every positive that the skill wins "
                f"({min_score:.3f} or more), and some skill ranks first for any prompt"
            )
        elif row.rank == 1 and not is_false_positive:
            excused = "it shares only common words with the description"
        row = structs.replace(row, as_labelled=not is_false_positive, excused=excused)
        return prompt._replace(row=row)

    return tuple(map(mark_prompt, prompts))
