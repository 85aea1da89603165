"""The host side of a running sandbox. All data from the guest is untrusted."""

import logging
import marshal
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, Protocol

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.sandbox import Completed, Files, Layout, Snapshot
from skill_tiers.sandboxes import guest
from skill_tiers.sandboxes.guest.multiplexer import (
    MultiplexedStream,
    Multiplexer,
    StreamClosedError,
    splice_stream,
    start_thread,
    unpack_fields,
)
from skill_tiers.sandboxes.guest.processes import INTERRUPTED, MAX_KEPT_BYTES, TIMED_OUT
from skill_tiers.sandboxes.paths import SandboxPaths
from skill_tiers.sandboxes.transfer import (
    MAX_SNAPSHOT_BYTES,
    decode_snapshot,
    encode_files,
    encode_text,
    validate_relative_path,
)

_log = logging.getLogger(__name__)

GUEST_PROGRAM = (
    "import marshal,sys\n"
    "for name,source in marshal.load(sys.stdin.buffer):"
    " m=sys.modules[name]=type(sys)(name);exec(source,vars(m))\n"
    "m.main()"
)
"""The bootstrap for `python -c`, which reads the guest's modules from stdin."""

GUEST_RESPONSE_TIMEOUT_SECONDS = 60.0
"""The timeout of a request to the guest, in addition to a command's own timeout."""
MAX_CONNECTIONS = 128

_MARSHAL_VERSION = 4
"""Readable by Python 3.4 and later, with no import that would slow the guest's start."""


class Channel(Protocol):
    """The stdin and stdout of a guest."""

    def read(self, size: int) -> bytes:
        """Read `size` bytes, or fewer at end of file."""

    def write(self, data: bytes) -> None: ...

    def read_stderr(self) -> str:
        """Return an excerpt of the stderr of the guest or its launcher."""

    def disconnect(self) -> None:
        """Close the connection, which stops the guest and unblocks readers. Thread-safe."""


class GuestSandbox:
    """A `Sandbox` that sends requests to a guest over a `Channel`."""

    def __init__(self, channel: Channel, paths: SandboxPaths, gateway: Path | None) -> None:
        self.home = paths.home
        self.workspace = paths.workspace
        self.gateway_url = ""
        self._port = paths.port
        self._channel = channel
        self._gateway = gateway
        self._multiplexer = Multiplexer(channel.read, channel.write, first_id=1)
        self._run_lock = threading.Lock()
        self._connection_slots = threading.Semaphore(MAX_CONNECTIONS)
        self._interrupted = False
        self._termination_reason = ""

    def start(self, layout: Layout) -> None:
        """Send the guest its source and the files of `layout`, and open the gateway relay."""
        directories: dict[str, Files] = {
            f"{self.workspace}/{validate_relative_path(path)}": {} for path in layout.empty_folders
        }
        directories |= {self.home: layout.home, self.workspace: layout.workspace}
        contents = {
            encode_text(directory): encode_files(files) for directory, files in directories.items()
        }
        with self._enforce_timeout("start", GUEST_RESPONSE_TIMEOUT_SECONDS):
            with suppress(OSError):  # If the guest has exited, its stderr explains why.
                self._channel.write(_load_guest_source())
            start_thread(self._multiplexer.serve, self._accept_stream)
            (port,) = self._send_request(
                "start", encode_text(self.workspace), contents, self._port, max_bytes=100
            )
            self.gateway_url = f"http://127.0.0.1:{int(port)}"

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
    ) -> Completed:
        arguments = [encode_text(word) for word in command]
        variables = {encode_text(name): encode_text(value) for name, value in (env or {}).items()}
        with (
            self._run_lock,
            self._enforce_timeout("run", max(timeout, 0) + GUEST_RESPONSE_TIMEOUT_SECONDS),
        ):
            if self._interrupted:
                return Completed(137, "", "", interrupted=True)
            start_time = time.monotonic()
            termination, exit_code, stdout, stderr = self._send_request(
                "run", arguments, variables, stdin, float(timeout), max_bytes=5 * MAX_KEPT_BYTES
            )
            # The arguments contain the user's prompts, so they are not logged.
            _log.debug(
                "%s: exit %d in %.2f s", command[0], int(exit_code), time.monotonic() - start_time
            )
            return Completed(
                int(exit_code),
                stdout.decode(errors="replace"),
                stderr.decode(errors="replace"),
                timed_out=termination == TIMED_OUT,
                interrupted=termination == INTERRUPTED,
            )

    def snapshot(self) -> Snapshot:
        with self._enforce_timeout("snapshot", 5 * GUEST_RESPONSE_TIMEOUT_SECONDS):
            return decode_snapshot(self._send_request("snapshot", max_bytes=MAX_SNAPSHOT_BYTES))

    def interrupt(self) -> None:
        def send_interrupt() -> None:
            with (
                suppress(Unmeasured),
                self._enforce_timeout("interrupt", GUEST_RESPONSE_TIMEOUT_SECONDS),
            ):
                self._send_request("interrupt", max_bytes=0)

        self._interrupted = True
        if not self._termination_reason:
            start_thread(send_interrupt)

    def terminate(self, reason: str) -> None:
        """Disconnect the guest. Pending and later requests fail with the first `reason`."""
        self._termination_reason = self._termination_reason or reason
        self._multiplexer.close()
        self._channel.disconnect()

    def _send_request(self, *request: Any, max_bytes: int) -> list[bytes]:
        """Send `request` and return the fields of the response, at most `max_bytes` in total.

        The response is not marshalled, because unmarshalling untrusted data is unsafe.
        """
        response = bytearray()
        with closing(self._multiplexer.open_stream()) as stream:
            stream.send(marshal.dumps(request, _MARSHAL_VERSION))
            stream.send_eof()
            for chunk in iter(stream.receive, b""):
                response += chunk
                if len(response) > max_bytes:
                    raise StreamClosedError(
                        f"the response to {request[0]!r} exceeds {max_bytes} bytes"
                    )
        return unpack_fields(bytes(response))

    @contextmanager
    def _enforce_timeout(self, request_name: str, seconds: float) -> Iterator[None]:
        """Terminate the sandbox after `seconds`, and convert I/O errors to `Unmeasured`."""
        seconds = min(seconds, threading.TIMEOUT_MAX)
        reason = f"request {request_name!r} timed out after {seconds:g} s"
        watchdog = threading.Timer(seconds, self.terminate, [reason])
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except (OSError, ValueError) as error:
            self.terminate(str(error))
            cause = (
                self._termination_reason
                or self._channel.read_stderr()
                or "the guest exited with no output"
            )
            raise Unmeasured(f"the sandbox failed: {truncate_line(cause, 400)}") from error
        finally:
            watchdog.cancel()

    def _accept_stream(self, stream: MultiplexedStream) -> None:
        if self._gateway and self._connection_slots.acquire(blocking=False):
            start_thread(self._relay_to_gateway, stream)
        else:
            stream.close()

    def _relay_to_gateway(self, stream: MultiplexedStream) -> None:
        with suppress(OSError), closing(stream), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self._gateway))
            splice_stream(stream, connection)
        self._connection_slots.release()


@cache
def _load_guest_source() -> bytes:
    modules = [
        (f"{guest.__name__}.{name}", (package_files(guest) / f"{name}.py").read_bytes())
        for name in ("multiplexer", "tree", "processes", "main")
    ]
    return marshal.dumps(modules, _MARSHAL_VERSION)
