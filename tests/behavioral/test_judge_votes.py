import pytest

from skill_tiers.behavioral.verdicts.agreement import compute_judge_agreement
from skill_tiers.checks.judge.scripted import make_scripted_judge
from skill_tiers.checks.judge.voting import combine_votes
from skill_tiers.core.verdict import Verdict
from tests.behavioral.harness import JUDGED_CHECK, PASSING_ANSWER, build_case, get_statuses

STATUSES = {"p": "passed", "f": "failed", "e": "errored"}
JUDGES = {
    "fair": make_scripted_judge(lambda _, work: PASSING_ANSWER in work),
    "also-fair": make_scripted_judge(lambda _, work: PASSING_ANSWER in work),
    "strict": make_scripted_judge(lambda *_: False),
}


def build_combined_verdict(votes):
    return combine_votes({str(i): Verdict("", STATUSES[v], v) for i, v in enumerate(votes)})


def list_flags(*names):
    return [f"--judge=openai-chat:{name}" for name in names]


@pytest.fixture
def judged_harness(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    harness.judge = lambda request: JUDGES[request.model](request)
    return harness


@pytest.mark.parametrize(
    ("votes", "expected"),
    [("fpp", "p"), ("pff", "f"), ("pf", "f"), ("epp", "p"), ("ef", "f"), ("pe", "e"), ("pfe", "e")],
)
def test_check_passes_only_with_a_majority_of_all_judges(votes, expected):
    verdict = build_combined_verdict(votes)
    assert (verdict.status, verdict.evidence[-1]) == (STATUSES[expected], expected)


def test_kappa_discounts_chance_agreement():
    agreement = compute_judge_agreement(map(build_combined_verdict, ["pp", "pp", "ff", "pf", "pe"]))
    assert (agreement.unanimous, agreement.verdicts, agreement.errors) == (3, 4, 1)
    assert agreement.kappa == pytest.approx((3 / 4 - 34 / 64) / (1 - 34 / 64))
    assert compute_judge_agreement([build_combined_verdict("pp")]).kappa is None


def test_repeated_judge_flag_votes_and_reports_agreement(judged_harness):
    flags = list_flags("strict", "fair", "also-fair")
    result = judged_harness.run(*flags, "--html", "a.html", "--markdown", "a.md")
    texts = [(judged_harness.project.root / name).read_text() for name in ("a.html", "a.md")]
    assert result.code == 0
    assert all("the 3 judges agreed on 1 of 2 verdicts" in text for text in (result.out, *texts))

    report = judged_harness.report(*flags, "--resume")
    assert judged_harness.judge_calls == []
    votes = report["trials"][0]["checks"][0]["votes"]
    assert [vote["status"] for vote in votes] == ["failed", "passed", "passed"]
    assert report["iterations"][0]["judge_agreement"]["unanimous"] == 1


def test_grade_keeps_the_stored_judges_unless_others_are_given(judged_harness):
    judged_harness.write_config(judge=["openai-chat:fair", "openai-chat:strict"])
    assert get_statuses(judged_harness.report()) == ["failed"]
    judged_harness.write_config()
    grade = ("grade", "--base-url", judged_harness.model.base_url("openai-chat"))
    assert get_statuses(judged_harness.project.report(*grade)) == ["failed"]
    assert get_statuses(judged_harness.project.report(*grade, *list_flags("fair"))) == ["passed"]


def test_replay_keeps_each_judges_vote(judged_harness):
    flags = list_flags("strict", "fair", "also-fair")
    recorded = judged_harness.report(*flags, "--record", "recording")
    replayed = judged_harness.report(*flags, "--replay", "recording")
    assert judged_harness.model.requests == []
    assert replayed["trials"][0]["checks"] == recorded["trials"][0]["checks"]
