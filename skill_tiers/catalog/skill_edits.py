"""Replace the description or the body of a SKILL.md in memory, and nothing else."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from skill_tiers.catalog.frontmatter import TOP_LEVEL_VALUE, parse_skill
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.results.optimizations import SkillPart
from skill_tiers.core.skill import Skill
from skill_tiers.documents import decode_source
from skill_tiers.documents.source_edits import FileRewrite, TextEdit, apply_text_edits
from skill_tiers.documents.source_files import read_bytes

_PLAIN_SCALAR = re.compile(r"[^\W\d_][^:#\n\t]* [^:#\n\t]*")
"""Words that every YAML parser reads as a string, without quotes."""
_PROBE_TEXT = "Probe text, on\ntwo lines."


class EditedSkill(NamedTuple):
    skill: Skill
    rewrite: FileRewrite


@dataclass(frozen=True)
class SkillEditor:
    """Edits one `part` of `skill`. It keeps the file's bytes as they were when it was opened."""

    skill: Skill
    part: SkillPart
    _raw_text: str
    _span: tuple[int, int]

    @classmethod
    def open(cls, skill: Skill, part: SkillPart) -> SkillEditor:
        """Return an editor, or raise `InvalidFileError` if `part` cannot be replaced by itself."""
        if skill.parse_error:
            raise InvalidFileError(skill.parse_error)
        source = skill.source
        if source.encoding != "utf-8":
            message = f"{source.path.name} is {source.encoding}, and only UTF-8 can be rewritten"
            raise InvalidFileError(Problem(source.at(0), message, "Save the file as UTF-8."))
        span = _find_body_span(skill) if part == "body" else _find_description_span(skill)
        editor = cls(skill, part, read_bytes(source.path).decode(), span)
        if not editor._changes_only_part(_PROBE_TEXT):
            message = f"the {part} cannot be replaced without changing the rest of the file"
            help_text = "Write it once, with no YAML anchor or alias, and use LF or CRLF line ends."
            raise InvalidFileError(Problem(skill.locate(part), message, help_text))
        return editor

    @property
    def original_text(self) -> str:
        return _get_part(self.skill, self.part)

    def replace_part(self, text: str) -> EditedSkill:
        """Return the skill with `text`, which has no surrounding whitespace, as its `part`."""
        path, (start, end) = self.skill.source.path, self._span
        after = self._raw_text
        if text != self.original_text:
            after = apply_text_edits(after, [TextEdit(start, end, self._format_part(text))])
        skill = parse_skill(decode_source(path, after.encode()), self.skill.excluded)
        return EditedSkill(skill, FileRewrite(path, self._raw_text, after))

    def _format_part(self, text: str) -> str:
        source_text, start = self.skill.source.text, self._span[0]
        if self.part == "body":
            return text if source_text.endswith("\n", 0, start) else f"\n{text}"
        is_in_flow_mapping = source_text.partition("\n")[2].lstrip().startswith("{")
        if _PLAIN_SCALAR.fullmatch(text) and not (
            source_text[start] in "\"'" or is_in_flow_mapping
        ):
            return text
        return json.dumps(text, ensure_ascii=False)

    def _changes_only_part(self, text: str) -> bool:
        edited = self.replace_part(text).skill
        if self.part == "body":
            return edited.fields == self.skill.fields and edited.body.strip() == text
        expected_fields = {**self.skill.fields, "description": text}
        return edited.fields == expected_fields and edited.body == self.skill.body


def _get_part(skill: Skill, part: SkillPart) -> str:
    return skill.body.strip() if part == "body" else skill.description


def _find_body_span(skill: Skill) -> tuple[int, int]:
    """Return the offsets of the body, without the blank lines around it."""
    body = skill.body.rstrip()
    return skill.body_offset + len(body) - len(body.lstrip("\n")), skill.body_offset + len(body)


def _find_description_span(skill: Skill) -> tuple[int, int]:
    """Return the offsets of the description's YAML scalar, with its quotes or block header."""
    if not skill.description:
        problem = Problem(skill.locate("description"), "there is no description", "Write one.")
        raise InvalidFileError(problem)

    def mask_invalid_value(entry: re.Match[str]) -> str:
        """Return `entry` as valid YAML of the same length."""
        if entry["key"] not in skill.unquoted:
            return entry[0]
        return entry[0].removesuffix(entry["value"]) + re.sub(r"\S", "x", entry["value"])

    head = TOP_LEVEL_VALUE.sub(mask_invalid_value, skill.source.text[: skill.body_offset])
    root = next(yaml.compose_all(head, yaml.SafeLoader))
    nodes = [value for key, value in root.value if key.value == "description"]
    node = nodes[-1] if nodes else root  # It is missing if a merge key supplies it.
    return node.start_mark.index, len(head[: node.end_mark.index].rstrip())
