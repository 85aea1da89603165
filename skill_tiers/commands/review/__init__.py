"""`--new-since`: what a change did to the skills, to the findings and to the checks themselves."""

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.commands.review.skill_changes import list_skill_changes
from skill_tiers.commands.review.tier_comparison import compare_with_base
from skill_tiers.commands.review.weakened_config import find_weakened_config
from skill_tiers.commands.review.weakened_tests import find_weakened_tests
from skill_tiers.core.report import Report
from skill_tiers.rules.baseline import BASELINE_FILE_NAME

__all__ = ["add_change_summary", "compare_with_base"]


def add_change_summary(report: Report, catalog: Catalog) -> Report:
    """Return `report` with the sections that describe the change and depend on no tier."""
    if not (base := catalog.base_revision):
        return report
    weakened_checks = [*find_weakened_config(catalog, base), *find_weakened_tests(catalog, base)]
    # Summaries are truncated, and one command can add hundreds of baseline entries.
    weakened_checks.sort(key=lambda row: row.path == BASELINE_FILE_NAME)
    return structs.replace(
        report,
        skill_changes=list_skill_changes(catalog, base),
        weakened_checks=weakened_checks,
    )
