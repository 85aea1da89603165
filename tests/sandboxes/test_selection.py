import shutil

import pytest

from skill_tiers import sandboxes
from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.settings import Settings
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.settings.sandbox import SandboxSettings
from tests.sandboxing import create_provider


def select_provider_with(**fields):
    return sandboxes.select_provider(Settings(sandbox=SandboxSettings(**fields)))


@pytest.fixture
def no_sandbox_available(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")


def test_select_provider_gives_setup_help_and_never_falls_back_to_local(no_sandbox_available):
    with pytest.raises(Unmeasured) as raised:
        select_provider_with()
    assert "bubblewrap is not installed" in raised.value.message
    assert "no Docker engine answers (No such file or directory)" in raised.value.message
    assert "apt-get install bubblewrap" in raised.value.help
    assert select_provider_with(kind="local").guarantees == set()


def test_planned_sandbox_of_cluster_needs_no_local_provider(no_sandbox_available):
    def get_plan(**fields):
        cluster = BehavioralSettings(scheduler="tcp://127.0.0.1:1")
        return sandboxes.get_planned_sandbox(
            Settings(sandbox=SandboxSettings(**fields), behavioral=cluster)
        )

    assert get_plan(image="a") == get_plan(image="a", kind="docker") != get_plan(image="b")
    with pytest.raises(UsageError, match="this machine has none"):
        get_plan()


def test_bubblewrap_start_error_is_quoted(no_sandbox_available, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no user namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(Unmeasured, match=r"cannot start here \(bwrap: no user namespace\)"):
        select_provider_with(kind="bubblewrap")


def test_unknown_sandbox_name_is_usage_error():
    with pytest.raises(UsageError) as raised:
        select_provider_with(kind="dokcer")
    assert raised.value.help == "Did you mean 'docker'?"


def test_clean_works_without_docker_engine(no_sandbox_available):
    assert not [
        name for name in sandboxes.remove_abandoned_sandboxes() if name.startswith("container")
    ]


@pytest.mark.integration
def test_default_provider_follows_availability_and_settings(monkeypatch, tmp_path):
    create_provider("bubblewrap")
    create_provider("docker")
    assert select_provider_with().name == ("bubblewrap" if shutil.which("npm") else "docker")
    assert select_provider_with(packages=("jq",)).name == "docker"
    assert (
        select_provider_with(packages=("jq",)).identity
        != select_provider_with(kind="docker").identity
    )
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
        assert select_provider_with().name == "bubblewrap"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert select_provider_with().name == "docker"
