"""The expected hashes were computed by release 0.1.0."""

import pytest
from msgspec import structs

from skill_tiers.agents import Agent, InstalledSkill, Task
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.report import CaseEntry
from skill_tiers.core.results.comparisons import CaseGateConfig, CheckThreshold, RunGateConfig
from skill_tiers.core.sandbox import FileData
from skill_tiers.core.transcript import Usage
from skill_tiers.settings.agents import AgentDefinition, Launch
from skill_tiers.store.manifests import StoredCase, TrialKey

LAUNCH = Launch(args=("--flag",), env={"B": "2", "A": "1"}, files={"config": {"z": 1, "a": [2]}})
DEFINITION = AgentDefinition(
    title="Agent", command=("agent",), wires={"chat": LAUNCH}, oauth=LAUNCH
)
AGENT = Agent(
    name="agent",
    label="agent:m",
    provider="openai-chat",
    model_name="m",
    wire="chat",
    definition=DEFINITION,
)
FILES = {"b.sh": FileData(b"echo", True), "SKILL.md": FileData(b"text")}
SKILL = InstalledSkill("name", "directory", "Description.", "Body.", FILES)
TOOL = MockTool("lookup", "Looks up.", {"type": "object"}, (MockReturn("1", {"key": 0.5}),))
TASK = Task((("Prompt.",),), (SKILL,), FILES, tools=(TOOL,), params={"temperature": 1.0})
KEY = TrialKey(case="1", agent="agent", arm="with_skill", repeat=2, id="abc")
CASE = StoredCase(
    entry=CaseEntry("name", "1", 1),
    gate_config=CaseGateConfig(skill="name", id="1", checks=(CheckThreshold("Text", 0.5, 3),)),
    title="Title",
    prompt="Prompt.",
    inputs_hash="abc",
    rubric_hash="def",
)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([AGENT], "66825320cd70d3ac7b41a023"),
        ([TASK], "d30a6072ce8ff3689627f0b0"),
        ([KEY, CASE, RunGateConfig(min_pass=0.5)], "85a240341121d2d78a020c8d"),
    ],
)
def test_compute_hash_matches_released_hashes(parts, expected):
    assert compute_hash(*parts) == expected


@pytest.mark.parametrize("value", [LAUNCH, DEFINITION, AGENT, TASK, TOOL])
def test_compute_hash_depends_on_every_field_that_affects_a_trial(value):
    # `judge_args` is in the rubric's hash, and `cloud` only adapts requests to the provider.
    for name in set(value.__struct_fields__) - {"judge_args", "cloud"}:
        assert compute_hash(structs.replace(value, **{name: "other"})) != compute_hash(value), name


def test_compute_hash_rejects_struct_without_mapping():
    with pytest.raises(TypeError, match="Usage has no hash mapping"):
        compute_hash([Usage()])
