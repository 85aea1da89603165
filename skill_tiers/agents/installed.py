"""A skill with the files that are installed in a sandbox."""

from pathlib import Path

from msgspec import Struct

from skill_tiers.catalog.frontmatter import parse_skill
from skill_tiers.core.sandbox import Files
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Source
from skill_tiers.documents import decode_source


class InstalledSkill(Struct, frozen=True):
    name: str
    folder: str
    description: str
    body: str
    files: Files
    model_invocable: bool = True
    namespace: str = ""
    """The Claude Code plugin that contains the skill, if any."""
    user_invocable: bool = True

    @property
    def full_name(self) -> str:
        return self.qualify_name(self.name)

    @property
    def source(self) -> str:
        return _decode_skill_file(self.folder, self.files).text

    def qualify_name(self, name: str) -> str:
        """Return `name` with the plugin's namespace as a prefix, if there is one."""
        return f"{self.namespace}:{name}" if self.namespace else name

    @staticmethod
    def from_skill(skill: Skill, files: Files, namespace: str = "") -> InstalledSkill:
        """Return `skill` with `files`, which come from `catalog.shipping`."""
        return InstalledSkill(
            skill.name,
            skill.folder.name,
            skill.description,
            skill.body,
            files,
            skill.model_invocable,
            namespace,
            skill.fields.get("user-invocable") not in (False, "false"),
        )

    @staticmethod
    def from_files(folder: str, files: Files, namespace: str = "") -> InstalledSkill:
        return InstalledSkill.from_skill(
            parse_skill(_decode_skill_file(folder, files)), files, namespace
        )


def _decode_skill_file(folder: str, files: Files) -> Source:
    name = min(name for name in files if name.lower() == "skill.md")
    return decode_source(Path(folder, name), files[name].content, errors="replace")
