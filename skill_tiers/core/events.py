"""Lets a command publish rows of its report before it returns, for formats that stream."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from skill_tiers.core.report import Report

type RowListener = Callable[[Report], None]

_LISTENER = ContextVar[RowListener | None]("row_listener", default=None)


@contextmanager
def subscribe_to_rows(listener: RowListener) -> Iterator[None]:
    """Pass `listener` each partial report that this thread publishes inside the block."""
    with _LISTENER.set(listener):
        yield


def publish_rows(partial_report: Report) -> None:
    """Publish rows that the command's report will hold unchanged. Call it on the command's thread.

    `partial_report.skills` only identifies the skills of the other rows, and is not published.
    """
    if listener := _LISTENER.get():
        listener(partial_report)
