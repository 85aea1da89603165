"""`grade`: today's checks on stored trials."""

from skill_tiers.behavioral.regrade import regrade_iterations
from skill_tiers.catalog import Catalog
from skill_tiers.core.report import Report
from skill_tiers.settings import Settings


def run(catalog: Catalog, settings: Settings) -> Report:
    return regrade_iterations(catalog, settings)
