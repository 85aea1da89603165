import pytest

from skill_tiers.behavioral.verdicts import should_stop_early
from skill_tiers.core.results.comparisons import RunGateConfig
from tests.behavioral.verdicts.builders import (
    compare_trials,
    make_arms,
    make_cases,
    make_trials,
)

GOOD, BAD = ["P" * 10], ["F" * 10]


@pytest.mark.parametrize(
    ("treatment", "baseline", "config", "repeats", "outcome"),
    [
        (GOOD * 4, BAD * 4, {"min_delta": 0}, 3, "passed"),
        (BAD * 4, GOOD * 4, {"min_delta": 0}, 3, "failed"),
        (GOOD * 4, BAD * 4, {}, 10, "passed"),
        (GOOD * 4, BAD * 4, {"min_pass": 0}, 3, "passed"),
        (BAD * 4, GOOD * 4, {"min_pass": 0}, 3, "failed"),
        (["PPF" * 3 + "P"] * 8, GOOD * 8, {"min_pass": 0.2}, 6, "failed"),
        (GOOD, [], {"min_pass": 0}, 10, "passed"),
        (GOOD, [], {"min_pass": 0.5}, 5, "passed"),
        (GOOD * 30, [], {"min_pass": 0.8}, 3, "passed"),
        (["PPPPFPPPPP"], [], {}, 5, "failed"),
        (BAD, BAD, {"min_pass": 0.9}, 3, "failed"),
        (["FPPPPPPPPP"], BAD, {}, 8, "failed"),
        (GOOD * 4, GOOD * 4, {"min_delta": 0}, 10, "errored"),
        (GOOD * 4, GOOD * 4, {"min_delta": 0.5}, 3, "errored"),
        (["E" * 10], [], {}, 10, "errored"),
    ],
)
def test_should_stop_early_preserves_outcome_of_full_run(
    treatment, baseline, config, repeats, outcome
):
    planned = make_arms(treatment, baseline)
    for completed in range(1, 11):
        trials = [row for row in planned if row.repeat <= completed]
        if should_stop_early(trials, make_cases(trials), RunGateConfig(repeat=10, **config)):
            break
    assert completed == repeats
    assert compare_trials(trials, repeat=10, **config).outcome == outcome
    assert compare_trials(planned, **config).outcome == outcome


def test_early_stop_reports_wider_intervals():
    trials = make_arms(["PPP"] * 4, ["FFF"] * 4)
    assert compare_trials(trials, repeat=10).deltas[0].low < compare_trials(trials).deltas[0].low


def test_should_stop_early_continues_until_regression_survives_correction():
    trials = make_arms(["FFF"] * 2 + ["FFP"], ["PPP"] * 3)
    config = RunGateConfig(repeat=4, min_pass=0)
    assert should_stop_early(trials, make_cases(trials), config, comparison_count=1)
    assert not should_stop_early(trials, make_cases(trials), config, comparison_count=1000)


def test_should_stop_early_continues_while_skill_was_never_loaded():
    trials = make_trials("with_skill", *["PPP"] * 30, skill_loaded=False)
    assert not should_stop_early(trials, make_cases(trials), RunGateConfig(repeat=10, min_pass=0.5))
