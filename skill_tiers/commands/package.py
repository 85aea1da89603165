"""`package`: lint skills, and write what each ships to `NAME.skill`."""

import re
from pathlib import Path

from msgspec import structs

from skill_tiers import lint
from skill_tiers.catalog import Catalog
from skill_tiers.catalog.packages import PACKAGE_SUFFIX, build_package
from skill_tiers.catalog.shipping import collect_shipped_files, format_omissions
from skill_tiers.commands.skill_arguments import load_named_skills
from skill_tiers.commands.tier import run_tier
from skill_tiers.core.errors import InvalidFileError, Outcome, UsageError
from skill_tiers.core.files import write_atomically
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_count
from skill_tiers.core.output_files import is_package_file
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.core.text import escape_surrogates
from skill_tiers.settings import Settings


def run(_catalog: Catalog, settings: Settings) -> Report:
    """Write a package of each skill that the arguments name, unless lint fails for any."""
    catalog = load_named_skills("package", settings)
    report = run_tier("lint", lint.run, catalog, catalog.settings, plugins_loaded=False)
    if outcome := next((t.outcome for t in report.tiers if t.outcome is not Outcome.PASSED), None):
        result = TierResult("package", "nothing was written, because lint failed", outcome)
        return structs.replace(report, tiers=[*report.tiers, result])
    packages = [_build_skill_package(catalog, skill) for skill in catalog.selected]
    for path, content, _ in packages:
        write_atomically(path, content)
    results = [TierResult("package", summary) for _, _, summary in packages]
    return structs.replace(report, tiers=report.tiers + results)


def _build_skill_package(catalog: Catalog, skill: Skill) -> tuple[Path, bytes, str]:
    """Return the path, the content and the summary of the package of `skill`."""
    if not re.fullmatch(r"\w[\w .-]*", skill.name):  # lint's rule for names can be off.
        message = f"name {skill.name!r} cannot be a file name"
        raise InvalidFileError(Problem(skill.locate("name"), message, "Rename the skill."))
    path = catalog.settings.root / f"{skill.name}{PACKAGE_SUFFIX}"
    if path.exists(follow_symlinks=False) and not is_package_file(path, skill.name):
        raise UsageError(
            f"refusing to overwrite {path.name}: skill-tiers did not write it",
            "Move it, or run `package` in another directory.",
        )
    files, omissions = collect_shipped_files(catalog, skill)
    for name in files:
        if "\\" in name or escape_surrogates(name) != name:
            message = f"a zip cannot hold the name {name!r}, which has a backslash or is not UTF-8"
            raise InvalidFileError(Problem(Location(skill.folder / name), message, "Rename it."))
    content = build_package(skill.name, files)
    summary = f"wrote {path.name}: {format_count(len(files), 'file')}, {len(content):,} bytes"
    if omissions:
        summary += f"; left out {format_omissions(omissions)}"
    return path, content, summary
