"""The paths, user and environment inside an isolating sandbox, for every provider."""

from msgspec import Struct

from skill_tiers.core.sandbox import FIXED_HOME, Files, Layout
from skill_tiers.sandboxes.guest.tree import list_parents
from skill_tiers.sandboxes.transfer import encode_text, validate_relative_path

PACKAGE_DIRECTORY = "/opt/agent"
NODE_DIRECTORY = "/opt/node"
AGENT_PATH = f"{PACKAGE_DIRECTORY}/node_modules/.bin:{NODE_DIRECTORY}/bin"
"""Prepended to the system's PATH."""

HOST_NAME = "sandbox"
USER_ID = 1000
PASSWD_ENTRY = f"agent:x:{USER_ID}:{USER_ID}::{FIXED_HOME}:/bin/bash"
GROUP_ENTRY = f"agent:x:{USER_ID}:"


class SandboxPaths(Struct, frozen=True):
    """A sandbox's paths and relay port. Only the `local` provider overrides the defaults."""

    home: str = FIXED_HOME
    workspace: str = "/workspace"
    temporary: str = "/tmp"
    port: int = 8080

    def get_environment(self) -> dict[str, str]:
        """Return every environment variable that a command inherits, except PATH."""
        return {
            "HOME": self.home,
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TMPDIR": self.temporary,
            "USER": "agent",
        }

    def get_read_only_directories(self, layout: Layout) -> dict[str, Files]:
        """Return the read-only directories of `layout`, by absolute path."""
        return {
            f"{self.home}/{validate_relative_path(path)}": files
            for path, files in layout.read_only.items()
        }

    def get_writable_directories(self, layout: Layout) -> list[str]:
        """Return the directories to mount as writable.

        The parents of a read-only directory are mounts too, so that they cannot be renamed.
        """
        ancestors = {
            parent
            for path in layout.read_only
            for parent in list_parents(encode_text(validate_relative_path(path)))
        }
        home_directories = [f"{self.home}/{parent.decode()}" for parent in sorted(ancestors)]
        return [self.temporary, "/dev/shm", self.workspace, self.home, *home_directories]


FIXED_PATHS = SandboxPaths()
