"""Divides work among processes by its size in bytes, when there is enough of it."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
lazy import multiprocessing
lazy from concurrent.futures import ProcessPoolExecutor

from skill_tiers.core.skill import SkillFile
from skill_tiers.rules.rule import has_plugin_rules

MIN_FILE_BYTES = 4_000
"""Opening a file costs about as much as analyzing this much text."""
MAX_FILE_BYTES = 300_000
"""Larger files are mostly binary, or searched without being parsed."""
MIN_BYTES_PER_SPAWNED_WORKER = 4_000_000
"""A spawned worker imports the package again."""
_BATCHES_PER_WORKER = 32

_worker_state: dict[str, Any] = {}


def estimate_bytes(directory: Path, file: SkillFile) -> int:
    """Return the cost of analyzing `file` in `directory`, as bytes of text."""
    try:
        size = os.lstat(f"{directory}/{file.name}").st_size
    except OSError:
        size = 0
    return MIN_FILE_BYTES + min(size, MAX_FILE_BYTES)


def map_by_size[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    sizes: Sequence[int],
    *,
    min_bytes_per_worker: int,
    max_workers: int | None,
) -> list[Result]:
    """Return `function(item)` for each of `items`. All three must be picklable.

    `sizes` holds the bytes of each item. `max_workers` defaults to the CPU count.
    """
    # A fork server is not used: it needs a socket, and hides its workers' CPU time.
    is_forked = can_fork()
    if not is_forked:
        min_bytes_per_worker = max(min_bytes_per_worker, MIN_BYTES_PER_SPAWNED_WORKER)
    max_workers = max_workers or os.process_cpu_count() or 1
    worker_count = min(max_workers, len(items), sum(sizes) // min_bytes_per_worker)
    if worker_count < 2 or (has_plugin_rules() and not is_forked):  # Only a fork inherits them.
        return list(map(function, items))

    context = multiprocessing.get_context("fork" if is_forked else "spawn")
    batches = _iter_batches(sizes, sum(sizes) // (worker_count * _BATCHES_PER_WORKER))
    arguments = (function, items, gc.get_threshold())
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, arguments) as pool:
        results = {**batch for batch in pool.map(_run_batch, batches)}
    return [results[index] for index in range(len(items))]


def can_fork() -> bool:
    """Return whether forking is safe, which it is not on macOS or with other threads running."""
    return sys.platform == "linux" and threading.active_count() == 1


def _iter_batches(sizes: Sequence[int], min_batch_bytes: int) -> Iterator[list[int]]:
    """Yield batches of indexes into `sizes`, largest first, so that the workers end together."""
    batch, batch_bytes = [], 0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        batch.append(index)
        batch_bytes += sizes[index]
        if batch_bytes >= min_batch_bytes:
            yield batch
            batch, batch_bytes = [], 0
    yield batch


def _initialize_worker(
    function: Callable[[Any], object], items: Sequence[object], gc_threshold: tuple[int, int, int]
) -> None:
    gc.freeze()  # A collection would copy every page that is shared with the parent.
    gc.set_threshold(*gc_threshold)
    _worker_state.update(function=function, items=items)


def _run_batch(indexes: list[int]) -> dict[int, Any]:
    return {index: _worker_state["function"](_worker_state["items"][index]) for index in indexes}
