import subprocess
import sys
from pathlib import Path

import pytest

from skill_tiers.core.sandbox import Layout
from skill_tiers.sandboxes.bubblewrap import system
from skill_tiers.sandboxes.node import find_node
from tests.project import require
from tests.sandboxing import create_provider, run_shell

pytestmark = pytest.mark.integration


@pytest.mark.promise(number=6)
def test_project_and_home_under_system_directory_stay_hidden(tmp_path, monkeypatch):
    for name in ("program", "project/evals.json", "home/.netrc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    monkeypatch.setattr(system, "_SYSTEM_DIRECTORIES", [*system._SYSTEM_DIRECTORIES, tmp_path])
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with create_provider("bubblewrap", root=tmp_path / "project").start(Layout()) as sandbox:
        assert run_shell(sandbox, f"find {tmp_path} -type f").stdout == f"{tmp_path}/program\n"
        assert (
            run_shell(sandbox, "ls -d /usr/src /usr/local/src /etc/shadow /var /run").stdout == ""
        )


def test_python_is_host_interpreter_without_virtual_environment():
    with create_provider("bubblewrap").start(Layout()) as sandbox:
        result = run_shell(sandbox, "python -c 'import ssl, sys; print(sys.version)'")
        prefix = run_shell(sandbox, "python3 -c 'import sys; print(sys.prefix)'")
        pip, module = (
            run_shell(sandbox, "pip --version"),
            run_shell(sandbox, "python -m pip --version"),
        )
    assert pip == module
    assert (result.stdout.strip(), prefix.stdout.strip()) == (sys.version, sys.base_prefix)


def test_node_on_path_is_mounted_at_fixed_path():
    require(node := find_node(), "Node.js")
    with create_provider("bubblewrap").start(Layout()) as sandbox:
        result = run_shell(
            sandbox, "node --print 'process.execPath + \" \" + process.versions.node'"
        )
    assert result.stdout.split() == ["/opt/node/bin/node", node.version]


UNPRIVILEGED_PROGRAM = """
import os, subprocess, sys
from pathlib import Path
from skill_tiers.core.sandbox import FileData, Layout
from skill_tiers.sandboxes.session import _load_guest_source
from tests.sandboxing import create_provider, run_shell
_load_guest_source(), create_provider("bubblewrap")  # Load while the checkout is still readable.
if os.getuid() == 0:
    os.unshare(os.CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    if Path(sys.base_prefix).is_relative_to(Path.home()):  # An ordinary user can read their Python.
        uncover = 'cd "$1" && mount -t tmpfs home ~ && mkdir -p "$1" && mount -c --bind . "$1"'
        subprocess.run(["sh", "-c", uncover, "sh", sys.base_prefix], check=True)
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
layout = Layout(read_only={"skills": {"a": FileData(b"skill")}})
with create_provider("bubblewrap").start(layout) as sandbox:
    run_shell(sandbox, "cp ~/skills/a out; echo changed >~/skills/a; cat ~/skills/a >>out")
    print(sandbox.snapshot().files["out"].content.decode())
"""


def test_provider_works_for_unprivileged_user():
    create_provider("bubblewrap")
    command = [sys.executable, "-c", UNPRIVILEGED_PROGRAM]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.stdout == "skillskill\n", result.stderr
