import socketserver
import threading
from functools import cache
from pathlib import Path

import pytest

from skill_tiers.core.temp_directories import create_temp_directory
from tests.sandboxing import EVERY_SANDBOX, ISOLATING, create_provider

shared_provider = cache(create_provider)


@pytest.fixture(params=EVERY_SANDBOX)
def sandboxes(request):
    return shared_provider(request.param)


@pytest.fixture(params=ISOLATING)
def isolating(request):
    return shared_provider(request.param)


class EchoHandler(socketserver.BaseRequestHandler):
    def handle(self):
        try:
            while data := self.request.recv(1 << 16):
                self.request.sendall(data)
            self.request.sendall(b"bye")
        except OSError:
            pass


@pytest.fixture
def echo_socket():
    """A unix socket in the gateway's role. It echoes its input, then sends `bye`."""
    with create_temp_directory(short=True) as directory:
        path = Path(directory, "echo")
        with socketserver.ThreadingUnixStreamServer(str(path), EchoHandler) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            yield path
            server.shutdown()
