"""Rank a catalog for prompts. All weights come from the descriptions, none from the prompts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.scoring.terms import (
    Array,
    Matrix,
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
from skill_tiers.trigger.tokenizer import stem_token, tokenize

NAME_WEIGHT = 3
EXCLUSION_WEIGHT = -0.25
COMMON_WORD_WEIGHT = 0.7
CHARACTER_NGRAM_WEIGHT = 0.25
WHOLE_NAME_BONUS = 0.3
COMPETITOR_WEIGHT = 0.5
# People say what a thing is, or what they want, first. A text's first word weighs twice its last,
# and the extra fades over about this many words.
DESCRIPTION_DECAY_TOKENS = 30
PROMPT_DECAY_TOKENS = 15
MAX_COMPETITORS = 3
_TIE_TOLERANCE = 1e-6


class RoutingScore(NamedTuple):
    """One skill's score and rank for one prompt."""

    match: float
    score: float
    rank: int
    competitors: list[tuple[int, float]]
    """The best other skills that match at all, with their matches."""

    @property
    def is_first(self) -> bool:
        return self.rank == 1 and self.match > 0


class Router:
    def __init__(self, documents: Sequence[SkillDocument], prompts: Sequence[str]) -> None:
        self._documents = documents
        self._is_listed = np.array([document.invocable for document in documents])
        self.prompts = list(map(tokenize, prompts))
        texts = [document.description_tokens for document in documents]
        texts += [document.name_tokens for document in documents]
        texts += [document.exclusion_tokens for document in documents]
        terms = TermCounter(texts + self.prompts)
        weights = self._compute_token_weights(terms)

        unigrams = terms.count_unigrams(weights)
        _, self._names, _, self._prompt_stems = self._split_rows(unigrams.sign())
        self._names = divide_rows(self._names, self._names.sum(axis=1))
        word_counts = sparse.hstack([unigrams, terms.count_bigrams(weights)], format="csr")
        prior = np.ones(word_counts.shape[1])
        prior[: len(terms.stems)][terms.is_common] = COMMON_WORD_WEIGHT
        word_skills, word_prompts, idf = self._build_vectors(word_counts, prior)
        ngram_skills, ngram_prompts, _ = self._build_vectors(
            terms.count_character_ngrams(weights, COMMON_WORD_WEIGHT), 1
        )

        self._idf = dict(zip(terms.stems, idf[: len(terms.stems)].tolist(), strict=True))
        weighted_vectors = [
            word_skills * (1 - CHARACTER_NGRAM_WEIGHT),
            ngram_skills * CHARACTER_NGRAM_WEIGHT,
        ]
        self._skill_vectors = sparse.hstack(weighted_vectors, format="csr")
        self._prompt_vectors = sparse.hstack([word_prompts, ngram_prompts], format="csr")

    def score_prompts(self, owners: Sequence[int]) -> list[RoutingScore]:
        """Return, for each prompt, the score of the skill at its entry in `owners`."""
        same_name = build_same_name_matrix(document.name for document in self._documents)
        results: list[RoutingScore] = []
        for rows, matches in self._iter_match_blocks():
            own = matches[np.arange(len(matches)), owners[rows]]
            # An agent lists a name once, and does not list what its model cannot invoke.
            matches[same_name[np.array(owners[rows])].nonzero()] = -np.inf
            matches[:, ~self._is_listed] = -np.inf
            ranks = 1 + np.count_nonzero(matches >= own[:, None] - _TIE_TOLERANCE, axis=1)
            maxima = [pop_row_maxima(matches) for _ in range(MAX_COMPETITORS)]
            scores = own - COMPETITOR_WEIGHT * np.maximum(maxima[0][1], 0)
            columns, values = (np.transpose(part).tolist() for part in zip(*maxima, strict=True))
            competitors = [
                [(column, value) for column, value in zip(*row, strict=True) if value > 0]
                for row in zip(columns, values, strict=True)
            ]
            results += map(
                RoutingScore,
                own.tolist(),
                scores.tolist(),
                ranks.tolist(),
                competitors,
                strict=False,
            )
        return results

    def rank_skills(self) -> list[int]:
        """Return the indexes of the invocable skills, best match for the first prompt first."""
        _, matches = next(self._iter_match_blocks())
        return [int(n) for n in np.argsort(-matches[0], kind="stable") if self._is_listed[n]]

    def get_terms_by_idf(self, prompt: int) -> list[tuple[str, str]]:
        """Return each stem of the prompt at index `prompt` with its spelling, rarest first."""
        spellings = {stem_token(word): word for word in self.prompts[prompt]}
        return sorted(spellings.items(), key=lambda item: -self._idf[item[0]])

    def _iter_match_blocks(self) -> Iterator[tuple[slice, Array]]:
        names = self._names.T.tocsr()
        for rows, matches in multiply_in_blocks(self._prompt_vectors, self._skill_vectors):
            name_overlap = (
                self._prompt_stems[rows] @ names
            ).tocoo()  # The share of each name's words.
            matches[name_overlap.row, name_overlap.col] *= (
                1 + WHOLE_NAME_BONUS * name_overlap.data**2
            )
            yield rows, matches

    def _compute_token_weights(self, terms: TermCounter) -> Array:
        part = np.minimum(terms.rows // len(self._documents), 3)
        in_description = 1 + np.exp(-terms.positions / DESCRIPTION_DECAY_TOKENS)
        in_prompt = (1 + np.exp(-terms.positions / PROMPT_DECAY_TOKENS)) / 2
        return np.asarray(np.choose(part, [in_description, NAME_WEIGHT, 1, in_prompt]))

    def _split_rows(self, counts: Matrix) -> tuple[Matrix, Matrix, Matrix, Matrix]:
        """Return the rows of descriptions, names, exclusion clauses and prompts."""
        n = len(self._documents)
        return counts[:n], counts[n : 2 * n], counts[2 * n : 3 * n], counts[3 * n :]

    def _build_vectors(self, counts: Matrix, prior: Array | float) -> tuple[Matrix, Matrix, Array]:
        """Return unit-length TF-IDF vectors for the skills and the prompts, and the IDF."""
        descriptions, names, exclusions, prompts = self._split_rows(counts)
        included = descriptions + names
        document_frequency = compute_document_frequency(included[self._is_listed])
        idf = prior * (1 + np.log((self._is_listed.sum() + 0.5) / (document_frequency + 0.5)))
        exclusion_only = exclusions - exclusions * included.sign()
        included, exclusion_only, prompts = (
            scale_columns(apply_sublinear_tf(part), idf)
            for part in (included, exclusion_only, prompts)
        )
        skills = divide_rows(
            included + EXCLUSION_WEIGHT * exclusion_only, compute_row_norms(included)
        )
        return skills, divide_rows(prompts, compute_row_norms(prompts)), idf
