"""Assign each case to the train, validation or test split."""

import hashlib

from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.results.optimizations import Split
from skill_tiers.core.text import normalize_words

SPLITS: tuple[Split, ...] = ("train", "validation", "test")

_SPLIT_BY_HASH_REMAINDER: tuple[Split, ...] = ("train", "validation", "test", "test")
"""Half is for testing, because only that split can show a gain."""
_SPLIT_BY_LABEL: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "tune"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "holdout", "hold out", "heldout", "held out", "holdback"), "test"),
}


def assign_split(case: Case) -> Split:
    """Return the split of the case's own label, or else that of its prompt's hash."""
    if not case.split:
        return hash_prompt_to_split(case.prompt)
    if split := _SPLIT_BY_LABEL.get(normalize_words(case.split.replace("_", " "))):
        return split
    message = f"case {case.id} has the split {case.split!r}, which optimize does not know"
    raise InvalidFileError(Problem(case.location, message, "Write train, validation or test."))


def hash_prompt_to_split(prompt: str) -> Split:
    """Return a split that depends on `prompt` alone, so that an edit moves no other case."""
    digest = hashlib.sha256((normalize_words(prompt) or prompt).encode(errors="replace")).digest()
    return _SPLIT_BY_HASH_REMAINDER[digest[0] % len(_SPLIT_BY_HASH_REMAINDER)]
