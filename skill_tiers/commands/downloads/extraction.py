"""Write untrusted archive members to a directory, so that no path or link leads out of it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import truncate_line
from skill_tiers.scan.files.archives import ArchiveMember

MAX_PATH_DEPTH = 100

_OUTSIDE_PATH = re.compile(r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)")
_DANGLING_TARGET_PREFIX = "/[not followed]/"
_HELP = "No well-formed archive or repository has such an entry. Do not install it."


def extract_members(members: Sequence[ArchiveMember], directory: Path, label: str) -> None:
    """Create `directory` with `members`. Raises `UsageError` for an unsafe or repeated name."""
    directory.mkdir()
    links: list[tuple[ArchiveMember, Path]] = []
    for member in members:
        with _translate_errors(member, label):
            if _OUTSIDE_PATH.search(member.name):
                raise ValueError("its path leads outside")
            if len(parts := PurePosixPath(member.name).parts) > MAX_PATH_DEPTH:
                raise ValueError(f"it is nested past the limit of {MAX_PATH_DEPTH} directories")
            path = directory.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.link is not None:
                links.append((member, path))
            elif member.name.endswith("/") and not member.data:
                path.mkdir(exist_ok=True)
            else:
                with path.open("xb") as file:
                    file.write(b"\n" * _is_repository_marker(path) + member.data)
                path.chmod(0o755 if member.is_executable else 0o644)
    for member, path in links:  # Last, so that nothing is written through one.
        with _translate_errors(member, label):
            path.symlink_to(member.link or "")
    _disable_unsafe_links([path for _, path in links], directory)
    if not os.path.lexists(marker := directory / ".git"):
        marker.mkdir()  # Makes `directory` a project, even if a repository is above it.


@contextmanager
def _translate_errors(member: ArchiveMember, label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error.strerror).lower() if isinstance(error, OSError) else str(error)
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = "another entry has the same path"
        message = (
            f"{label} has the entry {truncate_line(member.name)!r}, which was refused: {cause}"
        )
        raise UsageError(message, _HELP) from None


def _is_repository_marker(path: Path) -> bool:
    """Return whether git would find a repository by `path`. A leading newline prevents that."""
    name, parent_name = path.name.lower(), path.parent.name.lower()
    return name == ".git" or (name, parent_name) == ("head", ".git")


def _disable_unsafe_links(links: list[Path], directory: Path) -> None:
    """Point each link that leaves `directory` at a missing path, which still shows its target.

    scan then reports the link, and nothing reads a file of this machine through it.
    """
    while unsafe := {
        link
        for link in links
        if _is_repository_marker(link) or not Path(os.path.realpath(link)).is_relative_to(directory)
    }:
        for link in unsafe:
            target = os.readlink(link).lstrip("/").replace("..", "[..]")
            link.unlink()
            link.symlink_to(_DANGLING_TARGET_PREFIX + target[:200])
        links = [link for link in links if link not in unsafe]
