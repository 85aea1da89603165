"""Combine several judges' verdicts on one check by majority vote."""

from collections import Counter
from collections.abc import Mapping

from msgspec import structs

from skill_tiers.core.verdict import JudgeVote, Status, Verdict


def combine_votes(verdicts_by_judge: Mapping[str, Verdict]) -> Verdict:
    """Return the verdict of more than half of all judges, with the evidence of one of them.

    With no majority it is errored if the errored votes could have changed it, and otherwise fails.
    """
    verdicts = list(verdicts_by_judge.values())
    if len(verdicts) == 1:
        return verdicts[0]
    counts = Counter(verdict.status for verdict in verdicts)
    status: Status = "errored"
    if 2 * counts["passed"] > len(verdicts):
        status = "passed"
    elif 2 * counts["failed"] >= len(verdicts):
        status = "failed"
    chosen = next(verdict for verdict in verdicts if verdict.status == status)
    votes = tuple(JudgeVote(judge, verdict.status) for judge, verdict in verdicts_by_judge.items())
    tally = f"({', '.join(f'{vote.judge} {vote.status}' for vote in votes)}) " * (len(counts) > 1)
    return structs.replace(chosen, evidence=tally + chosen.evidence, votes=votes)
