import json
import random

import pytest

from skill_tiers.agents.rehearsal import follow_skill
from skill_tiers.core.gateway import Reply
from skill_tiers.gateway.scripted import Failure, call
from tests.behavioral.harness import (
    FAILING_ANSWER,
    KEY,
    SKILL,
    SKILL_INSTRUCTION,
    build_case,
    is_offered,
)

ANSWER = "The TABLE is ready."
BODY = f"""\
# Tone

Be polite, and keep every reply to a few lines of plain text.

# Format

{SKILL_INSTRUCTION}

# <b>History</b> | @all

Spreadsheets began as ledgers on paper, long before computers.
"""
EXPECTED = {"Tone": "survived", "Format": "killed", "History | @all": "survived"}


def follow_instruction(request):
    return ANSWER if SKILL_INSTRUCTION in request.text else FAILING_ANSWER


@pytest.fixture(autouse=True)
def write_skill_with_sections(harness):
    harness.project.skill(SKILL, body=BODY)
    harness.agent = follow_instruction


def run_mutate(harness, *arguments):
    return harness.run("--mode", "loaded", *arguments, command="mutate")


def get_statuses(report):
    return {row["title"]: row["status"] for row in report["mutations"]}


def test_mutate_kills_only_the_needed_section_in_every_format(harness):
    root = harness.project.root
    result = run_mutate(harness, "--html", "a.html", "--markdown", "a.md")
    report = json.loads((root / ".skill-tiers/report.json").read_bytes())
    assert (result.code, get_statuses(report)) == (0, EXPECTED)
    killed = report["mutations"][1]
    assert (killed["path"], killed["line"], killed["tokens"]) == (f"skills/{SKILL}/SKILL.md", 9, 21)
    assert FAILING_ANSWER in (root / killed["transcript_file"]).read_text()
    assert (report["trials"], report["mutation_runs"][0]["trials"]) == (
        [],
        len(harness.agent_calls),
    )
    for text in (result.out, (root / "a.html").read_text(), (root / "a.md").read_text()):
        assert "passed 5/5 with it and 0/5 without it" in text
        assert "the suite does not notice" in text
    assert "<b>History" not in (root / "a.html").read_text()
    assert (root / f"skills/{SKILL}/SKILL.md").read_text().endswith(BODY)

    harness.project.run("lint")
    assert get_statuses(harness.project.report("report", "--stored")) == EXPECTED


def test_mutate_reuses_behavioral_trials_and_leaves_their_iteration_alone(harness):
    harness.run("--mode", "loaded", "--repeat", "7", "--no-early-stop")
    stored_files = harness.read_stored_files()
    lines = run_mutate(harness, "--format", "jsonl").out.splitlines()
    events = [json.loads(line) for line in lines]
    assert [each["status"] for each in events if each["event"] == "mutations"] == [
        *EXPECTED.values()
    ]
    assert [each["reused"] for each in events if each["event"] == "mutation_runs"] == [7 + 2]
    assert not any(
        BODY in request.text or not is_offered(request) for request in harness.agent_calls
    )
    assert harness.read_stored_files() == stored_files
    report = harness.report("--mode", "loaded")
    assert [point["iteration"] for point in report["iterations"][0]["trend"]] == [1, 1, 2, 2]


def test_capped_run_is_inconclusive_and_resume_pays_only_for_the_rest(harness):
    result = run_mutate(harness, "--max-trials", "7", "--json")
    assert (result.code, {*get_statuses(result.json).values()}) == (3, {"inconclusive"})
    report = run_mutate(harness, "--resume", "--json").json
    (run,) = report["mutation_runs"]
    assert (get_statuses(report), len(harness.agent_calls)) == (EXPECTED, run["trials"] - 7)
    assert run["folder"].endswith("iteration-1")
    assert (run_mutate(harness, "--resume").code, harness.agent_calls) == (0, [])


