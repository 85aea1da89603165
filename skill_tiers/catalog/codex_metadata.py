"""Read `agents/openai.yaml`, in which a skill has its settings for Codex."""

import os

from skill_tiers.core.document import Document
from skill_tiers.core.skill import Skill
from skill_tiers.documents import parse_yaml, read_source

CODEX_METADATA_PATH = "agents/openai.yaml"
IMPLICIT_INVOCATION_KEYS = ("policy", "allow_implicit_invocation")


def read_codex_metadata(skill: Skill) -> Document | None:
    """Return the parsed file, or None if `skill` has none. Raises `InvalidFileError`."""
    if not os.path.isfile(f"{skill.folder}/{CODEX_METADATA_PATH}"):
        return None
    return parse_yaml(read_source(skill.folder / CODEX_METADATA_PATH))


def is_hidden_from_codex(metadata: Document | None) -> bool:
    """Return whether `metadata` keeps its skill out of the listing that Codex shows its model."""
    match metadata.data if metadata else None:
        case {"policy": {"allow_implicit_invocation": False}}:
            return True
    return False
