import io
import sys

import pytest

from skill_tiers import sandboxes
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.gateway import Reply, Tokens
from tests.behavioral.harness import JUDGED_CHECK, KEY, PASSING_ANSWER, build_case, get_statuses


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.promise(number=3)
def test_invalid_eval_file_aborts_before_any_call(harness):
    harness.project.skill("other", "Does something else. Use when asked for that.")
    harness.write_cases({"id": 1, "prompt": "Go.", "asertions": ["It works"]}, skill="other")
    report = harness.report()
    finding = report["findings"][0]
    assert (report["outcome"], harness.model.requests) == ("invalid", [])
    assert (finding["path"], finding["line"]) == ("evals/other/evals.json", 6)
    assert "asertions" in finding["message"]
    assert "assertions" in finding["help"]
    assert not harness.results_directory.exists()


@pytest.mark.promise(number=3)
def test_missing_fixture_or_invalid_skill_aborts_before_any_call(harness):
    harness.write_cases(build_case(1, files=["absent.csv"]))
    assert "absent.csv" in harness.run().err
    harness.write_cases(build_case(1))
    harness.project.write("skills/csv-table/SKILL.md", "no frontmatter")
    assert (harness.run().code, harness.model.requests) == (2, [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--min-delta 0.1 --no-baseline", "needs a baseline"),
        ("--baseline main --no-baseline", "contradict"),
        ("--shard 3/2", "is not I/N"),
        ("--shard 0/2", "is not I/N"),
        ("--case 9", "matches no case"),
        ("--tag slow", "no case has the tag"),
        ("--library absent", "no library named"),
        ("--rehearse --record tape", "do not go together"),
        ("--agent builtin:anthropic:x --agent builtin:openai-chat:y", "which provider"),
    ],
)
def test_invalid_flags_exit_2(harness, flags, message):
    result = harness.run(*flags.split())
    assert (result.code, harness.model.requests) == (2, [])
    assert message in result.err


def test_cases_are_selected_by_id_name_and_tag(harness):
    harness.write_cases(
        build_case(1, tags=["fast"]), build_case(2, name="wide table"), build_case(3, tags=["fast"])
    )

    def chosen(*flags):
        return [each["id"] for each in harness.report("--dry-run", *flags)["cases"]]

    assert chosen("--tag", "fast") == ["1", "3"]
    assert chosen("--case", "wide*", "--case", "3") == ["2", "3"]
    assert chosen("--case", "[12]", "--tag", "fast") == ["1"]


def test_duplicate_skill_names_are_rejected(harness):
    harness.project.skill(at="more")
    harness.project.write("more/csv-table/evals/evals.json", {"evals": [build_case(1)]})
    harness.project.write("skills/csv-table/evals/evals.json", {"evals": [build_case(1)]})
    assert "are all named 'csv-table'" in harness.run().err


