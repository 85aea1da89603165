"""Traversal and comparison of decoded JSON or YAML values."""

from collections.abc import Callable, Iterator
from typing import Any

from skill_tiers.core.document import Keys


def walk_json(
    root: Any, should_descend: Callable[[Any], bool] = lambda _: True
) -> Iterator[tuple[Keys, Any]]:
    """Yield the key path and value of `root` and of every value nested in it, in document order.

    The children of a dict or list are skipped unless `should_descend` accepts it. The traversal
    is iterative, so deep nesting cannot overflow the stack.
    """
    stack: list[tuple[Keys, Any]] = [((), root)]
    while stack:
        keys, value = stack.pop()
        yield keys, value
        if isinstance(value, dict | list) and should_descend(value):
            children = value.items() if isinstance(value, dict) else enumerate(value)
            stack += reversed([((*keys, key), child) for key, child in children])


def iter_json_scalars(root: Any) -> Iterator[Any]:
    """Yield every value in `root` that is neither a dict nor a list. Dict keys are excluded."""
    return (value for _, value in walk_json(root) if not isinstance(value, dict | list))


def map_json_strings(root: Any, transform: Callable[[str], str]) -> Any:
    """Return a copy of `root` with `transform` applied to every string, including dict keys."""
    match root:
        case str():
            return transform(root)
        case dict():
            return {
                map_json_strings(key, transform): map_json_strings(value, transform)
                for key, value in root.items()
            }
        case list() | tuple():
            return [map_json_strings(item, transform) for item in root]
    return root


def matches_arguments(actual: Any, expected: Any, *, extra_keys: bool) -> bool:
    """Return whether `actual` equals `expected` by JSON's rules, under which true is not 1.

    With `extra_keys`, a dict in `actual` may have additional keys. Lists must match in full.
    """
    if isinstance(actual, dict) and isinstance(expected, dict):
        has_keys = actual.keys() >= expected.keys() and (extra_keys or len(actual) == len(expected))
        return has_keys and all(
            matches_arguments(actual[key], expected[key], extra_keys=extra_keys) for key in expected
        )
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(
            matches_arguments(*pair, extra_keys=extra_keys)
            for pair in zip(actual, expected, strict=True)
        )
    return isinstance(actual, bool) == isinstance(expected, bool) and bool(actual == expected)
