"""Build catalog snapshots for the ratchet: of the working tree, and of a git ref."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from skill_tiers.catalog import Catalog, git
from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.files import format_path
from skill_tiers.core.json_values import iter_json_scalars
from skill_tiers.core.skill import Skill
from skill_tiers.documents import decode_source, parse_json, parse_yaml
from skill_tiers.trigger.document import SkillDocument, build_documents, redact_for_report
from skill_tiers.trigger.ratchet import CatalogSnapshot, SkillSnapshot, match_renamed_skills
lazy from skill_tiers.catalog.base_revision import BaseRevision


def get_snapshot_key(skill: Skill, catalog: Catalog) -> str:
    """Return the directory of `skill`, relative to the project root."""
    return format_path(skill.folder, catalog.settings.root)


def _get_positive_cases(catalog: Catalog, skill: Skill) -> list[Case]:
    """Return the lexical positives of `skill`, or none if its files are invalid.

    An error in the files of a skill that was not selected must not stop the run.
    """
    with suppress(InvalidFileError):
        return [c for c in catalog.tests.get_trigger_cases(skill) if c.should_trigger and c.lexical]
    return []


def build_current_snapshot(
    catalog: Catalog, documents: Mapping[Skill, SkillDocument]
) -> CatalogSnapshot:
    return {
        get_snapshot_key(skill, catalog): SkillSnapshot(
            document.redacted, _get_distinct_prompts(_get_positive_cases(catalog, skill))
        )
        for skill, document in documents.items()
    }


def build_revision_snapshot(base: BaseRevision, current: Catalog) -> CatalogSnapshot:
    """Return the snapshot of `base`, in which a renamed skill has its key in `current`."""
    catalog = base.catalog
    snapshot = build_current_snapshot(catalog, build_documents(catalog.skills, catalog.settings))
    keys = {
        get_snapshot_key(old, catalog): get_snapshot_key(new, current)
        for old, new in base.successors.items()
    }
    return {keys.get(key, key): entry for key, entry in snapshot.items()}


def build_base_snapshot(catalog: Catalog, current: CatalogSnapshot) -> CatalogSnapshot:
    """Return the ref's descriptions, each with the current positives that the ref also had."""
    skills = sorted(catalog.load_skills_at_base_commit(), key=lambda skill: skill.folder)
    snapshot = {
        get_snapshot_key(skill, catalog): SkillSnapshot(document.redacted)
        for skill, document in build_documents(skills, catalog.settings).items()
    }
    base_keys = match_renamed_skills(snapshot, current)
    changed = _read_changed_data_files(catalog)
    moved = set().union(*(texts for path, texts in changed.items() if not path.exists()))

    def existed_at_base(case: Case) -> bool:
        texts, prompt = changed.get(case.location.path), case.prompt.strip()
        return texts is None or prompt in texts or prompt in moved

    for skill in catalog.skills:
        if key := base_keys.get(get_snapshot_key(skill, catalog)):
            prompts = _get_distinct_prompts(
                [*filter(existed_at_base, _get_positive_cases(catalog, skill))]
            )
            snapshot[key] = snapshot[key]._replace(positives=prompts)
    return snapshot


def _get_distinct_prompts(cases: Sequence[Case]) -> tuple[str, ...]:
    return tuple(sorted({redact_for_report(case.prompt) for case in cases}))


def _read_changed_data_files(catalog: Catalog) -> dict[Path, set[str]]:
    """Map each changed eval file and each deleted data file to its strings at the ref."""
    eval_files = {*catalog.tests.list_eval_files(skill) for skill in catalog.skills}
    suffixes = {path.suffix for path in eval_files}
    files: dict[Path, set[str]] = {}
    for repository, commit in catalog.base_commits.items():
        tree = git.list_tree(repository, commit)
        changed = [
            path
            for path in git.list_changed_paths(repository, commit)
            if path in eval_files or (path.suffix in suffixes and not path.exists())
        ]
        files |= {path: set() for path in changed}
        tracked_paths = [path for path in changed if path in tree]
        contents = git.read_blobs(repository, (tree[path][1] for path in tracked_paths))
        for path, content in zip(tracked_paths, contents, strict=True):
            parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
            with suppress(InvalidFileError):
                files[path] = set(_iter_strings(parse(decode_source(path, content)).data))
    return files


def _iter_strings(data: object) -> Iterator[str]:
    return (value.strip() for value in iter_json_scalars(data) if isinstance(value, str))
