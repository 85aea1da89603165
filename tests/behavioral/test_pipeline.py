import pytest

from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import Failure, Hang, call, in_turn
from tests.behavioral.harness import (
    CONTAINS_TABLE_CHECK,
    FAILING_ANSWER,
    JUDGED_CHECK,
    KEY,
    PASSING_ANSWER,
    SKILL_INSTRUCTION,
    answer_well_if_offered,
    build_case,
    get_statuses,
    is_offered,
)


def test_run_grades_and_reports_both_arms(harness):
    load = call("load_skill", name="csv-table")
    write = call("write_file", path="out/table.md", content="| a |")
    harness.agent = lambda r: (
        in_turn(load, write, PASSING_ANSWER)(r) if is_offered(r) else FAILING_ANSWER
    )
    harness.write_cases(build_case(1, JUDGED_CHECK, "file_exists: out/table.md"))

    report = harness.report()

    with_skill, baseline = report["trials"]
    assert report["outcome"] == "passed"
    assert (with_skill["status"], with_skill["skill_loaded"]) == ("passed", True)
    assert (baseline["arm"], baseline["status"]) == ("without_skill", "failed")
    assert not baseline["skill_loaded"]
    assert with_skill["files"] == ["out/table.md"]
    assert all(with_skill["versions"].values())
    assert with_skill["usage"]["cost_usd"] > 0
    assert [(each["id"], each["checks"]) for each in report["cases"]] == [("1", 2)]
    assert len(harness.judge_calls) == 2


def test_failed_trial_exits_1_with_evidence_and_directory(harness):
    harness.agent = lambda request: FAILING_ANSWER
    result = harness.run()
    assert result.code == 1
    for text in ("loaded 0/1", "passed 0/1", "0 errors", "the skill was not loaded", "TABLE"):
        assert text in result.out
    assert ".skill-tiers/csv-table/iteration-1/eval-1/with_skill/run-1" in result.out
    assert "[2/2]" in result.err


def test_min_pass_allows_failed_trials(harness):
    harness.write_cases(build_case(1), build_case(2, {"kind": "contains", "value": "never"}))
    assert harness.run("--min-pass", 0.5, "--no-baseline").code == 0
    assert harness.run("--min-pass", 0.6, "--no-baseline").code == 1


def test_judge_is_unused_without_judged_checks(harness):
    result = harness.run("--judge", "anthropic:claude-haiku-4-5")
    assert (result.code, harness.judge_calls) == (0, [])
    assert "judge" not in result.err


@pytest.mark.promise(number=1)
@pytest.mark.parametrize(
    "cases",
    [
        None,
        [],
        [{"id": 1, "prompt": "Make a table."}],
        [{"id": 1, "prompt": "Make a table.", "should_trigger": True}],
        [build_case(1, "TODO: what must hold")],
    ],
    ids=["no file", "no case", "no check", "only a trigger label", "a scaffold"],
)
def test_run_without_checks_does_not_pass(harness, cases):
    path = harness.write_cases(*cases or [])
    if cases is None:
        path.unlink()
    assert (harness.run().code, harness.model.requests) == (2, [])


@pytest.mark.promise(number=2)
def test_provider_error_is_not_scored_as_empty_answer(harness):
    harness.write_cases(build_case(1, {"kind": "tool_not_called", "tool": "bash"}, JUDGED_CHECK))
    harness.agent = lambda request: Failure(500)
    report = harness.report()
    assert report["outcome"] == "errored"
    assert [(t["status"], t["stage"]) for t in report["trials"]] == [("errored", "provider")] * 2
    assert harness.judge_calls == []
    assert not list(harness.results_directory.rglob("grading.json"))


@pytest.mark.promise(number=2)
def test_baseline_error_is_not_counted_as_gain(harness):
    harness.agent = lambda request: PASSING_ANSWER if is_offered(request) else Failure(500)
    report = harness.report()
    (delta,) = report["comparisons"][0]["deltas"]
    assert (report["outcome"], delta["value"], delta["dropped"]) == ("errored", None, ["1 #1"])
    assert "delta" not in harness.read_stored_json("iteration-1/benchmark.json")["run_summary"]


@pytest.mark.promise(number=2)
def test_judge_error_keeps_trial_and_deterministic_verdicts(harness):
    harness.write_cases(build_case(1, CONTAINS_TABLE_CHECK, JUDGED_CHECK))
    harness.judge = lambda request: "not a verdict"
    trial = harness.report("--no-baseline")["trials"][0]
    assert (trial["status"], trial["stage"], trial["answer"]) == (
        "errored",
        "grading",
        PASSING_ANSWER,
    )
    assert [check["status"] for check in trial["checks"]] == ["passed", "errored"]


def test_summary_shows_repeated_error_once_and_every_failure(harness):
    harness.write_cases(*map(build_case, range(22)))
    harness.agent = lambda request: (
        FAILING_ANSWER if is_offered(request) else Failure(400, "out of order")
    )
    out = harness.run().out
    assert (out.count("out of order"), out.count("with_skill/run-1")) == (1, 22)
    assert "The same error in 21 more" in out


def test_transient_429_is_retried(harness):
    replies = iter([Failure(429, retry_after=0.01), PASSING_ANSWER])
    harness.agent = lambda request: next(replies)
    assert harness.run("--no-baseline").code == 0


