"""Report rows of the scripts tier."""

from typing import Literal

from msgspec import Struct


class ScriptResult(Struct, frozen=True, kw_only=True):
    """The result of one test file."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    path: str
    status: Literal["passed", "failed", "errored"]
    seconds: float
    output: str = ""


class ScriptCoverage(Struct, frozen=True, kw_only=True):
    """Whether a test executed one bundled script."""

    skill: str
    skill_path: str
    path: str
    executed: bool
    tests: tuple[str, ...] = ()
    """The test files that executed it."""
