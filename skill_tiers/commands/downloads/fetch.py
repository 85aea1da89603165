"""Fetch one commit from an untrusted git server, with limits on time and size."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple
lazy import resource

from skill_tiers.catalog import git
from skill_tiers.core.errors import UsageError

GIT_TIMEOUT_SECONDS = 600

_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}
_CONFIG = {
    "fetch.unpackLimit": "1",  # One pack file, to which the size limit applies.
    "maintenance.auto": "false",
}


class RemoteFile(NamedTuple):
    name: str
    """As the tree stores it, which can be an unsafe path."""
    mode: str
    object_id: str
    size: int


def fetch_commit(url: str, ref: str, repository: Path, max_bytes: int) -> str:
    """Fetch `ref` of `url` into the empty directory `repository`, and return the commit's id.

    Raises `UsageError` if that fails, or if the download exceeds `max_bytes`.
    """
    _run_with_limits(repository, max_bytes, "init", "--quiet", "--template=", ".")
    arguments = ("--quiet", "--no-tags", "--no-recurse-submodules", "--end-of-options", url, ref)
    try:
        _run_with_limits(repository, max_bytes, "fetch", "--depth=1", *arguments)
    except UsageError as error:
        if "dumb http" not in error.message.lower():
            raise
        _run_with_limits(repository, max_bytes, "fetch", *arguments)  # A static file server.
    return git.resolve_commit(repository, "FETCH_HEAD")


def list_files(repository: Path, commit: str, max_bytes: int) -> list[RemoteFile]:
    """Return the files and submodules of `commit`.

    Raises `UsageError` if the listing exceeds `max_bytes`: a few trees can repeat exponentially.
    """
    files = []
    for line in _run_with_limits(repository, max_bytes, "ls-tree", "-rlz", commit).split(b"\0")[
        :-1
    ]:
        details, _, name = line.partition(b"\t")
        mode, _, object_id, size = details.decode().split()
        files.append(
            RemoteFile(os.fsdecode(name), mode, object_id, int(size) if size.isdigit() else 0)
        )
    return files


def _run_with_limits(repository: Path, max_bytes: int, *arguments: str) -> bytes:
    """Run git and return its stdout. `max_bytes` limits that, and each file that git writes."""
    command, env = git.build_command(arguments, _VARIABLES, _CONFIG)
    limit_file_size = None
    if sys.platform != "win32":
        limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.run(
                command,
                cwd=repository,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=GIT_TIMEOUT_SECONDS,
                preexec_fn=limit_file_size,
            )
        except FileNotFoundError:
            raise UsageError("git is not installed", "Install git 2.31 or later.") from None
        except subprocess.TimeoutExpired:
            raise UsageError(f"git timed out after {GIT_TIMEOUT_SECONDS} s") from None
        if not process.returncode:
            stdout.seek(0)
            return stdout.read()
        if (
            max([stdout.tell(), *(path.stat().st_size for path in repository.rglob("*"))])
            >= max_bytes
        ):
            raise UsageError(
                f"it is over the limit of {max_bytes // 10**6} MB",
                "If you trust it, clone it yourself, and pass its directory.",
            )
        stderr.seek(0)
        raise UsageError(os.fsdecode(stderr.read()).strip().removeprefix("fatal: "))
