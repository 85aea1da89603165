"""Finds skills and their tests, and reads every eval dialect into one `Case`."""

from skill_tiers.catalog.catalog import Catalog, load_catalog

__all__ = ["Catalog", "load_catalog"]
