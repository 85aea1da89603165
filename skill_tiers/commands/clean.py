"""`clean`: removes what killed runs left behind, and keeps stored results."""

from skill_tiers import sandboxes
from skill_tiers.catalog import Catalog
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.report import Report, TierResult
from skill_tiers.settings import Settings
from skill_tiers.store import Store


def run(catalog: Catalog, settings: Settings) -> Report:
    removed = sandboxes.remove_abandoned_sandboxes()
    if files := Store(settings.output).remove_temporary_files():
        removed.append(format_count(len(files), "temporary file"))
    summary = f"removed {format_list(removed)}" if removed else "nothing was left over"
    return Report(tiers=[TierResult("clean", f"{summary}; results are kept")])
