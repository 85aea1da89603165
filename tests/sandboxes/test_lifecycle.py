"""A run that is killed leaves nothing running, and `clean` removes the rest."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from skill_tiers.core.sandbox import Layout
from skill_tiers.sandboxes import remove_abandoned_sandboxes
from skill_tiers.sandboxes.docker.containers import OWNER_LABEL
from skill_tiers.sandboxes.docker.engine import connect_to_engine
from skill_tiers.sandboxes.docker.image import ensure_image
from skill_tiers.settings.sandbox import SandboxSettings
from tests.sandboxing import (
    BASE_IMAGE,
    create_provider,
    find_processes,
    get_process_owner_id,
    list_containers,
    make_unique_sleep,
    run_shell,
    wait_until,
)

SANDBOX_PROGRAM = """
import sys
from skill_tiers.core.sandbox import FileData, Layout
from tests.sandboxing import create_provider, run_shell
layout = Layout(read_only={"skills": {"a": FileData(b"")}})
with create_provider(sys.argv[1]).start(layout) as sandbox:
    run_shell(sandbox, sys.argv[2], timeout=3600)
"""


@pytest.fixture(autouse=True)
def isolate_temp_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_sigkill_stops_sandbox_and_clean_removes_leftovers(sandboxes, tmp_path):
    sleep = make_unique_sleep()
    command = [sys.executable, "-c", SANDBOX_PROGRAM, sandboxes.name, f"{sleep} & {sleep}"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as run:
        try:
            assert wait_until(lambda: len(find_processes(sleep)) == 2)
            if sandboxes.name == "docker":
                (container,) = list_containers(get_process_owner_id(run))
        finally:
            run.kill()
    assert wait_until(lambda: not find_processes(sleep))

    if sandboxes.name == "docker":
        assert wait_until(lambda: not list_containers(get_process_owner_id(run)))
        (volume,) = (mount["Name"] for mount in container["Mounts"] if mount["Type"] == "volume")
        assert wait_until(
            lambda: not connect_to_engine().volumes(filters={"name": volume})["Volumes"]
        )
    else:
        (directory,) = tmp_path.iterdir()
        assert f"directory {directory}" in remove_abandoned_sandboxes()
    assert list(tmp_path.iterdir()) == []


def test_clean_keeps_live_sandbox_and_unrelated_directories(sandboxes, tmp_path):
    others = [tmp_path / name for name in ("skill-tiers-my-notes", "skill-tiers-abcdef.1-x")]
    for directory in others:
        directory.mkdir()
    with sandboxes.start(Layout()) as sandbox:
        before = set(tmp_path.iterdir())
        remove_abandoned_sandboxes()
        assert set(tmp_path.iterdir()) == before
        assert run_shell(sandbox, "echo alive").stdout == "alive\n"


@pytest.mark.integration
def test_clean_removes_container_that_never_started():
    create_provider("docker")
    api = connect_to_engine()
    image = ensure_image(api, SandboxSettings(image=BASE_IMAGE), None)
    with subprocess.Popen(["true"]) as ended:
        remote_owner_id = f"elsewhere.{os.getpid()}"
    container_ids = [
        api.create_container(image, ["true"], labels={OWNER_LABEL: owner_id})["Id"]
        for owner_id in (get_process_owner_id(ended), remote_owner_id)
    ]
    try:
        remove_abandoned_sandboxes()
        assert list_containers(get_process_owner_id(ended)) == []
        assert len(list_containers(remote_owner_id)) == 1
    finally:
        api.remove_container(container_ids[1])
