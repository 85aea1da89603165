"""Environment variables for tests and installers, from an allowlist that excludes tokens."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

_COMMON_VARIABLES = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "CI", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES*", "USERNAME"),
)
_INSTALLER_VARIABLES = (
    *("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "XDG_*", "PIP_*", "UV_INDEX*"),
    *("UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_NO_INDEX", "UV_OFFLINE"),
    *("UV_CACHE_DIR", "UV_CONFIG_FILE", "UV_*_CERTS", "*_PROXY", "*_proxy"),
)


def build_installer_environment() -> dict[str, str]:
    """Return the variables for pip or uv, including the user's index and cache settings."""
    return _select_variables([*_COMMON_VARIABLES, *_INSTALLER_VARIABLES])


def build_test_environment(
    temp_directory: Path, python: Path, skill_directory: Path, extra_patterns: Iterable[str]
) -> dict[str, str]:
    """Create a home and a tmp directory in `temp_directory`, and return a test's variables."""
    home, temporary = temp_directory / "home", temp_directory / "tmp"
    home.mkdir()
    temporary.mkdir()
    return {
        **_select_variables(_COMMON_VARIABLES),
        **dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        "PYTHONDONTWRITEBYTECODE": "1",  # Bytecode left in a skill cannot be reviewed.
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "NO_COLOR": "1",
        **_select_variables(extra_patterns),
        "PATH": os.pathsep.join([str(python.parent), *os.get_exec_path()]),
        "SKILL_DIR": str(skill_directory),
    }


def _select_variables(patterns: Iterable[str]) -> dict[str, str]:
    return {
        name: value
        for pattern in patterns
        for name, value in os.environ.items()
        if fnmatchcase(name, pattern)
    }
