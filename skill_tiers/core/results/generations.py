"""The report rows of `generate`."""

from typing import Literal

from msgspec import Struct

from skill_tiers.core.transcript import Usage


class GeneratedFile(Struct, frozen=True):
    path: str
    summary: str
    """What it holds, such as "30 positives, 28 near-misses"."""


class DroppedDraft(Struct, frozen=True):
    kind: Literal["prompt", "case", "check"]
    text: str
    reason: str


class Generation(Struct, frozen=True, kw_only=True):
    skill: str
    skill_path: str
    model: str | None
    """The model that wrote the drafts, if any."""
    written: bool
    """False for a dry run or a rehearsal, which only list `files`."""
    files: tuple[GeneratedFile, ...]
    dropped: tuple[DroppedDraft, ...]
    usage: Usage = Usage()
