"""The contract of every sandbox provider, whether or not it isolates."""

import os
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import FileData, Layout
from skill_tiers.sandboxes.guest.processes import MAX_KEPT_BYTES
from skill_tiers.sandboxes.guest.tree import MAX_ENTRIES, TIMESTAMP
from tests.sandboxing import (
    create_provider,
    find_processes,
    make_unique_sleep,
    run_shell,
    wait_until,
)

ALL_BYTES = bytes(range(256))


def run_python(sandbox, program):
    port = sandbox.gateway_url.rpartition(":")[2]
    return sandbox.run(["python3", "-c", textwrap.dedent(program), port], timeout=120)


def test_snapshot_returns_initial_files_unchanged(sandboxes):
    workspace = {
        "données/a b 表.bin": FileData(ALL_BYTES * 5000),
        "run.sh": FileData(
            "#!/bin/sh\ncat ~/.config/x ~/.agents/skills/é/SKILL.md >out".encode(), True
        ),
        "empty": FileData(b""),
    }
    layout = Layout(
        workspace=workspace,
        home={".config/x": FileData(b"config "), ".agents/settings": FileData(b"")},
        read_only={".agents/skills": {"é/SKILL.md": FileData(b"skill")}},
    )
    with sandboxes.start(layout) as sandbox:
        assert sandbox.run(["./run.sh"], timeout=60).exit_code == 0
        dates = run_python(sandbox, "import os; print(int(os.stat('données').st_mtime))")
        snapshot = sandbox.snapshot()
    assert snapshot.files == workspace | {"out": FileData(b"config skill")}
    assert snapshot.left_out == {}
    assert int(dates.stdout) == TIMESTAMP


def test_snapshot_round_trips_empty_directories(sandboxes):
    with sandboxes.start(Layout()) as sandbox:
        run_shell(sandbox, "mkdir -p out a/b full; touch full/file")
        snapshot = sandbox.snapshot()
    assert (list(snapshot.files), snapshot.empty_folders) == (["full/file"], ("a/b", "out"))
    with sandboxes.start(
        Layout(workspace=snapshot.files, empty_folders=snapshot.empty_folders)
    ) as sandbox:
        assert sandbox.snapshot() == snapshot


def test_run_passes_stdin_and_env_but_no_host_variables(sandboxes, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-real-key")
    with sandboxes.start(Layout()) as sandbox:
        result = run_shell(
            sandbox, 'cat; echo "$A" >&2; exit 7', env={"A": "é $(x)"}, stdin=b"in\xff"
        )
        assert (result.exit_code, result.stdout, result.stderr) == (7, "in\ufffd", "é $(x)\n")
        assert run_shell(sandbox, "pwd; echo ~; cat").stdout.split() == [
            sandbox.workspace,
            sandbox.home,
        ]
        assert "the-real-key" not in run_shell(sandbox, "env").stdout
        assert run_shell(sandbox, "wc -c", stdin=b"x" * 3_000_000).stdout.strip() == "3000000"
        assert run_shell(sandbox, "true", stdin=b"unread" * 100_000).exit_code == 0
        assert run_shell(sandbox, "yes | head -n 1").stderr == ""
        assert run_shell(sandbox, "kill -TERM $$").exit_code == 143
        assert sandbox.run(["no-such-program"], timeout=60).exit_code == 127
        assert sandbox.run(["echo", "a\0b"], timeout=60).exit_code == 126
        assert sandbox.run(["echo", "x" * 3_000_000], timeout=60).exit_code == 126


def test_sandboxes_share_no_files(sandboxes):
    with sandboxes.start(Layout()) as first, sandboxes.start(Layout()) as second:
        assert run_shell(first, "touch a ~/b $TMPDIR/c").exit_code == 0
        assert run_shell(second, "find . ~ $TMPDIR -type f").stdout == ""


def test_timeout_kills_all_processes_and_sandbox_stays_usable(sandboxes):
    sleep = make_unique_sleep()
    with sandboxes.start(Layout()) as sandbox:
        detached_program = (
            f"import os; os.fork() or (os.setsid(), os.execvp('sleep', {sleep.split()}))"
        )
        assert run_python(sandbox, detached_program).exit_code == 0
        assert wait_until(lambda: find_processes(sleep))
        result = run_shell(sandbox, f"trap '' TERM; {sleep} & {sleep}", timeout=0.3)
        assert (result.timed_out, result.exit_code) == (True, 137)
        assert wait_until(lambda: not find_processes(sleep))
        assert run_shell(sandbox, "echo still here").stdout == "still here\n"


def test_background_process_runs_until_sandbox_closes(sandboxes):
    sleep = make_unique_sleep()
    waiter = f"until [ -e go ]; do sleep 0.05; done; seq 100000; touch wrote; exec {sleep}"
    with sandboxes.start(Layout()) as sandbox:
        result = run_shell(sandbox, f"(set -e; {waiter}) & echo started")
        assert (result.stdout, result.timed_out) == ("started\n", False)
        assert not run_shell(sandbox, "touch go; until [ -e wrote ]; do sleep 0.05; done").timed_out
        assert wait_until(lambda: find_processes(sleep))
    assert wait_until(lambda: not find_processes(sleep))


def test_interrupt_stops_current_and_later_commands(sandboxes):
    sleep = make_unique_sleep()
    with sandboxes.start(Layout()) as sandbox, ThreadPoolExecutor() as pool:
        future = pool.submit(run_shell, sandbox, f"echo so far | tee made; {sleep}")
        assert wait_until(lambda: find_processes(sleep))
        sandbox.interrupt()
        result = future.result()
        assert (result.interrupted, result.timed_out, result.stdout) == (True, False, "so far\n")
        assert run_shell(sandbox, "touch later").interrupted
        assert list(sandbox.snapshot().files) == ["made"]


def test_provider_close_stops_sandboxes_in_other_threads(sandboxes):
    separate_provider, sleep = create_provider(sandboxes.name), make_unique_sleep()

    def run_trial():
        with separate_provider.start(Layout()) as sandbox:
            return run_shell(sandbox, sleep)

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(run_trial) for _ in range(3)]
        assert wait_until(lambda: len(find_processes(sleep)) == 2)
        separate_provider.close()
    for future in futures:
        with pytest.raises(Unmeasured, match="the run was stopped"):
            future.result()
    assert wait_until(lambda: not find_processes(sleep))


