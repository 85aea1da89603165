"""Multiplexes many streams over the one connection between the host and a sandbox."""

from __future__ import annotations

import itertools
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_HEADER = struct.Struct("!BII")
_OPEN, _DATA, _ACK, _EOF, _CLOSE = range(5)
MAX_CHUNK_BYTES = 1 << 16
_MAX_PENDING_CHUNKS = 16
"""The unacknowledged chunks allowed in a stream, so a slow reader blocks no other stream."""


class StreamClosedError(OSError):
    """The stream or the connection is closed. The message is the peer's reason, if any."""


class Multiplexer:
    def __init__(
        self, read: Callable[[int], bytes], write: Callable[[bytes], object], *, first_id: int
    ) -> None:
        """`read` returns short only at end of file. The peers' `first_id`s differ in parity."""
        self._read = read
        self._write = write
        self._write_lock = threading.Lock()
        self._ids = itertools.count(first_id, 2)
        self._streams: dict[int, MultiplexedStream] = {}
        self._closed = False

    def open_stream(self) -> MultiplexedStream:
        stream = self._add_stream(next(self._ids))
        self.send_frame(_OPEN, stream.id)
        return stream

    def serve(self, accept: Callable[[MultiplexedStream], None]) -> None:
        """Dispatch incoming frames until the peer disconnects or violates the protocol."""
        try:
            while True:
                kind, stream_id, size = _HEADER.unpack(self._read(_HEADER.size))
                if size > MAX_CHUNK_BYTES or kind > _CLOSE:
                    return
                data = self._read(size) if size else b""
                stream = self._streams.get(stream_id)
                if stream:
                    stream.handle_frame(kind, data)
                elif kind == _OPEN:
                    accept(self._add_stream(stream_id))
        except (OSError, ValueError, struct.error):
            return
        finally:
            self.close()

    def close(self) -> None:
        self._closed = True
        for stream in self._streams.copy().values():
            stream.handle_frame(_CLOSE, b"")

    def send_frame(self, kind: int, stream_id: int, data: bytes = b"") -> None:
        if kind == _CLOSE:
            self._streams.pop(stream_id, None)
        try:
            with self._write_lock:
                if not self._closed:
                    self._write(_HEADER.pack(kind, stream_id, len(data)) + data)
        except (OSError, ValueError):
            self.close()

    def _add_stream(self, stream_id: int) -> MultiplexedStream:
        stream = self._streams[stream_id] = MultiplexedStream(self, stream_id)
        if self._closed:
            stream.handle_frame(_CLOSE, b"")
        return stream


class MultiplexedStream:
    def __init__(self, multiplexer: Multiplexer, stream_id: int) -> None:
        self.id = stream_id
        self._multiplexer = multiplexer
        self._changed = threading.Condition()
        self._received_chunks: deque[bytes] = deque()
        self._send_credit = _MAX_PENDING_CHUNKS
        self._eof_received = self.closed = False
        self._close_reason = ""

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), MAX_CHUNK_BYTES):
            with self._changed:
                self._changed.wait_for(lambda: self._send_credit or self.closed)
                if self.closed:
                    raise StreamClosedError(self._close_reason)
                self._send_credit -= 1
            self._multiplexer.send_frame(_DATA, self.id, data[start : start + MAX_CHUNK_BYTES])

    def send_eof(self) -> None:
        """Tell the peer that no more data will be sent."""
        self._multiplexer.send_frame(_EOF, self.id)

    def receive(self) -> bytes:
        """Return the next chunk, or an empty one at end of stream."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._received_chunks or self._eof_received or self.closed
            )
            if not self._received_chunks:
                if self._eof_received:
                    return b""
                raise StreamClosedError(self._close_reason)
            data = self._received_chunks.popleft()
        self._multiplexer.send_frame(_ACK, self.id)
        return data

    def close(self, reason: str = "") -> None:
        self.handle_frame(_CLOSE, b"")
        self._multiplexer.send_frame(
            _CLOSE, self.id, reason.encode(errors="replace")[:MAX_CHUNK_BYTES]
        )

    def handle_frame(self, kind: int, data: bytes) -> None:
        with self._changed:
            if kind == _DATA and data:
                if len(self._received_chunks) >= _MAX_PENDING_CHUNKS:
                    raise StreamClosedError
                self._received_chunks.append(data)
            elif kind == _ACK:
                self._send_credit += 1
            elif kind == _EOF:
                self._eof_received = True
            elif kind == _CLOSE and not self.closed:
                self.closed, self._close_reason = True, data.decode(errors="replace")
            self._changed.notify_all()


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def splice_stream(stream: MultiplexedStream, connection: socket.socket) -> None:
    """Copy bytes between `stream` and `connection` until both finish, then close both."""

    def copy_to_socket() -> None:
        shutdown_mode = socket.SHUT_RDWR
        with suppress(OSError):
            for data in iter(stream.receive, b""):
                connection.sendall(data)
            shutdown_mode = socket.SHUT_WR
        with suppress(OSError):
            connection.shutdown(shutdown_mode)

    with connection, suppress(OSError, RuntimeError):  # RuntimeError: the process limit.
        copy_thread = start_thread(copy_to_socket)
        for data in iter(lambda: connection.recv(MAX_CHUNK_BYTES), b""):
            stream.send(data)
        stream.send_eof()
        copy_thread.join()
    stream.close()


def pack_fields(*fields: bytes) -> bytes:
    """Concatenate `fields`, each prefixed with its length."""
    return b"".join(part for field in fields for part in (struct.pack("!I", len(field)), field))


def unpack_fields(data: bytes) -> list[bytes]:
    fields, position = [], 0
    while position < len(data):
        start = position + 4
        position = start + int.from_bytes(data[position:start], "big")
        fields.append(data[start:position])
    return fields
