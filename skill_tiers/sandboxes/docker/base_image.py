"""Detects the platform and the tools of a base image."""

from msgspec import Struct

from skill_tiers.core.errors import Unmeasured
from skill_tiers.sandboxes.node import is_version_at_least
from skill_tiers.sandboxes.packages import NpmPlatform

DEFAULT_BASE_IMAGE = "python:3.15-slim-trixie"
_MIN_PYTHON_VERSION = "3.8"

PROBE_SCRIPT = """
echo "machine=$(uname -m)"
echo "node=$(node --version)"
echo "bash=$(command -v bash)"
echo "python=$(python3 --version)"
echo "pip=$(python3 -m pip --version)"
echo "libc=$(getconf GNU_LIBC_VERSION)"
"""
"""The shell script whose output `BaseImage.parse_probe_output` reads."""


class BaseImage(Struct, frozen=True):
    name: str
    platform: NpmPlatform
    node_version: str
    missing: frozenset[str]
    """Which of `bash`, `python` and `pip` the image lacks."""

    @classmethod
    def parse_probe_output(cls, name: str, output: str) -> BaseImage:
        """Parse the output of `PROBE_SCRIPT`, or raise `Unmeasured` for an unusable image."""
        values = dict(line.partition("=")[::2] for line in output.splitlines())
        if "libc" not in values:
            raise Unmeasured(
                f"the image {name} does not run a shell",
                "Set sandbox.image to one with /bin/sh, for the engine's CPU.",
            )
        if values["python"] and not is_version_at_least(values["python"], _MIN_PYTHON_VERSION):
            raise Unmeasured(
                f"the image {name} has {values['python']}",
                f"Set sandbox.image to one with Python {_MIN_PYTHON_VERSION}+, or with none.",
            )
        platform = NpmPlatform.from_system("linux", values["machine"], glibc=bool(values["libc"]))
        missing = frozenset(tool for tool in ("bash", "python", "pip") if not values[tool])
        return cls(name, platform, values["node"], missing)
