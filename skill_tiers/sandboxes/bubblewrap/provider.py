"""Starts a guest under `bwrap`."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.sandbox import Guarantee, Layout, Package
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.sandboxes.bubblewrap.system import (
    OVERRIDE_FILES,
    PYTHON,
    SEARCH_PATH,
    build_system_mounts,
    find_private_directories,
)
from skill_tiers.sandboxes.child import spawn_guest
from skill_tiers.sandboxes.guest.tree import write_files
from skill_tiers.sandboxes.node import NodeInstallation, find_node, require_node_version
from skill_tiers.sandboxes.packages import build_install_scripts_command, install_package, run_npm
from skill_tiers.sandboxes.paths import (
    FIXED_PATHS,
    HOST_NAME,
    PACKAGE_DIRECTORY,
    USER_ID,
    SandboxPaths,
)
from skill_tiers.sandboxes.provider import GuestProvider
from skill_tiers.sandboxes.session import GUEST_PROGRAM, Channel
from skill_tiers.sandboxes.transfer import encode_files
from skill_tiers.settings import Settings

_ISOLATION_OPTIONS = [
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"),
    *("--uid", str(USER_ID), "--gid", str(USER_ID), "--cap-drop", "ALL"),
    *("--hostname", HOST_NAME, "--proc", "/proc", "--dev", "/dev"),
]
_ENVIRONMENT = FIXED_PATHS.get_environment() | {"PATH": SEARCH_PATH}


class BubblewrapProvider(GuestProvider):
    name = "bubblewrap"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.sandbox)
        self._private_directories = find_private_directories(settings)
        self._package_directories: dict[Package, Path] = {}
        self._executable = _find_working_bwrap(self._private_directories)
        self.guarantees = frozenset(Guarantee) - {Guarantee.MEMORY_LIMIT, Guarantee.PROCESS_LIMIT}
        self._size_options = ["--size", str(settings.sandbox.disk_mb << 20)]
        if (
            b"--size"
            not in subprocess.run([self._executable, "--help"], capture_output=True).stdout
        ):
            self._size_options = []  # Before 0.7. The kernel then allows half of the memory.
            self.guarantees -= {Guarantee.DISK_LIMIT}

    @cached_property
    def _node(self) -> NodeInstallation | None:
        return find_node()

    @cached_property
    def _system_mounts(self) -> list[str]:
        return build_system_mounts(self._private_directories, self._node)

    def _install(self, package: Package | None) -> None:
        if package:
            require_node_version(self._node, package)
            self._package_directories[package] = install_package(
                package, partial(self._run_install_scripts, package)
            )

    def _run_install_scripts(self, package: Package, directory: Path) -> None:
        mounts = ["--bind", str(directory), PACKAGE_DIRECTORY, "--chdir", PACKAGE_DIRECTORY]
        with self._prepare_command(Layout(), mounts) as command:
            run_npm([*command, *build_install_scripts_command(package)], directory, _ENVIRONMENT)

    @contextmanager
    def _launch(self, layout: Layout) -> Iterator[tuple[Channel, SandboxPaths]]:
        options = ["--as-pid-1"]
        if layout.package:
            options += [
                "--ro-bind",
                str(self._package_directories[layout.package]),
                PACKAGE_DIRECTORY,
            ]
        with (
            self._prepare_command(layout, options) as command,
            spawn_guest(
                [*command, PYTHON, "-I", "-S", "-c", GUEST_PROGRAM], _ENVIRONMENT
            ) as channel,
        ):
            yield channel, FIXED_PATHS

    @contextmanager
    def _prepare_command(self, layout: Layout, options: list[str]) -> Iterator[list[str]]:
        """Yield the `bwrap` command prefix for `layout`, whose mount sources exist until exit."""
        with create_temp_directory() as temp_directory:
            command = [self._executable, *_ISOLATION_OPTIONS]
            for directory in FIXED_PATHS.get_writable_directories(layout):
                command += [*self._size_options, "--tmpfs", directory]
            command += self._system_mounts
            write_files(
                bytes(override_root := Path(temp_directory, "root")), encode_files(OVERRIDE_FILES)
            )
            for name in OVERRIDE_FILES:
                command += ["--ro-bind", f"{override_root}/{name}", f"/{name}"]
            for index, (directory, files) in enumerate(
                FIXED_PATHS.get_read_only_directories(layout).items()
            ):
                source = Path(temp_directory, str(index))
                write_files(bytes(source), encode_files(files))
                command += ["--ro-bind", str(source), directory]
            yield [*command, *options, "--remount-ro", "/dev", "--remount-ro", "/", "--"]


def _find_working_bwrap(private_directories: set[Path]) -> str:
    """Return the path of `bwrap`, or raise `Unmeasured` if it cannot start a sandbox."""
    executable = shutil.which("bwrap")
    if not executable:
        raise Unmeasured(
            "bubblewrap is not installed",
            "On Linux, install the package bubblewrap, as in `sudo apt-get install bubblewrap`.",
        )
    command = [
        executable,
        *_ISOLATION_OPTIONS,
        *build_system_mounts(private_directories, None),
        PYTHON,
        "-I",
        "-S",
        "-c",
        "",
    ]
    result = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        stderr = truncate_line(result.stderr.decode(errors="replace"), 200)
        raise Unmeasured(
            f"bubblewrap cannot start here ({stderr})",
            "Allow bubblewrap to create user namespaces: "
            "most containers forbid that, and so does AppArmor on Ubuntu 24.04. "
            "If Python is what fails, run skill-tiers on the system's, or on one from uv.",
        )
    return executable
