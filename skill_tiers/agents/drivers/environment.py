"""One trial's sandbox, which starts on first use, and its deadline."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.command_mocks import MOCK_DIRECTORY, PATH_EXPORT, build_mock_program
from skill_tiers.agents.errors import TrialError, format_output_tail
from skill_tiers.agents.placement import build_read_only_directories
from skill_tiers.agents.task import Task
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.sandbox import (
    FIXED_HOME,
    Completed,
    FileData,
    Guarantee,
    Layout,
    Sandbox,
    SandboxProvider,
    Snapshot,
)
lazy from skill_tiers.gateway.session import GatewaySession

MAX_LOG_CHARS = 20_000
# Without an identity git cannot commit, for a fixture or for the agent.
_HOME_FILES = {".gitconfig": FileData(b"[user]\nname = agent\nemail = agent@example.invalid\n")}


class TrialEnvironment(ExitStack):
    def __init__(
        self, agent: Agent, task: Task, provider: SandboxProvider, session: GatewaySession
    ) -> None:
        super().__init__()
        self._agent = agent
        self._task = task
        self._provider = provider
        self._session = session
        self._deadline = time.monotonic() + task.timeout
        self._command_prefix: list[str] = []
        self.log = ""
        self._startup_seconds = 0.0
        self.fixtures = task.workspace
        """The workspace after setup, before the agent runs."""

    @cached_property
    def sandbox(self) -> Sandbox:
        layout = Layout(
            workspace=self._task.workspace,
            home=_HOME_FILES,
            read_only=build_read_only_directories(self._task.skills, self._agent.definition),
            package=self._agent.package,
            gateway=self._session.socket,
        )
        start_time = time.monotonic()
        sandbox = self.enter_context(self._provider.start(layout))
        self._startup_seconds = time.monotonic() - start_time
        self._session.on_end(sandbox.interrupt)
        if Guarantee.FIXED_PATHS not in self._provider.guarantees:
            self._session.volatile_paths.update(
                home=sandbox.home, workspace=sandbox.workspace, gateway=sandbox.gateway_url
            )
        return sandbox

    @property
    def home(self) -> str:
        has_fixed_paths = Guarantee.FIXED_PATHS in self._provider.guarantees
        return FIXED_HOME if has_fixed_paths else self.sandbox.home

    def get_agent_time(self) -> float:
        """Return a monotonic time that excludes sandbox startup and waits for the provider."""
        return time.monotonic() - self._startup_seconds - self._session.wait_seconds

    def set_up(self) -> None:
        """Run the task's setup commands, and record the resulting workspace as `fixtures`."""
        for command in self._task.setup:
            result = self.run_command(["bash", "-ec", command])
            if result.exit_code:
                exit_message = f"exited with {result.exit_code}{format_output_tail(result)}"
                raise TrialError(
                    "setup", f"the setup command {truncate_line(command)!r} {exit_message}"
                )
        self._install_command_mocks()
        self.fixtures = self.take_snapshot().files

    def _install_command_mocks(self) -> None:
        # A login shell resets PATH, and then reads ~/.profile.
        script = 'mkdir -p "${1%/*}" && cat > "$1" && chmod +x "$1" && printf %s "$2" >> ~/.profile'
        for mock in self._task.command_mocks:
            path = f"{self.sandbox.home}/{MOCK_DIRECTORY}/{mock.name}"
            program = build_mock_program(mock, self.sandbox.workspace)
            result = self.run_command(["sh", "-c", script, "sh", path, PATH_EXPORT], stdin=program)
            if result.exit_code:
                message = f"the mock of {mock.name!r} was not installed{format_output_tail(result)}"
                raise TrialError("setup", message)
        if self._task.command_mocks:
            self._command_prefix = ["sh", "-c", f'{PATH_EXPORT}exec "$@"', "sh"]

    def run_command(
        self, command: Sequence[str], *, env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> Completed:
        """Run `command` in the sandbox until the deadline, with the gateway as its proxy."""
        sandbox = self.sandbox
        proxy = dict.fromkeys(("http_proxy", "https_proxy"), sandbox.gateway_url)
        proxy["no_proxy"] = "127.0.0.1,localhost"
        proxy |= {name.upper(): value for name, value in proxy.items()}
        proxy["NODE_USE_ENV_PROXY"] = "1"
        result = sandbox.run(
            [*self._command_prefix, *command],
            timeout=self._get_remaining_seconds(),
            env={**self._task.env, **proxy, **(env or {})},
            stdin=stdin,
        )
        self.log = (self.log + result.stdout + result.stderr)[-MAX_LOG_CHARS:]
        if result.timed_out:
            raise self._make_timeout_error()
        return result

    def write_file(self, path: str, content: bytes) -> Completed:
        script = 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"'
        return self.run_command(["sh", "-c", script, "sh", path], stdin=content)

    def _get_remaining_seconds(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise self._make_timeout_error()
        return seconds

    def take_snapshot(self) -> Snapshot:
        is_started = "sandbox" in vars(self)
        return self.sandbox.snapshot() if is_started else Snapshot(self._task.workspace)

    def _make_timeout_error(self) -> TrialError:
        limit = f"{self._task.timeout:g} s"
        return TrialError("timeout", f"the trial did not finish in {limit}; --timeout allows more")
