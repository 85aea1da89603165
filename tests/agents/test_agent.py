import pickle

import pytest

from skill_tiers.agents import find_unsupported_features, resolve_agent
from skill_tiers.core.case import MockTool
from skill_tiers.core.errors import UsageError
from skill_tiers.settings import Settings
from skill_tiers.settings.agents import AgentDefinition, Launch
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS
from tests.agents.running import make_skill, make_task


def resolve(spec, model=None, **definitions):
    return resolve_agent(spec, Settings(agent_definitions=definitions), model)


@pytest.mark.parametrize(
    ("spec", "shared", "model", "wire"),
    [
        ("claude", None, "anthropic:", "anthropic"),
        ("claude-code:haiku", "openai:gpt-5.5", "anthropic:haiku", "anthropic"),
        ("claude", "anthropic:claude-haiku-4-5", "anthropic:claude-haiku-4-5", "anthropic"),
        ("codex", "openai-chat:local", "openai-chat:local", "responses"),
        ("builtin:google:flash", "openai:gpt-5.5", "google:flash", "gemini"),
        ("opencode:llama3:8b", "openai-chat:other", "openai-chat:llama3:8b", "chat"),
        ("pi", "openai-chat:org/model@1", "openai-chat:org/model@1", "chat"),
    ],
)
def test_resolve_agent_selects_model_and_api_format(spec, shared, model, wire):
    agent = resolve(spec, shared)
    assert (agent.label, agent.model, agent.wire) == (spec, model, wire)
    assert pickle.loads(pickle.dumps(agent)) == agent


@pytest.mark.parametrize(
    ("spec", "shared", "words"),
    [
        ("cluade", None, "Did you mean 'claude'"),
        ("builtin", None, "needs a model"),
        ("pi:some-model", None, "needs a model and its provider"),
        ("codex", "anthropic:claude-haiku-4-5", "Codex cannot use anthropic:"),
        ("builtin", "gpt-5.5", "names no provider"),
        ("builtin", "antropic:x", "Did you mean 'anthropic'"),
        ("claude:antropic:x", None, "Did you mean 'anthropic'"),
        ('claude:x" --flag', None, "is not the name of a model"),
    ],
)
def test_resolve_agent_error_suggests_fix(spec, shared, words):
    with pytest.raises(UsageError) as raised:
        resolve(spec, shared)
    assert words in f"{raised.value.message} {raised.value.help}"


def test_extending_definition_overrides_only_its_keys():
    agent = resolve(
        "old",
        "anthropic:shared",
        claude=AgentDefinition(env={"EXTRA": "1"}),
        old=AgentDefinition(extends="claude-code", version="2.0.1", model="anthropic:own"),
    )
    assert str(agent.package) == "@anthropic-ai/claude-code@2.0.1"
    assert (agent.title, agent.model) == ("old", "anthropic:own")
    assert agent.definition.env == SHIPPED_AGENTS["claude"].env | {"EXTRA": "1"}


def test_empty_value_clears_inherited_key(project):
    project.write("skill-tiers.yaml", "agent_definitions: {claude: {package: ''}}")
    settings = project.settings(agent_definitions={"claude": AgentDefinition()})
    agent = resolve_agent("claude", settings)
    assert (agent.package, agent.definition.skills_folder) == (None, ".claude/skills")


@pytest.mark.parametrize(
    ("definition", "line", "words"),
    [
        ("title: Mine", 2, "has no command"),
        ("command: [mine]", 2, "names no model API"),
        ("extends: codx", 3, "Did you mean 'codex'"),
        ("extends: codex\n    version: latest", 4, "needs an exact version"),
        ("extends: codex\n    model: gpt-5.5", 4, "has a model with no provider"),
        ("extends: codex\n    skills_folder: /opt/skills", 4, "is not under HOME"),
        ("extends: codex\n    files: {../x: y}", 2, "is not under HOME"),
        ("extends: other\n  other:\n    extends: mine", 5, "extend each other"),
    ],
)
def test_invalid_definition_error_has_line(project, definition, line, words):
    project.skill()
    project.write("skill-tiers.yaml", f"agent_definitions:\n  mine:\n    {definition}\n")
    result = project.run("portability", "--agent", "mine")
    assert result.code == 2
    assert f"skill-tiers.yaml:{line}" in result.out + result.err
    assert words in result.out + result.err


def test_find_unsupported_features_lists_each_limitation():
    demanding = make_task(
        "One.",
        "Two.",
        skills=(make_skill(namespace="kit"),),
        tools=(MockTool("weather", "", {}, ()),),
        params={"temperature": 0},
    )
    plain = resolve(
        "plain:openai:x", plain=AgentDefinition(command=("x",), wires={"chat": Launch()})
    )
    assert len(find_unsupported_features(plain, demanding)) == 4
    assert find_unsupported_features(plain, make_task()) == []
    assert find_unsupported_features(resolve("builtin:openai:x"), demanding) == []
    assert find_unsupported_features(resolve("claude"), demanding) == [
        "Claude Code takes no model parameters (temperature); only builtin does"
    ]
