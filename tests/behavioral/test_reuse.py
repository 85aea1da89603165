import json
import time

import pytest

from skill_tiers.gateway.scripted import Failure, call, in_turn
from tests.behavioral.harness import (
    FAILING_ANSWER,
    JUDGED_CHECK,
    PASSING_ANSWER,
    SKILL_INSTRUCTION,
    answer_well_if_offered,
    build_case,
    get_statuses,
    is_offered,
)


def count_baseline_calls(harness):
    return sum(not is_offered(request) for request in harness.agent_calls)


def test_baseline_is_reused_after_skill_edit(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK), build_case(2, JUDGED_CHECK))
    harness.run()
    first = harness.read_stored_files("iteration-1")
    harness.project.skill(body=f"{SKILL_INSTRUCTION} Be brief.")

    result = harness.run("--format", "json")

    assert (count_baseline_calls(harness), len(harness.agent_calls), len(harness.judge_calls)) == (
        0,
        2,
        2,
    )
    assert [trial["reused"] for trial in result.json["trials"]] == [False, True] * 2
    assert "2 stored trials reused" in result.err
    assert harness.read_stored_files("iteration-1") == first
    assert [point["iteration"] for point in result.json["iterations"][0]["trend"]] == [1, 1, 2, 2]
    harness.run("--fresh")
    assert count_baseline_calls(harness) == 2


def test_reused_trial_is_graded_by_current_checks(harness):
    harness.run()
    harness.write_cases(build_case(1, {"kind": "contains", "value": FAILING_ANSWER}))
    assert get_statuses(harness.report(), "without_skill") == ["passed"]
    assert count_baseline_calls(harness) == 0


def test_stored_trial_is_reused_only_once(harness):
    harness.run()
    harness.write_cases(build_case(1), build_case(2, prompt="Make table 1."))
    report = harness.report("--repeat", 2)
    assert (sum(trial["reused"] for trial in report["trials"]), count_baseline_calls(harness)) == (
        1,
        3,
    )


@pytest.mark.integration
def test_trial_id_changes_with_each_input(harness):
    harness.project.skill("charts", "Draws charts of numbers. Use when the user wants a chart.")
    changes = [
        {},
        {"prompt": "Make it."},
        {"turns": ["Again."]},
        {"files": {"a.csv": "1"}},
        {"files": {"a.csv": "2"}},
        {"setup": ["true"]},
        {"tools": [{"name": "lookup", "returns": "1"}]},
        {"tools": [{"name": "lookup", "returns": "2"}]},
        {"params": {"temperature": 1}},
        {"hosts": ["a.invalid"]},
    ]
    flags = [["--model", "openai-chat:other"], ["--siblings"], ["--allow-hosted-tools"]]
    for change, extra in [*((each, []) for each in changes), *(({}, each) for each in flags)]:
        harness.write_cases(build_case(1, **change))
        assert not harness.report(*extra)["trials"][1]["reused"], (change, extra)


def test_baseline_cache_expires_after_7_days(harness, monkeypatch):
    harness.run()
    now = time.time
    for days, calls in [(6, 0), (8, 1)]:
        monkeypatch.setattr(time, "time", lambda days=days: now() + days * 24 * 3600)
        harness.run()
        assert count_baseline_calls(harness) == calls


def test_errored_or_corrupt_baseline_is_not_reused(harness):
    harness.agent = lambda request: PASSING_ANSWER if is_offered(request) else Failure(400)
    harness.run()
    harness.agent = answer_well_if_offered
    assert (harness.run().code, count_baseline_calls(harness)) == (0, 1)
    (harness.results_directory / "iteration-2/eval-1/without_skill/run-1/trial.json").write_text(
        "{"
    )
    assert (harness.run().code, count_baseline_calls(harness)) == (0, 1)


def test_resume_continues_capped_iteration(harness):
    harness.write_cases(*map(build_case, range(3)))
    capped = harness.report("--max-trials", 4)
    assert (capped["outcome"], len(harness.agent_calls)) == ("errored", 4)
    assert not capped["iterations"][0]["finished"]
    assert capped["comparisons"][0]["gates"] == []

    resumed = harness.report("--resume")
    assert (resumed["outcome"], len(harness.agent_calls), len(resumed["trials"])) == (
        "passed",
        2,
        6,
    )
    assert [path.name for path in harness.results_directory.iterdir()] == ["iteration-1"]
    assert (harness.run("--resume").code, harness.model.requests) == (0, [])


def test_resume_finds_same_plan_before_later_iteration(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--max-trials", 3)
    harness.run("--case", 1)
    assert (harness.report("--resume")["iterations"][0]["number"], len(harness.agent_calls)) == (
        1,
        1,
    )


def test_resume_repeats_only_the_stage_that_errored(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK), build_case(2, JUDGED_CHECK))
    judge, harness.judge = harness.judge, lambda request: Failure(400)
    harness.agent = lambda request: Failure(400) if "table 2" in request.prompt else PASSING_ANSWER
    assert get_statuses(harness.report("--no-baseline")) == ["errored", "errored"]
    harness.agent, harness.judge = answer_well_if_offered, judge
    assert get_statuses(harness.report("--no-baseline", "--resume")) == ["passed", "passed"]
    assert (len(harness.agent_calls), len(harness.judge_calls)) == (1, 2)


