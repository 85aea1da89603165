#!/usr/bin/env python3
"""Runs nox in this checkout, first installing the pinned packages into .venv if they are not."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")


def install_environment() -> None:
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    expected_hash, stamp_file = (
        hashlib.sha256(inputs + sys.version.encode()).hexdigest(),
        ENVIRONMENT / "installed",
    )
    if stamp_file.exists() and stamp_file.read_text() == expected_hash:
        return
    print("Installing into .venv; this takes a minute or two, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt", with_pip=True)
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install", "-qq", "-c", "constraints.txt"]
    subprocess.run([*pip, "--editable", ".[dev]"], cwd=ROOT, stdout=sys.stderr, check=True)
    stamp_file.write_text(expected_hash)


def main() -> int:
    if sys.version_info < (3, 15):
        sys.exit("skill-tiers needs Python 3.15 or later.")
    try:
        install_environment()
        env = os.environ | {"PATH": os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])}
        command = [str(PROGRAMS / "nox"), "--noxfile", str(ROOT / "noxfile.py"), *sys.argv[1:]]
        if sys.platform != "win32":
            os.execve(command[0], command, env)  # So that signals reach nox itself.
        return subprocess.call(command, env=env)
    except subprocess.CalledProcessError as error:
        return error.returncode


if __name__ == "__main__":
    sys.exit(main())
