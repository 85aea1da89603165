"""Store trials on disk, in the layout that skill-creator's scripts read."""

from skill_tiers.store.iterations import Store, StoredIteration
from skill_tiers.store.trials import TrialDirectory

__all__ = ["Store", "StoredIteration", "TrialDirectory"]
