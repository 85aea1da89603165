"""The choice of the judge, its preflight check, and the stop after repeated failures."""

import pytest

from skill_tiers.behavioral.judge_failures import MAX_CONSECUTIVE_JUDGE_FAILURES
from skill_tiers.gateway.scripted import Failure
from tests.behavioral.harness import JUDGED_CHECK, build_case, get_statuses, is_judge_preflight
from tests.sandboxing import get_sandbox_flags

TOKEN = "dummy-subscription-0123456789"


@pytest.fixture(autouse=True)
def write_judged_case(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK))


def get_planned_judge(harness, *flags):
    result = harness.project.run("behavioral", "--dry-run", "--sandbox", "local", *flags)
    assert result.code == 0, result.out + result.err
    return next(line for line in result.err.splitlines() if line.startswith("  judge"))[12:]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--agent claude:haiku", "anthropic:claude-sonnet-5-6"),
        ("--agent claude --model anthropic:opus[1m]", "anthropic:claude-sonnet-5-6"),
        ("--agent claude:claude-opus-4-6[1m]", "anthropic:claude-opus-4-6"),
        ("--agent gemini:flash", "google:gemini-3.8-flash"),
        ("--agent claude:haiku --judge claude", "on anthropic:haiku, with no tools"),
        ("--model openai:gpt-5 --judge claude-code", "on its default anthropic model"),
        ("--model openai:gpt-5 --judge codex:gpt-5.5", "on openai:gpt-5.5, with no tools"),
        ("--agent codex --login-file auth.json", "on its default openai-codex model"),
    ],
)
def test_plan_shows_selected_judge(harness, flags, expected):
    assert expected in get_planned_judge(harness, *flags.split())


def test_default_judge_is_claude_code_only_if_there_is_no_key(harness, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", TOKEN)
    assert get_planned_judge(harness).startswith("claude ")
    monkeypatch.setenv("ANTHROPIC_API_KEY", TOKEN)
    assert get_planned_judge(harness) == "anthropic:claude-sonnet-5-6"


@pytest.mark.parametrize(
    "flags",
    [
        "--judge anthropic:claude-haiku-4-5",
        "--judge anthropic:claude-haiku-4-5 --api-key-env CLAUDE_CODE_OAUTH_TOKEN",
        "--agent opencode:anthropic:claude-haiku-4-5",
    ],
)
def test_subscription_token_is_refused_to_other_callers(harness, monkeypatch, flags):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", TOKEN)
    location = ["--base-url", harness.model.url, "--sandbox", "local"]
    result = harness.project.run("behavioral", *location, *flags.split())
    assert (result.code, harness.model.requests) == (2, [])
    assert "is for Claude Code only" in result.out + result.err


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(Failure(404), "does not serve"), (Failure(400), "400"), ("Hello.", "gave no verdict")],
)
def test_failed_preflight_stops_run_before_any_agent_call(harness, reply, expected):
    harness.preflight_judge = lambda request: reply
    result = harness.run()
    assert (result.code, harness.agent_calls) == (3, [])
    assert "failed its preflight check" in result.out + result.err
    assert expected in result.out + result.err
    assert harness.run("--no-probe").code == 0


def test_judge_that_client_library_refuses_costs_no_agent_call(harness):
    result = harness.run("--judge", "openai-chat:gpt-6.2-sol")
    assert (result.code, harness.model.requests) == (3, [])
    assert "the provider `openai`" in result.out + result.err


def test_preflight_runs_once_and_is_neither_recorded_nor_repeated(harness):
    assert harness.run("--record", "recording").code == 0
    assert sum(map(is_judge_preflight, harness.model.requests)) == 1
    recorded = list((harness.project.root / "recording").rglob("*.json"))
    assert len(recorded) == 4  # Two arms, each with its judge.
    for flags in (["--resume"], ["--replay", "recording"]):
        assert (harness.run(*flags).code, harness.model.requests) == (0, [])


def test_repeated_judge_failures_stop_run_and_resume_grades_stored_trials(harness):
    harness.write_cases(*(build_case(number, JUDGED_CHECK) for number in range(8)))
    judge, harness.judge = harness.judge, lambda request: "not a verdict"
    flags = ["--no-baseline", "--jobs", 1]
    result = harness.run(*flags)
    assert (result.code, len(harness.agent_calls)) == (3, MAX_CONSECUTIVE_JUDGE_FAILURES)
    assert "the judge failed on 5 consecutive trials" in result.out + result.err
    harness.judge = judge
    assert (harness.run(*flags, "--resume").code, len(harness.agent_calls)) == (0, 3)


def test_judge_failures_between_verdicts_do_not_stop_run(harness):
    harness.write_cases(*(build_case(number, JUDGED_CHECK) for number in range(7)))
    judge = harness.judge
    harness.judge = lambda request: judge(request) if "table 3." in request.text else "no verdict"
    harness.run("--no-baseline", "--jobs", 1)
    assert len(harness.agent_calls) == 7


@pytest.mark.integration
def test_agent_cli_judge_is_recorded_replayed_and_kept_by_grade(harness, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", TOKEN)
    flags = [
        *("--base-url", f"anthropic={harness.model.url}"),
        *("--base-url", f"openai-chat={harness.model.base_url('openai-chat')}"),
        *get_sandbox_flags("bubblewrap"),
        *("--format", "json"),
    ]
    models = ["--model", "openai-chat:m", "--judge", "claude"]
    report = harness.project.run("behavioral", *flags, *models, "--record", "recording").json
    assert get_statuses(report) + get_statuses(report, "without_skill") == ["passed", "failed"]
    harness.model.requests.clear()
    assert harness.project.run("grade", *flags).code == 0
    assert [call.headers["user-agent"][:10] for call in harness.judge_calls] == ["claude-cli"] * 2
    harness.model.requests.clear()
    replayed = harness.project.run("behavioral", *flags, *models, "--replay", "recording")
    assert (replayed.code, harness.model.requests) == (0, []), replayed.out
