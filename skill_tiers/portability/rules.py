"""The portability rules, which report incomplete listings."""

import re
from collections.abc import Iterator, Sequence

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.portability.listing_results import ListingResult, SkillListingResults
from skill_tiers.rules import RuleGroup

skill_rule = RuleGroup[SkillListingResults]("portability")
agent_rule = RuleGroup[Sequence[ListingResult]]("portability")

MAX_DESCRIPTION_CHARS = 1024


@skill_rule("listing-dropped", Severity.ERROR)
def check_dropped(subject: SkillListingResults) -> Iterator[Problem]:
    """An agent that leaves a skill out of its listing never uses it, and usually gives no warning.

    A skill that asks not to be offered to the model is not reported. For one that lies inside
    another skill's directory, it is a warning.
    """
    if results := subject.get_unexpected("dropped"):
        location, fix = _find_likely_cause(subject.skill)
        severity = None
        if path := next((each.install_path for each in results if "/" in each.install_path), ""):
            location = subject.skill.locate()
            fix = f"It is at {path} in its skills directory. "
            fix += "Move it to the top level, or list it in the plugin's manifest."
            severity = Severity.WARNING if subject.is_bundled else None
        message = f"the skill was not listed by {_format_agent_names(results)}"
        yield Problem(location, message, fix, severity)


@skill_rule("listing-cut", Severity.WARNING)
def check_truncated(subject: SkillListingResults) -> Iterator[Problem]:
    """The model chooses a skill by the part of the description that it is shown."""
    if results := subject.get_unexpected("cut"):
        description = subject.skill.description
        min_length = min(len(result.shown) for result in results)
        fix = (
            f"Shorten it to {MAX_DESCRIPTION_CHARS:,} characters, "
            "and say first when to use the skill."
        )
        if len(description) <= MAX_DESCRIPTION_CHARS and not any(r.has_ellipsis for r in results):
            fix = (
                "The agent may misparse it: look for `---`, ` #` or a line break where it was cut."
            )
        yield Problem(
            subject.skill.locate("description"),
            f"the description was cut by {_format_agent_names(results)}, "
            f"to {min_length:,} of its {len(description):,} characters",
            fix,
            details=(f"Not shown: {truncate_line(description[min_length:], 160)}",),
        )


@skill_rule("listing-name-only", Severity.WARNING)
def check_name_only(subject: SkillListingResults) -> Iterator[Problem]:
    """With no description, the model has only the name to choose by.

    An agent that shows only names for every skill, as Codex does by default, is not reported.
    """
    if results := subject.get_unexpected("name-only"):
        location, fix = _find_likely_cause(subject.skill)
        yield Problem(
            location, f"the skill was listed by name only by {_format_agent_names(results)}", fix
        )


@skill_rule("listing-shadowed", Severity.WARNING)
def check_shadowed(subject: SkillListingResults) -> Iterator[Problem]:
    """Where a built-in skill has the same name, the model may get that one instead.

    It is an error where only the built-in is listed, and a warning where both are.
    """
    for result in subject.get_unexpected("shadowed"):
        relation = "beside" if result.listed else "in place of"
        yield Problem(
            subject.skill.locate("name"),
            f"{result.agent} listed its own {subject.skill.name!r} {relation} this skill",
            "Rename the skill and its folder.",
            severity=None if result.listed else Severity.ERROR,
        )


@skill_rule("listing-not-hidden", Severity.NOTE)
def check_not_hidden(subject: SkillListingResults) -> Iterator[Problem]:
    """Some agents ignore `disable-model-invocation`, so their model can still load the skill."""
    results = [result for result in subject.results if result.listed]
    if results and not subject.skill.model_invocable:
        yield Problem(
            subject.skill.locate("disable-model-invocation"),
            f"the skill opts out, but was listed by {_format_agent_names(results)}",
            "Say in the description that it is only for when the user asks for it by name.",
        )


@agent_rule("listing-crowded", Severity.WARNING)
def check_listing_budget(results: Sequence[ListingResult]) -> Iterator[Problem]:
    """Agents limit the total size of the listing, and omit descriptions past that budget.

    The project's whole catalog is installed at once. A user who installs less has more room, and
    one with other skills has less. The budget can depend on the model: name it with --agent.
    """
    if affected := [result for result in results if result.exceeds_listing_budget]:
        first = affected[0]
        yield Problem(
            first.skill.locate("description"),
            f"with the whole catalog installed, {first.agent} had no room to list "
            f"{format_count(len(affected), 'skill')} in full",
            "Shorten the descriptions, or split the catalog into sets that are installed apart.",
            skill=first.skill.name,
            details=(format_list((result.skill.name for result in affected), max_items=12),),
        )


def _format_agent_names(results: Sequence[ListingResult]) -> str:
    return format_list(result.agent for result in results)


def _find_likely_cause(skill: Skill) -> tuple[Location, str]:
    description = skill.locate("description")
    if skill.parse_error:
        return (
            skill.parse_error.location,
            f"Likely cause: {skill.parse_error.message}. {skill.parse_error.help}",
        )
    if skill.source.path.name != "SKILL.md":
        return skill.locate(), "Name the file SKILL.md, in that case exactly."
    if skill.source.path.is_symlink():
        return skill.locate(), "Make SKILL.md a regular file: Codex skips a symlink."
    if "---" in skill.description:
        return description, "Remove `---` from the description: it can end the frontmatter."
    if skill.source.encoding != "utf-8":
        return skill.locate(), "Save the file as UTF-8."
    if skill.unquoted:
        key = skill.unquoted[0]
        return skill.locate(key), f"Put the value of {key} in quotes: without, it is not YAML."
    if not skill.description:
        return description, "Add a description that says what it does and when to use it."
    if len(skill.description) > MAX_DESCRIPTION_CHARS:
        length = f"{len(skill.description):,} characters to {MAX_DESCRIPTION_CHARS:,}"
        return description, f"Shorten the description from {length}."
    if not re.fullmatch(r"[a-z\d-]{1,64}", skill.text_field("name")):
        return skill.locate("name"), "Give it a name of at most 64 of a-z, 0-9 and hyphens."
    if skill.source.has_bom:
        return skill.locate(), "Save the file as UTF-8 with no byte order mark."
    return skill.locate(), "Run lint for the cause, or take keys out of the frontmatter to find it."
