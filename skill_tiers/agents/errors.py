"""Failures that prevent a trial from being measured. None counts against the skill."""

import re
from typing import Literal

from msgspec import Struct

from skill_tiers.core.sandbox import Completed

FailureStage = Literal["sandbox", "setup", "launch", "agent", "provider", "timeout"]

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


class TrialFailure(Struct, frozen=True):
    stage: FailureStage
    message: str


class TrialError(Exception):
    """Aborts a trial with a `TrialFailure`."""

    def __init__(self, stage: FailureStage, message: str) -> None:
        super().__init__(stage, message)
        self.failure = TrialFailure(stage, message)


def format_output_tail(result: Completed) -> str:
    """Return the last lines of `result`'s output without stack frames, as a message suffix."""
    output = _COLOUR_CODE.sub("", f"{result.stdout[-4000:]}\n{result.stderr[-4000:]}")
    lines = [line.strip() for line in output.splitlines()]
    tail = " ".join([line for line in lines if line and not line.startswith("at ")][-5:])
    return f": {tail[-400:]}" if tail else ""
