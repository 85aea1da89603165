import os

import pytest
from hypothesis import settings

from tests.project import Project

_CLOUD_PREFIXES = ("ANTHROPIC_", "AWS_", "AZURE_", "CLOUD_ML_", "COPILOT_", "GITHUB_", "GOOGLE_")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path_factory):
    """No test sees the contributor's own config, keys or CI."""
    monkeypatch.setenv("SKILL_TIERS_USER_CONFIG", str(tmp_path_factory.getbasetemp() / "none.yaml"))
    for name in os.environ:
        if name.endswith(("_API_KEY", "_TOKEN", "_BASE_URL")) or name.startswith(_CLOUD_PREFIXES):
            monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root, capsys)
