"""Real sandboxes for tests. `.ci/services` sets up all that they need."""

import os
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from skill_tiers import sandboxes
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.temp_directories import get_owner_id
from skill_tiers.sandboxes.node import find_node, is_version_at_least
from skill_tiers.settings import Settings
from skill_tiers.settings.sandbox import SandboxSettings
from tests.project import require

BASE_IMAGE = os.environ.get("SKILL_TIERS_TEST_IMAGE")
"""A base image that the engine already has. If unset, Docker tests use the default base."""

ISOLATING = [pytest.param(name, marks=pytest.mark.integration) for name in ("bubblewrap", "docker")]
EVERY_SANDBOX = ["local", *ISOLATING]

WITH_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


def can_mount():
    return shutil.which("unshare") and not subprocess.call([*WITH_OWN_MOUNTS, "true"])


def create_provider(name, root=Path(__file__).parent, **fields):
    """Return the provider `name` with the sandbox settings `fields`, or skip the test."""
    if name == "docker":
        fields.setdefault("image", BASE_IMAGE)
    try:
        return sandboxes.select_provider(
            Settings(root=root, sandbox=SandboxSettings(kind=name, **fields))
        )
    except Unmeasured as error:
        return require(False, f"{name}: {error}")


def get_sandbox_flags(name):
    """Return the flags that select the sandbox `name`, or skip the test if it is unavailable."""
    create_provider(name)
    image = ["--sandbox-image", BASE_IMAGE] if name == "docker" and BASE_IMAGE else []
    return ["--sandbox", name, *image]


def require_node(package):
    node = find_node()
    require(
        node and is_version_at_least(node.version, package.node),
        f"Node.js {package.node} for {package}",
    )


def run_shell(sandbox, script, timeout=120, **options):
    return sandbox.run(["sh", "-c", script], timeout=timeout, **options)


def make_unique_sleep():
    """Return a one-hour `sleep` command that no other test uses."""
    return f"sleep 3600.{secrets.randbelow(10**12)}"


def find_processes(command):
    """Return the host processes running `command`, including those in local containers."""
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command.split()]


def get_process_owner_id(process):
    return f"{get_owner_id().partition('.')[0]}.{process.pid}"


def list_containers(owner_id):
    from skill_tiers.sandboxes.docker.containers import OWNER_LABEL
    from skill_tiers.sandboxes.docker.engine import connect_to_engine

    return connect_to_engine().containers(all=True, filters={"label": f"{OWNER_LABEL}={owner_id}"})


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result
