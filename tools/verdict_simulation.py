"""Measure the error rates of behavioral's verdicts on simulated trials with known pass rates.

    python tools/verdict_simulation.py [--runs N] [--seed N] [--table NAME]

It uses the product's own comparison and stopping rule, and exits 1 if a target is missed.
"""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from statistics import fmean

from skill_tiers.behavioral.verdicts import SkillTrials, compare_skills, should_stop_early
from skill_tiers.core.errors import Outcome
from skill_tiers.core.results.comparisons import CaseGateConfig, RunGateConfig
from skill_tiers.core.results.trials import WITH_SKILL, WITHOUT_SKILL, TrialResult
from skill_tiers.core.verdict import Status, Verdict

MAX_FALSE_ALARM_RATE = 0.05
MIN_COVERAGE = 0.93
MIN_POWER = 0.90
MAX_TRIAL_FRACTION = 0.5
SKILL_COUNT = 30

type PassRates = Callable[[int], tuple[float, float]]
"""Maps a case's index to its probability of passing with the skill and without it."""
type Row = tuple[str, bool]
"""A line of output, and whether it meets its targets."""

SIZES = [(3, 1), (5, 1), (10, 1), (30, 1), (3, 3), (5, 5), (4, 10), (10, 10), (30, 10)]
"""As (cases, repeats)."""
MULTI_SKILL_SIZES = [(5, 1), (10, 1), (30, 1), (3, 3), (4, 10)]
NO_EFFECT: dict[str, PassRates] = {
    "0.5": lambda case: (0.5, 0.5),
    "0.9": lambda case: (0.9, 0.9),
    "0.1, 0.5 or 0.9 by case": lambda case: ((0.1, 0.5, 0.9)[case % 3],) * 2,
}
WITH_EFFECT: dict[str, PassRates] = {
    "0.3 to 0.9": lambda case: (0.9, 0.3),
    "0.5 to 0.6": lambda case: (0.6, 0.5),
    "0.02 to 0.98": lambda case: (0.98, 0.02),
    "helps, harms or neither by case": lambda case: ((0.9, 0.1), (0.3, 0.7), (1.0, 1.0))[case % 3],
}
LARGE_GAINS: dict[str, PassRates] = {
    "0.3 to 0.9": WITH_EFFECT["0.3 to 0.9"],
    "the same, unevenly by case": lambda case: ((1.0, 0.1), (0.8, 0.5))[case % 2],
}
MIN_DELTAS = {"default gate": None, "--min-delta 0": 0.0}


@dataclass(frozen=True)
class SkillMeasurement:
    """Fractions of the simulated runs of one skill."""

    improved: float
    regressed: float
    delta_covered: float
    rate_covered: float
    trials_used: float
    """As a fraction of the planned trials."""


def simulate_skill(
    rates: PassRates,
    case_count: int,
    config: RunGateConfig,
    rng: random.Random,
    comparison_count: int = 1,
) -> SkillTrials:
    """Draw the trials of one skill, repeat by repeat, until the stopping rule ends them."""
    cases = [CaseGateConfig(skill="skill", id=str(case)) for case in range(case_count)]
    trials: list[TrialResult] = []
    for repeat in range(1, config.repeat + 1):
        trials += (
            _make_trial(case, arm, repeat, rng.random() < rate)
            for case in range(case_count)
            for arm, rate in zip((WITH_SKILL, WITHOUT_SKILL), rates(case), strict=True)
        )
        if should_stop_early(trials, cases, config, comparison_count):
            break
    return SkillTrials(trials, cases, config)


def measure_skill(
    rates: PassRates, case_count: int, config: RunGateConfig, run_count: int, seed: int
) -> SkillMeasurement:
    """Simulate `run_count` runs of one skill, and compare each verdict with the true `rates`."""
    rng = random.Random(f"{seed} {case_count} {config.repeat} {rates(0)}")
    true_rate, true_baseline_rate = map(fmean, zip(*map(rates, range(case_count)), strict=True))
    results = []
    for _ in range(run_count):
        [[comparison]] = compare_skills([simulate_skill(rates, case_count, config, rng)])
        delta, rate = comparison.deltas[0], comparison.arms[0].passed
        results.append(
            (
                delta.direction == "improved",
                delta.direction == "regressed",
                delta.low <= true_rate - true_baseline_rate <= delta.high,
                rate.low <= true_rate <= rate.high,
                rate.total / (case_count * config.repeat),
            )
        )
    return SkillMeasurement(*map(fmean, zip(*results, strict=True)))


