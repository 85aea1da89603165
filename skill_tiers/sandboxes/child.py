"""Runs a guest as a child process."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from socket import SHUT_RDWR, socket, socketpair

from skill_tiers.sandboxes.guest.multiplexer import start_thread

_EXIT_TIMEOUT_SECONDS = 5

# bubblewrap exits when the thread that started it does, so one long-lived thread starts them all.
_parent_thread = ThreadPoolExecutor(1, "sandbox-parent")


class SubprocessChannel:
    """A `Channel` over a socket pair."""

    def __init__(self, process: subprocess.Popen[bytes], connection: socket) -> None:
        self._process = process
        self._connection = connection
        self._reader = connection.makefile("rb")
        self._stderr = b""
        self._stderr_thread = start_thread(self._capture_stderr)

    def read(self, size: int) -> bytes:
        return self._reader.read(size)

    def write(self, data: bytes) -> None:
        self._connection.sendall(data)

    def read_stderr(self) -> str:
        self._stderr_thread.join(_EXIT_TIMEOUT_SECONDS)
        return self._stderr.decode(errors="replace")

    def disconnect(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(SHUT_RDWR)

    def close(self) -> None:
        self.disconnect()
        try:
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._reader.close()

    def _capture_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            self._stderr = stderr.read(4096)


@contextmanager
def spawn_guest(command: Sequence[str], env: Mapping[str, str]) -> Iterator[SubprocessChannel]:
    """Start `command` and yield a channel to its stdin and stdout."""
    host_socket, guest_socket = socketpair()

    def start_process() -> subprocess.Popen[bytes]:
        # A new session keeps Ctrl-C from reaching the agent, where it would look like a failure.
        return subprocess.Popen(
            command,
            env=env,
            cwd="/",
            stdin=guest_socket.fileno(),
            stdout=guest_socket.fileno(),
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    with host_socket:
        with guest_socket:
            channel = SubprocessChannel(_parent_thread.submit(start_process).result(), host_socket)
        try:
            yield channel
        finally:
            channel.close()
