"""Fault injection into a paid run of the console script."""

import math
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter

import psutil
import pytest

from skill_tiers.checks.judge.scripted import is_judge_request
from skill_tiers.core.files import TEMPORARY_SUFFIX
from skill_tiers.gateway.scripted import BrokenStream, Hang
from tests.behavioral.harness import is_judge_preflight
from tests.faults.suite import (
    SCRIPT,
    SKILL,
    build_expected_statuses,
    build_model_flags,
    get_statuses,
    get_trial_key,
    list_started_trials,
    respond_as_agent,
    start_behavioral,
    wait_for_result,
    write_suite,
)
from tests.project import require
from tests.sandboxing import (
    WITH_OWN_MOUNTS,
    can_mount,
    find_processes,
    get_process_owner_id,
    get_sandbox_flags,
    list_containers,
    make_unique_sleep,
    wait_until,
)

pytestmark = pytest.mark.integration

KILL_COUNT = int(os.environ.get("SKILL_TIERS_TEST_KILLS", "2"))
KILLED_SANDBOX = os.environ.get("SKILL_TIERS_TEST_KILLED_SANDBOX", "bubblewrap")


def read_stored_records(project, record):
    """Return the content of the file `record` for each trial that has one."""
    paths = project.root.glob(f".skill-tiers/{SKILL}/iteration-1/eval-*/*/run-1/{record}")
    return {
        (path.parts[-4].removeprefix("eval-"), path.parts[-3]): path.read_bytes() for path in paths
    }


@pytest.mark.promise(number=7)
def test_run_killed_at_random_loses_no_trial_and_repeats_none(project, scripted, tmp_path_factory):
    """A case takes six calls, and a killed run is allowed twelve at most, so work is left."""
    cases, rng, sleep = 2 * KILL_COUNT + 1, random.Random(7), make_unique_sleep()
    write_suite(project, cases)
    env = {"TMPDIR": str(temporary := tmp_path_factory.mktemp("t"))}
    arguments = [*get_sandbox_flags(KILLED_SANDBOX), "--jobs", 2]
    killed = []

    def run_until(calls):
        """Run until the model has received `calls` requests, then verify the store."""

        def script(request):
            return (
                respond_as_agent(request, f"({sleep} &)")
                if len(model.requests) <= calls + 2
                else Hang()
            )

        model = scripted(script)
        finished, graded = (
            read_stored_records(project, "trial.json"),
            read_stored_records(project, "verdicts.json"),
        )
        run = start_behavioral(
            project, *build_model_flags(model, arguments), *["--resume"] * bool(killed), env=env
        )
        if calls < math.inf:
            while len(model.requests) < calls and run.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.1 if calls else 2))  # With none, while it starts.
            run.kill()
            killed.append(run)
        result = wait_for_result(run)
        assert result.code == (-9 if run in killed else 0), result.err
        assert finished.keys().isdisjoint(list_started_trials(model))
        graded_requests = [each for each in model.requests if not is_judge_preflight(each)]
        assert sum(map(is_judge_request, graded_requests)) <= 2 * cases - len(graded)
        assert finished.items() <= read_stored_records(project, "trial.json").items()
        assert graded.items() <= read_stored_records(project, "verdicts.json").items()
        return result

    run_until(8)
    assert read_stored_records(project, "trial.json")
    for _ in range(KILL_COUNT - 1):
        run_until(rng.randint(0, 10))
    assert get_statuses(run_until(math.inf).json) == build_expected_statuses(cases)

    assert wait_until(lambda: not find_processes(sleep))
    subprocess.run([SCRIPT, "clean"], env=os.environ | env, check=True)
    assert list(temporary.iterdir()) == []
    assert list(project.root.rglob(f"*{TEMPORARY_SUFFIX}")) == []
    if KILLED_SANDBOX == "docker":
        assert wait_until(
            lambda: not any(list_containers(get_process_owner_id(run)) for run in killed)
        )


@pytest.mark.parametrize(
    ("signal_name", "sandbox"), [("SIGINT", "bubblewrap"), ("SIGTERM", "docker")]
)
def test_interrupted_run_cleans_up_before_exit(
    project, scripted, tmp_path_factory, signal_name, sandbox
):
    write_suite(project, 2)
    sleep, temporary = make_unique_sleep(), tmp_path_factory.mktemp("t")
    model = scripted(lambda request: respond_as_agent(request, sleep))
    arguments = [*build_model_flags(model, get_sandbox_flags(sandbox)), "--no-baseline"]
    run = start_behavioral(project, *arguments, env={"TMPDIR": str(temporary)})
    assert wait_until(lambda: len(find_processes(sleep)) == 2)
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(getattr(signal, signal_name))
    assert wait_for_result(run).code == 130
    assert not any(child.is_running() for child in children)
    assert (find_processes(sleep), list(temporary.iterdir())) == ([], [])
    assert sandbox != "docker" or list_containers(get_process_owner_id(run)) == []
    assert read_stored_records(project, "verdicts.json") == {}


