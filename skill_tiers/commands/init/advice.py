"""Tell a repository that already has findings how to start with a passing run."""

from collections import Counter
from collections.abc import Iterator
from pkgutil import resolve_name

from skill_tiers.catalog import Catalog
from skill_tiers.commands.table import TIERS
from skill_tiers.commands.tier import run_tier
from skill_tiers.core.errors import UsageError
from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.rules.baseline import BASELINE_FILE_NAME
from skill_tiers.settings.option import STATIC_TIERS


def iter_baseline_advice(catalog: Catalog) -> Iterator[str]:
    """Yield the counts of the static tiers' findings, and the command that accepts them."""
    counts = Counter[Severity]()
    try:
        for name in STATIC_TIERS:
            tier = resolve_name(TIERS[name].function)
            report = run_tier(name, tier, catalog, catalog.settings, plugins_loaded=False)
            counts.update(finding.severity for finding in report.findings if finding.is_active)
    except UsageError:
        return  # There is no skill yet, or the first run will report an invalid file.
    severities = (Severity.ERROR, Severity.WARNING)
    if not (parts := [format_count(counts[s], s) for s in severities if counts[s]]):
        return
    yield f"The skills have {' and '.join(parts)}, which `skill-tiers check` shows."
    if not catalog.is_root_inside_skill:  # Where the baseline file is not read.
        yield f"So that only new findings fail, run this and commit {BASELINE_FILE_NAME}:"
        yield "\n    nox -- --record-findings\n"
