"""`behavioral`: the task cases or, with --triggers, the trigger cases."""

from skill_tiers import behavioral
from skill_tiers.catalog import Catalog
from skill_tiers.core.report import Report
from skill_tiers.settings import Settings
lazy from skill_tiers import trigger
lazy from skill_tiers.behavioral import triggers


def run(catalog: Catalog, settings: Settings) -> Report:
    if settings.behavioral.triggers:
        return triggers.run_trigger_cases(catalog, settings, trigger.compute_routing(catalog))
    return behavioral.run_task_cases(catalog, settings)
