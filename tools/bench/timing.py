"""Measures one command, with every process that it starts. It needs Linux."""

import ctypes
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from resource import struct_rusage
from tempfile import TemporaryDirectory
from typing import NamedTuple

MAX_REPEAT_SECONDS = 20
"""A command that has taken this long is not repeated."""
_PR_SET_CHILD_SUBREAPER = 36
_DETACHED = ("sh", "-c", '"$@" >/dev/null 2>&1 & echo $!', "sh")
"""A direct child would start out with this process's peak memory as its own."""


class Timing(NamedTuple):
    cpu: float
    wall: float
    megabytes: int
    exit_code: int


def measure_fastest_run(repeats: int, command: Sequence[str], cwd: Path) -> Timing:
    """Run `command` up to `repeats` times, and return the timing with the least CPU time."""
    # Adopt the command, and any process that outlives it, so that their usage can be read.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    timings = [_measure_run(command, cwd)]
    while len(timings) < repeats and sum(timing.cpu for timing in timings) < MAX_REPEAT_SECONDS:
        timings.append(_measure_run(command, cwd))
    return min(timings)


def _measure_run(command: Sequence[str], cwd: Path) -> Timing:
    with TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "OPENAI_API_KEY": "dummy"}
        started = time.monotonic()
        pid = subprocess.check_output([*_DETACHED, *command], cwd=cwd, env=env)
        _, status, usage = os.wait4(int(pid), 0)
        wall = time.monotonic() - started
        usages = [usage, *_reap_orphans()]
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    megabytes = max(usage.ru_maxrss for usage in usages) >> 10
    return Timing(cpu, wall, megabytes, os.waitstatus_to_exitcode(status))


def _reap_orphans() -> Iterator[struct_rusage]:
    with suppress(ChildProcessError):
        while True:
            yield os.wait3(0)[2]
