"""Load the version of a skill that `--baseline` names."""

from collections.abc import Iterator

from skill_tiers.agents import InstalledSkill
from skill_tiers.behavioral.planning.skills import load_installed_skill
from skill_tiers.catalog import Catalog, git, history
from skill_tiers.catalog.shipping import collect_shipped_files
from skill_tiers.core.errors import UsageError
from skill_tiers.core.skill import Skill

_NO_VERSION_HELP = "Use --baseline none to compare with no skill, or leave this skill out."


def load_old_version(catalog: Catalog, skill: Skill, ref: str) -> tuple[str, InstalledSkill]:
    """Return the commit that `ref` names, and `skill` as it is installed from that commit."""
    if ref == "previous":
        commit, located = _find_previous_version(catalog, skill)
    else:
        commit = git.resolve_commit(history.require_repository(skill.folder), ref)
        located = _locate_at_commit(skill, commit) or skill
    return commit, _load_at_commit(catalog, skill, located, commit, ref)


def _load_at_commit(
    catalog: Catalog, skill: Skill, located: Skill, commit: str, ref: str
) -> InstalledSkill:
    """Return `skill` as of `commit`, at which it was in the directory of `located`."""
    with history.check_out_skills([located], commit) as versions:
        old = versions.get(located)
        if old is None:
            message = f"{skill.name} has no version at {ref} ({commit[:12]}): it is new or renamed"
            raise UsageError(message, _NO_VERSION_HELP)
        if old.parse_error:
            message = (
                f"{skill.name} cannot be read at {ref} ({commit[:12]}): {old.parse_error.message}"
            )
            raise UsageError(message, _NO_VERSION_HELP)
        return InstalledSkill.from_skill(old, collect_shipped_files(catalog, skill, old).files)


def _find_previous_version(catalog: Catalog, skill: Skill) -> tuple[str, Skill]:
    """Return the last commit whose shipped files of `skill` differ from the working tree's."""
    repository = history.require_repository(skill.folder)
    omitted = {skill.folder / name for name in collect_shipped_files(catalog, skill).omissions}

    def differs_from_working_tree(commit: str, located: Skill) -> bool:
        if located.folder != skill.folder:
            old = _load_at_commit(catalog, skill, located, commit, "previous")
            return old.files != load_installed_skill(catalog, skill).files
        return any(  # git accounts for ignored files and for line-ending conversion.
            skill.folder in path.parents and omitted.isdisjoint([path, *path.parents])
            for path in git.list_changed_paths(repository, commit)
        )

    for version in _iter_versions(skill):
        if differs_from_working_tree(*version):
            return version
    raise UsageError(
        f"{skill.name} has no previous version: no commit has a different skill of that name",
        f"A shallow clone needs its history fetched. {_NO_VERSION_HELP}",
    )


def _iter_versions(skill: Skill) -> Iterator[tuple[str, Skill]]:
    """Yield each commit that changed `skill`, newest first, with the skill as located then."""
    repository = history.require_repository(skill.folder)

    def list_commits(start: str, *options: str) -> list[str]:
        arguments = "--literal-pathspecs", "rev-list", "--ignore-missing", start, *options
        return git.run_git(repository, *arguments).decode().split()

    start = list_commits("HEAD", "-1")
    while start and (located := _locate_at_commit(skill, start[0])):
        oldest = start[0]
        for commit in list_commits(oldest, "--", str(located.folder)):
            if located.source.path in git.list_tree(repository, commit):
                yield commit, located
                oldest = commit
        start = list_commits(f"{oldest}^", "-1")


def _locate_at_commit(skill: Skill, commit: str) -> Skill | None:
    """Return `skill` if it is in `commit`, or else the one skill of its name that has moved."""
    repository = history.require_repository(skill.folder)
    if skill.source.path in git.list_tree(repository, commit):
        return skill
    moved = [
        old
        for old in history.load_skills_at_commit(repository, commit)
        if old.name == skill.name and not old.source.path.exists()
    ]
    return moved[0] if len(moved) == 1 else None
