import json
from pathlib import Path

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Package
from skill_tiers.sandboxes.docker import build_spec
from skill_tiers.sandboxes.docker.base_image import DEFAULT_BASE_IMAGE, BaseImage
from skill_tiers.sandboxes.docker.build_spec import NODE_IMAGE, plan_image_build
from skill_tiers.sandboxes.node import NodeInstallation
from skill_tiers.sandboxes.packages import NpmPlatform
from skill_tiers.settings.sandbox import SandboxSettings

AGENT = Package("agent", "1.2.3", node="22")
SLIM_PROBE_OUTPUT = (
    "machine=aarch64\nnode=v24.1.0\nbash=/bin/bash\npython=\npip=\nlibc=glibc 2.36\n"
)


def list_run_commands(spec):
    return [json.loads(line[4:]) for line in spec.dockerfile.splitlines() if line[:4] == "RUN "]


def test_default_base_gets_default_tools_and_agent_for_its_cpu(monkeypatch):
    monkeypatch.setattr(build_spec.shutil, "which", lambda name: "/bin/npm")
    spec = plan_image_build(
        BaseImage.parse_probe_output(DEFAULT_BASE_IMAGE, SLIM_PROBE_OUTPUT),
        SandboxSettings(),
        AGENT,
    )
    assert {"python3", "git", "ripgrep", "ca-certificates"} <= set(list_run_commands(spec)[2])
    assert (spec.node, spec.download) == (
        NODE_IMAGE,
        (AGENT, NpmPlatform("linux", "arm64", "glibc")),
    )


def test_engine_downloads_agent_when_host_lacks_npm(monkeypatch):
    monkeypatch.setattr(build_spec.shutil, "which", lambda name: None)
    spec = plan_image_build(
        BaseImage.parse_probe_output(DEFAULT_BASE_IMAGE, SLIM_PROBE_OUTPUT),
        SandboxSettings(),
        AGENT,
    )
    assert spec.download is None
    assert list_run_commands(spec)[-1][-2:] == ["--", "agent@1.2.3"]


def test_package_name_stays_one_argument():
    name = "jq; rm x\nRUN $(y)"
    sandbox_settings = SandboxSettings(
        image="mine", packages=(name,), python_packages=("pandas>=2",)
    )
    _, apt, pip = list_run_commands(
        plan_image_build(
            BaseImage.parse_probe_output("mine", SLIM_PROBE_OUTPUT), sandbox_settings, None
        )
    )
    assert apt[4:] == ["python3", "python3-pip", name]
    assert pip[4:] == ["pandas>=2"]


def test_base_with_other_cpu_gets_node_from_image():
    base = BaseImage("mine", NpmPlatform("linux", "s390x", "glibc"), "", frozenset())
    assert plan_image_build(base, SandboxSettings(image="mine"), AGENT).node == NODE_IMAGE


def test_host_node_is_not_copied_to_other_platform(monkeypatch):
    monkeypatch.setattr(
        build_spec, "find_node", lambda: NodeInstallation(Path("/bin/node"), "24.0.0")
    )
    base = BaseImage("old", NpmPlatform("linux", "s390x", "musl"), "v20.0.0", frozenset())
    with pytest.raises(Unmeasured, match=r"Node.js 22 or later; the image old has v20"):
        plan_image_build(base, SandboxSettings(image="old"), AGENT)


def test_base_without_bash_gets_bash():
    base = BaseImage.parse_probe_output("mine", SLIM_PROBE_OUTPUT.replace("/bin/bash", ""))
    _, apt = list_run_commands(plan_image_build(base, SandboxSettings(image="mine"), None))
    assert apt[4:] == ["bash", "python3"]


@pytest.mark.parametrize(
    ("probe_output", "expected"),
    [
        ("", "does not run a shell"),
        (SLIM_PROBE_OUTPUT.replace("python=", "python=Python 3.6.8"), "has Python 3.6"),
    ],
)
def test_unusable_base_image_is_named_in_error(probe_output, expected):
    with pytest.raises(Unmeasured, match=f"the image bare {expected}"):
        BaseImage.parse_probe_output("bare", probe_output)
