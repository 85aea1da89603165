"""Finds the host's Node.js and the files that it needs to run in another file system."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import Struct

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Package

NPM_SYMLINKS = {name: f"../lib/node_modules/npm/bin/{name}-cli.js" for name in ("npm", "npx")}
"""The symlinks to create in `bin` beside `NodeInstallation.get_files`."""
NPM_DIRECTORY = "lib/node_modules/npm"


class NodeInstallation(Struct, frozen=True):
    executable: Path
    version: str

    def get_files(self) -> dict[str, Path]:
        """Map each path in a relocated installation to its source on the host."""
        files = {"bin/node": self.executable}
        if (npm := self._prefix / NPM_DIRECTORY).is_dir():
            files[NPM_DIRECTORY] = npm
        return files | {
            f"lib/{name}": path for name, path in self._find_libraries(bundled=True).items()
        }

    def find_system_libraries(self) -> dict[str, Path]:
        """Return the shared libraries that come from the system, such as `libatomic.so.1`."""
        return self._find_libraries(bundled=False)

    @property
    def _prefix(self) -> Path:
        return self.executable.parent.parent

    def _find_libraries(self, *, bundled: bool) -> dict[str, Path]:
        """Return the linked libraries inside the installation if `bundled`, else the others."""
        ldd_output = subprocess.run(["ldd", self.executable], capture_output=True).stdout
        linked = re.findall(r"(\S+) => (/.*) \(", os.fsdecode(ldd_output))
        libraries = {Path(name).name: Path(path).resolve() for name, path in linked}
        return {
            name: path
            for name, path in libraries.items()
            if bundled == (self._prefix != Path("/usr") and path.is_relative_to(self._prefix))
        }


def find_node() -> NodeInstallation | None:
    """Return the Node.js on PATH, resolved through any version manager's shim, or None."""
    command = ["node", "--print", "process.versions.node + ' ' + process.execPath"]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    except OSError, subprocess.SubprocessError:
        return None
    version, _, path = os.fsdecode(output).strip().partition(" ")
    return NodeInstallation(Path(path).resolve(), version)


def is_version_at_least(version: str, minimum: str) -> bool:
    return _parse_version(version) >= _parse_version(minimum)


def format_node_requirement(package: Package) -> str:
    return f"Node.js {package.node} or later" if package.node else "Node.js"


def require_node_version(node: NodeInstallation | None, package: Package) -> NodeInstallation:
    """Return `node`, or raise `Unmeasured` if it is missing or too old for `package`."""
    if node and is_version_at_least(node.version, package.node):
        return node
    requirement = format_node_requirement(package)
    actual = f"{node.executable} is {node.version}" if node else "there is none on PATH"
    raise Unmeasured(
        f"{package} needs {requirement}, and {actual}",
        f"Put {requirement} first on PATH, or use --sandbox docker, whose image includes it.",
    )


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
