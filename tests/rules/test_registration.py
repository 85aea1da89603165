import importlib
import runpy

import pytest

from skill_tiers.core.registry import DuplicateRegistrationError, PluginRegistry

RULE_PLUGIN = '''
from skill_tiers import Severity, rule

@rule("{name}", Severity.ERROR)
def check_nothing(skill):
    """An example."""
    return []
'''


@pytest.mark.parametrize(
    ("names", "origins"),
    [
        (["dead-link"], ["skill-tiers and by", "0.py:4"]),
        (["persistence"], ["0.py:4 and by skill-tiers"]),
        (["house", "house"], ["0.py:4", "1.py:4"]),
    ],
)
def test_duplicate_rule_name_is_rejected(project, names, origins):
    project.skill()
    for index, name in enumerate(names):
        project.write(f"{index}.py", RULE_PLUGIN.format(name=name))
    project.write("skill-tiers.yaml", {"plugins": [f"{index}.py" for index in range(len(names))]})
    result = project.nox("-s", "lint")
    assert result.code == 2
    assert all(origin in result.err for origin in origins)


@pytest.mark.parametrize("tier", ["lint", "scan"])
def test_ignored_shared_rule_is_counted_by_both_tiers(project, tier):
    project.skill()
    assert "1 rule off" in project.run(tier, "--ignore", "unreadable-file").out


def test_registry_accepts_reloaded_plugin(project):
    registry = PluginRegistry("format", {})
    for text in ("registry.add('count', 1)", "\n\nregistry.add('count', 2)"):
        runpy.run_path(str(project.write("plugin.py", text)), {"registry": registry})
    assert registry["count"] == 2


def test_registry_accepts_reloaded_module(project, monkeypatch):
    monkeypatch.syspath_prepend(project.root)
    project.write("reloaded_plugin.py", "")
    module = importlib.import_module("reloaded_plugin")
    module.registry = PluginRegistry("format", {})
    for text in ("registry.add('count', 1)", "\n\nregistry.add('count', 2)"):
        project.write("reloaded_plugin.py", text)
        importlib.reload(module)
    assert module.registry["count"] == 2


@pytest.mark.parametrize(
    "text", ["registry.add('json', 1)", "registry.add('count', 1)\nregistry.add('count', 2)"]
)
def test_registry_rejects_duplicate_name(project, text):
    registry = PluginRegistry("format", {"json": "json:dumps"})
    with pytest.raises(DuplicateRegistrationError, match="registered twice"):
        runpy.run_path(str(project.write("plugin.py", text)), {"registry": registry})
