"""Runs commands, limits their captured output, and kills their descendants."""

from __future__ import annotations

import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from skill_tiers.sandboxes.guest.multiplexer import start_thread

MAX_KEPT_BYTES = 2_000_000
"""How much is kept from the start of an output, and again from its end."""
EXITED, TIMED_OUT, INTERRUPTED = b"exited", b"timed out", b"interrupted"

_PIPE_BYTES = 1 << 20
# Makes the OOM killer choose the command instead of the guest.
_LAUNCHER = [b"/bin/sh", b"-c", b'{ echo 1000 >/proc/self/oom_score_adj; } 2>&-; exec "$@"', b"sh"]


class ProcessManager:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pid = 0
        self._interrupted = False
        self._exit_code_reader, self._exit_code_writer = os.pipe()
        start_thread(self._reap_children)

    def run(
        self, command: list[bytes], env: dict[bytes, bytes], stdin: bytes, timeout: float
    ) -> tuple[bytes, int, bytes, bytes]:
        """Run `command`, and return how it terminated, its exit code, stdout and stderr."""
        (
            (stdin_reader, stdin_writer),
            (stdout_reader, stdout_writer),
            (stderr_reader, stderr_writer),
        ) = os.pipe(), os.pipe(), os.pipe()
        outputs = {stdout_reader: _OutputBuffer(), stderr_reader: _OutputBuffer()}
        self.retry_on_process_limit(lambda: start_thread(_write_stdin, stdin_writer, stdin))
        try:
            started = self.retry_on_process_limit(
                lambda: self._spawn_command(
                    command, env, [stdin_reader, stdout_writer, stderr_writer]
                )
            )
            start_failure = (INTERRUPTED, 128 + signal.SIGKILL, b"", b"")
        except (OSError, ValueError) as error:
            started, start_failure = False, (EXITED, 126, b"", str(error).encode())
        _close_descriptors(stdin_reader, stdout_writer, stderr_writer)
        if not started:
            _close_descriptors(stdout_reader, stderr_reader)
            return start_failure

        timed_out = not self._collect_output(outputs, time.monotonic() + timeout)
        if timed_out:
            self.kill_all()
        exit_code = os.read(self._exit_code_reader, 1)[0]
        for pipe, output in outputs.items():
            _drain_pipe(pipe, output)
        termination = INTERRUPTED if self._interrupted else TIMED_OUT if timed_out else EXITED
        return (
            termination,
            exit_code,
            outputs[stdout_reader].get_content(),
            outputs[stderr_reader].get_content(),
        )

    def retry_on_process_limit(self, start: Callable[[], object]) -> object:
        """Call `start`, killing all commands and retrying while the process limit is reached."""
        for _ in range(50):
            with suppress(RuntimeError, BlockingIOError):
                return start()
            self.kill_all()
            time.sleep(0.1)
        return start()

    def interrupt(self) -> None:
        with self._changed:
            self._interrupted = True
        self.kill_all()

    def kill_all(self) -> None:
        if os.getpid() == 1:  # In its own PID namespace, every process belongs to the guest.
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
            return

        import psutil  # Without a PID namespace this is the host's Python, which has psutil.

        killed: set[psutil.Process] = set()
        while descendants := set(psutil.Process().children(recursive=True)) - killed:
            killed |= descendants
            for process in descendants:
                with suppress(OSError):  # The group too, in case orphans are not reparented.
                    os.killpg(process.pid, signal.SIGKILL)
                with suppress(psutil.Error):
                    process.kill()

    def _spawn_command(
        self, command: list[bytes], env: dict[bytes, bytes], stdio: list[int]
    ) -> bool:
        """Start `command` with `stdio` as descriptors 0 to 2, or return False if interrupted."""
        with self._changed:
            if not self._interrupted:
                self._pid = os.posix_spawn(
                    _LAUNCHER[0],
                    _LAUNCHER + command,
                    env,
                    file_actions=[
                        (os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(stdio)
                    ],
                    setpgroup=0,
                    setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
                )
                self._changed.notify()
            return not self._interrupted

    def _collect_output(self, outputs: dict[int, _OutputBuffer], deadline: float) -> bool:
        """Read the pipes until the command exits (True) or `deadline` passes (False)."""
        poller = select.poll()
        for pipe in (self._exit_code_reader, *outputs):
            poller.register(pipe, select.POLLIN)
        while (remaining := deadline - time.monotonic()) > 0:
            for pipe, _ in poller.poll(min(remaining, 3600) * 1000):
                if pipe == self._exit_code_reader:
                    return True
                if not outputs[pipe].read(pipe):
                    poller.unregister(pipe)
        return False

    def _reap_children(self) -> None:
        """Wait for commands and orphans, as PID 1 must, and report the command's exit code."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pid)
            with suppress(ChildProcessError):
                while True:
                    pid, status = os.wait()
                    with self._changed:
                        if pid == self._pid:
                            self._pid = 0
                            os.write(self._exit_code_writer, bytes([_decode_wait_status(status)]))


class _OutputBuffer:
    """An output buffer that drops the middle once it exceeds its limit."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._dropped_bytes = 0

    def read(self, pipe: int) -> bool:
        """Append a chunk from `pipe`, and return False at end of file."""
        data = os.read(pipe, _PIPE_BYTES)
        self._buffer += data
        if len(self._buffer) > 4 * MAX_KEPT_BYTES:
            self._drop_excess()
        return bool(data)

    def get_content(self) -> bytes:
        self._drop_excess()
        gap = b"\n[%d bytes left out]\n" % self._dropped_bytes if self._dropped_bytes else b""
        return bytes(self._buffer[:MAX_KEPT_BYTES] + gap + self._buffer[MAX_KEPT_BYTES:])

    def _drop_excess(self) -> None:
        excess = max(0, len(self._buffer) - 2 * MAX_KEPT_BYTES)
        del self._buffer[MAX_KEPT_BYTES : MAX_KEPT_BYTES + excess]
        self._dropped_bytes += excess


def _drain_pipe(pipe: int, output: _OutputBuffer) -> None:
    """Read the rest of `pipe`. If a background process holds it open, discard later output."""
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        if not (output.read(pipe) and output.read(pipe)):
            return _close_descriptors(pipe)
    os.set_blocking(pipe, True)
    try:
        start_thread(_discard_output, pipe)
    except RuntimeError:
        _close_descriptors(pipe)


def _discard_output(pipe: int) -> None:
    while os.read(pipe, _PIPE_BYTES):
        pass
    _close_descriptors(pipe)


def _write_stdin(pipe: int, data: bytes) -> None:
    with suppress(BrokenPipeError), open(pipe, "wb") as file:
        file.write(data)


def _close_descriptors(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _decode_wait_status(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
