import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from skill_tiers.behavioral.verdicts import build_case_gate_config, compare_skills
from skill_tiers.core.case import InputFile
from skill_tiers.core.transcript import Usage
from tests.behavioral.verdicts.builders import (
    compare_trials,
    make_arms,
    make_cases,
    make_skill,
    make_trials,
)
from tests.checks.trials import make_case, make_check, make_judged_check


def test_three_passes_give_wide_interval_and_inconclusive_delta():
    comparison = compare_trials(make_arms(["PPP"], ["FFF"]))
    assert str(comparison.arms[0].passed) == "3/3 (29% to 100%)"
    assert comparison.deltas[0].direction == "inconclusive"


@pytest.mark.parametrize(("cases", "repeats"), [(1, 40), (4, 10), (5, 1)])
def test_delta_is_conclusive_with_many_repeats_of_few_cases(cases, repeats):
    good, bad = ["P" * repeats] * cases, ["F" * repeats] * cases
    assert compare_trials(make_arms(good, bad)).deltas[0].direction == "improved"
    assert compare_trials(make_arms(bad, good)).deltas[0].direction == "regressed"


def test_delta_interval_has_width_on_constant_data():
    (delta,) = compare_trials(make_arms(["PPP"] * 2, ["PPP"] * 2)).deltas
    assert delta.low < -0.2 < delta.value < 0.2 < delta.high
    assert "would settle it to within 10 points" in delta.summary


def test_delta_is_paired_by_case():
    same = ["P"] * 40 + ["F"] * 40
    assert (
        compare_trials(make_arms(same + ["P"] * 8, same + ["F"] * 8)).deltas[0].direction
        == "improved"
    )


