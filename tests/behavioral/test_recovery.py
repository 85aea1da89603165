"""What is left after a fault, and what resuming pays for. tests/faults breaks the real world."""

import os
import threading

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.files import TEMPORARY_SUFFIX
from skill_tiers.gateway.scripted import Hang, call, in_turn
from skill_tiers.sandboxes.local import LocalProvider
from skill_tiers.store.locks import lock_iterations
from tests.behavioral.harness import JUDGED_CHECK, PASSING_ANSWER, build_case


def hang_after_calls(number, script):
    """A script that stops answering at that call, and an event that says when it has."""
    reached, calls = threading.Event(), []

    def hanging(request):
        calls.append(request)
        return script(request) if len(calls) < number else reached.set() or Hang()

    return hanging, reached


@pytest.mark.promise(number=7)
@pytest.mark.integration
def test_ungraded_trial_survives_sigkill(harness):
    harness.write_cases(*(build_case(number, JUDGED_CHECK) for number in range(3)))
    judge = harness.judge
    harness.judge, reached = hang_after_calls(3, judge)
    with harness.spawn_run("--jobs", "1") as process:
        assert reached.wait(120)
        assert (
            "another run is writing"
            in harness.project.run("behavioral", *harness.flags, "--resume").err
        )
        process.kill()
    assert len(list(harness.results_directory.rglob("grading.json"))) == 2

    harness.judge = judge
    report = harness.report("--resume")

    assert (report["outcome"], len(report["trials"])) == ("passed", 6)
    assert (len(harness.agent_calls), len(harness.judge_calls)) == (3, 4)


def test_consecutive_sandbox_errors_abort_run(harness, monkeypatch):
    def gone(*_):
        raise Unmeasured("the engine is gone")

    monkeypatch.setattr(LocalProvider, "start", gone)
    harness.write_cases(*map(build_case, range(10)))
    harness.agent = in_turn(call("bash", command="true"), PASSING_ANSWER)
    report = harness.report("--jobs", 1)
    assert [trial["stage"] for trial in report["trials"]] == ["sandbox"] * 5
    assert "the engine is gone" in report["findings"][0]["message"]


def test_clean_removes_only_temporary_files(harness, monkeypatch):
    monkeypatch.setattr(
        "skill_tiers.sandboxes.remove_abandoned_sandboxes", list
    )  # Other tests' sandboxes are not ours.
    harness.run()
    kept = harness.read_stored_files()
    (harness.results_directory / f"iteration-1/eval-1/0123{TEMPORARY_SUFFIX}").write_text("half")
    assert "removed 1 temporary file" in harness.project.run("clean").out
    assert harness.read_stored_files() == kept


def test_resume_redoes_only_corrupt_records(harness):
    harness.write_cases(build_case(1, JUDGED_CHECK))
    harness.run()
    (harness.results_directory / "iteration-1/eval-1/with_skill/run-1/trial.json").write_bytes(b"")
    (
        harness.results_directory / "iteration-1/eval-1/without_skill/run-1/verdicts.json"
    ).write_bytes(b"")
    assert (harness.run("--resume").code, len(harness.agent_calls), len(harness.judge_calls)) == (
        0,
        1,
        2,
    )


def test_lock_iterations_uses_one_open_file(tmp_path):
    folders = [tmp_path / str(number) for number in range(20)]
    with lock_iterations(tmp_path) as claim:
        before = len(os.listdir("/dev/fd"))
        for directory in folders:
            directory.mkdir()
            claim(directory)
        assert len(os.listdir("/dev/fd")) < before + len(folders) / 2
        with lock_iterations(tmp_path) as rival, pytest.raises(Unmeasured, match="another run"):
            rival(folders[-1])
    (folders[0] / ".writer-killed").touch()
    with lock_iterations(tmp_path) as claim:
        claim(folders[0])
    assert not list(tmp_path.rglob(".writer-*"))
