"""Handles the host's requests, and stops the sandbox when the connection closes."""

from __future__ import annotations

import marshal
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

from skill_tiers.sandboxes.guest.multiplexer import (
    MultiplexedStream,
    Multiplexer,
    pack_fields,
    splice_stream,
    start_thread,
)
from skill_tiers.sandboxes.guest.processes import ProcessManager
from skill_tiers.sandboxes.guest.tree import read_files, write_files

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36


class Guest:
    """The host calls `start`, `run`, `snapshot` and `interrupt` by name."""

    def __init__(self) -> None:
        self.multiplexer = Multiplexer(sys.stdin.buffer.read, _write_stdout, first_id=2)
        self.processes = ProcessManager()
        self._workspace = b""

    def handle_request(self, stream: MultiplexedStream) -> None:
        """Read a request from `stream`, call the method that it names, and send the response."""
        try:
            method_name, *arguments = marshal.loads(b"".join(iter(stream.receive, b"")))
            for part in getattr(self, method_name)(*arguments):
                stream.send(part)
            stream.send_eof()
        except Exception as error:
            stream.close(str(error) or type(error).__name__)
        else:
            stream.close()

    def start(
        self, workspace: bytes, directories: dict[bytes, dict[bytes, tuple[bytes, bool]]], port: int
    ) -> Iterator[bytes]:
        """Write the initial files, start the gateway relay, and yield its port."""
        self._workspace = workspace
        for directory, files in directories.items():
            write_files(directory, files)
        listener = socket.create_server(("127.0.0.1", port))
        start_thread(self._accept_connections, listener)
        yield pack_fields(b"%d" % listener.getsockname()[1])

    def run(
        self, command: list[bytes], env: dict[bytes, bytes], stdin: bytes, timeout: float
    ) -> Iterator[bytes]:
        """Run `command` in the workspace, and yield its packed result."""
        with suppress(OSError):  # An agent may have removed its workspace or its permissions.
            os.chdir(self._workspace)
        termination, exit_code, stdout, stderr = self.processes.run(
            command, {**os.environb, **env}, stdin, timeout
        )
        yield pack_fields(termination, b"%d" % exit_code, stdout, stderr)

    def snapshot(self) -> Iterator[bytes]:
        """Yield the packed entries of the workspace."""
        return (pack_fields(*entry) for entry in read_files(self._workspace))

    def interrupt(self) -> Iterator[bytes]:
        self.processes.interrupt()
        yield b""

    def accept_stream(self, stream: MultiplexedStream) -> None:
        self.processes.retry_on_process_limit(lambda: start_thread(self.handle_request, stream))

    def _accept_connections(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError, RuntimeError):
                start_thread(self._relay_connection, listener.accept()[0])

    def _relay_connection(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        splice_stream(self.multiplexer.open_stream(), connection)


def main() -> None:
    # PID 1 ignores every signal that has no handler, so an agent's `pkill python` spares the guest.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    with suppress(ImportError, AttributeError):
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # Hides the guest's memory and pipes from commands.
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Reparents orphans here, even in `local`.
    guest = Guest()
    guest.multiplexer.serve(guest.accept_stream)
    guest.processes.interrupt()
    os._exit(0)


def _write_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
