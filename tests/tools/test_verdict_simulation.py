import pytest

from skill_tiers.behavioral.verdicts import comparisons, statistics
from skill_tiers.core.results.comparisons import RunGateConfig
from tools import verdict_simulation as simulation

COIN_FLIP = simulation.NO_EFFECT["0.5"]


@pytest.mark.integration
def test_large_gain_is_detected_with_half_the_trials():
    rows = simulation.iter_power_rows(run_count=150, seed=1)
    assert [line for line, is_met in rows if not is_met] == []


@pytest.mark.integration
@pytest.mark.parametrize(("case_count", "repeat_count"), [(3, 1), (30, 1), (4, 10)])
def test_identical_arms_meet_false_alarm_and_coverage_targets(case_count, repeat_count):
    config = RunGateConfig(repeat=repeat_count, min_delta=0)
    result = simulation.measure_skill(COIN_FLIP, case_count, config, 1000, seed=1)
    assert result.improved + result.regressed <= simulation.MAX_FALSE_ALARM_RATE
    assert min(result.delta_covered, result.rate_covered) >= simulation.MIN_COVERAGE


@pytest.mark.integration
def test_thirty_skills_with_no_effect_fail_at_most_five_percent_of_runs():
    failed = simulation.measure_failed_runs([COIN_FLIP] * 30, 30, 1, run_count=200, seed=1)
    assert failed <= simulation.MAX_FALSE_ALARM_RATE


def test_simulation_detects_missing_holm_correction(monkeypatch):
    monkeypatch.setattr(comparisons, "compute_holm_correction", lambda _: statistics.Correction())
    assert simulation.measure_failed_runs([COIN_FLIP] * 30, 30, 1, run_count=15, seed=1) > 0.1


def test_simulation_detects_overspent_interim_alpha(monkeypatch):
    monkeypatch.setattr(statistics, "INTERIM_ALPHA", 2.0)
    config = RunGateConfig(repeat=10, min_delta=0)
    result = simulation.measure_skill(COIN_FLIP, 4, config, 100, seed=1)
    assert result.improved + result.regressed > simulation.MAX_FALSE_ALARM_RATE
