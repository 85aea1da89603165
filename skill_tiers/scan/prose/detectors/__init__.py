"""The table of prose detectors. Each module holds the entries for one kind of harm."""

from skill_tiers.scan.prose.detectors import (
    concealment,
    download_execution,
    exfiltration,
    overrides,
    remote_instructions,
    system_changes,
)

DETECTORS = (
    *overrides.DETECTORS,
    *concealment.DETECTORS,
    *remote_instructions.DETECTORS,
    *download_execution.DETECTORS,
    *exfiltration.DETECTORS,
    *system_changes.DETECTORS,
)
