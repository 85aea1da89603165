"""Run trials on the workers of a Dask scheduler.

The coordinator plans and stores, as on one machine. A `TrialWorkerPlugin` on each worker runs and
grades. A `RunStatePlugin` on the scheduler has what they share: the caps, and unstored results.
"""

from contextlib import AbstractContextManager
from importlib.util import find_spec

from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.worker import Executor
from skill_tiers.core.errors import UsageError
lazy from skill_tiers.behavioral.cluster.coordinator import connect_to_cluster


def open_cluster_executor(address: str, config: RunConfig) -> AbstractContextManager[Executor]:
    """Return a context manager for an executor on the Dask scheduler at `address`."""
    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask", "Install skill-tiers with its extra: [dask].")
    return connect_to_cluster(address, config)
