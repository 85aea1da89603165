"""Log checks on the transcript of a real run of the built-in agent."""

import pytest
from msgspec.structs import replace

from skill_tiers.checks import Work, grade_work
from skill_tiers.checks.judge.inputs import build_judge_input
from skill_tiers.checks.judge.quotes import QuoteVerifier
from skill_tiers.core.sandbox import FileData
from skill_tiers.gateway.scripted import call, in_turn
from tests.agents.running import make_skill, make_task, run_scripted_agent
from tests.checks.trials import make_case, make_check

DIRECTORY = "~/.agents/skills/greet"
FILES = {
    "references/git.md": FileData(b"Never pass --force.\nGreeted\n"),
    "scripts/greet.sh": FileData(b"# Never pass --force.\necho Greeted; echo 3 people\n"),
}


def run_with_skill(*calls):
    installed = make_skill(body="Never pass --force.\n", files=FILES)
    return run_scripted_agent("builtin", make_task(skills=(installed,)), in_turn(*calls, "Done."))[
        0
    ].transcript


def search_log(transcript, value):
    (verdict,) = grade_work(
        Work(case=make_case(make_check("contains", value=value, log=True)), transcript=transcript)
    )
    return verdict.status == "passed"


@pytest.mark.parametrize(
    "action",
    [
        call("load_skill", name="greet"),
        call("read_file", path=f"{DIRECTORY}/references/git.md"),
        call("bash", command=f"cat {DIRECTORY}/SKILL.md"),
        call("bash", command=f"cat -n {DIRECTORY}/scripts/greet.sh; echo end"),
        call("bash", command=f"cd {DIRECTORY} && grep -rn Never ."),
        call("bash", command="find ~ -name SKILL.md | xargs cat"),
    ],
)
def test_log_excludes_skill_text(action):
    transcript = run_with_skill(action)
    assert "--force" in transcript.tool_calls[0].result
    assert not search_log(transcript, "--force")
    assert not search_log(replace(transcript, skill_text_lines=None), "--force")


def test_log_includes_script_output_and_agent_commands():
    transcript = run_with_skill(
        call("bash", command=f"sh {DIRECTORY}/scripts/greet.sh"),
        call("bash", command=f"cat {DIRECTORY}/SKILL.md && expr 6 \\* 7 && : --force"),
    )
    assert all(search_log(transcript, value) for value in ("Greeted", "42", "--force"))


def test_judge_cannot_quote_skill_text():
    command = f"cd {DIRECTORY}; cat scripts/greet.sh; sh scripts/greet.sh"
    work = Work(case=make_case(), transcript=run_with_skill(call("bash", command=command)))
    verifier = QuoteVerifier(build_judge_input(work, []))
    assert not verifier.contains_quote("Never pass --force.")
    assert verifier.contains_quote("3 people")