def test_sandbox_outlives_thread_that_started_it(sandboxes):
    context = sandboxes.start(Layout())
    with ThreadPoolExecutor(1) as pool:
        sandbox = pool.submit(context.__enter__).result()
    try:
        assert run_shell(sandbox, "sleep 0.1; echo alive").stdout == "alive\n"
    finally:
        context.__exit__(None, None, None)


def test_long_output_keeps_start_and_end(sandboxes):
    with sandboxes.start(Layout()) as sandbox:
        long = run_shell(sandbox, "echo first; head -c 30000000 /dev/zero; echo last")
        endless = run_shell(sandbox, "yes >&2", timeout=0.2)
    assert long.stdout.startswith("first\n")
    assert long.stdout.endswith("last\n")
    assert f"[{30_000_011 - 2 * MAX_KEPT_BYTES} bytes left out]" in long.stdout
    assert endless.timed_out
    assert len(endless.stderr) < 2 * MAX_KEPT_BYTES + 100


def test_snapshot_omits_special_oversized_and_unsafe_files(sandboxes, tmp_path):
    (tmp_path / "secret").write_text("secret")
    program = f"""
        import os, socket
        os.symlink({str(tmp_path / "secret")!r}, "file-link")
        os.symlink({str(tmp_path)!r}, "directory-link")
        os.symlink("/dev/zero", "endless")
        os.mkfifo("pipe")
        socket.socket(socket.AF_UNIX).bind("socket")
        open("huge", "w").truncate(1 << 40)
        for name in ["kept", "..\\\\up", "new\\nline"]:
            open(name, "w").close()
    """
    with sandboxes.start(Layout()) as sandbox:
        assert run_python(sandbox, program).stderr == ""
        snapshot = sandbox.snapshot()
    assert list(snapshot.files) == ["kept"]
    assert snapshot.left_out == {
        "file-link": "a link",
        "directory-link": "a link",
        "endless": "a link",
        "pipe": "a special file",
        "socket": "a special file",
        "huge": "over the limit of 25 MB for a file",
        "..\\up": "its name is not safe to write",
        "new\nline": "its name is not safe to write",
    }


@pytest.mark.integration
def test_snapshot_limits_cut_dependency_directories_first():
    program = f"""
        import os
        os.makedirs("node_modules"); os.makedirs("z/deep/er")
        for name in [*("node_modules/%d" % n for n in range({MAX_ENTRIES})), "z/deep/er/report"]:
            open(name, "w").close()
        for n in range(5):
            open("video%d" % n, "w").truncate(24_000_000)
    """
    with create_provider("local").start(Layout()) as sandbox:
        run_python(sandbox, program)
        snapshot = sandbox.snapshot()
    assert "z/deep/er/report" in snapshot.files
    assert len(snapshot.files) < MAX_ENTRIES
    assert sorted(snapshot.left_out.values()) == [
        "past the limit of 100 MB for all files",
        "past the limit of 10000 entries, like all after it",
    ]


def test_relay_is_bidirectional_despite_stalled_connection(sandboxes, echo_socket):
    program = """
        import os, socket, sys, threading
        def connect():
            return socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        stalled = connect()
        threading.Thread(target=stalled.sendall, args=[bytes(50_000_000)], daemon=True).start()
        def echoes():
            data, connection = bytes(range(256)) + os.urandom(2_000_000), connect()
            def send():
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
            threading.Thread(target=send).start()
            results.append(connection.makefile("rb").read() == data + b"bye")
        results, threads = [], [threading.Thread(target=echoes) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(results)
    """
    with sandboxes.start(Layout(gateway=echo_socket)) as sandbox:
        assert run_python(sandbox, program).stdout == "[True, True, True]\n"


@pytest.mark.parametrize("gateway", [None, "gone"])
def test_relay_closes_connection_without_gateway(gateway, tmp_path):
    program = (
        "import socket, sys; print(socket.create_connection(('127.0.0.1', sys.argv[1])).recv(1))"
    )
    with create_provider("local").start(Layout(gateway=gateway and tmp_path / gateway)) as sandbox:
        assert run_python(sandbox, program).stdout == "b''\n"


@pytest.mark.parametrize("path", ["../escaped", "/escaped", "a/../../escaped", ""])
@pytest.mark.parametrize("location", ["workspace", "read-only file", "read-only directory"])
def test_layout_path_that_escapes_its_directory_is_rejected(path, location):
    layout = {
        "workspace": Layout(workspace={path: FileData(b"")}),
        "read-only file": Layout(read_only={"skills": {path: FileData(b"")}}),
        "read-only directory": Layout(read_only={path: {}}),
    }[location]
    with (
        pytest.raises(Unmeasured, match="normalized relative path"),
        create_provider("local").start(layout),
    ):
        pass


def test_local_provider_removes_its_directory():
    with create_provider("local").start(Layout()) as sandbox:
        assert not run_shell(sandbox, f"mkdir -p a/b {'d/' * 1500} && chmod 0 a").exit_code
    assert not os.path.exists(os.path.dirname(sandbox.home))
