"""Tests that run against a real Docker engine."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import FileData, Layout
from skill_tiers.sandboxes.docker import image
from skill_tiers.sandboxes.docker.containers import OWNER_LABEL, run_container
from skill_tiers.sandboxes.docker.engine import connect_to_engine
from skill_tiers.settings.sandbox import SandboxSettings
from tests.project import require
from tests.sandboxing import (
    BASE_IMAGE,
    create_provider,
    find_processes,
    make_unique_sleep,
    run_shell,
    wait_until,
)

pytestmark = pytest.mark.integration


def test_engine_cannot_see_client_files(tmp_path):
    require(BASE_IMAGE, "the engine of .ci/services")
    (tmp_path / "ours").touch()
    command = ["sh", "-c", "echo /seen/*"]
    with run_container(
        connect_to_engine(), BASE_IMAGE, command, binds=[f"{tmp_path}:/seen"]
    ) as listing:
        assert listing.read(100) == b"/seen/*\n"


def test_container_has_no_bind_mount_or_log_and_is_removed(docker_proxy):
    api, marker = connect_to_engine(), f"marker-{os.getpid()}"
    with create_provider("docker").start(
        Layout(read_only={marker: {"a": FileData(b"a")}})
    ) as sandbox:
        (summary,) = api.containers(
            filters={"label": OWNER_LABEL, "volume": f"/home/agent/{marker}"}
        )
        details = api.inspect_container(summary["Id"])
        assert run_shell(sandbox, f"cat ~/{marker}/a").stdout == "a"
    assert "bind" not in {mount["Type"] for mount in details["Mounts"]}
    assert details["HostConfig"]["LogConfig"]["Type"] == "none"
    assert wait_until(lambda: not api.containers(all=True, filters={"id": summary["Id"]}))


def test_engine_disconnect_raises_error_and_stops_container(docker_proxy):
    docker, sleep = create_provider("docker"), make_unique_sleep()
    with docker.start(Layout()) as sandbox, ThreadPoolExecutor() as pool:
        future = pool.submit(run_shell, sandbox, sleep)
        assert wait_until(lambda: find_processes(sleep))
        docker_proxy.disconnect()
        with pytest.raises(Unmeasured, match="the Docker engine is unreachable"):
            future.result()
    with pytest.raises(Unmeasured, match="engine does not answer"), docker.start(Layout()):
        pass
    assert wait_until(lambda: not find_processes(sleep))


def test_build_ignores_credential_helper_of_unrelated_registry(tmp_path, monkeypatch):
    require(BASE_IMAGE, "the engine of .ci/services")
    helpers = {"credHelpers": {"registry.invalid": "uninstalled"}}
    (tmp_path / "config.json").write_text(json.dumps(helpers))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setattr(image, "REVISION", str(tmp_path))  # No image has this tag yet.
    api = connect_to_engine()
    tag = image.ensure_image(api, SandboxSettings(image=BASE_IMAGE), None)
    assert api.inspect_image(tag)
    api.remove_image(tag, noprune=True)


def test_failed_build_reports_cause_and_leaves_no_image():
    require(BASE_IMAGE, "the engine of .ci/services")
    sandbox_settings = SandboxSettings(image=BASE_IMAGE, python_packages=("a",))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "skill_tiers.sandboxes.docker.build_spec._APT_SCRIPT", "echo No way to $1 >&2; exit 100"
        )
        for _ in range(2):
            with pytest.raises(Unmeasured, match="could not be built: No way to python3-pip"):
                image.ensure_image(connect_to_engine(), sandbox_settings, None)
