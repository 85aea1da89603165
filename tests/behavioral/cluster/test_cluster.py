"""A real Dask scheduler and two workers on loopback, which cannot see the project's files."""

import pickle
import re
import signal
import threading
import time
from collections import Counter
from contextlib import closing
from importlib.util import find_spec

import pytest

from skill_tiers.checks.judge.scripted import is_judge_request
from skill_tiers.core.gateway import Reply, Tokens
from skill_tiers.gateway.scripted import Hang
from tests.behavioral.cluster.processes import Cluster
from tests.behavioral.harness import is_judge_preflight
from tests.faults.suite import (
    SKILL,
    build_expected_statuses,
    build_model_flags,
    get_statuses,
    list_started_trials,
    respond_as_agent,
    start_behavioral,
    wait_for_result,
    write_suite,
)
from tests.project import require
from tests.sandboxing import can_mount, find_processes, make_unique_sleep, wait_until
from tests.trigger.catalogs import write_cases

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    require(find_spec("distributed"), "Dask")
    require(can_mount(), "user namespaces")
    with closing(Cluster(tmp_path_factory.getbasetemp())) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster.ensure_workers(2)


def get_request_key(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def strip_timings(value):
    if isinstance(value, str):
        return re.sub(r"[+-][\d.]+ s( \(.*?\))?", "", value)
    if isinstance(value, dict):
        return {
            k: strip_timings(v) for k, v in value.items() if "seconds" not in k and k != "started"
        }
    return [strip_timings(each) for each in value] if isinstance(value, list) else value


def test_cluster_report_equals_local_report(cluster, project, scripted):
    write_suite(project, 2, {"kind": "python", "name": "is_tidy"}, "contains_text: out.md:table")
    project.write("skill-tiers.yaml", "plugins: [checks.py]")
    project.write(
        "checks.py",
        """
        import skill_tiers

        @skill_tiers.check
        def is_tidy(work):
            return "done" in work.transcript.answer
        """,
    )
    model = scripted(respond_as_agent)
    arguments = [
        *build_model_flags(model, ["--sandbox", "bubblewrap"]),
        "--repeat",
        "2",
        "--no-early-stop",
    ]
    spread = wait_for_result(start_behavioral(project, *arguments, "--scheduler", cluster.address))
    assert (spread.code, get_statuses(spread.json)) == (0, build_expected_statuses(2)), spread.err
    assert {get_request_key(request) for request in model.requests} == set(cluster.workers)
    assert cluster.list_run_plugins() == []

    (project.root / ".skill-tiers").rename(project.root / ".spread")
    assert strip_timings(project.report("behavioral", *arguments)) == strip_timings(spread.json)


def test_repeated_dask_task_makes_no_further_call(cluster, project, scripted, monkeypatch):
    """As when its worker dies between the end of the trial and telling the scheduler."""
    from skill_tiers.behavioral.cluster.coordinator import ClusterExecutor
    from skill_tiers.behavioral.cluster.worker_plugin import run_dask_task

    submit, reruns = ClusterExecutor._submit_job, []

    def submit_twice(self, request, **placement):
        task = submit(self, request, **placement)
        task.result(timeout=120)
        data = pickle.dumps(request)
        reruns.append(
            self._client.submit(run_dask_task, self._run_name, task.key, data).result(timeout=120)
        )
        return task

    monkeypatch.setattr(ClusterExecutor, "_submit_job", submit_twice)
    write_suite(project, 1)
    model = scripted(respond_as_agent)
    report = project.report("behavioral", *build_model_flags(model), "--scheduler", cluster.address)
    assert get_statuses(report) == build_expected_statuses(1)
    assert len(reruns) >= 4
    assert sorted(list_started_trials(model)) == sorted(build_expected_statuses(1))
    trial_requests = [each for each in model.requests if not is_judge_preflight(each)]
    assert sum(map(is_judge_request, trial_requests)) == 2


def test_trigger_trials_run_on_the_workers(cluster, project, scripted):
    project.skill(SKILL)
    write_cases(project, SKILL, ["Do task 1."])
    model = scripted(respond_as_agent)
    arguments = [*build_model_flags(model), "--triggers", "--scheduler", cluster.address]
    report = project.report("behavioral", *arguments)
    assert [row["loaded"] for row in report["activations"]] == [SKILL]
    assert {get_request_key(request) for request in model.requests} <= set(cluster.workers)


@pytest.mark.promise(number=4)
def test_cap_applies_across_workers(cluster, project, scripted):
    def dear(request):
        time.sleep(0.05)
        return Reply("No.", tokens=Tokens(0, 3000))

    write_suite(project, 10)
    model = scripted(dear)
    arguments = [*build_model_flags(model), "--scheduler", cluster.address, "--max-tokens", 16_500]
    result = project.run("behavioral", *arguments, "--no-probe")
    assert result.code == 3
    assert "16,500 tokens" in result.out + result.err
    assert len(model.requests) == 6


def test_worker_without_key_aborts_before_any_call(cluster, project, scripted, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "the-coordinators-key")
    write_suite(project, 1)
    model = scripted(respond_as_agent)
    arguments = [
        *build_model_flags(model),
        "--scheduler",
        cluster.address,
        "--api-key-env",
        "ONLY_HERE",
    ]
    result = project.run("behavioral", *arguments)
    assert (result.code, model.requests) == (2, [])
    assert "there is no key: set ONLY_HERE" in result.out + result.err


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_workers_stop_when_the_coordinator_does(cluster, project, scripted, how):
    write_suite(project, 4)
    sleep = make_unique_sleep()
    model = scripted(lambda request: respond_as_agent(request, sleep))
    run = start_behavioral(project, *build_model_flags(model), "--scheduler", cluster.address)
    assert wait_until(lambda: find_processes(sleep))
    run.send_signal(how)
    assert wait_for_result(run).code in (-9, 130)
    assert wait_until(lambda: not find_processes(sleep) and not cluster.list_run_plugins())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_worker_death_reruns_only_unfinished_trials(cluster, project, scripted, how):
    write_suite(project, 4)
    answers, victims, lock = Counter(), [], threading.Lock()

    def script(request):
        """The first worker to come to the end of a third trial has finished at least one."""
        reply, key = respond_as_agent(request), get_request_key(request)
        with lock:
            answers[key] += isinstance(reply, str) and not is_judge_request(request)
            if answers[key] == 3 and not victims:
                victims.append(cluster.workers[key])
                victims[0].send_signal(how)
                return Hang()
        return reply

    model = scripted(script)
    result = project.run(
        "behavioral", *build_model_flags(model), "--scheduler", cluster.address, "--json"
    )
    victims[0].wait(120)
    assert (result.code, get_statuses(result.json)) == (0, build_expected_statuses(4)), result.err
    again = {trial for trial, times in Counter(list_started_trials(model)).items() if times > 1}
    assert 1 <= len(again) <= 2  # One for each of its threads.


def test_scheduler_loss_exits_3(shared_cluster, project, scripted):
    cluster, sleep = shared_cluster.ensure_workers(1), make_unique_sleep()
    write_suite(project, 2)
    model = scripted(lambda request: respond_as_agent(request, sleep))
    arguments = [
        *build_model_flags(model),
        "--scheduler",
        cluster.address,
        "--no-baseline",
        "--json",
    ]
    threading.Thread(
        target=lambda: wait_until(lambda: find_processes(sleep)) and cluster.crash()
    ).start()
    result = project.run("behavioral", *arguments)
    assert wait_until(lambda: not find_processes(sleep))
    cluster.close()
    assert result.code == 3
    assert "failed" not in get_statuses(result.json).values()
    assert "Dask" in result.out + result.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--scheduler", "ftp://127.0.0.1:1"], "no address of a Dask scheduler"),
        (["--scheduler", "tcp://127.0.0.1:1", "--record", "x", "--dry-run"], "with --record"),
    ],
)
def test_invalid_scheduler_options_are_reported(project, scripted, arguments, said):
    require(find_spec("distributed"), "Dask")
    write_suite(project, 1)
    result = project.run("behavioral", *build_model_flags(scripted(respond_as_agent)), *arguments)
    assert result.code == 2
    assert said in result.out + result.err
