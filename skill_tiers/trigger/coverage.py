"""Report skills whose routing was not checked, so that a pass does not overstate coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.rules import RuleGroup
from skill_tiers.trigger.measurement import SkillMeasurement


@dataclass(frozen=True)
class RoutingCoverage:
    skills: Sequence[Skill]
    labelled: Sequence[SkillMeasurement]


coverage_rule = RuleGroup[RoutingCoverage]("trigger")


@coverage_rule("nothing-to-route-by", Severity.ERROR)
def check_missing_description(coverage: RoutingCoverage) -> Iterator[Problem]:
    """Without a description that can be read, no prompt can lead an agent to the skill."""
    for skill in coverage.skills:
        if error := skill.parse_error:
            message = f"the description of {skill.name} cannot be read: {error.message}"
            yield Problem(error.location, message, error.help, skill=skill.name)
        elif not skill.description and skill.model_invocable:
            help_text = "Say what the skill does and when to use it."
            message = f"{skill.name} has no description"
            yield Problem(skill.locate("description"), message, help_text, skill=skill.name)


@coverage_rule("routing-not-checked", Severity.WARNING, scope="catalog", conditions=("project",))
def check_routing_not_checked(coverage: RoutingCoverage) -> Iterator[Problem]:
    """Without trigger cases, nothing shows that a description attracts the right prompts.

    Collisions are still checked. It is a warning when no skill's routing was checked, and a note
    when only some are left out.
    """
    judged = {m.skill for m in coverage.labelled if m.positives or m.near_misses}
    unchecked = [
        s for s in coverage.skills if s not in judged and (s.model_invocable or not judged)
    ]
    if not unchecked:
        return
    cause = "no trigger case"
    if any(measurement.skill not in judged for measurement in coverage.labelled):
        cause += " that words can judge"
    yield Problem(
        Location(unchecked[0].source.path),
        f"routing was not checked for {format_count(len(unchecked), 'skill')} with {cause}: "
        f"{format_list((skill.name for skill in unchecked), max_items=4)}",
        f"Run `skill-tiers init {unchecked[0].name}`, and write prompts that should and should not "
        "load it.",
        Severity.NOTE if judged else Severity.WARNING,
        skill=unchecked[0].name if len(unchecked) == 1 else "",
        identifiers=tuple(skill.name for skill in unchecked),
    )
