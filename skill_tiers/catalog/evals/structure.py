"""Find where the parsed data of an eval file keeps its cases."""

from typing import Any

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.keys import find_intended_key

CASE_LIST_KEYS = frozenset(grammar.CASE_LISTS)
LABELLED_LIST_KEYS = frozenset(grammar.LABELLED_LISTS)
USER_TURN_KEYS = frozenset((*grammar.PROMPT_KEYS, "sessions", "turns", "conversations"))
_UNAMBIGUOUS_PROMPT_KEYS = frozenset(grammar.PROMPT_KEYS) - {"input", "q"}
TRIGGER_KEYS = frozenset((*grammar.FLAG_KEYS, "expected_skill"))
CHECK_KEYS = frozenset(
    (
        *grammar.CHECK_LISTS,
        *grammar.OUTPUT_KEYS,
        "tool_assertions",
        "scorers",
        "trajectory",
        "judge",
    )
)


def has_header(data: Any) -> bool:
    """Return whether `data` is a mapping around lists of cases."""
    return isinstance(data, dict) and not is_single_case(data)


def is_single_case(data: dict[str, Any]) -> bool:
    """Return whether `data` is one case, as in Anthropic's guide to writing skills."""
    has_prompt = any(isinstance(data.get(key), str) for key in _UNAMBIGUOUS_PROMPT_KEYS)
    is_checked = any(data.get(key) is not None for key in CHECK_KEYS | TRIGGER_KEYS)
    return has_prompt and is_checked and not find_case_list_keys(data)


def has_bare_queries(header: dict[str, Any]) -> bool:
    """Return whether `queries` lists plain prompts, which are then meant to load the skill."""
    queries = header.get("queries")
    return bool(queries) and isinstance(queries, list) and all(isinstance(q, str) for q in queries)


def find_case_list_keys(header: dict[str, Any]) -> list[str]:
    """Return the keys of `header` that hold lists of cases."""

    def has_prompts(items: list[Any]) -> bool:
        return bool(items) and all(
            isinstance(each, dict) and each.keys() & USER_TURN_KEYS for each in items
        )

    return [
        key
        for key in (*grammar.CASE_LISTS, *grammar.POSSIBLE_CASE_LISTS)
        if isinstance(header.get(key), list) and (key in CASE_LIST_KEYS or has_prompts(header[key]))
    ]


def find_labelled_group_keys(header: dict[str, Any]) -> list[str]:
    """Return the keys of `header` that hold a mapping of positive and negative prompts."""
    return [
        key
        for key, value in header.items()
        if isinstance(value, dict) and (key.startswith("trigger") or key in ("queries", "prompts"))
        if any(find_intended_key(inner, LABELLED_LIST_KEYS) for inner in value)
    ]
