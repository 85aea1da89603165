"""A provider with no isolation: a fresh HOME, workspace and environment on the host."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skill_tiers.core.sandbox import Layout, Package
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.sandboxes.child import spawn_guest
from skill_tiers.sandboxes.guest.tree import write_files
from skill_tiers.sandboxes.node import find_node, require_node_version
from skill_tiers.sandboxes.packages import build_install_scripts_command, install_package, run_npm
from skill_tiers.sandboxes.paths import SandboxPaths
from skill_tiers.sandboxes.provider import GuestProvider
from skill_tiers.sandboxes.session import GUEST_PROGRAM, Channel
from skill_tiers.sandboxes.transfer import encode_files
from skill_tiers.settings import Settings


class LocalProvider(GuestProvider):
    name = "local"
    guarantees = frozenset()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.sandbox)
        self._search_paths: dict[Package | None, list[str]] = {None: os.get_exec_path()}

    def _install(self, package: Package | None) -> None:
        if package:
            # A version manager's shim would not find its Node.js from another HOME.
            search_path = [
                str(require_node_version(find_node(), package).executable.parent),
                *os.get_exec_path(),
            ]

            def run_scripts(directory: Path) -> None:
                with create_temp_directory() as home:
                    env = SandboxPaths(home).get_environment() | {
                        "PATH": os.pathsep.join(search_path)
                    }
                    run_npm(build_install_scripts_command(package), directory, env)

            bin_directory = install_package(package, run_scripts) / "node_modules/.bin"
            self._search_paths[package] = [str(bin_directory), *search_path]

    @contextmanager
    def _launch(self, layout: Layout) -> Iterator[tuple[Channel, SandboxPaths]]:
        with create_temp_directory() as temp_directory:
            root = Path(temp_directory).resolve()
            paths = SandboxPaths(f"{root}/home", f"{root}/workspace", f"{root}/tmp", port=0)
            os.mkdir(paths.temporary)
            for directory, files in paths.get_read_only_directories(layout).items():
                write_files(os.fsencode(directory), encode_files(files))
            env = paths.get_environment()
            env["PATH"] = os.pathsep.join(self._search_paths[layout.package])
            try:
                with spawn_guest([sys.executable, "-I", "-c", GUEST_PROGRAM], env) as channel:
                    yield channel, paths
            finally:  # shutil.rmtree overflows the stack in a very deep tree.
                subprocess.run(["rm", "-rf", root], env={}, capture_output=True)
