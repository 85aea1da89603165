"""Runs a command, and kills its descendants when it ends."""

import logging
import os
import secrets
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import IO, NamedTuple

lazy import psutil

MAX_EDGE_BYTES = 32_000
"""How much of the start of the output is kept, and likewise of its end."""

_MARKER_VARIABLE = "SKILL_TIERS_PROCESS"
_log = logging.getLogger(__name__)


class ProcessResult(NamedTuple):
    exit_code: int | None
    """None after a timeout or cancellation."""
    output: str


def run_process(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    cancel_event: Event,
) -> ProcessResult:
    """Run `command` until it exits, `timeout` seconds pass or `cancel_event` is set."""
    if cancel_event.is_set():
        return ProcessResult(None, "")
    _log.debug("%s", shlex.join(map(str, command)))
    marker, output, deadline = secrets.token_hex(8), bytearray(), time.monotonic() + timeout
    process = subprocess.Popen(
        command,
        cwd=cwd,
        env={**env, _MARKER_VARIABLE: marker},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    reader = Thread(target=_read_head_and_tail, args=(process.stdout, output), daemon=True)
    reader.start()
    exit_code = None
    while exit_code is None and time.monotonic() < deadline and not cancel_event.is_set():
        with suppress(subprocess.TimeoutExpired):
            exit_code = process.wait(0.05)
    _kill_process_tree(process, marker)
    reader.join(5)
    return ProcessResult(exit_code, output.decode(errors="replace").replace("\r\n", "\n"))


def _read_head_and_tail(stream: IO[bytes], output: bytearray) -> None:
    separator = b"\n[output truncated]\n"
    with stream:
        while chunk := stream.read(65536):
            output += chunk
            if len(output) > 2 * MAX_EDGE_BYTES + len(separator):
                output[MAX_EDGE_BYTES:-MAX_EDGE_BYTES] = separator


def _kill_process_tree(process: subprocess.Popen[bytes], marker: str) -> None:
    """Kill `process`, its process group, and every process whose environment has `marker`.

    A daemon leaves its parent and its process group, but keeps its environment.
    """
    descendants = []
    if process.returncode is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (candidate := psutil.Process(pid)).environ().get(_MARKER_VARIABLE) == marker:
                descendants.append(candidate)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
