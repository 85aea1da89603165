"""Checks that a file exists, and selection of the file that other checks read."""

from collections.abc import Callable
from glob import escape
from typing import Any

from skill_tiers.checks.grader import CheckResult, MissingArtifactError
from skill_tiers.checks.work import Work, sort_produced_paths
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import format_count, format_list

type Globs = str | list[str]


def check_file_exists(work: Work, file: str = "", file_glob: Globs = "") -> CheckResult:
    paths = _require_paths(work, file, file_glob, include_directories=True)
    return CheckResult(True, _format_sizes(work, paths))


def check_file_produced(work: Work, file: str = "", file_glob: Globs = "") -> CheckResult:
    paths = _require_paths(work, file, file_glob, include_directories=True)
    if produced := [path for path in paths if path in work.produced]:
        return CheckResult(True, _format_sizes(work, produced))
    if unchanged := [path for path in paths if path in work.snapshot.files]:
        return CheckResult(False, f"the agent did not change {format_list(unchanged)}")
    return CheckResult(False, f"there is no file in {format_list(paths)}")


def check_file_not_exists(work: Work, **args: Any) -> CheckResult:
    return _negate_file_check(check_file_exists, work, args)


def check_file_not_produced(work: Work, **args: Any) -> CheckResult:
    return _negate_file_check(check_file_produced, work, args)


def _negate_file_check(
    check: Callable[..., CheckResult], work: Work, args: dict[str, Any]
) -> CheckResult:
    try:
        return check(work, **args).negate()
    except MissingArtifactError as error:
        return CheckResult(True, str(error))


def find_all_files(work: Work, file: str, file_glob: Globs) -> list[str]:
    """Return the paths that match, which may be none."""
    try:
        return _require_paths(work, file, file_glob, include_directories=False)
    except MissingArtifactError:
        return []


def find_single_file(work: Work, file: str, file_glob: Globs) -> str:
    """Return the one path that matches. Raise `MissingArtifactError` if there are more or none."""
    paths = _require_paths(work, file, file_glob, include_directories=False)
    if len(paths) > 1:
        raise MissingArtifactError(f"exactly one file must match, but {format_list(paths)} do")
    return paths[0]


def _require_paths(
    work: Work, file: str, file_glob: Globs, *, include_directories: bool
) -> list[str]:
    """Return the readable paths that match `file` or `file_glob`, or raise if there is none."""
    globs = [file_glob] if isinstance(file_glob, str) else file_glob
    if not file:
        paths = sorted({*work.find_paths(glob, glob=True) for glob in globs})
    elif (
        not (paths := work.find_paths(file, include_directories=include_directories))
        and include_directories
    ):
        paths = work.find_paths(f"{escape(file)}/**", glob=True, include_directories=True)
    if not paths:
        produced = format_list(sort_produced_paths(work)) or "no file"
        raise MissingArtifactError(
            f"there is no {file or format_list(globs, conjunction='or')}; "
            f"the agent produced {produced}"
        )
    left_out = work.snapshot.left_out
    if readable := [path for path in paths if path not in left_out]:
        return readable
    raise Unmeasured(f"{paths[0]} was not copied out of the sandbox: {left_out[paths[0]]}")


def _format_sizes(work: Work, paths: list[str]) -> str:
    def format_size(path: str) -> str:
        file = work.snapshot.files.get(path)
        return format_count(len(file.content), "byte") if file else "an empty directory"

    return format_list(f"{path} ({format_size(path)})" for path in paths)
