"""The table of stored run kinds, which `merge` and `report --stored` read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skill_tiers.behavioral.mutation.scoring import build_mutation_report
from skill_tiers.behavioral.optimization.report import build_stored_optimization_report
from skill_tiers.behavioral.planning.plan import override_gates
from skill_tiers.behavioral.results import build_stored_report, finalize_iterations
from skill_tiers.behavioral.triggers.planning import merge_trigger_manifests
from skill_tiers.behavioral.triggers.scoring import build_trigger_report
from skill_tiers.core.report import Report
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store import Store, StoredIteration
from skill_tiers.store.manifests import Manifest, SkillManifest, TriggerManifest
from skill_tiers.store.mutations import MutationManifest
from skill_tiers.store.optimizations import OptimizationManifest

type ReportBuilder[M: Manifest] = Callable[[Sequence[StoredIteration[M]], Path], Report]
"""Takes at least one iteration, each of a different subject, and the project's root."""


class ShardMerger[M: Manifest](NamedTuple):
    merge_manifests: Callable[[Sequence[M], BehavioralSettings], M]
    """Returns the manifest of the whole plan from those of its shards."""
    finalize_iterations: ReportBuilder[M]
    """Returns the report of the merged iterations, and may write to them."""


class RunKind[M: Manifest](NamedTuple):
    manifest_type: type[M]
    section: str
    """The section of `Report` that has rows if a report includes such a run."""
    build_report: ReportBuilder[M]
    shard_merger: ShardMerger[M] | None = None
    """None if such a run cannot be sharded."""

    def load_latest_report(self, output_directory: Path, root: Path) -> Report:
        """Return the report of each subject's latest iteration, or an empty report."""
        iterations = Store(output_directory).load_latest_iterations(self.manifest_type)
        return self.build_report(iterations, root) if iterations else Report()


def _build_trigger_report(
    iterations: Sequence[StoredIteration[TriggerManifest]], root: Path
) -> Report:
    (iteration,) = iterations
    return build_trigger_report(iteration, root)


def _merge_skill_manifests(
    manifests: Sequence[SkillManifest], settings: BehavioralSettings
) -> SkillManifest:
    """Return the first of `manifests` with the gates of `settings`: each has the whole plan."""
    return override_gates(manifests[0], settings)


TASK_RUNS = RunKind(
    SkillManifest,
    "iterations",
    build_stored_report,
    ShardMerger(_merge_skill_manifests, finalize_iterations),
)
RUN_KINDS: tuple[RunKind[Any], ...] = (
    TASK_RUNS,
    RunKind(
        TriggerManifest,
        "activations",
        _build_trigger_report,
        ShardMerger(merge_trigger_manifests, _build_trigger_report),
    ),
    RunKind(MutationManifest, "mutation_runs", build_mutation_report),
    RunKind(OptimizationManifest, "optimizations", build_stored_optimization_report),
)
