"""Rank the skills that compete with one skill, each with the prompts that should load it."""

from collections.abc import Sequence
from typing import NamedTuple

from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.skill import Skill
from skill_tiers.trigger.document import build_documents
lazy from skill_tiers.trigger.scoring.similarity import SimilarityIndex


class RankedSibling(NamedTuple):
    skill: Skill
    similarity: float
    """The TF-IDF cosine of the two descriptions."""
    positives: Sequence[Case]


def rank_siblings(catalog: Catalog, skill: Skill) -> list[RankedSibling]:
    """Return the other skills that a model can invoke, the most similar to `skill` first."""
    others = {each.name: each for each in catalog.skills if each.model_invocable}
    others.pop(skill.name, None)
    if not (documents := build_documents(others.values(), catalog.settings)):
        return []
    index = SimilarityIndex([*documents.values()], [skill.description] * len(documents))
    siblings = (
        RankedSibling(other, cosine, _list_positives(catalog.tests.get_cases(other)))
        for other, cosine in zip(
            documents, index.compute_cosines(range(len(documents))), strict=True
        )
    )
    return sorted(siblings, key=lambda sibling: -sibling.similarity)


def _list_positives(cases: Sequence[Case]) -> list[Case]:
    """Return the labelled positives or, if there are none, the tasks that the agent must route."""
    filled = [case for case in cases if not case.prompt.startswith("TODO:")]
    return [case for case in filled if case.should_trigger] or [
        case for case in filled if case.should_trigger is None and case.mode != "loaded"
    ]
