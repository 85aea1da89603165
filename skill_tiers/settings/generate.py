"""Settings of `generate`."""

from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class GenerateSettings(SettingsSection, frozen=True):
    prompt_count: Annotated[
        int,
        option(
            "The number of trigger prompts to ask the model for. Half are near-misses.",
            flag="--prompt-count",
            metavar="N",
            ge=0,
            le=1000,
        ),
    ] = 60
    task_count: Annotated[
        int,
        option(
            "The number of task cases to ask the model for.",
            flag="--task-count",
            metavar="N",
            ge=0,
            le=200,
        ),
    ] = 6
