"""Decide where each skill is installed, so that an agent sees the repository's own layout."""

from functools import cache
from pathlib import Path

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.manifests import PluginFormat
from skill_tiers.catalog.plugins import find_agent_skills_directory, list_real_entries
from skill_tiers.core.skill import Skill
from skill_tiers.portability.listing_probe import InstalledSkills
from skill_tiers.settings.agents import AgentDefinition

_FORMAT_BY_PACKAGE = {
    "@anthropic-ai/claude-code": PluginFormat.CLAUDE,
    "@google/gemini-cli": PluginFormat.GEMINI,
}
"""The agents that search only one level of a plugin's `skills` directory."""


def apply_layout(
    installs: InstalledSkills, catalog: Catalog, agent: AgentDefinition
) -> InstalledSkills:
    """Return `installs`, each with the path that it has in the skills directory of `agent`.

    A skill keeps its depth where the agent gets the tree as it is: in a directory such as
    `.claude/skills`, and in the `skills` of a plugin for that agent whose manifest omits it.
    Installers copy any other skill by itself, so it goes to the top level.
    """
    plugin_format = _FORMAT_BY_PACKAGE.get(agent.package)
    loaded = {
        *plugin.find_loaded_skills(plugin_format) for plugin in catalog.plugins if plugin_format
    }
    list_targets = cache(list_real_entries)

    def find_tree(skill: Skill) -> Path | None:
        if skill.folder in loaded:
            return None
        if top := find_agent_skills_directory(skill.folder, catalog.find_project(skill.folder)):
            return None if skill.folder in list_targets(top) else top
        plugin = catalog.plugins.find_plugin(skill.folder)
        if plugin and plugin_format and plugin.list_declarations(plugin_format):
            top = plugin.root / "skills"
        return top if top in skill.folder.parents else None

    return installs | {
        skill: structs.replace(install, folder=skill.folder.relative_to(top).as_posix())
        for skill, install in installs.items()
        if (top := find_tree(skill))
    }
