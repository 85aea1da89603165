"""Rules for the frontmatter keys and the types of their values."""

from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import find_closest_match, format_list
from skill_tiers.core.skill import Skill
from skill_tiers.lint.frontmatter_defects import FrontmatterDefect
from skill_tiers.lint.registry import rule
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

MAX_DESCRIPTION_UNITS = 1024
"""In UTF-16 code units, as agents written in JavaScript count."""
MAX_COMPATIBILITY_CHARS = 500

_HELP_BY_REQUIRED_KEY = {
    "name": "Set it to the directory name.",
    "description": "Say what the skill does and when to use it.",
}
_DEFECT_BY_REQUIRED_KEY = {
    "name": FrontmatterDefect.NO_NAME,
    "description": FrontmatterDefect.NO_DESCRIPTION,
}
_BOOLEAN_DEFAULTS = {"disable-model-invocation": False, "user-invocable": True}
_SPECIFICATION_KEYS = (
    *_HELP_BY_REQUIRED_KEY,
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
)
_AGENT_KEYS = (
    *_BOOLEAN_DEFAULTS,
    *("agent", "argument-hint", "arguments", "context", "disallowed-tools", "effort", "hooks"),
    *("background", "model", "paths", "shell", "when_to_use"),
)
_KEY_ALIASES = ("disallowedTools",)
BEHAVIOR_KEYS = frozenset(("allowed-tools", *_AGENT_KEYS, *_KEY_ALIASES))
"""The optional keys that change what an agent does."""
_CONVENTIONAL_KEYS = (
    "author",
    "authors",
    "category",
    "homepage",
    "tags",
    "tools",
    "triggers",
    "version",
)
_KNOWN_KEYS = {*_SPECIFICATION_KEYS, *BEHAVIOR_KEYS, *_CONVENTIONAL_KEYS}


@rule("required-field", Severity.ERROR)
def check_required_field(skill: Skill) -> Iterator[Problem]:
    """Every skill needs a name and a description. Most agents do not list one that lacks either."""
    if not skill.frontmatter:
        return
    for key, help_text in _HELP_BY_REQUIRED_KEY.items():
        value = skill.fields.get(key)
        if key not in skill.fields:
            actual_key = find_closest_match(key, skill.fields.keys() - _KNOWN_KEYS)
            location = skill.frontmatter.locate_key(actual_key) if actual_key else skill.locate()
            suggestion_help = (
                f"Did you mean {key!r} for {actual_key!r}?" if actual_key else help_text
            )
            message = f"the frontmatter has no {key}{_DEFECT_BY_REQUIRED_KEY[key].consequence}"
            yield Problem(location, message, suggestion_help)
        elif value is not None and not isinstance(value, str):
            message = f"{key} must be text, but YAML reads it as {_describe_type(value)}"
            yield Problem(skill.locate(key), message, "Put the value in quotes.")
        elif not skill.text_field(key):
            yield Problem(skill.locate(key), f"{key} is empty", help_text)


@rule("field-too-long", Severity.ERROR)
def check_field_too_long(skill: Skill) -> Iterator[Problem]:
    """The specification allows 1,024 characters of description and 500 of compatibility.

    A description is measured as agents measure it: an emoji counts as two characters, and the line
    break that ends a `>` or `|` block counts as one.
    """
    if isinstance(description := skill.fields.get("description"), str):
        length = len(description.encode("utf-16-le", "surrogatepass")) // 2
        if length > MAX_DESCRIPTION_UNITS:
            unit = "characters" if length == len(description) else "UTF-16 code units"
            defect = FrontmatterDefect.DESCRIPTION_TOO_LONG
            if length > (SHIPPED_AGENTS["claude"].description_limit or length):
                defect = FrontmatterDefect.DESCRIPTION_TRUNCATED
            yield _build_length_problem(
                skill, "description", length, MAX_DESCRIPTION_UNITS, unit, defect.consequence
            )
    if (length := len(skill.text_field("compatibility"))) > MAX_COMPATIBILITY_CHARS:
        yield _build_length_problem(skill, "compatibility", length, MAX_COMPATIBILITY_CHARS)


@rule("field-type", Severity.WARNING, fold_from=5)
def check_field_type(skill: Skill) -> Iterator[Problem]:
    """An optional field of the wrong type is ignored by some agents and refused by others."""
    fields = skill.fields
    for key in ("license", "compatibility"):
        if key in fields and not skill.text_field(key):
            message = f"{key} should be text, but is {_describe_type(fields[key])}"
            yield Problem(skill.locate(key), message, "Write it as one sentence, or remove it.")
    for key in _BOOLEAN_DEFAULTS:
        if not isinstance(fields.get(key, False), bool):
            message = f"{key} should be true or false, but is {_describe_type(fields[key])}"
            message += FrontmatterDefect.BOOLEAN_TYPE.consequence
            help_text = "Write true or false, without quotes."
            yield Problem(skill.locate(key), message, help_text, Severity.ERROR)
    if not isinstance(hint := fields.get("argument-hint"), str | None):
        message = f"YAML reads argument-hint as {_describe_type(hint)}"
        message += FrontmatterDefect.ARGUMENT_HINT_TYPE.consequence
        yield Problem(skill.locate("argument-hint"), message, "Put the value in quotes.")
    tools = fields.get("allowed-tools", "")
    if not all(isinstance(tool, str) for tool in (tools if isinstance(tools, list) else [tools])):
        cause = "has no value" if tools is None else "is not a string or a list of tool names"
        yield Problem(
            skill.locate("allowed-tools"),
            f"allowed-tools {cause}{FrontmatterDefect.ALLOWED_TOOLS_TYPE.consequence}",
            help="Write it like `Read Bash(git:*)`, or remove the key.",
            severity=Severity.ERROR,
        )
    yield from _check_metadata_types(skill)


