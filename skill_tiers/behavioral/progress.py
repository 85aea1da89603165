"""Show progress on stderr: a live bar at a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.results.trials import TrialResult
from skill_tiers.core.text import print_progress, sanitize_terminal_line

MAX_ERROR_CHARS = 160


def format_trial_progress(trial: TrialResult) -> str:
    name = f"{trial.skill}, case {trial.case}, {trial.agent}, {trial.arm} #{trial.repeat}"
    duration = "reused" if trial.reused else f"{trial.seconds:.1f} s"
    return f"{name}: {trial.status} ({truncate_line(trial.error, MAX_ERROR_CHARS) or duration})"


@contextmanager
def show_progress(total_count: int | None) -> Iterator[Callable[[str], None]]:
    """Yield a function that counts one of `total_count` items as done and prints its line.

    `total_count` is None if it is not known in advance.
    """
    numbers = count(1)

    def print_numbered_line(line: str) -> None:
        total = "?" if total_count is None else str(total_count)
        print_progress(f"[{next(numbers):>{len(total)}}/{total}] {line}")

    if not sys.stderr.isatty():
        yield print_numbered_line
        return

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total_count)

        def advance_bar(line: str) -> None:
            bar.console.out(sanitize_terminal_line(line), highlight=False)
            bar.advance(task)

        yield advance_bar
