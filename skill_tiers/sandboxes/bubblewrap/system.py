"""Selects the host paths that a bubblewrap sandbox sees: system programs, and no user files."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from skill_tiers.core.sandbox import FileData
from skill_tiers.sandboxes.node import NPM_DIRECTORY, NPM_SYMLINKS, NodeInstallation
from skill_tiers.sandboxes.paths import (
    AGENT_PATH,
    GROUP_ENTRY,
    HOST_NAME,
    NODE_DIRECTORY,
    PASSWD_ENTRY,
)
from skill_tiers.settings import Settings

_SYMLINK_DIRECTORY = "/opt/bin"
SEARCH_PATH = f"{AGENT_PATH}:{_SYMLINK_DIRECTORY}:/usr/local/bin:/usr/bin:/bin"
PYTHON = f"{_SYMLINK_DIRECTORY}/python3"

_PIP_WRAPPER = FileData(f'#!/bin/sh\nexec {PYTHON} -m pip "$@"\n'.encode(), executable=True)
OVERRIDE_FILES = {
    "etc/passwd": FileData(f"{PASSWD_ENTRY}\n".encode()),
    "etc/group": FileData(f"{GROUP_ENTRY}\n".encode()),
    "etc/hosts": FileData(f"127.0.0.1 localhost {HOST_NAME}\n".encode()),
    "etc/nsswitch.conf": FileData(b"hosts: files\n"),
    "opt/bin/pip": _PIP_WRAPPER,
    "opt/bin/pip3": _PIP_WRAPPER,
}
"""Files that replace the host's, by path relative to the root."""

_SYSTEM_DIRECTORIES = [
    Path(f"{prefix}/{directory}")
    for prefix in ("", "/usr", "/usr/local")
    for directory in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
    if prefix or directory not in ("include", "share")
]
_ETC_PATTERNS = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "ImageMagick-*",
    "java*",
    "ld.so.cache",
    "libreoffice",
    "mime.types",
    "os-release",
    "pki/ca-trust/extracted",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
]


def build_system_mounts(private_directories: set[Path], node: NodeInstallation | None) -> list[str]:
    """Return the `bwrap` options that mount the system and `node` and hide private data."""
    mounts = {
        directory: directory
        for directory in _SYSTEM_DIRECTORIES
        if directory.is_dir() and not directory.is_symlink()
    }
    links = {
        directory: directory.readlink()
        for directory in _SYSTEM_DIRECTORIES
        if directory.is_symlink()
    }

    # The interpreter that `scripts` uses. It keeps its path, since its library paths are absolute.
    prefix = Path(sys.base_prefix)
    python = prefix / f"bin/python3.{sys.version_info.minor}"
    links |= {Path(_SYMLINK_DIRECTORY, name): python for name in ("python", "python3")}
    for path in (python, prefix / "lib", prefix / sys.platlibdir):
        if path.exists() and not any(map(path.is_relative_to, [*mounts, *links])):
            mounts[path] = path.resolve()

    files = node.get_files() if node else {}
    mounts |= {Path(NODE_DIRECTORY, name): path for name, path in files.items()}
    if NPM_DIRECTORY in files:
        links |= {
            Path(NODE_DIRECTORY, "bin", name): Path(target) for name, target in NPM_SYMLINKS.items()
        }

    for pattern in _ETC_PATTERNS:
        mounts |= {path: path.resolve() for path in Path("/etc").glob(pattern) if path.exists()}

    hidden = _find_paths_to_hide(private_directories, mounts)
    options = [
        *(("--symlink", target, destination) for destination, target in links.items()),
        *(("--ro-bind", source, destination) for destination, source in mounts.items()),
        *(("--tmpfs", destination, "--remount-ro", destination) for destination in hidden),
    ]
    return [*map(str, option) for option in options]


def find_private_directories(settings: Settings) -> set[Path]:
    """Return the directories that must stay hidden even under a system directory."""
    directories = [settings.root, settings.output, Path.home(), Path(tempfile.gettempdir())]
    for path in settings.paths:
        directories += [path, path.parent]  # A skill's tests can lie beside it.
    return {directory.resolve() for directory in directories if directory.is_dir()}


def _find_paths_to_hide(private: set[Path], mounts: dict[Path, Path]) -> Iterator[Path]:
    """Yield the sandbox path of each outermost `private` directory inside `mounts`."""
    for destination, source in mounts.items():
        contained = {directory for directory in private if source in directory.parents}
        for directory in contained:
            if contained.isdisjoint(directory.parents):
                yield destination / directory.relative_to(source)
