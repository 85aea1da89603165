import shutil

import pytest

from tests.behavioral.harness import (
    FAILING_ANSWER,
    JUDGED_CHECK,
    SKILL_INSTRUCTION,
    answer_well_if_offered,
    build_case,
)

TIMINGS = {"seconds", "started", "folder", "transcript_file"}


def strip_timings(value):
    if isinstance(value, dict):
        return {key: strip_timings(each) for key, each in value.items() if key not in TIMINGS}
    if isinstance(value, list):
        return [strip_timings(each) for each in value if "overhead" not in str(each)[:30]]
    return value


def run_shards(harness, total, *flags):
    folders = [f"shards/{number}" for number in range(1, total + 1)]
    codes = [
        harness.run("--shard", f"{number}/{total}", "--output", directory, *flags).code
        for number, directory in enumerate(folders, 1)
    ]
    return folders, codes


@pytest.mark.integration
def test_merge_report_equals_unsharded_report(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK), build_case(2), build_case(3))
    harness.project.skill("other", body=f"# Other steps\n\n{SKILL_INSTRUCTION}\n")
    harness.write_cases(build_case("a"), skill="other")
    harness.agent = lambda request: (
        FAILING_ANSWER if "table 3" in request.prompt else answer_well_if_offered(request)
    )
    flags = "--repeat", 2, "--min-pass", 0.6
    single = harness.report(*flags, "--output", "single")

    folders, codes = run_shards(harness, 3, *flags)
    shutil.rmtree(harness.project.root / "skills")
    merged = harness.project.report("merge", *reversed(folders))

    assert codes == [0, 0, 0]
    assert merged["outcome"] == "passed"
    assert strip_timings(merged) == strip_timings(single)
    assert harness.project.run("merge", "shards", "--min-pass", 0.9).code == 1


def test_shards_are_disjoint(harness):
    harness.write_cases(*map(build_case, range(3)))
    calls = []
    for shard in ("1/2", "2/2"):
        harness.run("--shard", shard)
        calls.append(len(harness.agent_calls))
    assert calls == [4, 2]
    assert len(harness.project.report("merge")["trials"]) == 6


def test_shard_without_threshold_can_fail_or_be_skipped(harness):
    harness.agent = lambda request: FAILING_ANSWER
    assert harness.run("--shard", "1/2").code == 1
    assert "not applicable" in harness.run("--shard", "2/2").out


@pytest.mark.integration
def test_merge_rejects_missing_repeated_or_foreign_shard(harness):
    harness.write_cases(build_case(1), build_case(2))
    (one, two), _ = run_shards(harness, 2)
    shutil.copytree(one, "copy")
    harness.write_cases(build_case(1), build_case(2, prompt="Another."))
    harness.run("--shard", "2/2", "--output", "foreign")
    for folders, message in [
        ([one], "shard 2/2 is missing"),
        ([one, one, two], "shard 1/2 is repeated"),
        ([one, "copy", two], "shard 1/2 is repeated"),
        ([one, "foreign"], "different plans"),
        ([one, "skills"], "no shard in"),
    ]:
        result = harness.project.run("merge", *folders)
        assert result.code == 2
        assert message in result.err
    assert not harness.results_directory.exists()


@pytest.mark.integration
def test_merge_of_unfinished_shard_is_unfinished(harness):
    harness.write_cases(build_case(1), build_case(2))
    folders, _ = run_shards(harness, 2, "--max-trials", 1)
    assert harness.project.run("merge", *folders).code == 3
    assert (harness.run("--resume").code, len(harness.agent_calls)) == (0, 2)


def test_merge_rejects_rehearsal_shard_among_live_shards(harness):
    harness.run("--shard", "1/2", "--output", "one")
    harness.run("--shard", "2/2", "--output", "two", "--rehearse")
    assert "different plans" in harness.project.run("merge", "one", "two").err