@pytest.mark.promise(number=4)
def test_plan_is_printed_before_first_request(harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    harness.write_cases(build_case(1, JUDGED_CHECK), build_case(2, hosts=["example.invalid"]))
    printed = []
    harness.agent = lambda request: (
        printed.append(harness.project.capsys.readouterr().err) or PASSING_ANSWER
    )
    harness.run("--jobs", 1)
    route = f"OPENAI_API_KEY -> {harness.model.base_url('openai-chat')}"
    for text in ("Plan: 4 trials", "builtin", route, "$10", "5,000,000 tokens", "example.invalid"):
        assert text in printed[0]


@pytest.mark.promise(number=4)
@pytest.mark.parametrize("model", ["openai-chat:gpt-4o", "openai-chat:unpriced"])
def test_default_cap_applies(harness, model):
    harness.write_cases(*map(build_case, range(5)))
    harness.agent = lambda request: Reply(PASSING_ANSWER, tokens=Tokens(3_000_000, 0))
    result = harness.run("--model", model, "--jobs", 1)
    assert (result.code, len(harness.model.requests)) == (3, 2)
    assert "--resume" in result.out


@pytest.mark.promise(number=4)
@pytest.mark.parametrize(
    ("typed", "flags", "code"), [("y\n", [], 0), ("\n", [], 3), ("", [], 3), ("", ["--yes"], 0)]
)
def test_plan_needs_confirmation_at_terminal(harness, monkeypatch, typed, flags, code):
    monkeypatch.setattr(sys, "stdin", Terminal(typed))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = harness.run(*flags)
    assert (result.code, bool(harness.model.requests)) == (code, code == 0)
    assert ("[y/N]" in result.err) == (not flags)


def test_missing_key_error_names_variable_after_plan(project, harness):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    result = project.run("behavioral", *harness.sandbox)
    assert result.code == 2
    assert "Plan: 2 trials" in result.err
    assert "set ANTHROPIC_API_KEY\n" in result.err


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_default_judge_is_priced_and_uses_agent_key(project, harness, agent):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    result = project.run("behavioral", "--agent", agent, "--dry-run", *harness.sandbox)
    assert (result.code, result.err.count("  endpoint ")) == (0, 1)
    assert "price unknown" not in result.err


def test_dry_run_needs_no_key_or_sandbox_and_stores_nothing(project, harness, monkeypatch):
    def none(settings):
        raise Unmeasured("there is no sandbox", "Install one.")

    monkeypatch.setattr(sandboxes, "select_provider", none)
    result = project.run("behavioral", "--dry-run")
    assert result.code == 0
    assert "2 trials planned, none run" in result.out
    assert (harness.run().code, harness.model.requests) == (3, [])
    assert not harness.results_directory.exists()


def test_plan_describes_gate(harness):
    assert "all trials with the skill must pass" in harness.run("--dry-run").err
    assert (
        "+20 points must be shown; trials may fail"
        in harness.run("--dry-run", "--min-delta=0.2").err
    )


def test_plan_estimates_cost_from_earlier_runs(harness):
    harness.agent = lambda request: Reply(PASSING_ANSWER, tokens=Tokens(1_000_000, 0))
    assert "estimate  roughly 4,400 to 126,000 tokens, $0.0008 to $0.01" in harness.run().err
    assert "about 3,000,000 tokens, $0.45" in harness.run("--repeat", 2, "--dry-run").err


@pytest.mark.parametrize(
    ("declaration", "noted"),
    [
        ("compatibility: Needs network access", True),
        ("allowed-tools: Read WebFetch", True),
        ("compatibility: Needs no network access", False),
    ],
)
def test_plan_notes_network_use_without_allowed_host(harness, declaration, noted):
    harness.project.skill(extra=declaration)
    assert ("no host is allowed" in harness.run("--dry-run").err) == noted
    assert "no host is allowed" not in harness.run("--dry-run", "--allow-host", "a.invalid").err


def test_changed_flag_selects_only_changed_skills(harness):
    harness.project.skill("other", "Does something else. Use when asked for that.")
    harness.write_cases(build_case(1), skill="other")
    harness.project.commit()
    result = harness.run("--changed", "HEAD")
    assert (result.code, harness.model.requests) == (0, [])
    assert "nothing changed" in result.out
    harness.write_cases(build_case(1), build_case(2))
    report = harness.report("--changed", "HEAD")
    assert {trial["skill"] for trial in report["trials"]} == {"csv-table"}
    assert get_statuses(report) == ["passed", "passed"]


def test_plan_notes_cost_budget_of_unpriced_model(harness):
    harness.write_cases(build_case(1, {"kind": "budget", "max_cost_usd": 1}), build_case(2))
    assert "will be errored" not in harness.run("--dry-run").err
    assert "case 1 will be errored" in harness.run("--dry-run", "--model", "openai-chat:own").err


def test_plan_names_siblings_and_forced_cases(harness):
    harness.project.skill("charts")
    harness.write_cases(build_case(1), build_case(2, mode="loaded"))
    plan = harness.run("--dry-run", "--siblings").err
    assert "every arm also has charts" in plan
    assert "loaded for the agent in case 2," in plan


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ([], None),
        (["--max-cost", 0.005], "may not cover it: raise --max-cost"),
        (["--max-cost", 0.0001], "will not cover it: raise --max-cost"),
        (["--model", "openai-chat:unpriced", "--max-tokens", 9], "raise --max-tokens"),
    ],
)
def test_estimate_says_whether_the_cap_covers_it(harness, flags, warning):
    plan = harness.run("--dry-run", *flags).err
    assert warning in plan if warning else "cover it" not in plan


def test_estimate_is_limited_by_max_trials(harness):
    def estimate(*flags):
        plan = harness.run("--dry-run", "--no-baseline", *flags).err
        return next(line for line in plan.splitlines() if "estimate" in line)

    harness.run()
    assert estimate("--repeat", 9, "--max-trials", 2) == estimate("--repeat", 2) != estimate()


def test_plan_notes_ignored_key_only_if_it_can_hold_a_check(harness):
    harness.write_cases(build_case(1, description="Tables", must_mention=["rows"]))
    plan = harness.run("--dry-run").err
    assert ("'must_mention'" in plan, "'description'" in plan) == (True, False)


def test_plan_notes_orphan_tests(harness):
    harness.write_cases(build_case(1), skill="cvs-table")
    assert "there is no skill named 'cvs-table'" in harness.run("--dry-run").err
