"""Rate a missing path by the evidence that it is this skill's own file."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skill_tiers.catalog.file_kinds import SCRIPT_SUFFIXES
from skill_tiers.core.findings import Severity
from skill_tiers.lint.file_index import (
    CONVENTIONAL_DIRECTORIES,
    REFERENCE_DIRECTORIES,
    SkillFileIndex,
)
from skill_tiers.lint.markdown import find_code_block_at
from skill_tiers.lint.mentions import (
    CONTEXT_CHARS,
    DIRECTIVES,
    MentionKind,
    classify_mention,
    get_section_prefix,
    may_have_other_working_directory,
)
from skill_tiers.lint.path_search import PathMatch

_MIN_TEACHING_MENTIONS = 5
"""Of SKILL.md, in a skill about writing skills, whose paths are examples."""
_MIN_MANUAL_BLOCKS = 4
"""With this many code blocks, a skill often shows other software's `scripts/`."""
_PROJECT_COMMAND = re.compile(
    r"(?m)^(?:python3? -m )?"
    r"(?:pytest|make|cargo|mvn|gradle|docker|kubectl|git|go|npm (?:run|test)) "
)
"""A command that runs in the user's project, as the others in its block then do."""
_TEMPLATE_DIRECTORY = re.compile(r"(?:^|/)templates?/")


class RatedPath(NamedTuple):
    match: PathMatch
    suggestion: str | None
    severity: Severity


def rate_missing_paths(index: SkillFileIndex, matches: Sequence[PathMatch]) -> Iterator[RatedPath]:
    """Rate each of `matches` that is no example. What one mention says of a path holds for all."""
    kinds = {match: classify_mention(match.string, *match.span()) for match in matches}
    path_kinds = {(match["path"], kind) for match, kind in kinds.items()}
    teaches_skills = index.skill.body.count(" SKILL.md") >= _MIN_TEACHING_MENTIONS
    generated = index.find_generated(match["path"] for match in matches)
    for match, kind in kinds.items():
        mention = _Mention(index, match, kind)
        if (mention.path, MentionKind.HYPOTHETICAL) in path_kinds and not mention.is_moved:
            continue
        if mention.may_be_created_later or (mention.path in generated and not mention.is_moved):
            severity = Severity.WARNING
        elif match["variable"]:
            severity = Severity.WARNING if mention.has_other_base else Severity.ERROR
        elif mention.is_moved and kind is not MentionKind.FOREIGN:
            severity = Severity.ERROR
        elif teaches_skills or (mention.path, MentionKind.FOREIGN) in path_kinds:
            severity = Severity.NOTE
        else:
            severity = mention.rate_relative_path()
        yield RatedPath(match, mention.suggestion, severity)


@dataclass
class _Mention:
    index: SkillFileIndex
    match: PathMatch
    kind: MentionKind

    @property
    def path(self) -> str:
        return self.match["path"]

    @property
    def top(self) -> str:
        return self.path.partition("/")[0]

    @cached_property
    def suggestion(self) -> str | None:
        return self.index.find_closest_path(self.path)

    @property
    def is_moved(self) -> bool:
        """Whether the skill has a file of this name elsewhere."""
        name = posixpath.basename(self.path).lower()
        return name == posixpath.basename(self.suggestion or "").lower()

    @property
    def has_other_base(self) -> bool:
        """Whether the text assigns the directory variable, or may mean another skill by it.

        No agent substitutes a placeholder such as `<skill-dir>`, so the text defines its meaning.
        """
        variable = self.match["variable"]
        return f"{variable.strip('${}/')}=" in self.match.string or (
            "CLAUDE" not in variable and self.index.exists_in_mentioned_skill(self.path)
        )

    @property
    def may_be_created_later(self) -> bool:
        """Whether the path is an output, the target of a copy, or run-time state."""
        is_copy = self._is_copy or self.index.has_template(self.path)
        if self.kind is MentionKind.HYPOTHETICAL or is_copy:
            return True
        if self.is_moved or self.top in (*CONVENTIONAL_DIRECTORIES, ".."):
            return False
        is_in_new_directory = "/" in self.path and self.top not in self.index.paths
        is_data = not self.path.endswith((".md", ".txt", *SCRIPT_SUFFIXES))
        return is_in_new_directory or (is_data and self.kind not in DIRECTIVES)

    @property
    def _is_copy(self) -> bool:
        """Whether the similar file is its template, or the text names both paths together."""
        if not (origin := self.suggestion):
            return False
        text, end = self.match.string, self.match.end()
        both = rf"{re.escape(origin)}\W(?:[^\s/]* ){{1,4}}\W?{re.escape(self.path)}"
        # The path may be where a script of the skill is installed in the user's project.
        is_template = self.top == "scripts" and (
            _TEMPLATE_DIRECTORY.search(origin) or (self.is_moved and self._is_in_new_subdirectory)
        )
        rest_of_line = text[end : end + CONTEXT_CHARS].partition("\n")[0]
        return bool(is_template or origin in rest_of_line or re.search(both, text))

    @property
    def _is_in_new_subdirectory(self) -> bool:
        directory = posixpath.dirname(self.path)
        return not self.match["variable"] and "/" in directory and directory not in self.index.paths

    def rate_relative_path(self) -> Severity:
        """Return the severity of a path that only its directory and its sentence place."""
        has_directory, is_directive = self.top in self.index.paths, self.kind in DIRECTIVES
        is_asset = self.top == "assets" and (has_directory or self.path.count("/") == 1)
        is_cited_asset = is_asset and self.kind is MentionKind.CITATION
        if self.top in (*REFERENCE_DIRECTORIES, "..") or is_cited_asset:
            return Severity.ERROR if is_directive else Severity.WARNING
        # Users' projects have `scripts/` and `assets/` too, so nothing may point to such an owner.
        if self._may_run_elsewhere:
            return Severity.WARNING if has_directory or is_directive else Severity.NOTE
        is_run = self.top == "scripts" and self.kind is not MentionKind.INDEX_ENTRY
        is_own = is_directive and (has_directory or is_run) and self._do_other_paths_resolve
        return Severity.ERROR if is_own else Severity.WARNING

    @property
    def _may_run_elsewhere(self) -> bool:
        skill, text, start = self.index.skill, self.match.string, self.match.start()
        block = find_code_block_at(skill.source, start)
        if block and _PROJECT_COMMAND.search(text, block.start, block.end):
            return True
        has_directory = self.top in self.index.paths
        is_manual = skill.body.count("```") >= 2 * _MIN_MANUAL_BLOCKS
        if is_manual and self.top == "scripts" and self.kind is not MentionKind.INDEX_ENTRY:
            return True
        return may_have_other_working_directory(
            get_section_prefix(text, start) if has_directory else skill.body
        )

    @property
    def _do_other_paths_resolve(self) -> bool:
        """Whether the skill has at least half of the other files that it names in this directory.

        If it has fewer, the text may mean a directory of that name somewhere else.
        """
        paths = self.index.mentioned_paths_by_directory[self.top]
        return 2 * len(paths & self.index.paths) >= len(paths) - 1
