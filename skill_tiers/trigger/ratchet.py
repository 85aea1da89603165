"""Detect routing regressions between two snapshots, both scored by the current scorer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.skill import Skill
from skill_tiers.rules import RuleGroup
from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.explanations import format_terms, quote_prompt
from skill_tiers.trigger.gates import MIN_POSITIVES
from skill_tiers.trigger.measurement import find_missing_terms
from skill_tiers.trigger.tokenizer import stem_token
lazy from skill_tiers.trigger.scoring.router import Router
lazy from skill_tiers.trigger.scoring.similarity import SimilarityIndex

MAX_COVERAGE_DROP = 0.3
MIN_LOST_FRACTION = 0.25
MIN_LOST_PROMPTS = 2
MAX_SHOWN_PROMPTS = 5


class SkillSnapshot(NamedTuple):
    document: SkillDocument
    positives: tuple[str, ...] = ()


type CatalogSnapshot = Mapping[str, SkillSnapshot]
"""A whole catalog, keyed by each skill's directory."""


class _PromptResult(NamedTuple):
    is_first: bool
    coverage: float
    competitor: str | None
    """The key of the best other skill."""


@dataclass(frozen=True)
class RoutingChange:
    """One skill's results before and after, on the positives that both snapshots have."""

    key: str
    base_document: SkillDocument
    current_document: SkillDocument
    prompts: Sequence[str]
    before: Sequence[_PromptResult]
    after: Sequence[_PromptResult]

    @property
    def lost_prompts(self) -> list[tuple[str, str | None]]:
        """Each prompt that no longer ranks the skill first, with the key of the winner."""
        results = zip(self.prompts, self.before, self.after, strict=True)
        return [
            (prompt, new.competitor) for prompt, old, new in results if old.is_first > new.is_first
        ]

    @property
    def top1_counts(self) -> tuple[int, int]:
        return sum(r.is_first for r in self.before), sum(r.is_first for r in self.after)

    @property
    def coverage(self) -> tuple[float, float]:
        return fmean(r.coverage for r in self.before), fmean(r.coverage for r in self.after)

    @property
    def has_rank_regression(self) -> bool:
        before, after = self.top1_counts
        return before - after >= max(MIN_LOST_PROMPTS, MIN_LOST_FRACTION * len(self.prompts))

    @property
    def has_coverage_regression(self) -> bool:
        before, after = self.coverage
        return (
            self.base_document.description_tokens != self.current_document.description_tokens
            and after < (1 - MAX_COVERAGE_DROP) * before
        )


def find_regressions(before: CatalogSnapshot, after: CatalogSnapshot) -> list[RoutingChange]:
    """Return the skills whose routing regressed, through their own edit or a competitor."""
    if [s.document for s in before.values()] == [s.document for s in after.values()]:
        return []
    compared = {}
    for key, old in match_renamed_skills(before, after).items():
        kept, current = set(before[old].positives), after[key]
        # Judged by the earlier text, so that a description in another script is a regression too.
        prompts = [
            p
            for p in current.positives
            if p in kept and not before[old].document.get_unjudged_reason(p)
        ]
        if len(prompts) >= MIN_POSITIVES and current.document.invocable:
            compared[key] = old, prompts
    if not compared:
        return []
    earlier = _score_prompts(before, [*compared.values()])
    later = _score_prompts(after, [(key, prompts) for key, (_, prompts) in compared.items()])
    changes = (
        RoutingChange(
            key, before[old].document, after[key].document, prompts, base_results, current_results
        )
        for (key, (old, prompts)), base_results, current_results in zip(
            compared.items(), earlier, later, strict=True
        )
    )
    return [
        change for change in changes if change.has_rank_regression or change.has_coverage_regression
    ]


def match_renamed_skills(before: CatalogSnapshot, after: CatalogSnapshot) -> dict[str, str]:
    """Map each key of `after` to its key in `before`, by directory, else name, else prompts."""
    removed = {key: before[key] for key in before if key not in after}
    by_name = {entry.document.name: key for key, entry in removed.items()}
    by_prompt = {prompt: key for key in removed for prompt in removed[key].positives}
    found = {}
    for key, entry in after.items():
        candidates = [by_name.get(entry.document.name), *map(by_prompt.get, entry.positives)]
        if earlier := key if key in before else next(filter(None, candidates), None):
            found[key] = earlier
    return found


def _score_prompts(
    snapshot: CatalogSnapshot, prompts_by_key: Sequence[tuple[str, Sequence[str]]]
) -> list[list[_PromptResult]]:
    """Return the results of each skill's prompts against `snapshot`."""
    keys, documents = list(snapshot), [entry.document for entry in snapshot.values()]
    index_by_key = {key: index for index, key in enumerate(keys)}
    owners = [index_by_key[key] for key, own in prompts_by_key for _ in own]
    prompts = [prompt for _, own in prompts_by_key for prompt in own]
    routes = Router(documents, prompts).score_prompts(owners)
    results = (
        _PromptResult(
            routing_score.is_first,
            coverage,
            keys[routing_score.competitors[0][0]] if routing_score.competitors else None,
        )
        for routing_score, coverage in zip(
            routes, SimilarityIndex(documents, prompts).compute_coverage(owners), strict=True
        )
    )
    return [list(islice(results, len(own))) for _, own in prompts_by_key]


@dataclass(frozen=True)
class RoutingRegression:
    skill: Skill
    change: RoutingChange
    baseline_name: str
    snapshot: CatalogSnapshot


ratchet_rule = RuleGroup[RoutingRegression]("trigger")


@ratchet_rule("routing-lost-ground", Severity.ERROR, scope="file")
def check_routing_regression(regression: RoutingRegression) -> Iterator[Problem]:
    """Prompts that used to lead to this skill do so less well than they did.

    The baseline is a git ref or the committed routing file, and only positives present in both
    count. A skill regresses when its description's coverage of their words falls by more than 30%,
    or when it ranks first on fewer of them: at least two fewer, and at least a quarter of them.
    """
    change = regression.change
    competitor_names = {
        key: regression.snapshot[key].document.name for _, key in change.lost_prompts if key
    }
    if change.has_rank_regression:
        before, after = change.top1_counts
        evidence = f"first on {after} of {format_count(len(change.prompts), 'positive')}"
        evidence += f", down from {before}"
    else:
        base, current = change.coverage
        evidence = (
            f"the description covers {current:.0%} of its positives' words, down from {base:.0%}"
        )
    details = [
        f"{quote_prompt(prompt)} now goes to {competitor_names[key] if key else 'no skill'}"
        for prompt, key in change.lost_prompts[:MAX_SHOWN_PROMPTS]
    ]
    if dropped_terms := find_missing_terms(
        change.current_document,
        change.prompts,
        allowed_stems=set(map(stem_token, change.base_document.description_tokens)),
    ):
        details.append(
            f"users say, and the description no longer does: {format_terms(dropped_terms)}"
        )
    help_text = "Restore the words that users say"
    if change.base_document == change.current_document:
        competitors = format_list(competitor_names.values()) or "its neighbours"
        help_text = f"Narrow the description of {competitors}, or sharpen this one"
    yield Problem(
        regression.skill.locate("description"),
        f"{change.current_document.name} regressed since {regression.baseline_name}: {evidence}",
        f"{help_text}. If the change is intended, accept it with `trigger --record-routing`.",
        details=tuple(details),
        identifiers=(regression.baseline_name, *(prompt for prompt, _ in change.lost_prompts)),
    )
