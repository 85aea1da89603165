"""A proxy that lets one test disconnect from the Docker engine without affecting others."""

import os
import socket
import threading
from contextlib import suppress

import pytest

from tests.project import require
from tests.sandboxing import create_provider


class DockerTcpProxy:
    """Forwards a TCP port to the engine's unix socket until `disconnect` is called."""

    def __init__(self, path):
        self.is_disconnected = False
        self.sockets = [socket.create_server(("127.0.0.1", 0))]
        self.address = f"tcp://127.0.0.1:{self.sockets[0].getsockname()[1]}"
        threading.Thread(target=self.accept_connections, args=[path], daemon=True).start()

    def accept_connections(self, path):
        with suppress(OSError):
            while True:
                socket_pair = [self.sockets[0].accept()[0], socket.socket(socket.AF_UNIX)]
                socket_pair[1].connect(path)
                self.sockets += socket_pair
                for pair in (socket_pair, socket_pair[::-1]):
                    threading.Thread(target=self.copy_bytes, args=pair, daemon=True).start()

    def copy_bytes(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.is_disconnected:
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def disconnect(self):
        self.is_disconnected = True  # Stops a later connection from answering a ping.
        for connection in self.sockets:
            with suppress(OSError), connection:
                connection.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def docker_proxy(monkeypatch):
    create_provider("docker")
    address = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    require(address.startswith("unix://"), "an engine on a unix socket")
    proxy = DockerTcpProxy(address.removeprefix("unix://"))
    monkeypatch.setenv("DOCKER_HOST", proxy.address)
    yield proxy
    proxy.disconnect()
