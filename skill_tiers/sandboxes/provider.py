"""The base class of the shipped providers, which differ only in how they launch a guest."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Guarantee, Layout, Package, Sandbox
from skill_tiers.sandboxes.identity import get_sandbox_identity
from skill_tiers.sandboxes.paths import SandboxPaths
from skill_tiers.sandboxes.session import Channel, GuestSandbox
from skill_tiers.settings.sandbox import SandboxSettings

_log = logging.getLogger(__name__)


class GuestProvider(ABC):
    """A `SandboxProvider` whose sandboxes run the guest program."""

    name: str
    guarantees: frozenset[Guarantee]

    def __init__(self, sandbox_settings: SandboxSettings) -> None:
        self.identity = get_sandbox_identity(self.name, sandbox_settings)
        self._prepare_lock = threading.Lock()
        self._prepared_packages: set[Package | None] = set()
        self._sessions: set[GuestSandbox] = set()
        self._closed = False

    @abstractmethod
    def _install(self, package: Package | None) -> None:
        """Install `package`. Called once for each package, before a guest is launched with it."""

    @abstractmethod
    def _launch(self, layout: Layout) -> AbstractContextManager[tuple[Channel, SandboxPaths]]:
        """Start a guest with the read-only directories and the package of `layout` mounted."""

    def prepare(self, package: Package | None) -> None:
        with self._prepare_lock, self._translate_os_errors():
            if package not in self._prepared_packages:
                self._install(package)
                self._prepared_packages.add(package)

    @contextmanager
    def start(self, layout: Layout) -> Iterator[Sandbox]:
        self._raise_if_closed()
        self.prepare(layout.package)
        start_time = time.monotonic()
        with ExitStack() as stack:
            with self._translate_os_errors():
                session = GuestSandbox(*stack.enter_context(self._launch(layout)), layout.gateway)
            self._sessions.add(session)
            stack.callback(self._sessions.discard, session)
            stack.callback(session.terminate, "the sandbox was closed")
            self._raise_if_closed()
            session.start(layout)
            _log.debug("%s: started in %.2f s", self.name, time.monotonic() - start_time)
            yield session

    def close(self) -> None:
        self._closed = True
        for session in self._sessions.copy():
            session.terminate("the run was stopped")

    def _raise_if_closed(self) -> None:
        if self._closed:
            raise Unmeasured("the sandbox failed: the run was stopped")

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        """Convert an `OSError` to `Unmeasured`."""
        try:
            yield
        except OSError as error:
            raise Unmeasured(f"the {self.name} sandbox failed: {error}") from error
