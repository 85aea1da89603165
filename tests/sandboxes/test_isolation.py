"""Each guarantee of an isolating sandbox, verified from inside it."""

import socket
from pathlib import Path

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import FileData, Guarantee, Layout
from tests.project import require
from tests.sandboxing import create_provider, run_shell

SKILLS = Layout(read_only={".claude/skills": {"x/SKILL.md": FileData(b"as written")}})


def test_sandbox_has_only_loopback_network(isolating):
    with (
        socket.create_server(("127.0.0.1", 0)) as host_server,
        isolating.start(Layout()) as sandbox,
    ):
        program = (
            "import socket; print([name for _, name in socket.if_nameindex()]);"
            f"socket.create_connection({host_server.getsockname()})"
        )
        result = sandbox.run(["python3", "-c", program], timeout=60)
    assert result.stdout == "['lo']\n"
    assert "ConnectionRefusedError" in result.stderr


@pytest.mark.promise(number=5)
@pytest.mark.promise(number=6)
def test_host_files_and_variables_are_unreadable(isolating, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-real-key")
    (tmp_path / "answers").write_text("42")
    with create_provider(isolating.name).start(Layout()) as sandbox:
        assert run_shell(sandbox, f"ls -d {tmp_path}/answers {Path(__file__)}").stdout == ""
        variables = run_shell(sandbox, "cat /proc/*/environ /proc/*/cmdline").stdout
    assert "HOME=/home/agent" in variables
    assert "the-real-key" not in variables


def test_commands_run_unprivileged_with_fixed_paths(isolating):
    with isolating.start(Layout()) as sandbox:
        status = dict(
            line.split(":\t", 1)
            for line in run_shell(sandbox, "cat /proc/self/status").stdout.splitlines()
        )
        identity = run_shell(sandbox, "id -un; uname -n; pwd; echo ~agent").stdout.split()
    assert status["Uid"].split() == ["1000"] * 4
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == 0
    assert status["NoNewPrivs"] == "1"
    assert identity == ["agent", "sandbox", "/workspace", "/home/agent"]
    assert sandbox.gateway_url == "http://127.0.0.1:8080"


def test_skills_and_system_are_read_only(isolating):
    changes = [
        "echo >>~/.claude/skills/x/SKILL.md",
        "chmod 777 ~/.claude/skills/x",
        "rm ~/.claude/skills/x/SKILL.md",
        "mkdir ~/.claude/skills/y",
        "mv ~/.claude/skills ~/.claude/moved",
        "mv ~/.claude ~/moved",
        *(f"touch {directory}/skill-tiers-test" for directory in ("", "/etc", "/usr/bin", "/dev")),
    ]
    with isolating.start(SKILLS) as sandbox:
        assert [change for change in changes if run_shell(sandbox, change).exit_code == 0] == []
        assert run_shell(sandbox, "cat ~/.claude/skills/x/SKILL.md").stdout == "as written"
        assert run_shell(sandbox, "touch ~/.claude/settings.json").exit_code == 0


def test_empty_skills_directory_is_read_only(isolating):
    with isolating.start(Layout(read_only={".claude/skills": {}})) as sandbox:
        assert run_shell(sandbox, "ls ~/.claude/skills").exit_code == 0
        assert run_shell(sandbox, "mkdir ~/.claude/skills/x").exit_code


def test_guest_survives_signals_and_unreadable_workspace(isolating):
    with isolating.start(Layout()) as sandbox:
        # The sandbox has its own process ids, as the first line makes sure.
        assert "marshal" in run_shell(sandbox, "cat /proc/1/cmdline").stdout
        run_shell(
            sandbox, "for name in INT TERM STOP KILL; do kill -s $name 1; done; chmod 0 /workspace"
        )
        assert run_shell(sandbox, "echo alive").stdout == "alive\n"
        assert sandbox.snapshot().left_out == {".": "Permission denied"}


def test_disk_limit_truncates_large_file(isolating):
    small = create_provider(isolating.name, disk_mb=2)
    require(Guarantee.DISK_LIMIT in small.guarantees, "bubblewrap 0.7")
    with small.start(SKILLS) as sandbox:
        for directory in (".", "~", "~/.claude", "/tmp", "/dev/shm"):
            result = run_shell(
                sandbox, f"head -c 50000000 /dev/zero >{directory}/big; wc -c <{directory}/big"
            )
            assert int(result.stdout) == 2 << 20


def test_fixtures_over_disk_limit_report_no_space(isolating):
    layout = Layout(workspace={"big": FileData(bytes(2 << 20))})
    with (
        pytest.raises(Unmeasured, match="No space left"),
        create_provider(isolating.name, disk_mb=1).start(layout),
    ):
        pass


@pytest.mark.integration
def test_docker_enforces_and_survives_memory_and_process_limits():
    docker = create_provider("docker", memory_mb=128, processes=40)
    require(docker.guarantees == set(Guarantee), "an engine with control groups")
    with docker.start(Layout()) as sandbox:
        allocation = sandbox.run(["python3", "-c", "x = b'x' * 400_000_000"], timeout=120)
        assert (allocation.exit_code, allocation.timed_out) == (137, False)
        forking = run_shell(sandbox, "for n in $(seq 100); do sleep 100 & done")
        assert "fork" in forking.stderr
        assert run_shell(sandbox, "echo alive", stdin=b"unread").stdout == "alive\n"
        assert sandbox.snapshot().files == {}
