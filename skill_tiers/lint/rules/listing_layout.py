"""Rules for skills that lie where an agent does not look for them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.file_kinds import is_project_document_name
from skill_tiers.catalog.frontmatter import parse_skill
from skill_tiers.catalog.manifests import PluginFormat
from skill_tiers.catalog.plugins import (
    AGENT_DIRECTORIES,
    Plugin,
    find_agent_skills_directory,
    list_real_entries,
)
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location, Source
from skill_tiers.documents import read_source
from skill_tiers.lint.registry import catalog_rule

MAX_POINTER_BYTES = 1_000

_SINGLE_LEVEL_DIRECTORIES = {
    ".claude": (PluginFormat.CLAUDE, Severity.ERROR),
    ".gemini": (PluginFormat.GEMINI, Severity.ERROR),
    ".agents": (PluginFormat.GEMINI, Severity.WARNING),
}
"""The agent that searches only one level of each directory's `skills`."""
_CODEX_DIRECTORIES = (".agents", ".codex")
_UNLISTED_HELP = {
    PluginFormat.CLAUDE: "Add its directory to `skills` in the manifest.",
    PluginFormat.CODEX: "Add its directory to `skills` in .codex-plugin/plugin.json.",
    PluginFormat.GEMINI: "Move it directly under skills/.",
}


@catalog_rule("skill-too-deep", Severity.ERROR, fold_from=5)
def check_skill_too_deep(catalog: Catalog) -> Iterator[Problem]:
    """Claude Code and Gemini CLI find only the skills directly in their `skills` directory.

    In `.agents/skills` it is a warning, since the other agents search deeper.
    """
    list_targets = cache(list_real_entries)
    for skill in catalog.selected:
        if AGENT_DIRECTORIES.isdisjoint(skill.folder.parts[:-3]) or catalog.is_bundled(skill):
            continue
        top = find_agent_skills_directory(skill.folder, catalog.find_project(skill.folder))
        if (
            not top
            or top == skill.folder.parent
            or top.parent.name not in _SINGLE_LEVEL_DIRECTORIES
        ):
            continue
        plugin = catalog.plugins.find_plugin(skill.folder)
        if skill.folder in list_targets(top) or (plugin and plugin.root.is_relative_to(top)):
            continue
        agent, severity = _SINGLE_LEVEL_DIRECTORIES[top.parent.name]
        directory = format_path(top, catalog.settings.root)
        yield Problem(
            skill.locate(),
            f"{agent} does not load this skill, because it is not directly in {directory}/",
            f"Move it to {directory}/{skill.folder.name}, or link to it from there.",
            severity,
            skill=skill.name,
        )


@catalog_rule("skill-not-in-plugin", Severity.WARNING, fold_from=5)
def check_skill_not_in_plugin(catalog: Catalog) -> Iterator[Problem]:
    """A skill that no manifest leads to is missing for those who install the plugin.

    It covers the skills under a plugin's `skills/`, and those beside a skill that is loaded.
    It is an error if the agent loads no skill from the project at all.
    """
    loaded = {
        agent: {*plugin.find_loaded_skills(agent) for plugin in catalog.plugins}
        for agent in _UNLISTED_HELP
    }
    loaded_names = {
        agent: {path.name for path in paths} | {s.name for s in catalog.skills if s.folder in paths}
        for agent, paths in loaded.items()
    }
    loaded_parents = {agent: {path.parent for path in paths} for agent, paths in loaded.items()}
    declared_agents = [
        agent
        for agent in _UNLISTED_HELP
        if any(p.list_declarations(agent) for p in catalog.plugins)
    ]
    for skill in catalog.selected:
        # A repository may keep a copy of each skill for each agent.
        missing = [
            agent
            for agent in declared_agents
            if skill.folder not in loaded[agent] and skill.name not in loaded_names[agent]
        ]
        if not missing or catalog.is_bundled(skill):
            continue
        enclosing = list(catalog.plugins.iter_enclosing(skill.folder))
        agents = [
            agent
            for agent in missing
            if any(_is_offered(skill, each, agent, loaded_parents[agent]) for each in enclosing)
        ]
        if agents:
            is_empty = any(not loaded[agent] for agent in agents if agent != PluginFormat.GEMINI)
            yield Problem(
                skill.locate(),
                f"no plugin installs this skill for {format_list(agents)}",
                _UNLISTED_HELP[agents[0]],
                Severity.ERROR if is_empty and _is_under_skills(skill, enclosing[0]) else None,
                skill=skill.name,
            )


