"""The interfaces and data types that every sandbox provider implements."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

FIXED_HOME = "/home/agent"
"""The HOME directory in a sandbox whose provider guarantees `FIXED_PATHS`."""


class FileData(Struct, frozen=True):
    content: bytes
    executable: bool = False


Files = Mapping[str, FileData]
"""Maps a relative path, with forward slashes, to its file."""


class Package(Struct, frozen=True):
    """An npm package whose programs are put on the sandbox's PATH."""

    name: str
    version: str
    node: str = ""
    """The minimum Node.js version, such as `22.19`."""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Layout(Struct, frozen=True, kw_only=True):
    """The initial contents of a sandbox."""

    workspace: Files = {}
    empty_folders: tuple[str, ...] = ()
    """Empty directories to create, relative to the workspace."""
    home: Files = {}
    read_only: dict[str, Files] = {}
    """Read-only directories by their path under HOME, such as `.claude/skills`."""
    package: Package | None = None
    gateway: Path | None = None
    """The unix socket on the host to which `Sandbox.gateway_url` is relayed."""


class Completed(Struct, frozen=True):
    """The result of a command. One that cannot start has exit code 126 or 127, as in a shell."""

    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool = False
    interrupted: bool = False


class Snapshot(Struct, frozen=True):
    """The regular files of a workspace, up to the size and entry limits."""

    files: Files
    left_out: dict[str, str] = {}
    """Maps each omitted path to the reason."""
    empty_folders: tuple[str, ...] = ()
    """Kept because a check may test for one, and a git repository needs its own."""


class Guarantee(StrEnum):
    NO_NETWORK = "no network but the gateway"
    NO_HOST_FILES = "none of the host's own files"
    NO_PRIVILEGES = "no root and no capabilities"
    READ_ONLY = "read-only skills and system"
    FIXED_PATHS = "the same paths in every trial"
    DISK_LIMIT = "a disk limit"
    MEMORY_LIMIT = "a memory limit"
    PROCESS_LIMIT = "a process limit"


class Sandbox(Protocol):
    """One trial's HOME and workspace. A failure of the sandbox itself raises `Unmeasured`."""

    @property
    def home(self) -> str: ...

    @property
    def workspace(self) -> str: ...

    @property
    def gateway_url(self) -> str: ...

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
    ) -> Completed:
        """Run `command` in the workspace, with `env` added to a clean environment.

        Commands run one at a time. Background processes outlive the command, but when `timeout`
        expires every process in the sandbox is killed.
        """

    def snapshot(self) -> Snapshot: ...

    def interrupt(self) -> None:
        """Kill all processes and reject further commands. Thread-safe; `snapshot` still works."""


class SandboxProvider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """A machine-independent string that changes when settings change a sandbox's contents."""

    @property
    def guarantees(self) -> frozenset[Guarantee]: ...

    def prepare(self, package: Package | None) -> None:
        """Build or install what `package` needs, printing progress, before any trial starts."""

    def start(self, layout: Layout) -> AbstractContextManager[Sandbox]: ...

    def close(self) -> None:
        """Stop every sandbox. Thread-safe; any later use or start raises `Unmeasured`."""
