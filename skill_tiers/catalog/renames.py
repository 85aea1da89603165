"""Pair removed and added things by their content, as git does to detect renames."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Set

MIN_SIMILARITY = 0.5
"""The fraction of the larger side's features that both must have."""
MAX_OWNERS_PER_FEATURE = 20
"""A more common feature is boilerplate. Skipping it keeps the search linear."""


def match_renames[Key](
    removed: Mapping[Key, Set[Hashable]], added: Mapping[Key, Set[Hashable]]
) -> dict[Key, Key]:
    """Map keys of `removed` one to one to the keys of `added` with the most similar features."""
    owners = defaultdict(list)
    for key, features in removed.items():
        for feature in features:
            owners[feature].append(key)
    candidates = []
    for new_key, features in added.items():
        groups = (owners.get(feature, ()) for feature in features)
        counts = Counter(*group for group in groups if len(group) <= MAX_OWNERS_PER_FEATURE)
        for old_key in sorted(counts, key=str):
            old_features = removed[old_key]
            similarity = len(features & old_features) / max(len(features), len(old_features))
            if similarity >= MIN_SIMILARITY:
                candidates.append((similarity, old_key, new_key))
    renames, unmatched = dict[Key, Key](), set(added)
    for _, old_key, new_key in sorted(candidates, key=lambda candidate: -candidate[0]):
        if old_key not in renames and new_key in unmatched:
            renames[old_key] = new_key
            unmatched.remove(new_key)
    return renames
