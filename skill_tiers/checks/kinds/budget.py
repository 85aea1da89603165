"""The check on tokens, cost and time."""

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.work import Work
from skill_tiers.core.errors import Unmeasured


def check_budget(
    work: Work,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    max_seconds: float | None = None,
) -> CheckResult:
    usage = work.transcript.final_metrics
    measurements = [
        ("{:,} tokens", usage.tokens if usage.measured else None, max_tokens),
        ("${:.4g}", usage.cost_usd if usage.measured else None, max_cost_usd),
        ("{:.4g} s", work.transcript.seconds, max_seconds),
    ]
    amounts, is_within_limits, is_measured = [], True, True
    for template, actual, limit in measurements:
        if limit is None:
            continue
        if actual is None:
            is_measured = False
        else:
            is_within_limits &= actual <= limit
            amounts.append(f"{template.format(actual)} of at most {template.format(limit)}")
    if is_within_limits and not is_measured:  # An exceeded limit fails regardless.
        model = work.transcript.model_name or "the model"
        cause = f"{model} has no known price" if usage.measured else "a reply gave no token count"
        raise Unmeasured(f"the budget cannot be measured: {cause}")
    return CheckResult(is_within_limits, "; ".join(amounts))