@rule("allowed-tools-format", Severity.NOTE, fold_from=5)
def check_allowed_tools_format(skill: Skill) -> Iterator[Problem]:
    """The specification separates tools by spaces. Claude Code also reads commas and lists."""
    tools = skill.fields.get("allowed-tools")
    has_commas = _has_comma_outside_brackets(skill.text_field("allowed-tools"))
    if has_commas or (tools and isinstance(tools, list)):
        form = "separated by commas" if has_commas else "a list"
        help_text = "For other agents, write it like `Read Bash(git:*)`."
        yield Problem(skill.locate("allowed-tools"), f"allowed-tools is {form}", help_text)


@rule("misspelled-key", Severity.ERROR)
def check_misspelled_key(skill: Skill) -> Iterator[Problem]:
    """Agents ignore a key that they do not know, so the setting that was meant has no effect."""
    for key, suggestion in _iter_unknown_keys(skill):
        if skill.frontmatter and suggestion and suggestion not in _HELP_BY_REQUIRED_KEY:
            # A value that equals the default loses nothing by being ignored.
            has_effect = suggestion == "allowed-tools" or (
                skill.fields[key] != _BOOLEAN_DEFAULTS.get(suggestion, skill.fields[key])
            )
            yield Problem(
                skill.frontmatter.locate_key(key),
                f"no agent reads {key!r}",
                help=f"Did you mean {suggestion!r}?",
                severity=None if has_effect else Severity.WARNING,
            )


@rule("unknown-key", Severity.NOTE, fold_from=5)
def check_unknown_key(skill: Skill) -> Iterator[Problem]:
    """This key is not in the specification, and no agent that we know of reads it."""
    keys = [key for key, suggestion in _iter_unknown_keys(skill) if not suggestion]
    if skill.frontmatter and keys:
        yield Problem(
            skill.frontmatter.locate_key(keys[0]),
            f"unknown frontmatter: {format_list(map(repr, keys))}",
            help="Your own fields belong under `metadata`.",
        )


def _iter_unknown_keys(skill: Skill) -> Iterator[tuple[str, str | None]]:
    """Yield each unknown key with the known key that it misspells, or None."""
    absent = [key for key in (*_SPECIFICATION_KEYS, *_AGENT_KEYS) if key not in skill.fields]
    for key in skill.fields:
        if key not in _KNOWN_KEYS:
            # Short keys are one edit from other real words: `mode`, `path`, `agents`.
            candidates = (other for other in absent if len(other) > 6 or other == key.lower())
            yield key, find_closest_match(key, candidates)


def _build_length_problem(
    skill: Skill, key: str, length: int, limit: int, unit: str = "characters", consequence: str = ""
) -> Problem:
    return Problem(
        skill.locate(key),
        f"{key} is {length:,} {unit} long, over the limit of {limit:,}{consequence}",
        help=f"Cut {length - limit:,} {unit}. Details belong in the body.",
    )


def _check_metadata_types(skill: Skill) -> Iterator[Problem]:
    metadata = skill.fields.get("metadata")
    if not isinstance(metadata, dict | None):
        message = f"metadata should be a mapping, but is {_describe_type(metadata)}"
        message += FrontmatterDefect.METADATA_TYPE.consequence
        help_text = "Indent `key: value` lines under it."
        yield Problem(skill.locate("metadata"), message, help_text, Severity.ERROR)
        return
    for key, value in (metadata or {}).items():
        if key == "short-description" and _is_unrepairable_collection(skill, key, value):
            message = f"metadata.{key} should be text, but is {_describe_type(value)}"
            message += FrontmatterDefect.SHORT_DESCRIPTION_TYPE.consequence
            help_text = "Write it as one sentence."
            yield Problem(skill.locate("metadata", key), message, help_text, Severity.ERROR)
        elif not isinstance(value, str):
            read_as = f" ({value})" if isinstance(value, float) else ""
            yield Problem(
                skill.locate("metadata", key),
                f"metadata.{key} should be text, "
                f"but YAML reads it as {_describe_type(value)}{read_as}",
                help="Put the value in quotes.",
                # Some clients keep their own settings here, and nest them on purpose.
                severity=Severity.NOTE if isinstance(value, dict | list | bool) else None,
            )


def _is_unrepairable_collection(skill: Skill, key: str, value: object) -> bool:
    """Return whether the metadata `value` is a collection. Codex rereads `{a: b}` as text."""
    return isinstance(value, dict | list) and skill.locate("metadata", key).excerpt.count(": ") < 2


def _has_comma_outside_brackets(tools: str) -> bool:
    return any("," in part.rpartition(")")[2] for part in tools.split("("))


def _describe_type(value: object) -> str:
    """Return the YAML type of `value` as a phrase for a message."""
    kinds = {dict: "a mapping", list: "a list", bool: "a boolean", int: "a number"}
    kinds |= {float: "a number", str: "quoted text"}
    return "empty" if value in (None, "") else kinds[type(value)]
