"""Measure how often `optimize` reports `improved`, on simulated trials with known pass rates.

    python tools/optimize_simulation.py [--runs N] [--seed N]

It uses the product's own splits, search and rules, and exits 1 if a target is missed.
"""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from skill_tiers.behavioral.optimization.decisions import StatusesByCase
from skill_tiers.behavioral.optimization.rewriter import APPROACHES
from skill_tiers.behavioral.optimization.search import (
    CandidatePool,
    CandidateSearch,
    OptimizationSearchConfig,
    SiblingCase,
)
from skill_tiers.behavioral.optimization.splits import SPLITS, hash_prompt_to_split
from skill_tiers.core.results.optimizations import Candidate, Split
from skill_tiers.core.verdict import Status
from skill_tiers.settings.optimize import OptimizeSettings

MAX_FALSE_IMPROVEMENT_RATE = 0.05
MIN_POWER = 0.80
SUPPLIED_CANDIDATE_COUNT = 5
SIBLING_COUNT, PROMPTS_PER_SIBLING, SIBLING_LOAD_RATE = 3, 4, 0.9
BETTER_TEXT = "text 2"

type CaseModel = Callable[[float, float, random.Random], float]
"""Returns one text's pass probability on one case, from its mean rate and the case's difficulty."""

CASE_MODELS: dict[str, CaseModel] = {
    "independent repeats": lambda rate, difficulty, rng: rate,
    "identical repeats": lambda rate, difficulty, rng: rng.random() < rate,
    "hard and easy prompts": lambda rate, difficulty, rng: 0.9 * (difficulty < rate) + 0.1 * rate,
}


class Scenario(NamedTuple):
    case_model: str
    original_rate: float
    better_rate: float
    """That of `BETTER_TEXT`. Every other candidate equals the original."""
    has_rewriter: bool = False
    case_count: int = 60
    repeat_count: int = 3
    stolen_prompt_count: int = 0
    """The sibling prompts that never load their skill beside `BETTER_TEXT`."""


@dataclass
class SimulatedEvaluator:
    scenario: Scenario
    rng: random.Random
    difficulties: dict[str, float]
    stolen_cases: Sequence[str]
    _probabilities: dict[tuple[str, str], float] = field(default_factory=dict)
    _statuses: dict[tuple[str, str, int], Status] = field(default_factory=dict)
    _rewrite_count: int = 0

    def run_trials(
        self, candidates: Sequence[Candidate], cases: Sequence[str], repeats: range
    ) -> list[StatusesByCase]:
        return [
            {case: [self._run_trial(each.text, case, n) for n in repeats] for case in cases}
            for each in candidates
        ]

    def propose_rewrites(self, parent: Candidate, failed_cases: Sequence[str]) -> list[str]:
        self._rewrite_count += len(APPROACHES)
        return [f"text {number}" for number in range(1, self._rewrite_count + 1)]

    def _run_trial(self, text: str, case: str, repeat: int) -> Status:
        if (text, case) not in self._probabilities:
            self._probabilities[text, case] = self._draw_probability(text, case)
        has_passed = self.rng.random() < self._probabilities[text, case]
        return self._statuses.setdefault((text, case, repeat), "passed" if has_passed else "failed")

    def _draw_probability(self, text: str, case: str) -> float:
        scenario, is_better = self.scenario, text == BETTER_TEXT
        if case not in self.difficulties:
            return 0 if is_better and case in self.stolen_cases else SIBLING_LOAD_RATE
        rate = scenario.better_rate if is_better else scenario.original_rate
        return CASE_MODELS[scenario.case_model](rate, self.difficulties[case], self.rng)


def simulate_run(scenario: Scenario, rng: random.Random) -> bool:
    """Return whether one run, on a new suite, reports `improved`."""
    difficulties = {
        f"prompt {rng.getrandbits(64)}": rng.random() for _ in range(scenario.case_count)
    }
    splits: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for prompt in difficulties:
        splits[hash_prompt_to_split(prompt)].append(prompt)
    sibling_cases = [
        SiblingCase(f"{sibling}/{number}", f"sibling {sibling}", is_held_out=False)
        for sibling, number in product(range(SIBLING_COUNT), range(PROMPTS_PER_SIBLING))
    ]
    round_count = OptimizeSettings().rounds if scenario.has_rewriter else 0
    config = OptimizationSearchConfig(splits, sibling_cases, scenario.repeat_count, round_count)
    if not (splits["train"] and splits["test"]):
        return False
    pool = CandidatePool(screen_text=lambda _: ())
    supplied_count = 0 if scenario.has_rewriter else SUPPLIED_CANDIDATE_COUNT
    pool.add_texts(f"text {number}" for number in range(supplied_count + 1))
    stolen_cases = [case.key for case in sibling_cases[: scenario.stolen_prompt_count]]
    evaluator = SimulatedEvaluator(scenario, rng, difficulties, stolen_cases)
    return CandidateSearch(pool, evaluator, config).run_search().outcome == "improved"


def measure_improved_rate(scenario: Scenario, run_count: int, seed: int) -> float:
    rng = random.Random(f"{seed} {scenario}")
    return sum(simulate_run(scenario, rng) for _ in range(run_count)) / run_count


def iter_scenarios() -> Iterator[tuple[Scenario, bool]]:
    """Yield each scenario, and whether `improved` is the right outcome in it."""
    for case_model, has_rewriter in product(CASE_MODELS, (False, True)):
        for rate, (case_count, repeat_count) in product((0.5, 0.8), ((20, 1), (60, 3))):
            yield Scenario(case_model, rate, rate, has_rewriter, case_count, repeat_count), False
        yield Scenario(case_model, 0.5, 0.9, has_rewriter), True
        yield Scenario(case_model, 0.5, 0.9, has_rewriter, stolen_prompt_count=4), False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options, has_missed = parser.parse_args(), False
    for scenario, is_real_gain in iter_scenarios():
        rate = measure_improved_rate(scenario, options.runs, options.seed)
        is_met = rate >= MIN_POWER if is_real_gain else rate <= MAX_FALSE_IMPROVEMENT_RATE
        has_missed |= not is_met
        print(
            f"{scenario.case_model:<22} {scenario.original_rate} to {scenario.better_rate}",
            f"{'rewriter' if scenario.has_rewriter else 'supplied'}",
            f"{scenario.case_count} x {scenario.repeat_count}",
            f"{scenario.stolen_prompt_count} stolen",
            f"improved {rate:6.1%}{'' if is_met else '  MISSED'}",
            sep="  ",
            flush=True,
        )
    return int(has_missed)


if __name__ == "__main__":
    raise SystemExit(main())
