"""Rules of the services that skills are uploaded to. Each runs only for its `--target`."""

import re
from collections.abc import Iterator
from functools import cached_property

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.discovery import is_skill_file
from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.skill import FileKind, Skill
from skill_tiers.core.source import Location
from skill_tiers.rules import RuleGroup
lazy from skill_tiers.catalog.shipping import collect_shipped_files

CLAUDE_AI, SKILLS_API = "claude-ai", "skills-api"
MAX_CLAUDE_AI_FILES = 200
MAX_SKILLS_API_BYTES = 30_000_000

_TARGET_TITLES = {CLAUDE_AI: "claude.ai", SKILLS_API: "the Skills API"}
_ALL_TARGETS = tuple(_TARGET_TITLES)
_ACCEPTED_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_RESERVED_WORD = re.compile("claude|anthropic", re.IGNORECASE)
_XML_TAG = re.compile(r"</?[^\W\d][^<>]*>")
_CODE = re.compile(r"^[ \t]*(```|~~~).*?^[ \t]*\1|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_NETWORK_COMMAND = re.compile(
    r"\b(?:(?:pip3?|pipx|npm|pnpm|yarn|apt|apt-get|brew|cargo|gem|uv) (?:install|add)|git clone)\b"
    r"(?![^\n]*--no-index)|\b(?:curl|wget)\b[^\n]{0,200}?https?://(?!localhost|127\.)"
)


class Upload:
    """One skill, as it would be uploaded to the targets of the run."""

    def __init__(self, catalog: Catalog, skill: Skill) -> None:
        self.catalog, self.skill = catalog, skill
        self.targets = [each for each in _ALL_TARGETS if each in catalog.settings.lint.targets]
        self.refusal = f"refused by {format_list(_TARGET_TITLES[each] for each in self.targets)}"

    @cached_property
    def file_sizes(self) -> dict[str, int]:
        """The size of each file: all those of an archive, or else those that `package` writes."""
        if self.catalog.settings.origin != "archive":
            try:
                files = collect_shipped_files(self.catalog, self.skill).files
                return {name: len(file.content) for name, file in files.items()}
            except InvalidFileError:
                pass  # Other rules report the file, and the upload is then at most the directory.
        names = (file.name for file in self.skill.files if file.kind is not FileKind.UNLISTABLE)
        return {name: (self.skill.folder / name).lstat().st_size for name in names}


upload_rule = RuleGroup[Upload]("lint")


def check_uploads(catalog: Catalog) -> list[Finding]:
    """Return the findings of the targets' rules for the selected skills."""
    config = catalog.settings.rule_config
    return [
        finding
        for skill in (catalog.selected if catalog.settings.lint.targets else ())
        for finding in upload_rule.run(Upload(catalog, skill), config, skill.name)
    ]


@upload_rule("upload-unsupported-key", Severity.WARNING, scope="file", conditions=_ALL_TARGETS)
def check_upload_unsupported_key(upload: Upload) -> Iterator[Problem]:
    """claude.ai and the Skills API refuse a frontmatter key that is not in the specification.

    That includes Claude Code's own keys. It runs with `--target claude-ai` or `skills-api`.
    """
    skill = upload.skill
    keys = [key for key in skill.fields if key not in _ACCEPTED_KEYS]
    if skill.frontmatter and keys:
        yield Problem(
            skill.frontmatter.locate_key(keys[0]),
            f"frontmatter with {format_list(map(repr, keys))} is {upload.refusal}",
            f"Move it under `metadata`. The accepted keys are {', '.join(_ACCEPTED_KEYS)}.",
            identifiers=tuple(map(str, keys)),
        )


@upload_rule("upload-name", Severity.WARNING, conditions=_ALL_TARGETS)
def check_upload_name(upload: Upload) -> Iterator[Problem]:
    """claude.ai and the Skills API refuse a name with `claude`, `anthropic` or a non-ASCII letter.

    It runs with `--target claude-ai` or `skills-api`.
    """
    skill = upload.skill
    if match := _RESERVED_WORD.search(skill.name):
        message = f"a name with the reserved word {match[0]!r} is {upload.refusal}"
        yield Problem(skill.locate("name"), message, "Rename the skill and its directory.")
    if not skill.name.isascii():
        message = f"a name with letters outside a-z is {upload.refusal}"
        yield Problem(skill.locate("name"), message, "Use a-z, digits and hyphens.")


