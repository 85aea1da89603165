"""Inline script dependencies (PEP 723)."""

import platform
import re
import shutil
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path

import msgspec
lazy from packaging.requirements import Requirement
lazy from packaging.specifiers import SpecifierSet

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Source

_METADATA_BLOCK = re.compile(r"^# /// script *\n((?:#(?: .*)?\n)*?)# /// *$", re.MULTILINE)


class ScriptRequirements(msgspec.Struct, frozen=True, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str = ""

    @property
    def supports_current_python(self) -> bool:
        return SpecifierSet(self.requires_python).contains(platform.python_version(), True)


def parse_requirements(sources: Iterable[Source]) -> ScriptRequirements:
    """Return the union of the requirements that `sources` declare."""
    parsed = list(map(_parse_metadata_block, sources))
    return ScriptRequirements(
        tuple(dict.fromkeys([*requirements.dependencies for requirements in parsed])),
        ",".join(
            requirements.requires_python for requirements in parsed if requirements.requires_python
        ),
    )


def build_install_commands(
    requirements: ScriptRequirements, venv_directory: Path
) -> list[list[str | Path]] | None:
    """Return the commands that create `venv_directory`, or None if no suitable Python exists.

    They use uv if it is on PATH, and otherwise pip, so that the user's index settings apply.
    """
    python, packages = get_venv_python(venv_directory), ["--", *requirements.dependencies]
    install: list[str | Path]
    if uv := shutil.which("uv"):
        python_request = (
            sys.executable if requirements.supports_current_python else requirements.requires_python
        )
        create: list[str | Path] = [
            uv,
            "venv",
            "--no-python-downloads",
            f"--python={python_request}",
        ]
        install = [uv, "pip", "install", f"--python={python}", *packages]
    elif requirements.supports_current_python:
        create = [sys.executable, "-m", "venv"]
        install = [python, "-m", "pip", "install", "--disable-pip-version-check", *packages]
    else:
        return None
    return (
        [[*create, venv_directory], install]
        if requirements.dependencies
        else [[*create, venv_directory]]
    )


def get_venv_python(venv_directory: Path) -> Path:
    return venv_directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _parse_metadata_block(source: Source) -> ScriptRequirements:
    """Return the requirements in the PEP 723 block of `source`. Raises `InvalidFileError`."""
    block = _METADATA_BLOCK.search(source.text)
    if not block:
        return ScriptRequirements()
    try:
        requirements = msgspec.convert(
            tomllib.loads(re.sub("(?m)^# ?", "", block[1])), ScriptRequirements
        )
        SpecifierSet(requirements.requires_python)
        for dependency in requirements.dependencies:
            Requirement(dependency)
    except (ValueError, msgspec.ValidationError) as error:
        message = f"the inline script metadata is not valid: {str(error).splitlines()[0]}"
        help = 'Write it like `# dependencies = ["requests>=2"]`.'
        raise InvalidFileError(Problem(source.at(block.start(), 12), message, help)) from None
    return requirements
