"""The `portability` tier: check how each real agent lists a skill to its model."""

from skill_tiers.catalog import Catalog
from skill_tiers.core.report import Report
from skill_tiers.portability import rules as _rules  # noqa: F401
from skill_tiers.settings import Settings
lazy from skill_tiers.portability.tier import measure_portability


def run(catalog: Catalog, settings: Settings) -> Report:
    return measure_portability(catalog, settings)
