"""Settings of the lint tier."""

from typing import Annotated, Literal

from skill_tiers.settings.option import SettingsSection, option


class LintSettings(SettingsSection, frozen=True):
    listing_budget: Annotated[
        int | None,
        option(
            "The maximum total length, in characters, of the names and descriptions of skills "
            "that are installed together. By default, each agent's own limit.",
            ge=1,
        ),
    ] = None
    targets: Annotated[
        tuple[Literal["claude-ai", "skills-api"], ...],
        option(
            "Add the upload rules of this destination: claude-ai or skills-api.",
            flag="--target",
            metavar="NAME",
            commands=("lint", "check", "package"),
            appends=True,
        ),
    ] = ()
    fix: Annotated[
        bool,
        option("Apply the safe automatic fixes, then check.", flag="--fix", config=False),
    ] = False
    diff: Annotated[
        bool,
        option(
            "Print the diff that --fix would apply, without applying it.",
            flag="--diff",
            config=False,
        ),
    ] = False
