"""Temporary directories named after their owning process, so that `clean` can find orphans."""

import hashlib
import os
import platform
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy import psutil

_PREFIX = "skill-tiers-"
_SHORT_PARENT = "/tmp"


def get_owner_id() -> str:
    """Return `HOST_ID.PID` for this process."""
    return f"{_get_host_id()}.{os.getpid()}"


def is_owner_alive(owner_id: str) -> bool | None:
    """Return whether the process of `owner_id` is running, or None if it is on another host."""
    host_id, _, pid = owner_id.partition(".")
    if host_id != _get_host_id() or not pid.isdecimal():
        return None
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def create_temp_directory(*, short: bool = False) -> tempfile.TemporaryDirectory[str]:
    """Return a private temporary directory, which `clean` removes if this process is killed.

    With `short`, it can contain a Unix socket, whose path is limited to about 100 bytes.
    """
    parent = _SHORT_PARENT if short and len(tempfile.gettempdirb()) > 55 else None
    prefix = f"{_PREFIX}{get_owner_id()}-"
    return tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)


def remove_abandoned_directories() -> list[Path]:
    """Delete the temporary directories of dead processes, and return their paths."""
    abandoned = [
        directory
        for parent in {tempfile.gettempdir(), _SHORT_PARENT}
        for directory in Path(parent).glob(f"{_PREFIX}*-*")
        if is_owner_alive(directory.name.removeprefix(_PREFIX).partition("-")[0]) is False
    ]
    for directory in abandoned:
        shutil.rmtree(directory, ignore_errors=True)
    return [directory for directory in abandoned if not directory.exists()]


@cache
def _get_host_id() -> str:
    """Return a hash of the host name and PID namespace, since containers can share a name."""
    namespace = platform.node()
    with suppress(OSError):
        namespace += os.readlink("/proc/self/ns/pid")
    return hashlib.sha256(os.fsencode(namespace)).hexdigest()[:6]
