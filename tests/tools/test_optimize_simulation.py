from skill_tiers.behavioral.optimization import search
from skill_tiers.behavioral.optimization.decisions import compute_held_out_gain
from tools import optimize_simulation as simulation
from tools.optimize_simulation import Scenario

EQUAL_CANDIDATES = Scenario("identical repeats", 0.5, 0.5)


def test_equal_candidates_are_rarely_called_improved():
    rate = simulation.measure_improved_rate(EQUAL_CANDIDATES, 200, seed=1)
    assert rate <= simulation.MAX_FALSE_IMPROVEMENT_RATE


def test_large_gain_is_found_unless_it_takes_a_siblings_prompts():
    scenario = Scenario("identical repeats", 0.5, 0.9, has_rewriter=True)
    assert simulation.measure_improved_rate(scenario, 60, seed=1) >= simulation.MIN_POWER
    greedy = scenario._replace(stolen_prompt_count=2)
    assert simulation.measure_improved_rate(greedy, 60, seed=1) <= 0.05


def test_simulation_detects_repeats_counted_as_independent(monkeypatch):
    def split_into_trials(results):
        return {f"{case} {n}": [each] for case in results for n, each in enumerate(results[case])}

    def compute_gain_by_trial(original, winner):
        return compute_held_out_gain(split_into_trials(original), split_into_trials(winner))

    monkeypatch.setattr(search, "compute_held_out_gain", compute_gain_by_trial)
    rate = simulation.measure_improved_rate(EQUAL_CANDIDATES, 200, seed=1)
    assert rate > simulation.MAX_FALSE_IMPROVEMENT_RATE
