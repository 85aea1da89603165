"""The test case model that every eval file and trigger file is parsed into."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from skill_tiers.core.source import Location
from skill_tiers.core.verdict import ScoreShare

Mode = Literal["offered", "loaded"]
JUDGED = "judged"
"""The kind of check that an LLM judges."""


class InputFile(Struct, frozen=True):
    """A file or directory for the workspace: a copy of `origin`, or else `content`."""

    path: str
    origin: Path | None = None
    content: bytes = b""


class Check(Struct, frozen=True, kw_only=True):
    kind: str
    text: str
    """What it asserts, in words. Reports name the check by this."""
    args: dict[str, Any] = {}
    min_pass: float | None = None
    share: ScoreShare | None = None
    """Its part in a weighted score, or None if the check itself must pass."""
    files: tuple[InputFile, ...] = ()
    """What a verifier adds to the workspace. The agent never sees these."""
    location: Location
    """For a check that is a plain string, the location of its list."""


class FixtureUse(Struct, frozen=True):
    """A fixture that the config defines, and the arguments for it."""

    name: str
    args: dict[str, Any] = {}


class MockReturn(Struct, frozen=True):
    value: str
    when: dict[str, Any] | None = None
    """Arguments that select this return. Returns without it are used in order."""


class MockTool(Struct, frozen=True):
    name: str
    description: str
    input_schema: dict[str, Any]
    returns: tuple[MockReturn, ...]


class CommandOutput(Struct, frozen=True):
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


class CommandResponse(Struct, frozen=True):
    outputs: tuple[CommandOutput, ...]
    """One for each matching call, in order. The last one repeats."""
    args: tuple[str, ...] | None = None
    """The exact arguments that select this response, or None for any."""
    pattern: str = ""
    """A Python regular expression that the arguments, joined by spaces, must contain."""


class CommandMock(Struct, frozen=True):
    """Replaces the program `name` on the agent's PATH. The first matching response is used."""

    name: str
    responses: tuple[CommandResponse, ...]
    is_logged: bool = False
    """Whether each call adds a line to `log_path`, for a check to count."""

    @property
    def log_path(self) -> str:
        return f".command-calls/{self.name}.jsonl"


class Rehearsal(Struct, frozen=True):
    """What the scripted model does, once it has loaded the skill, in a run with no key."""

    command: str = ""
    answer: str = ""


class Case(Struct, frozen=True, kw_only=True):
    skill: str
    id: str
    name: str = ""
    conversations: tuple[tuple[str, ...], ...]
    """The user's turns. Each conversation has a new history and the same workspace."""
    location: Location
    tags: tuple[str, ...] = ()
    split: str = ""
    """The author's label of the data split that it belongs to, such as `train` or `test`."""

    should_trigger: bool | None = None
    expected_skill: str | None = None
    """For a near-miss, the other skill that should be loaded."""
    lexical: bool = True
    trigger_only: bool = False
    """It has a trigger label and nothing else to check, so it is not a behavioral task."""

    expected_output: str = ""
    checks: tuple[Check, ...] = ()
    min_pass: float | None = None
    skill_min_pass: float | None = None
    """The threshold at the top of its file, for the trials of all those cases together."""
    files: tuple[InputFile, ...] = ()
    lists_files: bool = True
    """Whether the names of `files` that the prompt omits are appended to it."""
    fixtures: tuple[FixtureUse, ...] = ()
    setup: tuple[str, ...] = ()
    """Shell commands that run in the sandbox before the agent."""
    tools: tuple[MockTool, ...] = ()
    command_mocks: tuple[CommandMock, ...] = ()
    env: dict[str, str] = {}
    """Environment variables of the setup commands and the agent."""
    hosts: tuple[str, ...] = ()
    mode: Mode | None = None
    libraries: tuple[str, ...] = ()
    baseline: bool = True
    params: dict[str, Any] = {}
    judge_params: dict[str, Any] = {}
    rehearsal: Rehearsal | None = None
    extra: dict[str, Any] = {}
    """Keys that we keep but ignore."""

    @property
    def prompt(self) -> str:
        return self.conversations[0][0]
