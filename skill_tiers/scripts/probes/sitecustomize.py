"""Logs the files that this Python executes and the commands that it starts.

Any Python that a test starts imports it through PYTHONPATH, so it uses only Python 3.8 syntax.
`execution_log.py` describes the format.
"""

import os
import sys

_LOG_PATH = os.environ.get("SKILL_TIERS_EXECUTION_LOG", "")
_LIBRARY_PREFIXES = ("<", os.path.dirname(os.__file__) + os.sep)
_logged_files = {__file__}


def _write_record(cwd: object, source: str, arguments: object) -> None:
    if isinstance(arguments, (list, tuple)):
        quoted = (os.fsdecode(word).replace("'", "'\\''") for word in arguments)
        command = " ".join(f"'{word}'" for word in quoted)
    else:
        command = os.fsdecode(arguments)  # type: ignore[arg-type]
    directory = os.path.abspath(os.fsdecode(cwd or "."))  # type: ignore[arg-type]
    record = "\x1f".join(["+", directory, source, command.replace("\n", " ")])
    with open(_LOG_PATH, "ab", buffering=0) as log:
        log.write(os.fsencode(record + "\n"))


def _handle_audit_event(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
    try:
        if event == "exec":
            path = arguments[0].co_filename
            is_library = path.startswith(_LIBRARY_PREFIXES) or "site-packages" in path
            if not is_library and path not in _logged_files:
                _logged_files.add(os.path.abspath(path))
                _write_record(None, path, "")
        elif event == "subprocess.Popen":
            _write_record(arguments[2], "", arguments[1])
        elif event == "os.exec":
            _write_record(None, "", [arguments[0], *arguments[1][1:]])
        elif event == "os.system":
            _write_record(None, "", ["sh", "-c", arguments[0]])
    except Exception:  # An exception here would abort the operation under test.
        return


def _import_shadowed_module() -> None:
    """Import the interpreter's own `sitecustomize`, if it has one."""
    directory = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != directory]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this_module


if _LOG_PATH:
    sys.addaudithook(_handle_audit_event)
_import_shadowed_module()
