"""Tell a misspelled key from one that the author or another tool defines."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from skill_tiers.catalog.evals.grammar import (
    ABSENT_LISTS,
    CASE_LISTS,
    CHECK_LISTS,
    CHECK_TEXT_KEYS,
    FLAG_KEYS,
    PROMPT_KEYS,
)
from skill_tiers.core.formatting import find_closest_match, format_list

DESCRIPTIVE_KEYS = frozenset(
    {
        *("author", "category", "comment", "comments", "conventions", "created", "desc"),
        *("description", "difficulty", "label", "license", "metadata", "name", "note", "notes"),
        *("priority", "purpose", "rationale", "reason", "schema_version", "skills", "source"),
        *("summary", "title", "type", "version", "why"),
    }
)
"""Keys that plainly hold no check and no input."""

# Real words that are within a typo of one of our keys.
_NOT_TYPOS = DESCRIPTIVE_KEYS | {
    *("base_line", "code", "contents", "context", "costs", "filed", "filter"),
    *("fixtures", "game", "host", "ids", "inputs", "library", "made", "mask", "max_pass", "model"),
    *("models", "modes", "more", "move", "names", "node", "pages", "posts", "promote", "prompts"),
    *("questions", "rules", "same", "session", "skill_names", "skill_type", "tasks", "test"),
    *("texts", "tiles", "tool", "turn", "types", "valid", "values", "conversation", "scores"),
    *("check", "judged", "judges", "paths", "patterns", "min_pages", "max_files", "judge_prompt"),
    *("expected_scripts", "expected_outputs", "expected_state", "max_turns"),
    *("criterion", "rubrics", "input_file", "user_inputs", "user_prompts", "user_messages"),
    *("expected_outcomes", "expected_results", "expected_answers", "expected_triggers", "eval"),
}


_RESULT_WORD = re.compile(
    r"expect|assert|must|should|forbid|check|criteri|rubric|grad|pass|fail|requir|verif|validat"
    r"|contain|match|pattern|glob|regex|judg|scorer|oracle|answer|output|behavio|anti|reject"
    r"|prompt|quer|input|file|fixture|setup|context|document|workspace|repo|mock|tool|turn|env"
    r"|repl(?:y|ies)|message|command|script|trap|home|negat|sensitiv|path|count",
    re.IGNORECASE,
)
"""Part of a key that may hold a check or an input."""
_WORD_SEPARATOR = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
_MIN_SENTENCE_WORDS = 4
_VERB_ENDING = re.compile(r"(?:ed|ing)$")
_MIN_SUBSTITUTION_CHARS = 6
"""In a shorter word, a different letter makes another word more often than a typo."""


def _make_list_predicate(*types: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(isinstance(v, types) for v in value)


def is_sentence_mapping(value: Any) -> bool:
    """Return whether `value` is a mapping that says something in words, unlike one of weights."""
    return isinstance(value, dict) and any(isinstance(v, str | list) for v in value.values())


def _is_check_list(value: Any) -> bool:
    if not _make_list_predicate(str, dict)(value):
        return isinstance(value, str) or is_sentence_mapping(value)
    return all(isinstance(item, str) or item.keys() & CHECK_TEXT_KEYS for item in value)


def _make_key_predicate(*keys: str) -> Callable[[Any], bool]:
    """Return a predicate that rejects only a mapping with none of `keys`, typos included."""
    return lambda value: (
        not isinstance(value, dict) or any(find_closest_match(key, keys) for key in value)
    )


def _make_mapping_shape(*keys: str) -> tuple[str, Callable[[Any], bool]]:
    description = f"a mapping with {format_list(map(repr, keys), conjunction='or')}"
    return description, lambda value: isinstance(value, dict) and _make_key_predicate(*keys)(value)


def _is_fixture_reference(value: Any) -> bool:
    """Return whether `value` may name a fixture, unlike a sentence that describes one."""
    is_sentence = isinstance(value, str) and len(value.split()) >= _MIN_SENTENCE_WORDS
    return not is_sentence and _make_key_predicate("name", "args")(value)


_BOOLEAN_SHAPE = ("true or false", lambda value: str(value).lower() in ("true", "false"))

# Authors and other harnesses use these common keys for other purposes. A value of another shape is
# ignored, and one of our shape is validated against the grammar.
_SHAPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "baseline": _BOOLEAN_SHAPE,
    "budget": _make_mapping_shape("max_tokens", "max_cost_usd", "max_latency_ms"),
    "checks": ("a list", lambda value: isinstance(value, list | str) or is_sentence_mapping(value)),
    "split": ("a label", lambda value: isinstance(value, str)),
    **dict.fromkeys(
        ("criteria", "success_criteria", "rubric"), ("a list of sentences", _is_check_list)
    ),
    "input_files": ("a list of paths", _make_list_predicate(str, dict)),
    "expected_trigger": _BOOLEAN_SHAPE,
    "defaults": _make_mapping_shape("target", "judge", "tools"),
    "fixture": ("a name, or a mapping with 'name' and 'args'", _is_fixture_reference),
    "judge": _make_mapping_shape("expected", "rubric", "artifacts"),
    "mode": (
        "offered or loaded",
        lambda value: bool(find_closest_match(str(value), ("offered", "loaded"))),
    ),
    "setup": ("a list of shell commands", _make_list_predicate(str)),
    "skill": ("a skill's name", lambda value: isinstance(value, str)),
    "tags": ("a list of labels", _make_key_predicate()),
    "tools": (
        "a list of mock tools",
        lambda v: isinstance(v, dict) or _make_list_predicate(dict)(v),
    ),
    "trajectory": ("a mapping", lambda value: isinstance(value, dict)),
    "turns": ("a list of the user's further turns", _make_list_predicate(str)),
    "workspace": ("a directory, or a mapping with 'files'", _make_key_predicate("files")),
}


def get_shape_mismatch(key: str, value: Any) -> str | None:
    """Describe the shape that `key` needs if `value` clearly has another, or return None."""
    if key not in _SHAPES:
        return None
    description, matches_shape = _SHAPES[key]
    return None if matches_shape(value) else description


@lru_cache(maxsize=4096)
def find_intended_key(key: str, known: frozenset[str]) -> str | None:
    """Return the `known` key that `key` is a typo for, if any."""
    if key in _NOT_TYPOS or key.startswith(("_", "$", "x-")):
        return None
    suggestion = find_closest_match(key, sorted(each for each in known if each[0] != "$"))
    return suggestion if suggestion and _is_typo(key, suggestion) else None


def _is_typo(key: str, suggestion: str) -> bool:
    """Return whether `key` misspells `suggestion`, unlike `min_tokens` for `max_tokens`."""
    words, expected_words = _WORD_SEPARATOR.split(key), suggestion.split("_")
    if key in (f"un{suggestion}", f"no_{suggestion}") or key[-1].isdigit():
        return False
    if len(words) != len(expected_words):
        return len(words) < len(expected_words)
    for word, expected in zip(map(str.lower, words), expected_words, strict=True):
        is_substitution = len(word) == len(expected) and sorted(word) != sorted(expected)
        if is_substitution and len(word) < _MIN_SUBSTITUTION_CHARS:
            return False
        if word != expected and _VERB_ENDING.sub("", word) == _VERB_ENDING.sub("", expected):
            return False  # Another form of the verb is a choice of words: `expect`, `expected`.
    return True


def is_plausible_typo(key: str, suggestion: str, value: Any) -> bool:
    """Return whether `value`, found under `key`, has a shape that `suggestion` could have."""
    if suggestion in (*CHECK_LISTS, *CASE_LISTS, *PROMPT_KEYS) and isinstance(value, int | float):
        return False
    is_singular = suggestion == f"{key}s"  # Such as one `scorer`, where we have a list.
    if isinstance(value, dict) and (suggestion in FLAG_KEYS or is_singular):
        return False
    if is_singular and suggestion in CHECK_LISTS and isinstance(value, str) and " " not in value:
        return False  # A label, as in `"expectation": "invoke"`, and no sentence to check.
    return not get_shape_mismatch(suggestion, value)


def is_foreign_shape(key: str, value: Any) -> bool:
    """Return whether `value` is a structure that another harness keeps under our `key`.

    Unlike a wrong scalar, it is not a typing error. The case's reader converts or reports it.
    """
    if key in (*CHECK_LISTS, *ABSENT_LISTS, *PROMPT_KEYS) and key != "input":
        return isinstance(value, dict)
    return key == "conversations" and _make_list_predicate(dict)(value) and bool(value)


def may_affect_result(key: str, value: Any) -> bool:
    """Return whether `key`, which we ignore, may hold a check, an input or cases."""
    if key in DESCRIPTIVE_KEYS or key.startswith("_") or value in (None, "", [], {}):
        return False
    holds_cases = isinstance(value, list) and any(
        isinstance(item, dict) and not item.keys().isdisjoint(PROMPT_KEYS) for item in value
    )
    return holds_cases or bool(_RESULT_WORD.search(key))
