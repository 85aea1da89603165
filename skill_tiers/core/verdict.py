"""The verdict on one check."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Status = Literal["passed", "failed", "errored"]


class ScoreShare(Struct, frozen=True):
    """A check's part in a weighted score. The score must reach `pass_score`; the check may fail."""

    weight: float
    pass_score: float
    group: int = 0
    """Checks of one case with the same group make one score."""


class JudgeVote(Struct, frozen=True):
    judge: str
    status: Status


class Verdict(Struct, frozen=True, omit_defaults=True):
    text: str
    status: Status
    evidence: str
    kind: str = ""
    """The check's kind, a key of `CHECK_DEFINITIONS`."""
    share: ScoreShare | None = None
    """None if the check itself must pass."""
    votes: tuple[JudgeVote, ...] = ()
    """Each judge's own verdict, if there are several judges."""


def get_overall_status(verdicts: Iterable[Verdict]) -> Status:
    """Return a trial's status: errored if any check is errored, or if there is no check."""
    verdicts = list(verdicts)
    if not verdicts or any(verdict.status == "errored" for verdict in verdicts):
        return "errored"
    return "passed" if meets_requirements(verdicts) else "failed"


def meets_requirements(verdicts: Iterable[Verdict]) -> bool:
    """Return whether each check with no share passed, and each score reaches its `pass_score`."""
    groups: defaultdict[tuple[int, float], list[tuple[float, bool]]] = defaultdict(list)
    for verdict in verdicts:
        share, has_passed = verdict.share, verdict.status == "passed"
        if share and verdict.status != "errored":
            groups[share.group, share.pass_score].append((share.weight, has_passed))
        elif not has_passed:
            return False
    return all(
        round(_compute_score(results), 9) >= pass_score
        for (_, pass_score), results in groups.items()
    )


def _compute_score(results: list[tuple[float, bool]]) -> float:
    """Return the passed fraction of the weights in `results`, or 0 if they are all 0."""
    total = math.fsum(weight for weight, _ in results)
    return math.fsum(weight for weight, passed in results if passed) / total if total else 0.0
