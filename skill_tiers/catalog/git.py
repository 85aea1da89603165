"""Run git queries on an untrusted repository without running any program that it configures."""

import logging
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from skill_tiers.core.errors import UsageError
lazy from skill_tiers.core.temp_directories import create_temp_directory

EXECUTABLE_MODE, SYMLINK_MODE, SUBMODULE_MODE = "100755", "120000", "160000"

_SAFE_CONFIG = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.untrackedCache": "false",
    "core.checkStat": "default",
    "submodule.recurse": "false",
    "safe.bareRepository": "explicit",  # Otherwise ordinary files could pose as a repository.
}
_DISABLED_DRIVER = {
    "filter": {"clean": "", "smudge": "", "process": "", "required": "false"},
    "hook": {"enabled": "false"},
}
"""The values that disable a `[filter "name"]` or `[hook "name"]` section of git's config."""
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")

_log = logging.getLogger(__name__)


class TreeEntry(NamedTuple):
    mode: str
    object_id: str


def run_git(
    repository: Path, *arguments: str, stdin: bytes = b"", config: Mapping[str, str] | None = None
) -> bytes:
    """Run git offline in the top directory of `repository`, and return its stdout.

    Hooks and fsmonitor are off. A command that reads the content of the working tree also needs
    `config=build_driver_overrides(repository)`. Raises `UsageError` with git's stderr.
    """
    variables = {
        "GIT_WORK_TREE": str(repository),  # Overrides core.worktree.
        "GIT_CEILING_DIRECTORIES": str(repository.parent),
        # A partial clone fetches missing objects with the programs that its config names.
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "",
    }
    return _run_process(repository, arguments, variables, stdin=stdin, config=config)


