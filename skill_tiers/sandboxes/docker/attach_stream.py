"""A container's stdin and stdout, over one connection to the engine."""

import selectors
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import docker

_FRAME_HEADER = struct.Struct("!BxxxI")
_STDOUT = 1
_MAX_STDERR_BYTES = 4096
_MAX_WRITE_BYTES = 1 << 16
_WOULD_BLOCK_ERRORS = (BlockingIOError, TimeoutError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class AttachStream:
    """A `Channel` over the engine's attach endpoint."""

    def __init__(self, api: docker.APIClient, container_id: str) -> None:
        self._api = api
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        attached: Any = api.attach_socket(container_id, params=streams)
        self._response = attached._response  # The response owns the socket and must close it.
        self._socket = getattr(attached, "_sock", attached)  # A non-TLS socket is wrapped.
        self._socket.setblocking(False)
        self._socket_lock = threading.Lock()
        self._stdout = bytearray()
        self._stderr = b""

    def read(self, size: int) -> bytes:
        with suppress(EOFError):
            while len(self._stdout) < size:
                stream, length = _FRAME_HEADER.unpack(self._receive_exactly(_FRAME_HEADER.size))
                data = self._receive_exactly(length)
                if stream == _STDOUT:
                    self._stdout += data
                else:
                    self._stderr = (self._stderr + data)[-_MAX_STDERR_BYTES:]
        data = bytes(self._stdout[:size])
        del self._stdout[:size]
        return data

    def write(self, data: bytes) -> None:
        while data:
            sent = self._call_when_ready(
                self._socket.send, data[:_MAX_WRITE_BYTES], selectors.EVENT_WRITE
            )
            data = data[sent:]

    def read_stderr(self) -> str:
        try:
            self._api.ping()
        except OSError:
            return "the Docker engine is unreachable"
        return self._stderr.decode(errors="replace") or "the container was stopped externally"

    def disconnect(self) -> None:
        with self._socket_lock, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.disconnect()
        self._response.close()

    def _receive_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = self._call_when_ready(self._socket.recv, size - len(data), selectors.EVENT_READ)
            if not part:
                raise EOFError
            data += part
        return data

    def _call_when_ready[T](self, operation: Callable[[Any], T], argument: object, event: int) -> T:
        """Retry the non-blocking `operation` until the socket is ready for `event`.

        TLS forbids concurrent reads and writes, so neither may block while it holds the lock.
        """
        while True:
            with self._socket_lock, suppress(*_WOULD_BLOCK_ERRORS):
                return operation(argument)
            with selectors.PollSelector() as selector:
                selector.register(self._socket, event)
                selector.select(timeout=1)
