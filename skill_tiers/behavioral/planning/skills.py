"""Load skills as a sandbox gets them: from the working tree, or from a named library."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from skill_tiers.agents import InstalledSkill
from skill_tiers.behavioral.confirmation import PlanLine
from skill_tiers.catalog import Catalog, git
from skill_tiers.catalog.catalog import load_external_catalog
from skill_tiers.catalog.shipping import (
    Omissions,
    collect_shipped_files,
    format_omissions,
)
from skill_tiers.core.errors import InvalidFileError, SkillTiersError, UsageError
from skill_tiers.core.findings import Problem
from skill_tiers.core.formatting import format_suggestion
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL
from skill_tiers.core.skill import Skill
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.settings import Settings
from skill_tiers.settings.config import locate_setting


def load_installed_skill(catalog: Catalog, skill: Skill, namespace: str = "") -> InstalledSkill:
    """Return `skill` as it is installed. Raises `InvalidFileError` if it cannot be read."""
    if skill.parse_error:
        raise InvalidFileError(skill.parse_error)
    return InstalledSkill.from_skill(skill, collect_shipped_files(catalog, skill).files, namespace)


def describe_omissions(
    catalog: Catalog, skill: Skill, fixture_omissions: Iterable[Omissions]
) -> Iterator[PlanLine]:
    """Yield the plan's lines on what is left out of `skill` and of its cases' fixtures."""
    if omissions := collect_shipped_files(catalog, skill).omissions:
        yield "left out", f"{skill.name}: {format_omissions(omissions)}; `ship` adds a path back"
    if omissions := {**each for each in fixture_omissions}:
        yield "left out", f"fixtures of {skill.name}: {format_omissions(omissions)}"


def load_library(name: str, settings: Settings) -> tuple[InstalledSkill, ...]:
    """Return the skills of the library `name`, which is cloned first if it is a repository."""
    libraries = settings.behavioral.libraries
    if name not in libraries:
        help_text = f"Define it in skill-tiers.yaml, as behavioral.libraries.{name}."
        suggestion = format_suggestion(name, libraries)
        raise UsageError(f"there is no library named {name!r}", suggestion or help_text)
    library = libraries[name]
    if name in (WITH_SKILL, *BASELINES):
        raise _make_library_error(name, settings, "has the name of an arm", "Rename it.")
    if (library.path is None) == (library.git is None):
        raise _make_library_error(name, settings, "needs either `path` or `git`", "Set only one.")
    with create_temp_directory() as temp_directory:
        library_root = library.path or Path(temp_directory, "library")
        try:
            if library.git:
                git.clone_ref(library.git, library.ref, library_root, settings.root)
            if not (directory := (library_root / library.subfolder).resolve()).exists():
                missing = f"{library.subfolder} at {library.ref}" if library.git else directory
                raise UsageError(f"there is no directory {missing}")
            catalog = load_external_catalog(directory, settings)
            namespace = name if library.install == "plugin" else ""
            return tuple(load_installed_skill(catalog, each, namespace) for each in catalog.named)
        except InvalidFileError:
            raise
        except UsageError as error:
            help_text = "Correct its `path`, or its `git`, `ref` and `subfolder`."
            raise _make_library_error(
                name, settings, f"cannot be read: {error}", help_text
            ) from None


def _make_library_error(
    name: str, settings: Settings, problem: str, help_text: str
) -> SkillTiersError:
    message = f"the library {name!r} {problem}"
    if location := locate_setting(settings, "behavioral", "libraries", name):
        return InvalidFileError(Problem(location, message, help_text))
    return UsageError(message, help_text)
