"""Installs agents from npm into the user's cache."""

import logging
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from msgspec import Struct
from platformdirs import user_cache_path

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Package
from skill_tiers.core.text import print_progress

_log = logging.getLogger(__name__)

NPM_OPTIONS = ["--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock"]

_NPM_TIMEOUT_SECONDS = 1800
_NPM_CPU_NAMES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


class NpmPlatform(Struct, frozen=True):
    """An operating system, CPU and C library, under npm's names."""

    os: str
    cpu: str
    libc: str

    @classmethod
    def from_system(cls, system: str, machine: str, *, glibc: bool) -> NpmPlatform:
        libc = "glibc" if glibc or system != "linux" else "musl"
        return cls(system, _NPM_CPU_NAMES.get(machine, machine), libc)

    @classmethod
    def detect_host(cls) -> NpmPlatform:
        return cls.from_system(
            sys.platform, platform.machine(), glibc=platform.libc_ver()[0] == "glibc"
        )


@contextmanager
def lock_downloaded_package(package: Package, target: NpmPlatform) -> Iterator[Path]:
    """Download `package` unless cached, and yield its directory under an inter-process lock."""
    cache = user_cache_path("skill-tiers") / "agents" / f"{target.os}-{target.cpu}-{target.libc}"
    directory = cache / quote(str(package).replace("/", "+"), safe="@+")
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if not (directory / "node_modules").is_dir():
            _download_package(package, target, directory)
        yield directory


def install_package(package: Package, run_scripts: Callable[[Path], None]) -> Path:
    """Download `package` for this host, call `run_scripts` once, and return its directory."""
    with lock_downloaded_package(package, NpmPlatform.detect_host()) as directory:
        if not (marker_file := directory / ".scripts-ran").exists():
            run_scripts(directory)
            marker_file.touch()
    return directory


def build_install_scripts_command(package: Package) -> list[str]:
    """Return the command that runs the install scripts of `package`.

    Its dependencies' scripts are skipped, because they would need a network.
    """
    return ["npm", "rebuild", "--offline", *NPM_OPTIONS, "--", package.name]


def run_npm(command: Sequence[str], directory: Path, env: Mapping[str, str] | None = None) -> None:
    """Run `command` in `directory`, and raise `Unmeasured` with npm's error if it fails."""
    start_time = time.monotonic()
    try:
        result = subprocess.run(
            command,
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_NPM_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unmeasured(f"npm did not finish in {_NPM_TIMEOUT_SECONDS // 60} minutes") from None
    _log.debug(
        "npm in %s: exit %d in %.1f s", directory, result.returncode, time.monotonic() - start_time
    )
    if result.returncode:
        lines = result.stderr.decode(errors="replace").splitlines()
        errors = [line.removeprefix("npm error ") for line in lines if "npm warn" not in line]
        raise Unmeasured(
            f"npm could not install the agent: {'; '.join(filter(str.strip, errors[:4]))}",
            "Check the agent's package and version, and that npm reaches its registry.",
        )


def _download_package(package: Package, target: NpmPlatform, directory: Path) -> None:
    if not shutil.which("npm"):
        raise Unmeasured(f"{package} cannot be installed: npm is not on PATH", "Install npm.")
    print_progress(f"Installing {package} into {directory} (first use only)")
    partial_directory = Path(
        f"{directory}.partial-{os.getpid()}"
    )  # A killed run's npm may still be writing.
    for stale in (directory, *directory.parent.glob(f"{directory.name}.partial-*")):
        shutil.rmtree(stale, ignore_errors=True)
    partial_directory.mkdir()
    try:
        (partial_directory / "package.json").write_text("{}")
        options = [f"--os={target.os}", f"--cpu={target.cpu}", f"--libc={target.libc}"]
        options += ["--ignore-scripts", "--include=optional", "--prefix=.", *NPM_OPTIONS]
        run_npm(["npm", "install", *options, "--", str(package)], partial_directory)
        partial_directory.rename(directory)
    finally:
        shutil.rmtree(partial_directory, ignore_errors=True)
