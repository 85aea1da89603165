"""Join the shards of one plan into one iteration per subject, and gate those."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from skill_tiers.behavioral.run_kinds import RUN_KINDS
from skill_tiers.behavioral.shards import find_latest_shards, group_complete_shards
from skill_tiers.core.errors import UsageError
from skill_tiers.core.report import Report, combine_reports
from skill_tiers.settings import Settings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.flat_layout import write_flat_layout
from skill_tiers.store.iterations import IterationWriter
from skill_tiers.store.manifests import Manifest
from skill_tiers.store.skill_copies import load_skill_copy, save_skill_copy


def merge_shards(directories: Sequence[Path], settings: Settings) -> Report:
    """Copy the shards under `directories` into new iterations, and return their report."""
    mergers = {kind.manifest_type: kind.shard_merger for kind in RUN_KINDS if kind.shard_merger}
    shards_by_type: dict[type[Manifest], list[StoredIteration[Manifest]]] = defaultdict(list)
    for directory in directories:
        found = [*find_latest_shards(directory, manifest_type) for manifest_type in mergers]
        if not found:
            raise UsageError(
                f"there is no shard in {directory}",
                "Pass the --output directories of `behavioral --shard I/N`, or their parent.",
            )
        for shard in found:
            shards_by_type[type(shard.manifest)].append(shard)
    plans = {  # Every plan is validated before the first is written.
        merger: [
            (
                merger.merge_manifests([each.manifest for each in shards], settings.behavioral),
                shards,
            )
            for shards in group_complete_shards(shards_by_type[manifest_type])
        ]
        for manifest_type, merger in mergers.items()
    }
    with Store(settings.output).open_writer() as writer:
        reports = [
            merger.finalize_iterations([_join_shards(writer, *plan) for plan in own], settings.root)
            for merger, own in plans.items()
            if own
        ]
        report = combine_reports(reports)
        if settings.behavioral.layout == "flat":
            write_flat_layout(report, settings.root)
    return report


def _join_shards[M: Manifest](
    writer: IterationWriter, manifest: M, shards: Sequence[StoredIteration[M]]
) -> StoredIteration[M]:
    """Create an iteration for `manifest`, and copy the trials of `shards` into it."""
    merged = writer.open_iteration(structs.replace(manifest, shard=None, started=time.time()))
    if skill_copy := load_skill_copy(shards[0].path):
        save_skill_copy(merged.path, skill_copy)
    for shard in shards:
        for key in shard.manifest.required_keys:
            source, target = shard.get_trial_directory(key), merged.get_trial_directory(key)
            source.copy_to(target)
            for attempt, refinement in enumerate(source.list_refinement_directories(), 1):
                refinement.copy_to(target.get_refinement_directory(attempt))
    return merged
