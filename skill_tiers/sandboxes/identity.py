"""The part of a trial id that identifies the sandbox."""

from msgspec import json

from skill_tiers.settings.sandbox import SandboxSettings

REVISION = 4
"""Increment it when unchanged settings produce different sandbox contents.

Older images are then rebuilt, and older trials are not reused.
"""


def get_sandbox_identity(kind: str, settings: SandboxSettings) -> str:
    """Return the text that stands for a sandbox of `kind` in trial ids.

    It does not depend on this machine, because the sandbox may run on another. The keys and their
    order are a stored format: add a key only for values other than the setting's default.
    """
    fields = {
        "kind": kind,
        "image": settings.image,
        "packages": settings.packages,
        "python_packages": settings.python_packages,
        "disk_mb": settings.disk_mb,
        "memory_mb": settings.memory_mb,
        "processes": settings.processes,
    }
    return json.encode([REVISION, fields]).decode()
