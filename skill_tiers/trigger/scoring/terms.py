"""Count the terms of many texts at once, as sparse matrices with one row per text."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skill_tiers.trigger.tokenizer import COMMON_STEMS, stem_token

type Matrix = Any
"""A `scipy.sparse.csr_array` of float32."""
type Array = NDArray[Any]

_MAX_BLOCK_CELLS = 1_000_000
_NGRAM_CHARS = 4


class TermCounter:
    """Term counts over one shared vocabulary, so a token that only a prompt has still counts."""

    def __init__(self, texts: Sequence[Sequence[str]]) -> None:
        self._text_count = len(texts)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.rows = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
        """For each word of each text in turn, its text."""
        self.positions = np.arange(len(self.rows)) - (np.cumsum(lengths) - lengths)[self.rows]
        """For each word of each text in turn, how many come before it."""
        self._words, self._word_ids = _assign_ids(list(chain.from_iterable(texts)))
        self.stems, self._stem_of_word = _assign_ids(list(map(stem_token, self._words)))
        self._stem_ids = self._stem_of_word[self._word_ids]

    @cached_property
    def is_common(self) -> Array:
        """For each column of `count_unigrams`, whether its stem is a common word."""
        return np.array([stem in COMMON_STEMS for stem in self.stems])

    def count_unigrams(self, weights: Array) -> Matrix:
        return self._sum_weights(weights, self.rows, self._stem_ids, len(self.stems))

    def count_bigrams(self, weights: Array) -> Matrix:
        has_predecessor = self.positions[1:] > 0
        pairs = self._stem_ids[:-1].astype(np.int64) * len(self.stems) + self._stem_ids[1:]
        distinct, columns = np.unique(pairs[has_predecessor], return_inverse=True)
        return self._sum_weights(
            weights[1:][has_predecessor], self.rows[1:][has_predecessor], columns, len(distinct)
        )

    def count_character_ngrams(self, weights: Array, common_word_weight: float) -> Matrix:
        """Return character 4-gram counts, which match `postgres` with `postgresql`."""
        ngrams = list(map(_split_character_ngrams, self._words))
        distinct, columns = _assign_ids(list(chain.from_iterable(ngrams)))
        rows = np.repeat(np.arange(len(ngrams), dtype=np.int32), list(map(len, ngrams)))
        cells = (np.ones(len(rows), np.float32), (rows, columns))
        ngrams_by_word = sparse.csr_array(cells, shape=(len(ngrams), len(distinct)))
        weights = weights * np.where(self.is_common[self._stem_ids], common_word_weight, 1)
        return (
            self._sum_weights(weights, self.rows, self._word_ids, len(self._words)) @ ngrams_by_word
        )

    def _sum_weights(self, weights: Array, rows: Array, columns: Array, width: int) -> Matrix:
        cells = (weights.astype(np.float32), (rows, columns.astype(np.int32)))
        return sparse.csr_array(cells, shape=(self._text_count, max(width, 1)))


def _split_character_ngrams(word: str) -> list[str]:
    """Return the n-grams of `word` with a space on each side. A shorter word is one n-gram."""
    padded = f" {word} "
    ngram_count = max(len(padded) - _NGRAM_CHARS + 1, 1)
    return [padded[start : start + _NGRAM_CHARS] for start in range(ngram_count)]


def _assign_ids(items: list[str]) -> tuple[list[str], Array]:
    """Return the distinct `items` (at least one) and the id of each item."""
    ids = {item: index for index, item in enumerate(dict.fromkeys(items or ["-"]))}
    return list(ids), np.fromiter(map(ids.__getitem__, items), np.int32, len(items))


def apply_sublinear_tf(counts: Matrix) -> Matrix:
    """Replace each count above 1 with 1 + log(count), in place, and return `counts`."""
    repeated = counts.data > 1
    counts.data[repeated] = 1 + np.log(counts.data[repeated])
    return counts


def scale_columns(counts: Matrix, column_weights: Array) -> Matrix:
    """Multiply each column of `counts` by its weight, in place, and return `counts`."""
    counts.data *= column_weights.astype(np.float32)[counts.indices]
    return counts


def compute_row_norms(rows: Matrix) -> Array:
    """Return the Euclidean norm of each of `rows`."""
    return np.asarray(np.sqrt(rows.power(2).sum(axis=1)))


def divide_rows(rows: Matrix, divisors: Array) -> Matrix:
    """Divide each of `rows` by its divisor unless that is 0, in place, and return `rows`."""
    rows.data /= np.repeat(np.where(divisors > 0, divisors, 1), np.diff(rows.indptr))
    return rows


def compute_document_frequency(counts: Matrix) -> Array:
    """Return the number of rows in which each column is nonzero."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def multiply_in_blocks(left: Matrix, right: Matrix) -> Iterator[tuple[slice, Array]]:
    """Yield `left @ right.T` in blocks of rows, to bound memory."""
    columns = right.T.tocsr()
    height = max(1, _MAX_BLOCK_CELLS // right.shape[0])
    for start in range(0, left.shape[0], height):
        rows = slice(start, min(start + height, left.shape[0]))
        yield rows, (left[rows] @ columns).toarray()


def pop_row_maxima(block: Array) -> tuple[Array, Array]:
    """Return each row's argmax and maximum, and set those cells of `block` to -inf."""
    rows, columns = np.arange(len(block)), block.argmax(axis=1)
    values = block[rows, columns]
    block[rows, columns] = -np.inf
    return columns, values


def build_same_name_matrix(names: Iterable[str]) -> Matrix:
    """Return a matrix whose row `i` marks each skill with the name of skill `i`."""
    distinct, ids = _assign_ids(list(names))
    cells = (np.ones(len(ids)), (np.arange(len(ids)), ids))
    members = sparse.csr_array(cells, shape=(len(ids), len(distinct)))
    return members @ members.T
