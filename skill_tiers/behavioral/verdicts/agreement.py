"""Measure how often several judges gave the same verdict."""

from collections.abc import Iterable
from statistics import fmean

from skill_tiers.core.formatting import format_count
from skill_tiers.core.results.trials import JudgeAgreement
from skill_tiers.core.verdict import Verdict


def compute_judge_agreement(verdicts: Iterable[Verdict]) -> JudgeAgreement | None:
    """Return the agreement on those `verdicts` that have votes, or None if none has."""
    ballots = [verdict.votes for verdict in verdicts if verdict.votes]
    if not ballots:
        return None
    graded = ([v.status == "passed" for v in votes if v.status != "errored"] for votes in ballots)
    passes = [votes for votes in graded if len(votes) > 1]
    judges = tuple(dict.fromkeys(vote.judge for votes in ballots for vote in votes))
    unanimous_count, kappa = sum(len(set(votes)) == 1 for votes in passes), _compute_kappa(passes)
    error_count = sum(vote.status == "errored" for votes in ballots for vote in votes)
    summary = f"the {len(judges)} judges agreed on {unanimous_count:,} of "
    summary += format_count(len(passes), "verdict")
    if passes:
        summary += f" ({unanimous_count / len(passes):.0%}"
        summary += ")" if kappa is None else f", kappa {kappa:z.2f})"
    if error_count:
        summary += f"; {format_count(error_count, 'vote')} errored"
    return JudgeAgreement(
        judges=judges,
        verdicts=len(passes),
        unanimous=unanimous_count,
        kappa=kappa,
        errors=error_count,
        summary=summary,
    )


def _compute_kappa(passes: list[list[bool]]) -> float | None:
    """Return Fleiss' kappa, or None if all votes are equal, where it is undefined."""
    if len({*votes for votes in passes}) < 2:
        return None
    pass_rate = fmean([*votes for votes in passes])
    disagreement = fmean(
        2 * votes.count(True) * votes.count(False) / (len(votes) * (len(votes) - 1))
        for votes in passes
    )
    return 1 - disagreement / (2 * pass_rate * (1 - pass_rate))