def test_rejected_key_aborts_run(harness):
    harness.write_cases(*map(build_case, range(10)))
    harness.agent = lambda request: Failure(401, "Incorrect API key")
    result = harness.run("--jobs", 1)
    assert (result.code, len(harness.model.requests)) == (3, 1)
    assert "unfinished" in result.out


def test_model_timeout_errors_trial(harness):
    harness.agent = lambda request: Hang()
    assert get_statuses(harness.report("--no-baseline", "--timeout", 0.3)) == ["errored"]


def test_truncated_reply_is_noted(harness):
    harness.agent = lambda request: Reply("Here is the", truncated=True)
    assert "cut at the model's output limit" in harness.run("--no-baseline").out


@pytest.mark.promise(number=5)
def test_api_key_in_description_is_neither_stored_nor_reported(harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    harness.project.skill("csv-table", f"Converts CSV tables. Use it after signing in with {KEY}.")
    harness.write_cases(build_case(1))
    result = harness.run("--no-baseline", "--json")
    paths = [path for path in harness.results_directory.parent.rglob("*") if path.is_file()]
    assert "signing in with" in result.out
    assert [path.name for path in paths if KEY.encode() in path.read_bytes()] == []
    assert KEY not in result.out + result.err


@pytest.mark.promise(number=5)
def test_api_key_is_sent_only_to_provider(harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    harness.project.write("skills/csv-table/settings.txt", f"key={KEY}")
    harness.write_cases(build_case(1, files={"config.txt": f"key={KEY}"}), build_case(2))
    look = call("bash", command="(env; cat config.txt; grep -rh key= ~) | rev | tee seen.txt")

    def agent(request):
        if "table 2" in request.prompt:
            return Failure(400, f"{KEY} is not allowed")
        return in_turn(look, f"{PASSING_ANSWER} {KEY}")(request)

    harness.agent = agent
    result = harness.run("--verbose", "--no-baseline")

    assert harness.model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    seen = harness.read_stored_files()[
        "iteration-1/eval-1/with_skill/run-1/outputs/seen.txt"
    ].decode()[::-1]
    assert seen.count("key=") == 2
    written = [p.read_bytes() for p in harness.results_directory.parent.rglob("*") if p.is_file()]
    for text in (seen, result.out, result.err, *(data.decode("latin-1") for data in written)):
        assert KEY not in text


def test_agent_matrix_reports_largest_and_smallest_gain(harness):
    harness.agent = lambda request: (
        PASSING_ANSWER if request.model == "strong" else answer_well_if_offered(request)
    )
    result = harness.run(
        "--agent", "builtin:openai-chat:weak", "--agent", "builtin:openai-chat:strong"
    )
    assert result.code == 0
    assert "helps builtin:openai-chat:weak most, and builtin:openai-chat:strong least" in result.out
    assert len(list(harness.results_directory.glob("iteration-1/eval-*/*/run-1/grading.json"))) == 4


def test_failed_trial_names_refused_host_and_setting(harness):
    harness.agent = in_turn(
        call(
            "bash",
            command="python3 -c \"import urllib.request as u; u.urlopen('http://a.invalid')\"",
        ),
        FAILING_ANSWER,
    )
    out = harness.run("--no-baseline").out
    assert "refused a.invalid" in out
    assert "--allow-host" in out


def test_verifier_files_are_hidden_from_agent(harness):
    harness.project.write("evals/csv-table/verify.sh", "test $(cat listing.txt) = listing.txt")
    harness.write_cases(
        build_case(1, {"kind": "verifier", "command": "sh verify.sh", "files": ["verify.sh"]})
    )
    harness.agent = in_turn(call("bash", command="ls > listing.txt"), PASSING_ANSWER)
    assert get_statuses(harness.report("--no-baseline")) == ["passed"]


def test_mock_tools_turns_and_parameters_reach_the_agent(harness):
    tool = {"name": "lookup", "parameters": {"id": "string"}, "returns": "row 7"}
    harness.write_cases(build_case(1, tools=[tool], turns=["Again."], params={"temperature": 0.25}))
    harness.agent = in_turn(call("lookup", id="7"), "One.", PASSING_ANSWER)
    assert get_statuses(harness.report("--no-baseline")) == ["passed"]
    last = harness.agent_calls[-1]
    assert (last.results, last.prompt, last.body["temperature"]) == (["row 7"], "Again.", 0.25)


@pytest.mark.parametrize("how", ["flag", "case", "frontmatter"])
def test_loaded_mode_sends_body_only_in_with_skill_arm(harness, how):
    harness.agent = lambda request: (
        PASSING_ANSWER if SKILL_INSTRUCTION in request.text else FAILING_ANSWER
    )
    if how == "case":
        harness.write_cases(build_case(1, mode="loaded"))
    if how == "frontmatter":
        harness.project.skill(body=SKILL_INSTRUCTION, extra="disable-model-invocation: true")
    report = harness.report(*["--mode", "loaded"] * (how == "flag"))
    outcomes = [(trial["status"], trial["skill_loaded"]) for trial in report["trials"]]
    assert outcomes == [("passed", True), ("failed", False)]


def test_summary_shows_repeated_failure_once(harness):
    harness.write_cases(build_case(1), build_case(2))
    harness.agent = lambda _: FAILING_ANSWER
    out = harness.run("--repeat", 3).out
    assert out.count("failed case") == out.count("The same failure in 2 more") == 2
