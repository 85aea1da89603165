"""Skills to install, and one call that runs an agent on them against the scripted model."""

import json
from functools import partial

from skill_tiers.agents import InstalledSkill, Task, resolve_agent, run_agent
from skill_tiers.agents.rehearsal import follow_skill
from skill_tiers.core.sandbox import FileData
from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.scripted import ScriptedModel, call
from skill_tiers.gateway.spending.budget import Budget
from skill_tiers.settings import Settings
from tests.sandboxing import create_provider, require_node

BODY = "# Greeting\n\nRun scripts/greet.sh, and then tell the user what it wrote.\n"
SCRIPT = {"scripts/greet.sh": FileData(b"#!/bin/sh\necho hello > greeting.txt\n", executable=True)}
GREET = partial(follow_skill, skill="greet", command="{skill}/scripts/greet.sh", answer="Greeted.")


def make_skill(
    name="greet", description="Greets people.", body=BODY, *, extra="", files=SCRIPT, **options
):
    head = f"name: {name}\ndescription: {json.dumps(description)}\n{extra}"
    text = FileData(f"---\n{head}---\n{body}".encode())
    folder = options.pop("folder", name)
    return InstalledSkill.from_files(folder, {"SKILL.md": text, **files}, **options)


def make_task(*turns, **fields):
    fields.setdefault("conversations", (turns or ("Say hello.",),))
    return Task(**{"skills": (make_skill(),), "timeout": 180} | fields)


def run_scripted_agent(spec, task, script, sandbox="local", recording=None, **definitions):
    """Return the run's result, and the requests that the model received."""
    agent = resolve_agent(spec, Settings(agent_definitions=definitions), scripted=True)
    sandboxes = create_provider(sandbox) if isinstance(sandbox, str) else sandbox
    if agent.package:
        if sandbox == "bubblewrap":
            require_node(agent.package)
        sandboxes.prepare(agent.package)
    with (
        ScriptedModel(script) as model,
        Gateway(Budget(max_cost=100, max_tokens=10**8), recording) as gateway,
        gateway.session(
            model.endpoint(agent.model), tools=task.tools, timeout=task.timeout
        ) as session,
    ):
        return run_agent(agent, task, sandboxes, session), model.requests


def make_mock_call(request, name, **arguments):
    """A call to a mock tool, under whatever name the calling agent gives it."""
    for tool in request.tools:
        if tool.endswith(name):
            return call(tool, **arguments)
    return call("exec", input=f"text(await tools.mcp__mocks__{name}({json.dumps(arguments)}))")
