"""Starts a guest in a container."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager

from skill_tiers.core.sandbox import Files, Guarantee, Layout, Package
from skill_tiers.sandboxes.docker.containers import run_container
from skill_tiers.sandboxes.docker.engine import (
    connect_to_engine,
    is_podman,
    translate_docker_errors,
)
from skill_tiers.sandboxes.docker.image import ensure_image
from skill_tiers.sandboxes.guest.tree import TIMESTAMP, list_parents
from skill_tiers.sandboxes.paths import FIXED_PATHS, USER_ID, SandboxPaths
from skill_tiers.sandboxes.provider import GuestProvider
from skill_tiers.sandboxes.session import GUEST_PROGRAM, Channel
from skill_tiers.sandboxes.transfer import encode_files
from skill_tiers.settings import Settings

_LIMIT_INFO_KEYS = {Guarantee.MEMORY_LIMIT: "MemoryLimit", Guarantee.PROCESS_LIMIT: "PidsLimit"}


class DockerProvider(GuestProvider):
    name = "docker"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.sandbox)
        self._sandbox_settings = settings.sandbox
        self._api = connect_to_engine()
        with translate_docker_errors("report its capabilities"):
            engine_info = self._api.info()
            # Podman rejects `uid` and `gid`. Its `U` gives the mount to the container's user.
            self._tmpfs_owner = "U" if is_podman(self._api) else f"uid={USER_ID},gid={USER_ID}"
        # An engine without cgroups, such as some rootless ones, silently ignores these limits.
        unsupported = {limit for limit, key in _LIMIT_INFO_KEYS.items() if not engine_info.get(key)}
        self.guarantees = frozenset(Guarantee) - unsupported
        self._images: dict[Package | None, str] = {}

    def _install(self, package: Package | None) -> None:
        self._images[package] = ensure_image(self._api, self._sandbox_settings, package)

    @contextmanager
    def _launch(self, layout: Layout) -> Iterator[tuple[Channel, SandboxPaths]]:
        limits, read_only = self._sandbox_settings, FIXED_PATHS.get_read_only_directories(layout)
        tmpfs = f"exec,size={limits.disk_mb}m,mode=755,{self._tmpfs_owner}"
        mounts = dict.fromkeys(FIXED_PATHS.get_writable_directories(layout), tmpfs)
        # Podman gives an empty volume to the container's user, who could then add to it.
        mounts |= {directory: "ro,mode=755" for directory, files in read_only.items() if not files}
        with run_container(
            self._api,
            self._images[layout.package],
            ["python3", "-I", "-S", "-c", GUEST_PROGRAM],
            env=FIXED_PATHS.get_environment(),
            archives={
                directory: _build_read_only_archive(files)
                for directory, files in read_only.items()
                if files
            },
            tmpfs=mounts,
            mem_limit=limits.memory_mb << 20,
            memswap_limit=limits.memory_mb << 20,
            pids_limit=limits.processes,
        ) as channel:
            yield channel, FIXED_PATHS


def _build_read_only_archive(files: Files) -> bytes:
    """Return `files` as a root-owned tar archive, which the sandbox's user cannot modify."""
    if not (contents := encode_files(files)):
        return b""

    def make_entry(name: bytes, mode: int) -> tarfile.TarInfo:
        info = tarfile.TarInfo(name.decode(errors="surrogateescape"))
        info.mode, info.mtime = mode, TIMESTAMP
        return info

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", encoding="utf-8") as archive:
        for path in sorted({parent for name in contents for parent in list_parents(name)}):
            directory = make_entry(path, 0o755)
            directory.type = tarfile.DIRTYPE
            archive.addfile(directory)
        for name, (content, executable) in contents.items():
            file = make_entry(name, 0o755 if executable else 0o644)
            file.size = len(content)
            archive.addfile(file, io.BytesIO(content))
    return buffer.getvalue()