def test_more_trials_is_the_minimum_for_a_conclusive_delta():
    more = compare_trials(make_arms(["PPPF"], ["PFFF"])).deltas[0].more_trials
    times = 1 + -(-more // 8)
    assert (
        compare_trials(make_arms(["PPPF" * times], ["PFFF" * times])).deltas[0].direction
        == "improved"
    )
    fewer = times - 1
    assert (
        compare_trials(make_arms(["PPPF" * fewer], ["PFFF" * fewer])).deltas[0].direction
        == "inconclusive"
    )


@pytest.mark.promise(number=2)
def test_delta_excludes_pairs_with_an_errored_trial():
    comparison = compare_trials(make_arms(["PPE", "PPP"], ["PEF", "EEE"]))
    (delta,) = comparison.deltas
    assert (delta.value, delta.pairs, delta.arm_passed) == (0, 1, 1)
    assert "5 pairs left out for an error (case 1 #2, 1 #3, 2 #1" in delta.summary
    assert comparison.outcome == "errored"
    assert compare_trials(make_arms(["PP"], ["EE"])).deltas[0].value is None


def test_delta_excludes_checks_that_require_the_skill():
    treatment, baseline = (
        {"skill_loaded": "P" * 9, "regex": "P" * 9},
        {"skill_loaded": "F" * 9, "regex": "P" * 9},
    )
    trials = make_arms([treatment], [baseline])
    cases = make_cases(trials, need_skill=("skill_loaded",))
    comparison = compare_trials(trials, cases)
    assert comparison.deltas[0].value == 0
    assert "needs-skill" in [advice.kind for advice in comparison.advice]
    assert (
        compare_trials(
            make_trials("with_skill", treatment) + make_trials("old_skill", baseline), cases
        )
        .deltas[0]
        .value
        == 1
    )


@pytest.mark.parametrize(
    ("kind", "args", "needs_skill"),
    [
        ("skill_loaded", {}, True),
        ("skill_loaded", {"skill": "a-sibling"}, False),
        ("skill_not_loaded", {}, False),
        ("skills_used", {"skills": []}, False),
        ("script_ran", {"script": "make.py"}, True),
        ("script_ran", {"script": "a-fixture.py"}, False),
    ],
)
def test_case_gate_config_lists_checks_that_require_the_skill(kind, args, needs_skill):
    config = build_case_gate_config(
        make_case(make_check(kind, **args)), bundled_paths=["scripts/make.py"]
    )
    assert bool(config.need_skill) == needs_skill


def test_comparison_has_totals_and_delta_for_each_arm():
    trials = make_trials("without_skill", "FFF", reused=True) + make_trials("acme", "PFF")
    trials += make_trials("with_skill", "PFE", usage=Usage(10, 5, 0, None), seconds=2.0)
    comparison = compare_trials(trials)
    assert [arm.arm for arm in comparison.arms] == ["with_skill", "acme", "without_skill"]
    treatment = comparison.arms[0]
    assert (
        treatment.passed.count,
        treatment.passed.total,
        treatment.loaded.count,
        treatment.errors,
    ) == (1, 2, 2, 1)
    assert (treatment.usage.tokens, treatment.usage.cost_usd, treatment.seconds) == (45, None, 6)
    assert comparison.arms[2].reused == 3
    assert [delta.value for delta in comparison.deltas] == [1 / 2, 1 / 3]


def test_comparison_marks_agents_helped_most_and_least():
    trials = []
    for agent, letters in {"a": "PF", "b": "PP", "c": "FF"}.items():
        trials += make_trials("with_skill", letters, agent=agent) + make_trials(
            "old_skill", "FF", agent=agent
        )
    [comparisons] = compare_skills([make_skill(trials)])
    assert [comparison.helped for comparison in comparisons] == [None, "most", "least"]


def test_advice_does_not_change_outcome():
    treatment = make_trials(
        "with_skill", {"a": "PP", "b": "PF"}, "FF", usage=Usage(150), seconds=3.0
    )
    baseline = make_trials(
        "without_skill", {"a": "PP", "b": "FF"}, "FF", usage=Usage(100), seconds=2.0
    )
    comparison = compare_trials(
        treatment + baseline, make_cases(treatment, passed_when_idle=("a",)), min_pass=0
    )
    advice_by_kind = {advice.kind: advice for advice in comparison.advice}
    assert comparison.outcome == "passed"
    assert (advice_by_kind["passes-in-both"].check, advice_by_kind["passes-when-idle"].check) == (
        "a",
        "a",
    )
    assert (advice_by_kind["flaky"].case, advice_by_kind["fails-in-both"].case) == ("1", "2")
    assert "+50 tokens (+50%) and +1.0 s (+50%)" in advice_by_kind["overhead"].message
    assert "1/4" in advice_by_kind["loaded"].message


def test_time_overhead_excludes_the_first_repeat_or_says_that_it_cannot():
    def get_overhead(trials):
        (advice,) = [each for each in compare_trials(trials).advice if each.kind == "overhead"]
        return advice.message

    first, *others = make_trials("with_skill", "PPP", seconds=2.0)
    trials = [structs.replace(first, seconds=20.0), *others]
    trials += make_trials("without_skill", "FFF", seconds=2.0)
    assert "+0.0 s (+0%) per trial" in get_overhead(trials)
    assert "cold prompt cache" in get_overhead([trial for trial in trials if trial.repeat == 1])


@pytest.mark.parametrize(
    ("error", "suggests_resume"),
    [
        ("HTTP 400: request (2101 tokens) exceeds the available context size", False),
        ("HTTP 400: prompt is too long: 210000 tokens > 200000 maximum", False),
        ("HTTP 529: overloaded", True),
    ],
)
def test_errors_gate_suggests_resume_only_if_a_retry_can_succeed(error, suggests_resume):
    (gate,) = compare_trials(make_trials("with_skill", "E", error=error)).gates
    assert ("--resume" in gate.message) == suggests_resume


def test_case_gate_config_lists_vacuous_checks():
    idle = [
        make_check("not_contains", value="x"),
        make_check("file_exists", file="in.csv"),
        make_judged_check("a", absent=True),
    ]
    busy = [
        make_check("contains", value="x"),
        make_check("file_produced", file="in.csv"),
        make_judged_check("b"),
    ]
    config = build_case_gate_config(make_case(*idle, *busy, files=(InputFile("in.csv"),)))
    assert config.passed_when_idle == ("not_contains", "file_exists", "a")


CASES = st.lists(st.text("PFE", min_size=1, max_size=6), min_size=1, max_size=4)


@given(CASES, CASES, st.sampled_from([None, -1, 0, 0.3, 1]), st.randoms(use_true_random=False))
def test_comparison_is_valid_and_independent_of_trial_order(treatment, baseline, min_delta, rng):
    trials = make_arms(treatment, baseline)
    comparison = compare_trials(trials, min_delta=min_delta)
    (delta,) = comparison.deltas
    assert -1 <= delta.low <= (delta.value or 0) <= delta.high <= 1
    assert (delta.more_trials or 0) < 10**7
    assert compare_trials(rng.sample(trials, len(trials)), min_delta=min_delta) == comparison


@pytest.mark.parametrize(
    ("kind", "args", "expects_load"),
    [
        ("contains", {"value": "x"}, True),
        ("skill_not_loaded", {}, False),
        ("skill_not_loaded", {"skill": "a-sibling"}, True),
        ("skills_used", {"skills": ["a-sibling"]}, False),
    ],
)
def test_case_gate_config_expects_load_unless_a_check_forbids_it(kind, args, expects_load):
    assert build_case_gate_config(make_case(make_check(kind, **args))).expects_load == expects_load
