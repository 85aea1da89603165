"""Prevent two processes from writing one iteration.

A lock is an open file, and a run can write more iterations than it may open files. So a run holds
one lock, and puts a marker file with that lock's name in each iteration. A marker whose lock is
free was left by a dead process.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.files import create_output_directory

_LOCK_NAME = ".writer-{}"


@contextmanager
def lock_iterations(output_directory: Path) -> Iterator[Callable[[Path], None]]:
    """Yield a function that locks an iteration's directory until the block ends.

    The function raises `Unmeasured` if another process has locked that directory.
    """
    lock_path = create_output_directory(output_directory) / _LOCK_NAME.format(secrets.token_hex(8))

    def lock_directory(directory: Path) -> None:
        own_marker = directory / lock_path.name
        own_marker.touch()  # Before the glob, so that two concurrent runs cannot miss each other.
        stack.callback(own_marker.unlink, missing_ok=True)
        for marker in set(directory.glob(_LOCK_NAME.format("*"))) - {own_marker}:
            if not _remove_stale_lock(output_directory / marker.name):
                own_marker.unlink()
                raise Unmeasured(f"another run is writing {directory}", "Wait for it to end.")
            marker.unlink(missing_ok=True)

    with ExitStack() as stack:
        stack.callback(lock_path.unlink, missing_ok=True)
        stack.enter_context(FileLock(lock_path))
        yield lock_directory


def _remove_stale_lock(path: Path) -> bool:
    """Remove the lock file at `path` and return True, or return False if a process holds it."""
    try:
        FileLock(path).acquire(blocking=False).lock.release()
    except Timeout:
        return False
    path.unlink(missing_ok=True)
    return True
