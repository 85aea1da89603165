"""Settings of the trigger tier."""

from pathlib import Path
from typing import Annotated, Literal

from skill_tiers.settings.option import SettingsSection, option


class AllowedCollision(SettingsSection, frozen=True):
    skills: Annotated[
        tuple[str, ...],
        option(
            "Names or globs. Any two matching skills may have similar descriptions.", min_length=1
        ),
    ]
    reason: Annotated[str, option("Why the similarity is acceptable.", min_length=1)]


class TriggerSettings(SettingsSection, frozen=True):
    routing: Annotated[
        Literal["floor", "strict"],
        option(
            "floor: fail a skill whose prompts are routed below a minimum threshold overall. "
            "strict: fail on any misrouted prompt.",
            flag="--routing",
            metavar="floor|strict",
        ),
    ] = "floor"
    margin: Annotated[
        float,
        option(
            "With strict routing, the fraction by which positive prompts must outscore "
            "near-misses.",
            ge=0,
        ),
    ] = 0.15
    collision_similarity: Annotated[
        float, option("The similarity at which two descriptions collide.", gt=0, le=1)
    ] = 0.7
    allow_collisions: Annotated[
        tuple[AllowedCollision, ...],
        option("Skills that are similar on purpose. They are counted as suppressed findings."),
    ] = ()
    record: Annotated[
        Path,
        option(
            "The committed routing file that regressions are detected against.", is_output_path=True
        ),
    ] = Path("skill-tiers.routing.json")
    record_routing: Annotated[
        bool,
        option(
            "Rewrite the routing file, accepting the current routing.",
            flag="--record-routing",
            config=False,
        ),
    ] = False
    prompt: Annotated[
        str | None,
        option(
            "Rank the skills for this prompt instead of running the checks.",
            flag="--prompt",
            metavar="TEXT",
            config=False,
            commands=("trigger",),
        ),
    ] = None
