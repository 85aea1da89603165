"""Process-wide configuration for a command. The process may be nox's."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from skill_tiers.core.secrets import clear_registered_secrets, redact_secrets
from skill_tiers.core.text import print_progress

_log = logging.getLogger(__name__)


def restart_unless_utf8() -> None:
    """Re-execute Python in UTF-8 mode if the file system encoding is ASCII, as in a C locale."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


@contextmanager
def configure_process() -> Iterator[None]:
    """Tune garbage collection, logging, warnings and SIGTERM handling for one command."""
    # Nothing here multiplies dense matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most of what a run allocates lives to its end, so collections mostly cost time, at exit too.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    with ExitStack() as restore:
        # nox shows every library's debug log, and a model client's contains whole requests.
        restore.callback(logging.root.setLevel, logging.root.level)
        logging.root.setLevel(logging.WARNING)
        # A library's warning is for the user, but its path and source line are not.
        restore.callback(setattr, warnings, "showwarning", warnings.showwarning)
        warnings.showwarning = lambda message, *_, **__: _log.warning("%s", message)
        restore.callback(clear_registered_secrets)
        # SIGTERM would end the process with no cleanup.
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGTERM, previous)
        yield


def configure_logging(*, verbose: bool) -> None:
    """Send this package's log to stderr, at debug level if `verbose`."""
    logger = logging.getLogger("skill_tiers")
    logger.handlers = [_SanitizingLogHandler()]
    logger.propagate = False  # nox would print each line again.
    logger.setLevel(logging.DEBUG if verbose else logging.WARNING)


class _SanitizingLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in redact_secrets(self.format(record)).split("\n"):
            print_progress(f"skill-tiers > {line}")
