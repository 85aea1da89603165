from pathlib import Path

import pytest

from skill_tiers.behavioral.optimization.decisions import (
    MIN_TEST_CASES,
    compute_held_out_gain,
    count_required_fixes,
    has_lost_prompts,
)
from skill_tiers.behavioral.optimization.leaks import find_copied_text
from skill_tiers.behavioral.optimization.splits import assign_split, hash_prompt_to_split
from skill_tiers.core.case import Case, Check
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.source import Location

LOCATION = Location(Path("evals.json"))


def build_case(prompt="Do it", **fields):
    return Case(skill="a", id="1", conversations=((prompt,),), location=LOCATION, **fields)


def build_results(status, case_count, repeat_count=1):
    return {str(number): [status] * repeat_count for number in range(case_count)}


@pytest.mark.parametrize("repeat_count", [1, 100])
def test_gain_needs_min_test_cases_however_many_repeats(repeat_count):
    lows = [
        compute_held_out_gain(
            build_results("failed", count, repeat_count),
            build_results("passed", count, repeat_count),
        ).low
        for count in range(1, MIN_TEST_CASES + 1)
    ]
    assert [low > 0 for low in lows] == [False] * (MIN_TEST_CASES - 1) + [True]
    assert [count_required_fixes(count) for count in (5, 6, 30)] == [None, 6, 6]


def test_errored_trials_cannot_produce_a_gain():
    assert compute_held_out_gain(build_results("errored", 30), build_results("passed", 30)).low < 0
    assert compute_held_out_gain(build_results("failed", 30), build_results("errored", 30)).low < 0


def test_has_lost_prompts_detects_one_lost_prompt_among_noisy_ones():
    noisy = {str(number): ["passed", "failed"] * 4 for number in range(20)}
    assert not has_lost_prompts(noisy, noisy)
    assert has_lost_prompts(noisy | {"x": ["passed"] * 8}, noisy | {"x": ["failed"] * 8})


def test_assign_split_prefers_the_label_and_ignores_case_and_punctuation():
    labels = ["Train", "dev", "held_out"]
    assert [assign_split(build_case(split=each)) for each in labels] == [
        "train",
        "validation",
        "test",
    ]
    splits = [hash_prompt_to_split(f"Make table {number}.") for number in range(400)]
    assert splits == [hash_prompt_to_split(f"make  TABLE {number}") for number in range(400)]
    assert 170 < splits.count("test") < 230
    with pytest.raises(InvalidFileError, match="'tset'"):
        assign_split(build_case(split="tset"))


@pytest.mark.parametrize(
    ("kind", "args", "candidate", "is_copy"),
    [
        ("contains", {"value": "Total: 42"}, "Always say total 42.", True),
        ("contains", {"value": "42"}, "Round to 1420.", False),
        ("contains", {"value": "pipes"}, "Use pipes.", False),
        ("contains", {"value": "合計金額"}, "必ず合計金額を書く", True),
        ("not_contains", {"value": "sorry"}, "Never say sorry.", False),
        ("regex", {"pattern": r"ID-\d+"}, "End with ID-7.", True),
        ("regex", {"pattern": r"\w+"}, "Anything at all.", False),
    ],
)
def test_find_copied_text_reports_only_new_expected_text(kind, args, candidate, is_copy):
    case = build_case(checks=(Check(kind=kind, text="", args=args, location=LOCATION),))
    assert bool(list(find_copied_text(candidate, "Print rows between pipes.", [case]))) is is_copy
