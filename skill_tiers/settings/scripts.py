"""Settings of the scripts tier."""

from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class ScriptsSettings(SettingsSection, frozen=True):
    env: Annotated[
        tuple[str, ...],
        option(
            "Additional environment variables to pass to tests, by name or glob.",
            flag="--pass-env",
            metavar="NAME",
            appends=True,
        ),
    ] = ()