def test_concurrent_runs_use_separate_iterations(project, scripted):
    write_suite(project, 2)
    release = threading.Event()
    model = scripted(lambda request: release.wait(120) and respond_as_agent(request))
    flags = [*build_model_flags(model), "--no-probe"]
    runs = [start_behavioral(project, *flags, "--jobs", 1) for _ in range(2)]
    try:
        assert wait_until(lambda: len(model.requests) == 2)
        third_run = project.run("behavioral", *flags, "--resume")
        assert (third_run.code, len(model.requests)) in ((2, 2), (3, 2))
    finally:
        release.set()
    reports = [wait_for_result(run).json for run in runs]
    assert [get_statuses(report) for report in reports] == [build_expected_statuses(2)] * 2
    assert {report["iterations"][0]["number"] for report in reports} == {1, 2}


def test_full_disk_stops_run_and_stored_trials_resume(project, scripted):
    require(can_mount(), "user namespaces")
    write_suite(project, 12)
    model = scripted(respond_as_agent)
    small_disk_script = (
        "mkdir small; mount -t tmpfs -o size=200k small small;"
        '"$@" --output small; code=$?; cp -r small .skill-tiers; exit $code'
    )
    prefix = [*WITH_OWN_MOUNTS, small_disk_script, "sh"]
    full = wait_for_result(
        start_behavioral(project, *build_model_flags(model), "--jobs", 1, prefix=prefix)
    )
    assert full.code == 3
    assert "no space left" in (full.out + full.err).lower()
    finished = read_stored_records(project, "trial.json")
    assert 0 < len(finished) >= len(list_started_trials(model)) - 1

    model.requests.clear()
    assert get_statuses(
        project.report("behavioral", *build_model_flags(model), "--resume")
    ) == build_expected_statuses(12)
    assert finished.keys().isdisjoint(list_started_trials(model))


def test_engine_disconnect_errors_trials_and_fails_none(project, scripted, docker_proxy):
    write_suite(project, 10)

    def script(request):
        if not is_judge_request(request) and get_trial_key(request)[0] == "2":
            docker_proxy.disconnect()
        return respond_as_agent(request)

    model = scripted(script)
    arguments = [
        *build_model_flags(model, get_sandbox_flags("docker")),
        "--no-baseline",
        "--jobs",
        1,
        "--json",
    ]
    result = project.run("behavioral", *arguments)
    assert result.code == 3
    counts = Counter(get_statuses(result.json).values())
    assert (counts["passed"], counts["failed"]) == (1, 0)
    assert "Docker" in result.out
    assert len(list_started_trials(model)) < 10


def test_broken_reply_errors_one_trial_that_resumes(project, scripted):
    write_suite(project, 2)
    broken = ("2", "with_skill")

    def script(request):
        is_target = not is_judge_request(request) and get_trial_key(request) == broken
        return BrokenStream() if is_target and request.turn else respond_as_agent(request)

    model = scripted(script)
    arguments = ["behavioral", *build_model_flags(model), "--json"]
    result = project.run(*arguments)
    assert (result.code, get_statuses(result.json)) == (
        3,
        build_expected_statuses(2) | {broken: "errored"},
    )

    model.script, model.requests = respond_as_agent, []
    assert get_statuses(project.run(*arguments, "--resume").json) == build_expected_statuses(2)
    assert list_started_trials(model) == [broken]


def test_hung_model_errors_trial_that_resumes(project, scripted):
    """Runs one trial only, since on a busy machine the short timeout could end others too."""
    write_suite(project, 1)
    model = scripted(lambda request: Hang())
    arguments = ["behavioral", *build_model_flags(model), "--no-baseline", "--json"]
    result = project.run(*arguments, "--timeout", 3, "--no-probe")
    assert (result.code, get_statuses(result.json)) == (3, {("1", "with_skill"): "errored"})

    model.script = respond_as_agent
    assert get_statuses(project.run(*arguments, "--resume").json) == {("1", "with_skill"): "passed"}