@upload_rule("upload-angle-brackets", Severity.WARNING, conditions=_ALL_TARGETS)
def check_upload_angle_brackets(upload: Upload) -> Iterator[Problem]:
    """claude.ai and the Skills API refuse a description that holds an XML tag.

    skill-creator's validator, which packages skills for claude.ai, refuses any `<` or `>`. It runs
    with `--target claude-ai` or `skills-api`.
    """
    skill, help_text = upload.skill, "Write it without angle brackets."
    if match := _XML_TAG.search(skill.description):
        message = f"a description with the tag {match[0][:60]} is {upload.refusal}"
        yield Problem(skill.locate("description"), message, help_text)
    elif CLAUDE_AI in upload.targets and (match := re.search("[<>]", skill.description)):
        message = f"a description with {match[0]!r} is refused by skill-creator's validator"
        yield Problem(skill.locate("description"), message, help_text)


@upload_rule("upload-too-large", Severity.WARNING, conditions=_ALL_TARGETS)
def check_upload_too_large(upload: Upload) -> Iterator[Problem]:
    """claude.ai refuses a skill of over 200 files, and the Skills API one of 30 MB or more.

    The files are those that `package` writes. It runs with `--target claude-ai` or `skills-api`.
    """
    location, sizes = Location(upload.skill.source.path), upload.file_sizes
    if CLAUDE_AI in upload.targets and len(sizes) > MAX_CLAUDE_AI_FILES:
        yield Problem(
            location,
            f"the skill has {len(sizes):,} files, over claude.ai's limit of {MAX_CLAUDE_AI_FILES}",
            "Merge small files, or remove those that the skill does not need.",
        )
    if SKILLS_API in upload.targets and (total := sum(sizes.values())) >= MAX_SKILLS_API_BYTES:
        yield Problem(
            location,
            f"the skill has {total / 10**6:.1f} MB, "
            f"and the Skills API takes under {MAX_SKILLS_API_BYTES // 10**6} MB",
            f"The largest file is {max(sizes, key=sizes.__getitem__)}.",
        )


@upload_rule("upload-layout", Severity.WARNING, conditions=(CLAUDE_AI,))
def check_upload_layout(upload: Upload) -> Iterator[Problem]:
    """claude.ai takes an archive with one SKILL.md, in a directory at the top of the archive.

    It runs with `--target claude-ai`.
    """
    skill, settings = upload.skill, upload.catalog.settings
    nested = [
        name for name in upload.file_sizes if "/" in name and is_skill_file(name.rpartition("/")[2])
    ]
    if nested:
        yield Problem(
            Location(skill.source.path),
            f"claude.ai refuses a second SKILL.md, and this skill has {format_list(nested)}",
            "Rename it, or move that skill out of this one.",
        )
    is_outermost = upload.catalog.skills_by_directory.keys().isdisjoint(skill.folder.parents)
    if settings.origin == "archive" and is_outermost:
        [top] = settings.paths
        if skill.folder.parent != top or skill is not upload.catalog.skills[0]:
            yield Problem(
                Location(skill.source.path),
                f"claude.ai needs an archive that holds only {skill.name}/, with SKILL.md in it",
                "Build the archive with `skill-tiers package`.",
            )


@upload_rule("upload-needs-network", Severity.WARNING, conditions=(SKILLS_API,))
def check_upload_needs_network(upload: Upload) -> Iterator[Problem]:
    """Under the Skills API a skill has no network, so it cannot download or install anything.

    It reads the code in SKILL.md, and runs with `--target skills-api`.
    """
    source = upload.skill.source
    for code in _CODE.finditer(source.text, upload.skill.body_offset):
        if match := _NETWORK_COMMAND.search(source.text, *code.span()):
            yield Problem(
                source.at(match.start(), len(match[0])),
                "this command needs the network, which the Skills API does not provide",
                "Use the packages that its container has, or bundle what the skill needs.",
            )
