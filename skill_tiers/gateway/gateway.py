"""The gateway of a run: an event loop in a thread, shared by all sessions."""

import asyncio
import itertools
import math
import threading
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import httpx2

from skill_tiers.core.case import MockTool
from skill_tiers.core.errors import SkillTiersError
from skill_tiers.core.temp_directories import create_temp_directory
from skill_tiers.gateway.calls import CallResult, ModelCall
from skill_tiers.gateway.providers.authentication import validate_credential_source
from skill_tiers.gateway.providers.clients import create_http_client
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.keys import KeyRedactor
from skill_tiers.gateway.providers.upstream import Upstream
from skill_tiers.gateway.replay.recording import Recorder, Replayer
from skill_tiers.gateway.session import GatewaySession
from skill_tiers.gateway.spending.admission import BudgetLimiter, SpendingLimitError
from skill_tiers.gateway.spending.budget import Budget


class Gateway:
    def __init__(
        self,
        budget: Budget,
        recording: Recorder | Replayer | None = None,
        limiter: BudgetLimiter | None = None,
    ) -> None:
        """Gateways on several machines share their spending limits through `limiter`."""
        self.budget = budget
        self.stopped: SkillTiersError | None = None
        """The error after which no call is sent and no trial should start."""
        self.key_redactor = KeyRedactor()
        self._recording = recording
        self._limiter = limiter or BudgetLimiter(budget)
        self._upstreams: dict[Endpoint, Upstream] = {}
        self._clients: dict[bool, httpx2.AsyncClient] = {}
        self._sessions: set[GatewaySession] = set()
        self._socket_directory: TemporaryDirectory[str] | None = None
        self._socket_numbers = itertools.count()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end_sessions("the run has ended")
        self.run_coroutine(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._socket_directory:
            self._socket_directory.cleanup()

    @contextmanager
    def session(
        self,
        endpoint: Endpoint,
        *,
        name: str = "",
        timeout: float = math.inf,
        tools: Sequence[MockTool] = (),
        hosts: Sequence[str] = (),
        hosted_tools: bool = False,
        is_recorded: bool = True,
    ) -> Iterator[GatewaySession]:
        """Yield a session for one trial or judge call. `name` identifies it in a recording."""
        volatile_paths: dict[str, str] = {}
        with self._lock:
            self.key_redactor.add_endpoint_key(endpoint)
        send_live = partial(self._send_upstream, endpoint)
        recorded_session = (
            self._recording.open_session(name, send_live, volatile_paths, self.key_redactor)
            if self._recording and is_recorded
            else None
        )
        session = GatewaySession(
            self,
            endpoint,
            recorded_session.send if recorded_session else send_live,
            timeout=timeout,
            tools=tools,
            hosts=hosts,
            hosted_tools=hosted_tools,
            volatile_paths=volatile_paths,
        )
        self._sessions.add(session)
        if self.stopped:
            session.end(self.stopped.message)
        try:
            yield session
        finally:
            self._sessions.discard(session)
            session.close()
        if recorded_session and not session.error_message:
            recorded_session.finish()

    def stop(self, error: SkillTiersError) -> None:
        """End every session with `error`, and reject all further calls."""
        self.stopped = self.stopped or error
        self._end_sessions(error.message)

    def run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run `coroutine` on the gateway's event loop, from another thread."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def create_socket_path(self) -> Path:
        """Return an unused socket path in a directory that only this user can access."""
        with self._lock:
            self._socket_directory = self._socket_directory or create_temp_directory(short=True)
        return Path(self._socket_directory.name, f"{next(self._socket_numbers)}.sock")

    async def _send_upstream(self, endpoint: Endpoint, call: ModelCall) -> CallResult:
        """Send `call` upstream, and stop the run on an error that every call would get."""
        if self.stopped:
            raise self.stopped
        try:
            return await self._get_upstream(endpoint).send(call)
        except SpendingLimitError as limit_error:
            self.stopped = self.stopped or limit_error
            raise
        except SkillTiersError as error:
            self.stop(error)
            raise

    def _get_upstream(self, endpoint: Endpoint) -> Upstream:
        if endpoint.local not in self._clients:
            self._clients[endpoint.local] = create_http_client(local=endpoint.local)
        if endpoint not in self._upstreams:
            validate_credential_source(endpoint)
            client = self._clients[endpoint.local]
            self._upstreams[endpoint] = Upstream(endpoint, client, self._limiter, self.key_redactor)
        return self._upstreams[endpoint]

    def _end_sessions(self, error_message: str) -> None:
        for session in self._sessions.copy():
            session.end(error_message)

    async def _shut_down(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for client in self._clients.values():
            await client.aclose()
        await self._loop.shutdown_asyncgens()
