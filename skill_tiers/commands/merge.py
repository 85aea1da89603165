"""`merge`: one iteration from the shards of a run."""

from skill_tiers.behavioral.merge import merge_shards
from skill_tiers.catalog import Catalog
from skill_tiers.core.report import Report
from skill_tiers.settings import Settings


def run(catalog: Catalog, settings: Settings) -> Report:
    # With no argument, `paths` are the config's, which name skills.
    return merge_shards(settings.paths if settings.arguments else [settings.output], settings)
