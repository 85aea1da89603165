"""Recognize a SKILL.md that is a template or an example, and no skill to install."""

import re
from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from msgspec import structs

from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.skill import Skill
from skill_tiers.settings import RuleConfig

_RESOURCE_DIRECTORIES = {"assets", "examples", "reference", "references", "samples", "templates"}
_TEMPLATE_PATH = re.compile(
    r"(?:^|/)[_.]?(?:skill[-_])?templates?(?:[-_]skill)?(?:/|$)", re.IGNORECASE
)


def downgrade_sample_errors(
    findings: Iterable[Finding], skills: Sequence[Skill], config: RuleConfig
) -> list[Finding]:
    """Return `findings` with the errors in samples lowered to warnings, unless `config` overrides.

    A sample is often incomplete on purpose.
    """
    directories = {skill.folder for skill in skills}
    sample_prefixes = tuple(
        f"{format_path(directory, config.root)}/"
        for directory in directories
        if _is_bundled(directory, directories) or _is_template(directory, config.root)
    )
    return [
        downgrade_error(finding, config) if finding.path.startswith(sample_prefixes) else finding
        for finding in findings
    ]


def _is_bundled(directory: Path, skill_directories: Set[Path]) -> bool:
    """Return whether `directory` lies in a resource directory of another skill."""
    return any(part.lower() in _RESOURCE_DIRECTORIES for part in directory.parts) and any(
        path.name.lower() in _RESOURCE_DIRECTORIES and path.parent in skill_directories
        for path in (directory, *directory.parents)
    )


def _is_template(directory: Path, root: Path) -> bool:
    """Return whether `directory` is a template below `root`. Among skills, only `_template` is."""
    if not directory.is_relative_to(root):
        return False
    path = directory.relative_to(root).as_posix()
    match = _TEMPLATE_PATH.search(path)
    return bool(match and ("skills/" not in path or match[0].startswith("/_")))


def downgrade_error(finding: Finding, config: RuleConfig) -> Finding:
    """Return `finding` as a warning if it is an error whose severity `config` does not set."""
    if finding.severity is not Severity.ERROR or finding.rule in config.severity:
        return finding
    return structs.replace(finding, severity=Severity.WARNING)
