"""Parse `--shard`, and check that stored shards make up one complete plan."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.store import StoredIteration
from skill_tiers.store.iterations import load_iteration
from skill_tiers.store.layout import find_run_directories
from skill_tiers.store.manifests import Manifest, Shard

MAX_SEARCH_DEPTH = 6


def parse_shard(text: str | None) -> tuple[int, int]:
    """Return the I and N of `--shard I/N`, or (1, 1) for None."""
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", "1/1" if text is None else text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {text} is not I/N", "Count from 1, as in 1/3, 2/3 and 3/3.")
    return int(match[1]), int(match[2])


def find_latest_shards[M: Manifest](root: Path, manifest_type: type[M]) -> list[StoredIteration[M]]:
    """Return the newest shard iterations under `root`, of each output directory's last plan.

    An output directory that CI has cached also contains earlier runs.
    """
    paths = find_run_directories(root, manifest_type.FILE_NAME, max_depth=MAX_SEARCH_DEPTH)
    iterations = (load_iteration(path, manifest_type) for path in paths)
    shards = [iteration for iteration in iterations if iteration.manifest.shard]
    shards.sort(key=lambda iteration: iteration.manifest.started)
    last_plans = {each.path.parent.parent: _get_plan(each) for each in shards}
    newest = {
        (each.path.parent.parent, each.manifest.subject, _get_shard(each).number): each
        for each in shards
        if _get_plan(each) == last_plans[each.path.parent.parent]
    }
    return list(newest.values())


def group_complete_shards[M: Manifest](
    shards: Sequence[StoredIteration[M]],
) -> list[list[StoredIteration[M]]]:
    """Return `shards` grouped by subject, in shard order.

    Raises `UsageError` unless each shard of one plan is present exactly once.
    """
    groups: dict[str, list[StoredIteration[M]]] = {}
    for shard in sorted(shards, key=lambda each: (each.manifest.subject, _get_shard(each).number)):
        if _get_plan(shard) != _get_plan(shards[0]):
            raise UsageError(
                f"{shards[0].path} and {shard.path} are shards of different plans",
                "Every shard needs the same skills, cases and flags, and the same N.",
            )
        groups.setdefault(shard.manifest.subject, []).append(shard)
    for subject, group in groups.items():
        if len(groups) != (expected_count := _get_shard(group[0]).iteration_count):
            raise UsageError(
                f"the plan has {format_count(expected_count, 'skill')}, "
                f"but only {format_list(groups)} was found",
                "Pass each shard's whole output directory.",
            )
        if errors := list(_find_coverage_errors(group)):
            message = f"of {subject}, {format_list(errors)}"
            raise UsageError(message, "Pass each shard's directory once.")
    return list(groups.values())


def _find_coverage_errors[M: Manifest](shards: Sequence[StoredIteration[M]]) -> Iterator[str]:
    total = _get_shard(shards[0]).total
    for number in range(1, total + 1):
        paths = [str(each.path) for each in shards if _get_shard(each).number == number]
        if not paths:
            yield f"shard {number}/{total} is missing"
        elif len(paths) > 1:
            yield f"shard {number}/{total} is repeated ({', '.join(paths)})"


def _get_shard[M: Manifest](iteration: StoredIteration[M]) -> Shard:
    assert iteration.manifest.shard
    return iteration.manifest.shard


def _get_plan[M: Manifest](iteration: StoredIteration[M]) -> tuple[str, int]:
    shard = _get_shard(iteration)
    return shard.plan_hash, shard.total
