import pytest
from msgspec import structs

from skill_tiers.behavioral.verdicts import compare_skills
from skill_tiers.core.results.comparisons import CaseGateConfig, CheckThreshold
from tests.behavioral.verdicts.builders import (
    compare_trials,
    make_arms,
    make_cases,
    make_skill,
    make_trials,
)

GOOD, BAD, HALF = ["P" * 40], ["F" * 40], ["PF" * 20]


@pytest.mark.parametrize(
    ("treatment", "baseline", "config", "expected"),
    [
        (["PP"], ["FF"], {}, "passed"),
        (["PF"], ["PP"], {}, "failed"),
        (["PPPPPPPFFF"], [], {"min_pass": 0.7}, "passed"),
        (["PPPPPPPFFF"], [], {"min_pass": 0.71}, "failed"),
        (["PE"], [], {"min_pass": 0}, "errored"),
        (["EE"], [], {}, "errored"),
        (GOOD, BAD, {"min_delta": 0.5}, "passed"),
        (HALF, BAD, {"min_delta": 0}, "passed"),
        (HALF, BAD, {"min_delta": 0, "min_pass": 0.9}, "failed"),
        (HALF, BAD, {"min_delta": 0.45}, "errored"),
        (HALF, BAD, {"min_delta": 0.9}, "failed"),
        (BAD, GOOD, {"min_delta": 0}, "failed"),
        (HALF, GOOD, {"min_pass": 0.5}, "failed"),
        (HALF, GOOD, {"min_pass": 0.5, "min_delta": -0.9}, "passed"),
        (["PP"], ["FF"], {"min_delta": 0}, "errored"),
        (GOOD, GOOD, {"min_delta": 0.2}, "errored"),
        (GOOD, GOOD, {"min_delta": -0.2}, "passed"),
        ([*GOOD, "F"], BAD, {"min_delta": 0}, "failed"),
    ],
)
def test_outcome_follows_thresholds_and_delta(treatment, baseline, config, expected):
    assert compare_trials(make_arms(treatment, baseline), **config).outcome == expected


def test_library_arm_is_gated_only_where_a_case_names_it():
    trials = make_trials("with_skill", "P") + make_trials("acme", "F")
    assert compare_trials(trials).outcome == "passed"
    assert compare_trials(trials, make_cases(trials, libraries=("acme",))).outcome == "failed"


def test_pass_gate_uses_nearest_threshold():
    trials = make_trials("with_skill", "PF", "PP", "PF")
    cases = make_cases(trials, skill_min_pass=0.75)
    assert compare_trials(trials, cases, min_pass=0).outcome == "failed"
    cases[0] = CaseGateConfig(skill="s", id="1", min_pass=0.5, skill_min_pass=0.75)
    comparison = compare_trials(trials, cases)
    assert comparison.outcome == "passed"
    assert [gate.message for gate in comparison.gates] == [
        "with_skill passed 1/2 (1% to 99%) in case 1; 50% must pass",
        "with_skill passed 3/4 (19% to 99%) on checks without their own threshold; 75% must pass",
    ]


def test_check_threshold_is_pooled_and_leaves_other_checks_gated():
    def get_outcome(*cases):
        trials = make_trials("with_skill", *cases)
        return compare_trials(
            trials, make_cases(trials, checks=(CheckThreshold("a", 0.5, 3),))
        ).outcome

    assert get_outcome({"a": "FF", "b": "PP"}, {"a": "PP"}) == "passed"
    assert get_outcome({"a": "FF", "b": "PP"}, {"a": "PF"}) == "failed"
    assert get_outcome({"a": "PP", "b": "PF"}) == "failed"


def get_unmet_gate_kinds(comparison):
    return [gate.kind for gate in comparison.gates if gate.outcome != "passed"]


@pytest.mark.parametrize("config", [{}, {"min_pass": 0}, {"min_delta": -1}])
def test_load_gate_fails_when_skill_is_never_loaded(config):
    trials = make_trials("with_skill", "PP", skill_loaded=False)
    trials += make_trials("without_skill", "PP")
    assert get_unmet_gate_kinds(compare_trials(trials, **config)) == ["loaded"]


def test_load_gate_counts_only_cases_that_expect_the_skill():
    unloaded, _ = make_trials("with_skill", "P", "P", skill_loaded=False)
    _, loaded = make_trials("with_skill", "P", "P")
    assert compare_trials([unloaded, loaded]).outcome == "passed"
    assert (
        compare_trials([unloaded], make_cases([unloaded], expects_load=False)).outcome == "passed"
    )
    cases = make_cases([unloaded]) + make_cases([loaded], expects_load=False)
    assert get_unmet_gate_kinds(compare_trials([unloaded, loaded], cases)) == ["loaded"]


def test_load_gate_ignores_errored_trials():
    trials = make_trials("with_skill", "EE", skill_loaded=False)
    assert get_unmet_gate_kinds(compare_trials(trials)) == ["errors"]


def test_regression_gate_ignores_library_that_no_case_names():
    trials = make_arms(GOOD, GOOD) + make_trials("acme", *BAD)
    comparison = compare_trials(trials)
    assert (comparison.deltas[1].direction, comparison.outcome) == ("regressed", "passed")


MARGINAL = make_skill(make_arms(["FFFFF"], ["PPPPP"]), min_pass=0)
STRONG = make_skill(make_arms(BAD, GOOD), min_pass=0)
NEUTRAL = make_skill(make_arms(GOOD, GOOD), min_pass=0)


@pytest.mark.parametrize(
    ("skills", "expected"),
    [
        ([MARGINAL, *[NEUTRAL] * 29], ["passed"] * 30),
        ([STRONG, *[NEUTRAL] * 29], ["failed", *["passed"] * 29]),
        ([MARGINAL], ["failed"]),
        ([MARGINAL, *[STRONG] * 29], ["failed"] * 30),
    ],
)
def test_regression_gate_corrects_for_number_of_skills(skills, expected):
    assert [comparison.outcome for [comparison] in compare_skills(skills)] == expected


def test_regression_gate_corrects_for_number_of_agents():
    trials = list(MARGINAL.trials)
    for agent in "bcdefghij":
        trials += (structs.replace(trial, agent=agent) for trial in NEUTRAL.trials)
    [comparisons] = compare_skills([make_skill([t for t in trials if t.repeat <= 5], min_pass=0)])
    [delta] = next(each.deltas for each in comparisons if each.agent == "builtin")
    assert (delta.direction, delta.high < 0) == ("inconclusive", True)
    assert "after the Holm correction for 10 comparisons" in delta.summary
