"""Cache each skill's results, so that a tier runs on the base commit only where they can differ."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from skill_tiers.core.skill import Skill, SkillFile


class InputScope(Enum):
    """What a per-skill result is computed from."""

    OWN_FILES = auto()
    """The files in the skill's directory."""
    LAYOUT = auto()
    """Those, which paths exist, the names of all skills, and the files outside the skills."""


@dataclass
class SkillResultCache:
    results: dict[tuple[InputScope, str, Skill, Hashable], Any] = field(default_factory=dict)
    file_results: dict[tuple[Path, tuple[SkillFile, ...], Hashable], Any] = field(
        default_factory=dict
    )
    """Results that depend only on a directory, the files in it and the key's other inputs."""

    def compute_missing[Result](
        self,
        name: str,
        scope: InputScope,
        skills: Sequence[Skill],
        compute_results: Callable[[list[Skill]], list[Result]],
        get_other_inputs: Callable[[Skill], Hashable] = lambda _: None,
    ) -> list[Result]:
        """Return the result called `name` for each of `skills`, computing those not cached.

        `get_other_inputs` must return whatever a result depends on beyond `scope` and the settings.
        """
        keys = {skill: (scope, name, skill, get_other_inputs(skill)) for skill in skills}
        missing = [skill for skill in skills if keys[skill] not in self.results]
        self.results.update(
            zip(map(keys.__getitem__, missing), compute_results(missing), strict=True)
        )
        return [self.results[keys[skill]] for skill in skills]