def build_command(
    arguments: tuple[str, ...], variables: Mapping[str, str], config: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the command and environment of a git call, with hooks and fsmonitor off."""
    # In a git hook, GIT_DIR and GIT_INDEX_FILE would point at another repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= variables
    # Unlike `-c`, these variables can hold a key with `=` in it, which a filter's name may have.
    overrides = _SAFE_CONFIG | dict(config)
    env["GIT_CONFIG_COUNT"] = str(len(overrides))
    for index, (key, value) in enumerate(overrides.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    # `--config-env` is as old as those variables, so a git that would ignore them fails here.
    guard = "--config-env=core.fsmonitor=GIT_CONFIG_VALUE_0"
    return ["git", guard, "--no-optional-locks", *arguments], env


def build_driver_overrides(repository: Path) -> dict[str, str]:
    """Return config values that disable every filter and hook that `repository` can use."""
    overrides: dict[str, str] = {}
    for key in os.fsdecode(run_git(repository, "config", "--list", "-z", "--name-only")).split(
        "\0"
    ):
        section, driver = key.partition(".")[0], key.rpartition(".")[0]
        if driver != section:
            values = _DISABLED_DRIVER.get(section, {})
            overrides |= {f"{driver}.{name}": value for name, value in values.items()}
    return overrides


def clone_ref(url: str, ref: str, destination: Path, base_directory: Path) -> None:
    """Check out `ref` of `url` in `destination`. A relative `url` starts at `base_directory`."""
    _run_process(base_directory, ("init", "--quiet", "--template=", str(destination)))
    fetch = ("fetch", "--depth=1", "--end-of-options", url, ref)
    _run_process(base_directory, fetch, {"GIT_DIR": str(destination / ".git")})
    config = build_driver_overrides(destination) | {"core.autocrlf": "false"}
    run_git(destination, "checkout", "--quiet", "FETCH_HEAD", config=config)


def find_repository(path: Path) -> Path | None:
    """Return the nearest directory at or above `path` that has a `.git` entry."""
    return next((each for each in (path, *path.parents) if os.path.exists(each / ".git")), None)


def list_ignored_paths(repository: Path) -> set[Path]:
    """Return the ignored files and directories of `repository` that hold nothing tracked."""
    return set(_parse_paths(repository, run_git(repository, *_LIST_IGNORED)))


def match_missing_paths(directory: Path, names: Sequence[str]) -> set[str]:
    """Return those of `names`, relative to `directory`, that git would ignore if they existed."""
    if not (names and (repository := find_repository(directory))):
        return set()
    paths = {os.fsencode(directory / name): name for name in names}
    try:
        output = run_git(repository, "check-ignore", "-z", "--stdin", stdin=b"\0".join(paths))
    except UsageError:  # It also fails if none matches.
        return set()
    return {paths[path] for path in output.split(b"\0") if path in paths}


def match_ignore_files(directory: Path) -> set[Path]:
    """Return what the `.gitignore` files in `directory` ignore. It need not be a repository."""
    with create_temp_directory() as git_directory:
        _run_process(directory, ("init", "--quiet", "--bare", "--template=", str(git_directory)))
        variables = {"GIT_DIR": str(git_directory), "GIT_WORK_TREE": str(directory)}
        return set(_parse_paths(directory, _run_process(directory, _LIST_IGNORED, variables)))


def has_tracked_files(path: Path) -> bool:
    """Return whether git tracks `path` or a file in it. False where git cannot tell."""
    return bool(_list_file(path))


def get_index_mode(path: Path) -> str | None:
    """Return the mode of the file `path` in git's index, or None if it is not tracked."""
    return _list_file(path, "--stage").partition(" ")[0] or None


def is_committed_with_lf(path: Path) -> bool:
    """Return whether git has `path` with LF line endings, and converts them only in this checkout.

    An `eol=crlf` attribute converts them in every checkout.
    """
    line_endings = _list_file(path, "--eol")
    if not line_endings.startswith("i/lf") or "eol=crlf" in line_endings:
        return False
    return not _list_file(path, "--modified")


def resolve_commit(repository: Path, ref: str) -> str:
    """Return the id of the commit that `ref` names."""
    try:
        name = run_git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except UsageError as error:
        raise UsageError(
            f"{ref!r} names no commit in {repository} ({error})",
            "Check its spelling, and that something is committed. In CI, fetch it first: "
            "a shallow clone has only one commit.",
        ) from None
    return name.decode().strip()


def find_merge_base(repository: Path, ref: str) -> str:
    """Return the merge base of `ref` and HEAD, or the commit of `ref` if they have none."""
    commit = resolve_commit(repository, ref)
    try:
        return run_git(repository, "merge-base", commit, "HEAD").decode().strip()
    except UsageError:
        return commit


def list_submodule_bases(repository: Path, commit: str) -> dict[Path, str]:
    """Map each checked-out submodule to the commit that `commit` pins it to.

    A submodule that is newer than `commit`, or lacks the pinned commit, maps to the empty tree.
    """
    submodules = [
        repository / os.fsdecode(line.partition(b"\t")[2])
        for line in run_git(repository, "ls-files", "-z", "--stage").split(b"\0")
        if line.startswith(SUBMODULE_MODE.encode())
    ]
    submodules = [path for path in submodules if _is_checked_out(path, repository)]
    entries = _list_entries(repository, commit) if submodules else {}
    return {path: _resolve_pinned_commit(path, entries.get(path)) for path in submodules}


def list_changed_paths(repository: Path, commit: str) -> set[Path]:
    """Return the paths that differ between `commit` and the working tree, in submodules too.

    Untracked files count, and so do files that the index tells git not to compare.
    """
    # With `dirty`, git does not run itself in submodules, which have filters of their own.
    options = ["--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"]
    config = build_driver_overrides(repository)
    diff = run_git(repository, "diff", "-z", "--name-only", *options, commit, "--", config=config)
    paths = set(_parse_paths(repository, diff))
    for line in run_git(repository, "ls-files", "-zvco", "--exclude-standard").split(b"\0")[:-1]:
        # H is an ordinary tracked file. The others are untracked, assume-unchanged or sparse.
        if line[:1] != b"H" and os.path.lexists(path := repository / os.fsdecode(line[2:])):
            paths.add(path)
    for submodule, base in list_submodule_bases(repository, commit).items():
        paths = paths - {submodule} | list_changed_paths(submodule, base)
    return paths


def list_tree(repository: Path, commit: str) -> dict[Path, TreeEntry]:
    """Return the entry of each file in `commit`, by the path where it would be checked out."""
    entries = _list_entries(repository, commit)
    return {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE_MODE}


def read_blobs(repository: Path, object_ids: Iterable[str]) -> Iterator[bytes]:
    """Yield the content of each of `object_ids`, in order."""
    request = "".join(f"{object_id}\n" for object_id in object_ids).encode()
    output, position = run_git(repository, "cat-file", "--batch", stdin=request), 0
    while position < len(output):
        start = output.index(b"\n", position) + 1
        object_id, *_, size = output[position:start].split()
        if not size.isdigit():
            raise UsageError(
                f"{repository} has no object {object_id.decode()}",
                "Fetch the full history, and clone without --filter.",
            )
        yield output[start : start + int(size)]
        position = start + int(size) + 1


def _run_process(
    directory: Path,
    arguments: tuple[str, ...],
    variables: Mapping[str, str] | None = None,
    *,
    stdin: bytes = b"",
    config: Mapping[str, str] | None = None,
) -> bytes:
    command, env = build_command(arguments, variables or {}, config or {})
    _log.debug("in %s: git %s", directory, " ".join(arguments))
    try:
        process = subprocess.run(command, cwd=directory, env=env, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise UsageError("git is not installed", "Install git 2.31 or later.") from None
    if process.returncode:
        raise UsageError(f"git {arguments[0]}: {os.fsdecode(process.stderr).strip()}")
    return process.stdout


def _list_file(path: Path, *options: str) -> str:
    """Return the output of `git ls-files` for `path`, or "" where git cannot tell."""
    if not (repository := find_repository(path.parent)):
        return ""
    try:
        config = build_driver_overrides(repository) if "--modified" in options else None
        arguments = ("ls-files", *options, "--", f":(literal){path}")
        return os.fsdecode(run_git(repository, *arguments, config=config))
    except UsageError:
        return ""


def _list_entries(repository: Path, commit: str) -> dict[Path, TreeEntry]:
    entries = {}
    for line in run_git(repository, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        details, _, name = line.partition(b"\t")
        mode, _, object_id = details.decode().split()
        # A checkout refuses these names, and so must an export.
        if {b"", b"..", b".git"}.isdisjoint(name.lower().split(b"/")):
            entries[repository / os.fsdecode(name)] = TreeEntry(mode, object_id)
    return entries


def _is_checked_out(submodule: Path, repository: Path) -> bool:
    is_inside = repository.resolve() in submodule.resolve().parents
    return is_inside and os.path.exists(submodule / ".git")


def _resolve_pinned_commit(submodule: Path, entry: TreeEntry | None) -> str:
    if entry and entry.mode == SUBMODULE_MODE:
        try:
            return resolve_commit(submodule, entry.object_id)
        except UsageError:
            _log.debug("%s lacks commit %s, so all of it counts as new", submodule, entry.object_id)
    return run_git(submodule, "hash-object", "-t", "tree", "--stdin").decode().strip()


def _parse_paths(repository: Path, output: bytes) -> Iterator[Path]:
    return (repository / os.fsdecode(name) for name in output.split(b"\0") if name)
