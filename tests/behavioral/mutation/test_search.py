import math
from collections import Counter
from itertools import pairwise, product

import pytest

from skill_tiers.behavioral.mutation.search import (
    BASELINE,
    CONFIRMATION_SIZES,
    INTACT,
    MutationSearch,
    MutationSearchConfig,
    Series,
    Tally,
    analyze_confirmation,
)
from tools.mutation_simulation import Scenario, measure_scenario, meets_targets


def run_search(get_outcome, cases="ab", part_count=4):
    """Return the finished search. `get_outcome` takes the removed parts, a case and a repeat."""
    config, outcomes = MutationSearchConfig(cases, cases, repeat=1, alpha=0.05), {}
    while True:
        search = MutationSearch(config, outcomes)
        if search.select_cases():
            search.test_parts(range(part_count))
        if not search.requests:
            return search
        for series, length in search.requests.items():
            removed = range(part_count) if series.variant is BASELINE else series.variant
            outcomes[series] = [get_outcome(removed, series.case, i + 1) for i in range(length)]


def list_statuses(search):
    return [status for _, status in sorted(search.statuses.items())]


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(8, 3, 0.9, 0.1),
        Scenario(10, 3, 0.9, 0.1, error_rate=0.1),
        Scenario(4, 1, 0.6, 0.6, needed_count=0, is_gated=False),
    ],
    ids=str,
)
def test_simulated_search_meets_targets(scenario):
    assert meets_targets(scenario, measure_scenario(scenario, run_count=60, seed=1))


@pytest.mark.parametrize(("alpha", "rate"), list(product([0.04, 0.02, 0.01, 0.001], [0.5, 0.8])))
def test_confirmation_kills_a_harmless_mutant_with_probability_under_alpha(alpha, rate):
    """Sum the exact probability of every path through the analyses."""
    states, kill_probability = {(0, 0): 1.0}, 0.0
    for previous, size in pairwise((0, *CONFIRMATION_SIZES)):
        n = size - previous
        steps = list(
            enumerate(math.comb(n, k) * rate**k * (1 - rate) ** (n - k) for k in range(n + 1))
        )
        reached = Counter()
        for ((intact, mutant), p), (i, p_i), (m, p_m) in product(states.items(), steps, steps):
            reached[intact + i, mutant + m] += p * p_i * p_m
        states = {}
        for counts, p in reached.items():
            status = analyze_confirmation(*(Tally(count, size, size) for count in counts), alpha)
            kill_probability += p * (status == "killed")
            states |= {} if status else {counts: p}
    assert not states
    assert 0 < kill_probability <= alpha


def test_search_finds_a_different_part_for_each_case():
    search = run_search(lambda removed, case, _: {"a": 0, "b": 3}[case] not in removed)
    assert list_statuses(search) == ["killed", "survived", "survived", "killed"]
    assert not search.baseline_passes


def test_parts_that_repeat_each_other_both_survive():
    search = run_search(lambda removed, *_: not {0, 3} <= set(removed))
    assert list_statuses(search) == ["survived"] * 4


def test_screening_failures_do_not_count_towards_a_kill():
    search = run_search(lambda removed, _, repeat: 1 not in removed or repeat > 2, cases="a")
    assert list_statuses(search) == ["survived"] * 4
    assert search.confirmations[1].mutant == Tally(5, 5, 5)


def test_cleared_suspect_is_screened_on_the_cases_that_it_skipped():
    search = run_search(lambda removed, case, n: 1 not in removed or (case == "a" and n > 2))
    assert (search.statuses[1], search.confirmations[1].case) == ("killed", "b")


def test_case_that_passed_by_luck_kills_nothing():
    search = run_search(lambda removed, _, repeat: not removed and repeat <= 2, cases="a")
    assert list_statuses(search) == ["inconclusive"] * 4


def test_errors_neither_kill_nor_clear_a_mutant():
    search = run_search(lambda removed, *_: None if 2 in removed else True)
    assert list_statuses(search) == ["survived", "survived", "inconclusive", "survived"]


def test_failing_case_is_not_run_on_mutants():
    search = run_search(lambda removed, case, _: case == "a")
    assert [series for series in search.outcomes if series.case == "b"] == [Series(INTACT, "b")]
    assert search.baseline_passes