@catalog_rule("flat-skill-file", Severity.ERROR, fold_from=5)
def check_flat_skill_file(catalog: Catalog) -> Iterator[Problem]:
    """A Markdown file directly in a `skills` directory is not loaded: a skill needs a directory.

    It is an error in an agent's directory if the file has a skill's `name` and `description`,
    and no skill of that name lies beside it.
    """
    skill_directories = {skill.folder for skill in catalog.skills}
    for path in _iter_skills_entries(catalog, lambda entry: entry.name.endswith(".md")):
        is_document = is_project_document_name(path.name) or "template" in path.name.lower()
        if is_document or path.parent.parent.name == ".pi":
            continue
        if (source := _read_file(path)) and (skill := parse_skill(source)).description:
            is_certain = (
                path.parent.parent.name in AGENT_DIRECTORIES
                and "name" in skill.fields
                and path.parent / skill.name not in skill_directories
            )
            yield Problem(
                source.at(0),
                f"{path.name} has a skill's frontmatter, but is not loaded without a directory",
                f"Move it to {path.name.removesuffix('.md')}/SKILL.md.",
                None if is_certain else Severity.WARNING,
            )


@catalog_rule("dead-skill-link", Severity.ERROR, fold_from=5)
def check_dead_skill_link(catalog: Catalog) -> Iterator[Problem]:
    """A `skills` directory lists nothing for a broken symlink, or for a file that holds a path.

    A symlink becomes such a file when it is committed from a checkout without symlink support.
    A broken symlink is a warning, since its target may be installed later.
    """
    for path in _iter_skills_entries(catalog, lambda entry: not os.path.isdir(entry)):
        if path.is_symlink() and not os.path.exists(path):
            message = f"{path.name} is a symlink to {os.readlink(path)}, which does not exist"
            yield Problem(Location(path), message, "Correct it, or remove it.", Severity.WARNING)
        elif (source := _read_file(path, MAX_POINTER_BYTES)) and _is_pointer(source):
            yield Problem(
                source.at(0),
                f"{path.name} is a text file that holds a path, not a symlink or a directory",
                f"Replace it with `ln -s {source.text.strip()} {path.name}`, or with a copy.",
            )


@catalog_rule("linked-skill-file", Severity.WARNING, fold_from=5)
def check_linked_skill_file(catalog: Catalog) -> Iterator[Problem]:
    """Codex skips a skill whose SKILL.md is a symlink. It does follow a linked directory.

    It is an error in `.agents/skills` and `.codex/skills`, and not reported in the directories of
    other agents.
    """
    names = {skill.source.path: skill.name for skill in catalog.selected}
    entries = _iter_skills_entries(catalog, lambda entry: os.path.islink(f"{entry}/SKILL.md"))
    aliases = (entry / "SKILL.md" for entry in entries if not entry.is_symlink())
    for path in filter(os.path.islink, dict.fromkeys([*names, *aliases])):
        top = find_agent_skills_directory(path, catalog.find_project(path))
        if not top or top.parent.name in _CODEX_DIRECTORIES:
            yield Problem(
                Location(path),
                f"{path.name} is a symlink to {os.readlink(path)}, so Codex skips the skill",
                "Make it a regular file, or link to the whole directory.",
                Severity.ERROR if top else None,
                skill=names.get(path, ""),
            )


def _is_offered(skill: Skill, plugin: Plugin, agent: PluginFormat, parents: set[Path]) -> bool:
    """Return whether `plugin` would be expected to install `skill` for `agent`."""
    parts = skill.folder.parts[len(plugin.root.parts) :]
    if any(part.startswith((".", "_")) for part in parts):
        return False
    if plugin.list_declarations(agent):
        return _is_under_skills(skill, plugin) or skill.folder.parent in parents or not parents
    has_marketplace = any(manifest.kind.format is agent for manifest in plugin.manifests)
    return has_marketplace and skill.folder.parent in parents


def _is_under_skills(skill: Skill, plugin: Plugin) -> bool:
    return skill.folder.is_relative_to(plugin.root / "skills")


def _iter_skills_entries(catalog: Catalog, matches: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield each selected entry of a `skills` directory, or file of that name, that `matches`."""
    for top in sorted(catalog.skills_entries):
        is_installed = top.parent.name in AGENT_DIRECTORIES or top.parent in catalog.plugins.by_root
        if not is_installed and top.parent not in catalog.projects:
            continue
        paths = [] if os.path.isdir(top) else [top]
        if not top.is_symlink() and top not in catalog.skills_by_directory:
            with suppress(OSError):
                paths += top.iterdir()
        yield from filter(catalog.is_path_selected, sorted(filter(matches, paths)))


def _read_file(path: Path, max_bytes: int | None = None) -> Source | None:
    """Return the text of `path` if it is a readable file of up to `max_bytes`."""
    if os.path.isfile(path) and (max_bytes is None or path.stat().st_size <= max_bytes):
        with suppress(InvalidFileError):
            return read_source(path)
    return None


def _is_pointer(source: Source) -> bool:
    text = source.text.strip()
    if not text or "\n" in text or "\0" in text or source.path.name.startswith("."):
        return False
    return text.startswith("../") or ("/" in text and os.path.isdir(source.path.parent / text))