def test_resume_with_changed_plan_copies_valid_trials(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--no-baseline")
    first = harness.read_stored_files("iteration-1")
    harness.write_cases(build_case(1), build_case(2, prompt="Make another."))
    report = harness.report("--no-baseline", "--resume")
    assert [trial["reused"] for trial in report["trials"]] == [True, False]
    assert (report["iterations"][0]["number"], harness.read_stored_files("iteration-1")) == (
        2,
        first,
    )


@pytest.mark.parametrize("gate", [["--min-delta", 0.1], ["--min-pass", 0.5]])
@pytest.mark.integration
def test_early_stop_skips_repeats_once_gate_is_decided(harness, gate):
    harness.write_cases(*map(build_case, range(4)))
    report = harness.report("--repeat", 10, *gate)
    (iteration,) = report["iterations"]
    assert report["outcome"] == "passed"
    assert (iteration["finished"], iteration["stopped_early"], iteration["planned"]) == (
        True,
        True,
        80,
    )
    assert len(report["trials"]) == len(harness.agent_calls) <= 40
    assert (harness.run("--repeat", 10, *gate, "--resume").code, harness.model.requests) == (0, [])


def test_no_early_stop_runs_all_repeats(harness):
    harness.agent = lambda request: FAILING_ANSWER
    assert len(harness.report("--repeat", 5, "--no-baseline")["trials"]) == 3
    assert len(harness.report("--repeat", 5, "--no-baseline", "--no-early-stop")["trials"]) == 5


@pytest.mark.integration
def test_replay_makes_no_call_and_fails_on_broken_script(harness):
    script = harness.project.write("skills/csv-table/make.sh", "echo rows > table.md; echo made")
    harness.write_cases(build_case(1, "file_exists: table.md", JUDGED_CHECK))
    harness.agent = in_turn(
        call("bash", command="sh ~/.agents/skills/csv-table/make.sh"), PASSING_ANSWER
    )
    assert harness.run("--record", "tape", "--no-baseline").code == 0

    replayed = harness.run("--replay", "tape", "--no-baseline", "--api-key-env", "UNSET")
    assert (replayed.code, harness.model.requests) == (0, [])
    assert "replayed" in replayed.out
    assert "Nothing was spent" in replayed.out

    script.write_text("echo broken")
    broken = harness.run("--replay", "tape", "--no-baseline", "--min-pass", 0)
    assert (broken.code, harness.model.requests) == (1, [])
    assert "broken" in broken.out

    script.write_text("echo other > table.md; echo made")  # Only the judge sees this.
    assert harness.run("--replay", "tape", "--no-baseline").code == 1


def test_replay_mismatch_in_baseline_exits_3(harness):
    harness.run("--record", "tape")
    harness.write_cases(build_case(1, prompt="Make another."))
    assert harness.run("--replay", "tape").code == 3


def test_baseline_from_another_port_is_not_reused(harness, scripted):
    harness.run()
    first_server, harness.model = harness.model, scripted(harness.build_reply)
    assert (harness.run().code, count_baseline_calls(harness)) == (0, 1)
    harness.model = first_server
    assert (harness.run().code, count_baseline_calls(harness)) == (0, 0)


def test_resume_on_another_port_does_not_relabel_stored_trials(harness, scripted):
    harness.run()
    harness.model = scripted(harness.build_reply)
    result = harness.run("--resume")
    assert (result.code, harness.model.requests) == (0, [])
    assert "must be the same server" in result.err
    harness.project.skill(body=f"{SKILL_INSTRUCTION} Be brief.")
    harness.run("--resume")
    assert count_baseline_calls(harness) == 1


@pytest.mark.integration
def test_reused_baseline_is_graded_again_by_judge_on_another_port(harness, scripted, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    harness.write_cases(build_case(1, JUDGED_CHECK))
    for _ in range(2):
        judge = scripted(harness.build_reply)
        url = judge.base_url("anthropic")
        result = harness.project.run(
            *("behavioral", "--model", "openai-chat:gpt-4o-mini", "--judge", "anthropic:judge"),
            *("--base-url", f"openai-chat={harness.model.base_url('openai-chat')}"),
            *("--base-url", f"anthropic={url}", *harness.sandbox),
        )
        assert len(judge.requests) == 3, result.err  # The preflight check, and both arms.
    assert count_baseline_calls(harness) == 1


def test_stored_baseline_with_truncated_reply_is_not_reused(harness):
    harness.run()
    path = harness.results_directory / "iteration-1/eval-1/without_skill/run-1/trial.json"
    record = json.loads(path.read_text().replace('"truncated": false', '"truncated": true'))
    del record["model_url"]  # As release 0.1.0 stored it.
    path.write_text(json.dumps(record))
    assert get_statuses(harness.report(command="grade"), "without_skill") == ["errored"]
    assert (harness.run().code, count_baseline_calls(harness)) == (0, 1)