def measure_failed_runs(
    skills: Sequence[PassRates], case_count: int, repeat_count: int, run_count: int, seed: int
) -> float:
    """Return the fraction of runs of all `skills` that fail, where only a regression can."""
    rng = random.Random(f"{seed} {case_count} {repeat_count} {skills[0](0)}")
    config = RunGateConfig(min_pass=0.0, repeat=repeat_count)

    def simulate_outcome() -> Outcome:
        trials = [simulate_skill(rates, case_count, config, rng, len(skills)) for rates in skills]
        return Outcome.get_worst(comparison.outcome for [comparison] in compare_skills(trials))

    return fmean(simulate_outcome() is not Outcome.PASSED for _ in range(run_count))


def iter_coverage_rows(run_count: int, seed: int) -> Iterator[Row]:
    """Yield the interval coverage of one skill, and its false alarms where it has no effect."""
    for (name, rates), (cases, repeats) in product((NO_EFFECT | WITH_EFFECT).items(), SIZES):
        for gate, min_delta in list(MIN_DELTAS.items())[: 1 if repeats == 1 else None]:
            config = RunGateConfig(repeat=repeats, min_delta=min_delta)
            result = measure_skill(rates, cases, config, run_count, seed)
            false_alarms = result.improved + result.regressed if name in NO_EFFECT else 0.0
            line = f"{name:<32}{cases:>3} x {repeats:<3}{gate:<14}"
            line += f" covered: delta {result.delta_covered:6.1%}, rate {result.rate_covered:6.1%}"
            line += f"  false alarms {false_alarms:4.1%}" if name in NO_EFFECT else ""
            coverage = min(result.delta_covered, result.rate_covered)
            yield line, false_alarms <= MAX_FALSE_ALARM_RATE and coverage >= MIN_COVERAGE


def iter_power_rows(run_count: int, seed: int) -> Iterator[Row]:
    """Yield how often a large gain is detected, and with what fraction of the trials."""
    for (name, rates), cases, gate in product(LARGE_GAINS.items(), (4, 10), MIN_DELTAS):
        config = RunGateConfig(repeat=10, min_delta=MIN_DELTAS[gate])
        result = measure_skill(rates, cases, config, run_count, seed)
        line = f"{name:<32}{cases:>3} x 10 {gate:<14}"
        line += f" detected {result.improved:6.1%}, with {result.trials_used:.0%} of the trials"
        is_cheap = cases < 10 or result.trials_used <= MAX_TRIAL_FRACTION
        yield line, result.improved >= MIN_POWER and is_cheap


def iter_multi_skill_rows(run_count: int, seed: int) -> Iterator[Row]:
    """Yield how often a run of many skills fails: with no effect, then with one regression."""
    for (name, rates), (cases, repeats) in product(NO_EFFECT.items(), MULTI_SKILL_SIZES):
        failed = measure_failed_runs([rates] * SKILL_COUNT, cases, repeats, run_count, seed)
        line = f"{name:<32}{cases:>3} x {repeats:<3}{SKILL_COUNT} skills, runs failed {failed:5.1%}"
        yield line, failed <= MAX_FALSE_ALARM_RATE
    skills = [lambda case: (0.3, 0.9), *[NO_EFFECT["0.5"]] * (SKILL_COUNT - 1)]
    failed = measure_failed_runs(skills, 4, 10, run_count, seed)
    line = (
        f"{'one goes from 0.9 to 0.3':<32}  4 x 10 {SKILL_COUNT} skills, runs failed {failed:5.1%}"
    )
    yield line, failed >= MIN_POWER


TABLES = {"coverage": iter_coverage_rows, "power": iter_power_rows, "skills": iter_multi_skill_rows}


@cache
def _make_trial(case: int, arm: str, repeat: int, has_passed: bool) -> TrialResult:
    status: Status = "passed" if has_passed else "failed"
    return TrialResult(
        skill="skill",
        case=str(case),
        agent="agent",
        arm=arm,
        repeat=repeat,
        status=status,
        skill_loaded=arm == WITH_SKILL,
        reused=False,
        checks=(Verdict("check", status, ""),),
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--table", choices=TABLES, action="append", help="default: all")
    options = parser.parse_args(arguments)
    missed_count = 0
    for table in options.table or TABLES:
        for line, is_met in TABLES[table](options.runs, options.seed):
            print(line + ("" if is_met else "  MISSED"), flush=True)
            missed_count += not is_met
        print()
    print(f"{missed_count} rows missed a target" if missed_count else "Every target was met.")
    return 1 if missed_count else 0


if __name__ == "__main__":
    raise SystemExit(main())
