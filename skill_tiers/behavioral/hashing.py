"""Compute trial ids and the other hashes that the store keeps.

Users' stored trials are found by these hashes, so the bytes that are hashed are a stored format.
`_map_struct` is version 1 of that format. It names each key and its position, so that renaming or
reordering a struct's fields changes no hash.

Add a key only for values other than the field's default, which keeps all existing hashes. Any other
change needs a new version of the mapping, and a migration for the hashes that are stored.
"""

import hashlib
from collections.abc import Mapping

from msgspec import Struct, msgpack

from skill_tiers.agents import Agent, InstalledSkill, Task
from skill_tiers.core.case import CommandMock, CommandOutput, CommandResponse, MockReturn, MockTool
from skill_tiers.core.report import CaseEntry
from skill_tiers.core.results.comparisons import CaseGateConfig, CheckThreshold, RunGateConfig
from skill_tiers.core.sandbox import FileData
from skill_tiers.core.verdict import ScoreShare
from skill_tiers.settings.agents import AgentDefinition, Launch
from skill_tiers.store.manifests import StoredCase, TrialKey

_HASH_LENGTH = 24


def compute_hash(*parts: object) -> str:
    """Return the hexadecimal hash of `parts`: JSON values, bytes and the mapped structs."""
    return hashlib.sha256(msgpack.encode(_to_canonical(parts))).hexdigest()[:_HASH_LENGTH]


def _to_canonical(value: object) -> object:
    """Return `value` with its structs mapped, and its mappings and sets sorted."""
    match value:
        case str() | bytes() | int() | None:
            return value
        case list() | tuple():
            return [_to_canonical(item) for item in value]
        case Mapping():
            return {key: _to_canonical(value[key]) for key in sorted(value)}
        case set() | frozenset():
            return sorted(value)
        case Struct():
            return {key: _to_canonical(item) for key, item in _map_struct(value).items()}
    return value


def _map_struct(value: Struct) -> dict[str, object]:
    """Return the keys and values under which `value` is hashed, in their hashed order."""
    match value:
        case FileData():
            return {"content": value.content, "executable": value.executable}
        case InstalledSkill():
            return {
                "name": value.name,
                "folder": value.folder,
                "description": value.description,
                "body": value.body,
                "files": value.files,
                "model_invocable": value.model_invocable,
                "namespace": value.namespace,
                "user_invocable": value.user_invocable,
            }
        case MockTool():
            return {
                "name": value.name,
                "description": value.description,
                "input_schema": value.input_schema,
                "returns": value.returns,
            }
        case MockReturn():
            return {"value": value.value, "when": value.when}
        case Task():
            return {
                "conversations": value.conversations,
                "skills": value.skills,
                "workspace": value.workspace,
                "setup": value.setup,
                "forced": value.forced,
                "tools": value.tools,
                "hosts": value.hosts,
                "params": value.params,
                "timeout": value.timeout,
                "stop_on_load": value.stop_on_load,
                "max_model_calls": value.max_model_calls,
                **({"command_mocks": value.command_mocks} if value.command_mocks else {}),
                **({"env": value.env} if value.env else {}),
            }
        case CommandMock():
            return {"name": value.name, "responses": value.responses, "is_logged": value.is_logged}
        case CommandResponse():
            return {"outputs": value.outputs, "args": value.args, "pattern": value.pattern}
        case CommandOutput():
            return {"stdout": value.stdout, "stderr": value.stderr, "exit_code": value.exit_code}
        case ScoreShare():
            return {"weight": value.weight, "pass_score": value.pass_score, "group": value.group}
        case Agent():
            return {
                "name": value.name,
                "label": value.label,
                "provider": value.provider,
                "model_name": value.model_name,
                "wire": value.wire,
                "definition": value.definition,
            }
        case AgentDefinition():
            return _map_launch(value) | _map_agent_definition(value)
        case Launch():
            return _map_launch(value)
    return _map_plan_struct(value)


def _map_launch(launch: Launch) -> dict[str, object]:
    return {"args": launch.args, "env": launch.env, "files": launch.files}


def _map_agent_definition(definition: AgentDefinition) -> dict[str, object]:
    return {
        "extends": definition.extends,
        "title": definition.title,
        "package": definition.package,
        "version": definition.version,
        "node": definition.node,
        "model": definition.model,
        "command": definition.command,
        "wires": definition.wires,
        "api_key": definition.api_key,
        "oauth": definition.oauth,
        "named_model": definition.named_model,
        "mock_tools": definition.mock_tools,
        "plugin": definition.plugin,
        "resume": definition.resume,
        "forced_prompt": definition.forced_prompt,
        "skills_folder": definition.skills_folder,
        "lists_by": definition.lists_by,
        "listing_marker": definition.listing_marker,
        "lists_descriptions": definition.lists_descriptions,
        "description_limit": definition.description_limit,
        "listing_budget": definition.listing_budget,
        "hidden_by": definition.hidden_by,
        "built_in_skills": definition.built_in_skills,
        "skill_tool": definition.skill_tool,
        "shell_tools": definition.shell_tools,
        "code_tool": definition.code_tool,
    }


def _map_plan_struct(value: Struct) -> dict[str, object]:
    """Map a struct of the plan hash, which the shards of one plan share."""
    match value:
        case TrialKey():
            return {
                "case": value.case,
                "agent": value.agent,
                "arm": value.arm,
                "repeat": value.repeat,
                "id": value.id,
                "shard": value.shard,
            }
        case StoredCase():
            return {
                "entry": value.entry,
                "terms": value.gate_config,
                "title": value.title,
                "prompt": value.prompt,
                "inputs": value.inputs_hash,
                "rubric": value.rubric_hash,
            }
        case CaseEntry():
            return {
                "skill": value.skill,
                "id": value.id,
                "checks": value.checks,
                "should_trigger": value.should_trigger,
                "path": value.path,
                "line": value.line,
            }
        case CaseGateConfig():
            return {
                "skill": value.skill,
                "id": value.id,
                "min_pass": value.min_pass,
                "skill_min_pass": value.skill_min_pass,
                "checks": value.checks,
                "libraries": value.libraries,
                "passed_when_idle": value.passed_when_idle,
                "need_skill": value.need_skill,
            }
        case CheckThreshold():
            return {"text": value.text, "min_pass": value.min_pass, "line": value.line}
        case RunGateConfig():
            return {
                "min_pass": value.min_pass,
                "min_delta": value.min_delta,
                "repeat": value.repeat,
            }
    raise TypeError(f"{type(value).__name__} has no hash mapping in {__name__}")
