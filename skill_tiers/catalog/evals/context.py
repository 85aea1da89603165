"""What the location of an eval file implies about its cases."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from skill_tiers.catalog.evals.locator import TestFileLocator
from skill_tiers.core.skill import Skill
from skill_tiers.settings import Settings

_FILE_KIND_SUFFIX = re.compile(r"([-_](evals?|triggers?|cases|queries|tests?))+$")


@dataclass
class EvalFileContext:
    locator: TestFileLocator
    settings: Settings
    test_root: Path
    default: Skill | None = None
    """The owner of a case if the file names none."""
    is_shared: bool = True
    """Whether the files can hold cases of any skill under `test_root`."""
    eval_files: list[Path] = field(default_factory=list)
    real_eval_paths: set[Path] = field(default_factory=set)
    """The real paths of the eval files and their parts, which no agent may be given."""

    @cached_property
    def project(self) -> Path:
        """Fixtures must lie in this directory, the skill's or the eval file's."""
        return self.locator.find_project(self.test_root)

    def resolve_skill(self, *names: str) -> Skill | None:
        """Return the skill for the first of `names` that this location can hold cases of."""
        for name in filter(None, map(strip_namespace, names)):
            if self.default and has_name(self.default, name):
                return self.default
            if self.is_shared and (
                skills := self.locator.find_nearest_skills(name, self.test_root)
            ):
                return skills[0]
        return None

    def has_skill(self, name: str) -> bool:
        """Return whether any skill of the catalog has `name`."""
        return strip_namespace(name) in self.locator.by_name


def strip_namespace(name: str) -> str:
    """Return `review` for `plugin:review` or `/review`."""
    return name.strip().rpartition(":")[2].removeprefix("/")


def has_name(skill: Skill, name: str) -> bool:
    """Return whether `name` is the declared name or the directory name of `skill`."""
    return skill.name == name or strip_namespace(name) in (skill.name, skill.folder.name)


def derive_skill_names(path: Path) -> tuple[str, str]:
    """Return the skill names that `path` suggests: `pdf` for pdf.eval.yaml or pdf-triggers.json."""
    stem = path.name.partition(".")[0]
    return stem, _FILE_KIND_SUFFIX.sub("", stem)
