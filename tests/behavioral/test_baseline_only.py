from tests.behavioral.harness import is_offered


def test_baseline_only_run_is_ungated_and_is_reused(harness):
    result = harness.run("--baseline-only", "--min-pass", 1)
    assert result.code == 0
    assert "Only the baseline ran" in result.out
    assert list(map(is_offered, harness.agent_calls)) == [False]
    trials = harness.report()["trials"]
    assert {t["arm"]: t["reused"] for t in trials} == {"with_skill": False, "without_skill": True}


def test_baseline_only_contradicts_no_baseline(harness):
    result = harness.run("--baseline-only", "--no-baseline")
    assert result.code == 2
    assert "contradict each other" in result.err
