"""The paths and names under which an agent finds installed skills."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.catalog.frontmatter import parse_skill
from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.core.source import Source
from skill_tiers.settings.agents import AgentDefinition

PLUGINS_DIRECTORY = ".plugins"


def get_listed_name(skill: InstalledSkill, agent: AgentDefinition) -> str:
    directory_name = skill.folder.rpartition("/")[2]
    return skill.qualify_name(directory_name if agent.lists_by == "folder" else skill.name)


def get_name_variants(skill: InstalledSkill, agent: AgentDefinition) -> tuple[str, str]:
    """Return the listed name, and its variant with hyphens for characters invalid in file names."""
    name = get_listed_name(skill, agent)
    return name, re.sub(r'[:/\\<>*?"|]', "-", name)


def is_listed_on_demand(skill: InstalledSkill, agent: AgentDefinition) -> bool:
    """Return whether `agent` hides `skill` at first, as Claude Code does until `paths` matches."""
    if not agent.hidden_by:
        return False
    fields = parse_skill(Source(Path(skill.folder), skill.source)).fields
    return any(fields.get(key) for key in agent.hidden_by)


def get_skill_directory(skill: InstalledSkill, agent: AgentDefinition) -> str:
    """Return the directory in which `skill` is installed, relative to HOME."""
    parent = (
        f"{PLUGINS_DIRECTORY}/{skill.namespace}/skills" if skill.namespace else agent.skills_folder
    )
    return f"{parent}/{skill.folder}"


def build_read_only_directories(
    skills: Iterable[InstalledSkill], agent: AgentDefinition
) -> dict[str, Files]:
    """Return the files of `skills`, grouped by the directory under HOME that is mounted."""
    directories: dict[str, dict[str, FileData]] = {}
    for skill in skills:
        root = PLUGINS_DIRECTORY if skill.namespace else agent.skills_folder
        files = directories.setdefault(root, {})
        prefix = get_skill_directory(skill, agent).removeprefix(f"{root}/")
        files.update({f"{prefix}/{name}": data for name, data in skill.files.items()})
        if skill.namespace:
            manifest = json.dumps({"name": skill.namespace}).encode()
            files[f"{skill.namespace}/.claude-plugin/plugin.json"] = FileData(manifest)
    return dict(directories)


def format_skill_content(skill: InstalledSkill, directory: str) -> str:
    """Return the skill's body as it is sent to a model when no agent's tool loads it."""
    location_note = (
        f"\n\nIts files are in {directory}, where its relative paths start." if directory else ""
    )
    content = skill.body.strip() + location_note
    return f'<skill_content name="{skill.full_name}">\n{content}\n</skill_content>'


def prepend_skill_content(prompt: str, skill: InstalledSkill, directory: str) -> str:
    return f"{format_skill_content(skill, directory)}\n\n{prompt}"
