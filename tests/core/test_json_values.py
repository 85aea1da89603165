from skill_tiers.core.json_values import iter_json_scalars, map_json_strings, walk_json


def test_walk_json_yields_key_paths_in_document_order():
    paths = [keys for keys, _ in walk_json({"a": [1, {"b": 2}], "c": 3})]
    assert paths == [(), ("a",), ("a", 0), ("a", 1), ("a", 1, "b"), ("c",)]


def test_walk_json_skips_children_of_rejected_containers():
    paths = [keys for keys, _ in walk_json({"a": [1]}, lambda value: isinstance(value, dict))]
    assert paths == [(), ("a",)]


def test_iter_json_scalars_handles_deep_nesting():
    value = "leaf"
    for _ in range(2000):
        value = [value]
    assert list(iter_json_scalars(value)) == ["leaf"]


def test_map_json_strings_transforms_keys_and_values():
    assert map_json_strings({"a": ("b", 1)}, str.upper) == {"A": ["B", 1]}