@pytest.mark.integration
def test_two_of_twelve_sections_are_killed_in_half_the_trials(harness):
    rules = [f"Follow house rule number {number} in every table." for number in range(12)]
    harness.project.skill(SKILL, body="".join(f"## {i}\n{rule}\n" for i, rule in enumerate(rules)))
    harness.write_cases(*map(build_case, range(4)))
    harness.agent = lambda r: (
        ANSWER if rules[3] in r.text and rules[8] in r.text else FAILING_ANSWER
    )
    statuses = get_statuses(run_mutate(harness, "--repeat", "3", "--json").json)
    assert statuses == {str(i): "killed" if i in (3, 8) else "survived" for i in range(12)}
    assert len(harness.agent_calls) <= 12 * 4 * 3 / 2


def test_passing_baseline_is_reported(harness):
    harness.agent = lambda request: ANSWER
    result = run_mutate(harness)
    assert (result.code, "killed" in result.out) == (0, False)
    assert "the suite cannot show that the skill is needed" in result.out


def test_skill_that_passes_no_case_is_not_measured(harness):
    harness.agent = lambda request: FAILING_ANSWER
    result = run_mutate(harness, "--json")
    assert (result.code, len(harness.agent_calls)) == (3, 2)
    assert {*get_statuses(result.json).values()} == {"inconclusive"}


def test_api_key_in_a_section_is_neither_stored_nor_reported(harness, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    harness.project.skill(SKILL, body=f"# Setup\n\nUse {KEY} here.\n")
    result = run_mutate(harness, "--api-key-env", "MY_KEY", "--json")
    paths = (path for path in harness.results_directory.parent.rglob("*") if path.is_file())
    assert "Use " in result.json["mutations"][0]["text"]
    assert not any(KEY.encode() in path.read_bytes() for path in paths)


def test_script_is_killed_and_unopened_file_is_never_removed(harness):
    directory = harness.project.skill(SKILL)
    harness.project.write(directory / "scripts/make.sh", "echo TABLE > out.md")
    harness.project.write(directory / "references/extra.md", "More.")
    harness.write_cases(build_case(1, {"kind": "file_exists", "path": "out.md"}))
    command = "sh {skill}/scripts/make.sh"
    harness.agent = lambda request: follow_skill(request, SKILL, command, "Done")
    report = harness.report(command="mutate")
    assert [(row["title"], row["status"], row["reason"]) for row in report["mutations"]] == [
        ("Steps", "survived", "1 case passed without it"),
        ("references/extra.md", "survived", "no trial opened it"),
        ("scripts/make.sh", "killed", "case 1 passed 5/5 with it and 0/5 without it"),
    ]


@pytest.mark.parametrize("reply", [Reply(""), Failure(400)], ids=["empty", "rejected"])
def test_mutant_whose_trials_error_is_inconclusive(harness, reply):
    harness.agent = lambda request: ANSWER if SKILL_INSTRUCTION in request.text else reply
    result = run_mutate(harness, "--json", "--no-baseline")
    assert (result.code, get_statuses(result.json)["Format"]) == (3, "inconclusive")


def test_erratic_replies_kill_no_harmless_section(harness):
    rng = random.Random(3)
    replies = [Reply(""), call("no_such_tool", x=1), call("bash"), '{"a": \x00', FAILING_ANSWER]
    harness.agent = lambda r: rng.choice(replies) if rng.random() < 0.2 else follow_instruction(r)
    assert get_statuses(run_mutate(harness, "--json", "--jobs", "1").json) == EXPECTED


@pytest.mark.parametrize(
    ("flag", "code"), [("--dry-run", 0), ("--shard=1/2", 2), ("--triggers", 2)]
)
def test_mutate_spends_nothing_on_dry_run_or_unsupported_flag(harness, flag, code):
    assert (run_mutate(harness, flag).code, harness.model.requests) == (code, [])


@pytest.mark.integration
def test_nox_runs_mutate_only_by_name(harness):
    assert "\n- mutate " in harness.project.nox("--list", "-t", "skills", "skills-paid").out
    assert "3 mutants" in harness.project.nox("-s", "mutate", "--", "--dry-run", *harness.flags).err
    noxfile = "import nox, skill_tiers\n@nox.session\ndef mutate(session): print('mine')\n"
    harness.project.write("noxfile.py", f"{noxfile}skill_tiers.register()")
    assert harness.project.nox("-s", "mutate").out == "mine\n"
