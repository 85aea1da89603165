"""The registry of program models."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from skill_tiers.scan.taint.sensitive_resources import get_file_name
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue


class ProgramInvocation(NamedTuple):
    program: str
    arguments: list[AbstractValue]
    stdin: AbstractValue

    @property
    def operands(self) -> list[AbstractValue]:
        return [value for value in self.arguments if not value.text.startswith("-")]

    @property
    def flags(self) -> str:
        return " ".join(value.text for value in self.arguments if value.text.startswith("-"))

    @property
    def line(self) -> str:
        """The arguments, joined by spaces."""
        return " ".join(value.text for value in self.arguments)[:2000]

    def get_option_values(self, *flags: str) -> list[AbstractValue]:
        return [value for flag, value in pairwise(self.arguments) if flag.text in flags]

    def remove_option_values(self, *flags: str) -> ProgramInvocation:
        """Return the invocation without the values of the options `flags`."""
        later = [value for flag, value in pairwise(self.arguments) if flag.text not in flags]
        return self._replace(arguments=self.arguments[:1] + later)


ProgramModel = Callable[[AnalysisState, ProgramInvocation], AbstractValue]
"""Applies a program's effects and returns its standard output."""

PROGRAM_MODELS: dict[str, ProgramModel] = {}


PROGRAM_PREFILTERS: list[tuple[list[str], str]] = []
"""The programs that are sources or sinks, each with the `prefilter` of its registration."""


def register_program_model(
    programs: str, *, prefilter: str | None = None
) -> Callable[[ProgramModel], ProgramModel]:
    """Register a model for the space-separated `programs`.

    A source or a sink has a `prefilter`: an RE2 pattern for how its arguments start, or an empty
    string for any. Without one, the program is analyzed only in code that has another match.
    """

    def register(model: ProgramModel) -> ProgramModel:
        PROGRAM_MODELS.update(dict.fromkeys(programs.split(), model))
        if prefilter is not None:
            PROGRAM_PREFILTERS.append((programs.split(), prefilter))
        return model

    return register


@lru_cache(maxsize=4096)
def normalize_program_name(word: str) -> str:
    """Return `word` without its directory, its version, and the `@` of a make recipe."""
    if word in ("${SHELL}", "${0}", "${BASH}"):
        return "sh"
    name = get_file_name(word).lower().removesuffix(".exe").lstrip("@")
    return re.sub(r"^(python|pip|perl|ruby|php|lua)[\d.]+$", r"\1", name)
