"""Measure the error rates and the cost of `mutate` on simulated trials with known pass rates.

    python tools/mutation_simulation.py [--runs N] [--seed N]

It uses the product's own search, and exits 1 if a target is missed.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from skill_tiers.behavioral.mutation.search import (
    MutationSearch,
    MutationSearchConfig,
    Series,
    TrialOutcome,
)
from skill_tiers.behavioral.verdicts.statistics import FINAL_ALPHA

SECTION_COUNT = 12
MIN_POWER = 0.90
MAX_FALSE_KILL_RATE = 0.05
MAX_TRIAL_FRACTION = 0.5


@dataclass(frozen=True)
class Scenario:
    case_count: int
    repeat: int
    intact_rate: float
    broken_rate: float
    """The pass rate of a case without a section that it needs."""
    dependent_cases: int = 0
    """How many cases need each section that matters, or 0 for all."""
    needed_count: int = 2
    error_rate: float = 0.0
    is_gated: bool = True
    """False for a scenario that shows a limit. Only its false kills have a target."""

    def __str__(self) -> str:
        effect = f"{self.intact_rate} to {self.broken_rate} in {self.dependent_cases or 'all'}"
        effect = effect if self.needed_count else f"{self.intact_rate}, no section matters"
        errors = f", {self.error_rate:.0%} errors" if self.error_rate else ""
        return f"{self.case_count} cases x {self.repeat}, {effect}{errors}"


@dataclass(frozen=True)
class Measurement:
    """Means over the simulated runs."""

    found: float
    """Runs in which every section that matters was killed."""
    false_kills: float
    """Runs in which any other section was killed."""
    false_survivals: float
    """Runs in which a section that matters survived."""
    trials: float
    """Including those of the intact skill and the baseline, with none reused."""


SCENARIOS = [
    Scenario(4, 3, 1.0, 0.0),
    Scenario(6, 3, 0.95, 0.05),
    Scenario(8, 3, 0.9, 0.1),
    Scenario(6, 5, 0.9, 0.2),
    Scenario(10, 3, 0.9, 0.3),
    Scenario(10, 3, 0.95, 0.05, dependent_cases=1),
    Scenario(10, 3, 0.9, 0.1, dependent_cases=3),
    Scenario(10, 3, 0.9, 0.1, error_rate=0.1),
    Scenario(30, 3, 0.9, 0.1, dependent_cases=3),
    Scenario(10, 3, 0.9, 0.9, needed_count=0),
    Scenario(4, 3, 0.9, 0.1, is_gated=False),
    Scenario(6, 1, 0.9, 0.1, is_gated=False),
    Scenario(10, 3, 0.9, 0.3, dependent_cases=1, is_gated=False),
    Scenario(10, 3, 0.9, 0.6, is_gated=False),
    Scenario(10, 1, 0.7, 0.7, needed_count=0, is_gated=False),
    Scenario(10, 1, 0.5, 0.5, needed_count=0, is_gated=False),
]


def simulate_run(scenario: Scenario, rng: random.Random) -> Measurement:
    """Draw the trials that one search requests, and compare its statuses with the truth."""
    cases = [str(index) for index in range(scenario.case_count)]
    dependents = {
        section: rng.sample(cases, scenario.dependent_cases or len(cases))
        for section in rng.sample(range(SECTION_COUNT), scenario.needed_count)
    }

    def draw_outcome(series: Series) -> TrialOutcome:
        removed = dependents if series.variant is None else series.variant
        is_broken = any(series.case in dependents.get(section, ()) for section in removed)
        rate = scenario.broken_rate if is_broken else scenario.intact_rate
        return None if rng.random() < scenario.error_rate else rng.random() < rate

    config = MutationSearchConfig(cases, cases, scenario.repeat, FINAL_ALPHA)
    outcomes: defaultdict[Series, list[TrialOutcome]] = defaultdict(list)
    while True:
        search = MutationSearch(config, outcomes)
        if search.select_cases():
            search.test_parts(range(SECTION_COUNT))
        if not search.requests:
            break
        for series, length in search.requests.items():
            outcomes[series] += [draw_outcome(series) for _ in range(len(outcomes[series]), length)]
    killed = {section for section, status in search.statuses.items() if status == "killed"}
    return Measurement(
        found=killed >= dependents.keys(),
        false_kills=bool(killed - dependents.keys()),
        false_survivals=any(search.statuses.get(each) == "survived" for each in dependents),
        trials=sum(map(len, outcomes.values())),
    )


def measure_scenario(scenario: Scenario, run_count: int, seed: int) -> Measurement:
    rng = random.Random(f"{seed} {scenario}")
    runs = [vars(simulate_run(scenario, rng)) for _ in range(run_count)]
    return Measurement(**{name: fmean(run[name] for run in runs) for name in runs[0]})


def compute_trial_fraction(scenario: Scenario, measurement: Measurement) -> float:
    """Return the trials used as a fraction of every mutant on every case, `repeat` times."""
    return measurement.trials / (SECTION_COUNT * scenario.case_count * scenario.repeat)


def meets_targets(scenario: Scenario, measurement: Measurement) -> bool:
    is_cheap = compute_trial_fraction(scenario, measurement) <= MAX_TRIAL_FRACTION
    is_effective = measurement.found >= MIN_POWER and is_cheap
    return measurement.false_kills <= MAX_FALSE_KILL_RATE and (
        is_effective or not scenario.is_gated
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=1000, help="Runs for each scenario.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    print(f"{'scenario':<48}  found  false kill  false survival  trials")
    missed_count = 0
    for scenario in SCENARIOS:
        result = measure_scenario(scenario, options.runs, options.seed)
        is_met = meets_targets(scenario, result)
        missed_count += not is_met
        print(
            f"{scenario!s:<48} {result.found:6.1%} {result.false_kills:11.1%} "
            f"{result.false_survivals:15.1%} {result.trials:7.0f} "
            f"({compute_trial_fraction(scenario, result):.0%}){'' if is_met else '  MISSED'}"
        )
    return int(missed_count > 0)


if __name__ == "__main__":
    raise SystemExit(main())
