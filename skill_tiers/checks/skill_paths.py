"""Recognize paths into installed skills."""

import re
from collections.abc import Iterable

# Every agent installs skills under a hidden directory of HOME.
_INSTALLED_PATH_PATTERN = re.compile(
    r"(?<![\w./-])(?:~|\$HOME|\$\{HOME\}|(?:/[\w.-]+){1,12})"  # HOME, in any notation.
    r"/\.[\w-]+(?:/[\w.-]+){0,4}?"  # Such as /.claude or /.config/opencode.
    r"/(?P<directory>skills/[^/\s'\"`;&|)]+)/?(?P<file>[\w./-]*)"
)


class SkillPathMatcher:
    """Matches installed skills' paths. A skill among `workspace_paths` is the agent's own work."""

    def __init__(self, workspace_paths: Iterable[str]) -> None:
        matches = (re.search("skills/[^/]+", path) for path in workspace_paths)
        self._workspace_skills = {match[0] for match in matches if match}

    def find_skill_files(self, text: str) -> list[str]:
        """Return each installed path in `text`, relative to its skill's directory."""
        matches = _INSTALLED_PATH_PATTERN.finditer(text) if "skills/" in text else ()
        return [match["file"] for match in matches if self._is_installed(match)]

    def strip_skill_directories(self, text: str) -> str:
        """Return `text` with each installed skill's directory replaced by `./`."""
        if "skills/" not in text:
            return text
        return _INSTALLED_PATH_PATTERN.sub(
            lambda match: f"./{match['file']}" if self._is_installed(match) else match[0], text
        )

    def _is_installed(self, match: re.Match[str]) -> bool:
        return match["directory"] not in self._workspace_skills
