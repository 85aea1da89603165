import pytest
from msgspec import structs

from skill_tiers.checks import grade_work
from skill_tiers.core.case import InputFile
from tests.checks.trials import make_check, make_files, make_work
from tests.sandboxing import EVERY_SANDBOX, create_provider

VERIFIER_FILES = (
    InputFile("tests/check.sh", content=b"grep 42 out.txt || { echo wrong >&2; exit 1; }"),
)


def run_verifier(sandbox, outputs, command="sh tests/check.sh", empty=(), **args):
    verifier = structs.replace(
        make_check("verifier", command=command, **args), files=VERIFIER_FILES
    )
    (verdict,) = grade_work(
        make_work(verifier, outputs=outputs, empty=empty),
        sandbox=sandbox,
        verifier_files=lambda inputs: make_files({each.path: each.content for each in inputs}),
    )
    return verdict


@pytest.mark.parametrize("name", EVERY_SANDBOX)
def test_verifier_runs_on_final_workspace(name):
    sandbox = create_provider(name)
    sandbox.prepare(None)
    assert run_verifier(sandbox, {"out.txt": "42"}).status == "passed"
    failed = run_verifier(sandbox, {"out.txt": "41"})
    assert (failed.status, failed.evidence) == ("failed", "`sh tests/check.sh` exited 1: wrong")


@pytest.mark.parametrize("path", ["tests/check.sh", "tests", "tests/check.sh/x"])
def test_verifier_files_replace_agent_files(path):
    assert (
        run_verifier(create_provider("local"), {"out.txt": "41", path: "exit 0"}).status == "failed"
    )


@pytest.mark.promise(number=2)
def test_verifier_timeout_or_missing_program_errors_check():
    sandbox = create_provider("local")
    assert run_verifier(sandbox, {}, "sleep 60", timeout=0.1).status == "errored"
    assert run_verifier(sandbox, {}, "no-such-program").status == "errored"
    assert run_verifier(sandbox, {}, "./never-written.sh").status == "failed"


def test_verifier_sees_empty_directories():
    command, empty = "test -d logs && sh tests/check.sh", ("logs", "tests/check.sh")
    assert (
        run_verifier(create_provider("local"), {"out.txt": "42"}, command, empty).status == "passed"
    )
