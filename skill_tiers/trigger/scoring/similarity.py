"""Compare descriptions, without skill names, with each other and with prompts."""

from collections.abc import Iterator, Sequence

import numpy as np

from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.scoring.terms import (
    TermCounter,
    apply_sublinear_tf,
    build_same_name_matrix,
    compute_document_frequency,
    compute_row_norms,
    divide_rows,
    multiply_in_blocks,
    pop_row_maxima,
    scale_columns,
)
from skill_tiers.trigger.tokenizer import tokenize

# The usual inverse document frequency grows with the catalog, so any new skill would move every
# verdict. With a fixed size in its place, only a skill that uses the same words moves one.
NOMINAL_CATALOG_SIZE = 100
COMMON_WORD_IDF = 2.0
MAX_NEIGHBORS = 20


class SimilarityIndex:
    def __init__(self, documents: Sequence[SkillDocument], prompts: Sequence[str] = ()) -> None:
        self._documents = documents
        terms = TermCounter(
            [*(document.description_tokens for document in documents), *map(tokenize, prompts)]
        )
        counts = terms.count_unigrams(np.ones(len(terms.rows)))
        document_frequency = compute_document_frequency(counts[: len(documents)])
        idf = np.where(
            terms.is_common,
            COMMON_WORD_IDF,
            1 + np.log1p(NOMINAL_CATALOG_SIZE / (document_frequency + 1)),
        )
        weighted = scale_columns(apply_sublinear_tf(counts), idf)
        vectors = divide_rows(weighted, compute_row_norms(weighted))
        self._descriptions, self._prompts = vectors[: len(documents)], vectors[len(documents) :]
        self.idf: dict[str, float] = dict(zip(terms.stems, idf.tolist(), strict=True))

    def compute_cosines(self, owners: Sequence[int]) -> list[float]:
        """Return each prompt's cosine with the description at its entry in `owners`."""
        return list((self._prompts * self._descriptions[np.array(owners)]).sum(axis=1).tolist())

    def compute_coverage(self, owners: Sequence[int]) -> list[float]:
        """Return the IDF-weighted fraction of each prompt that its owner's description contains."""
        is_present = self._descriptions[np.array(owners)].sign()
        return list((self._prompts * self._prompts * is_present).sum(axis=1).tolist())

    def find_nearest(
        self, indexes: Sequence[int], threshold: float
    ) -> Iterator[tuple[int, int, float]]:
        """Yield (index, neighbor, cosine) for the nearest neighbor and all over `threshold`."""
        index_array = np.array(indexes, dtype=int)
        same_name = build_same_name_matrix(document.name for document in self._documents)
        for rows, block in multiply_in_blocks(self._descriptions[index_array], self._descriptions):
            skills = index_array[rows]
            block[same_name[skills].nonzero()] = 0
            for rank in range(MAX_NEIGHBORS):
                others, cosines = pop_row_maxima(block)
                cosines = cosines.astype(float).round(4)
                kept = cosines >= threshold if rank else cosines > 0
                yield from zip(*(a[kept].tolist() for a in (skills, others, cosines)), strict=True)
                has_more = cosines >= threshold
                skills, block = skills[has_more], block[has_more]
                if not len(skills):
                    break
