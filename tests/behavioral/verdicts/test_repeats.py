import pytest
from msgspec import structs

from tests.behavioral.verdicts.builders import compare_trials, make_trials

LONG_ANSWER = "The prefix of a ticket id is whatever the team has agreed on for its tracker."


def make_repeats(count, answer):
    treatment = make_trials("with_skill", "P" * count, answer=answer)
    return treatment + make_trials("without_skill", "F" * count, answer=answer)


def test_identical_repeats_count_as_one_sample():
    one, many = (compare_trials(make_repeats(count, LONG_ANSWER)) for count in (1, 10))
    (delta,), (single_delta,) = many.deltas, one.deltas
    assert (delta.direction, delta.pairs, delta.more_trials) == ("inconclusive", 10, None)
    assert (delta.value, delta.low) == pytest.approx((1, single_delta.low))
    assert many.arms[0].passed.count == 10
    assert many.arms[0].passed.low == pytest.approx(one.arms[0].passed.low)
    assert "identical-repeats" in {advice.kind for advice in many.advice}


def test_short_identical_answers_are_independent():
    assert compare_trials(make_repeats(10, "42")).deltas[0].direction == "improved"


def test_answer_that_the_skill_dictates_is_independent():
    trials = [
        trial if trial.arm == "with_skill" else structs.replace(trial, answer=f"{LONG_ANSWER}{i}")
        for i, trial in enumerate(make_repeats(10, LONG_ANSWER))
    ]
    assert compare_trials(trials).deltas[0].direction == "improved"
