"""Glob matching for the path patterns in flags and the config."""

from fnmatch import fnmatchcase


def matches_path(path: str, pattern: str) -> bool:
    """Return whether `pattern` matches `path` or a parent directory. `*` matches slashes."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    if pattern in (path, ".") or path.startswith(f"{pattern}/"):
        return True  # Compared literally first, because a path may contain brackets.
    variants = {pattern, pattern.replace("**/", "")}
    return any(
        fnmatchcase(path, variant) or fnmatchcase(path, f"{variant}/*") for variant in variants
    )
