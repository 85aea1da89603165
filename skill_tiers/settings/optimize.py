"""Settings of `optimize`."""

from pathlib import Path
from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class OptimizeSettings(SettingsSection, frozen=True):
    candidates: Annotated[
        Path | None,
        option(
            "A JSON list of texts to choose from. With it, no model is asked for rewrites.",
            flag="--candidates",
            metavar="FILE",
            config=False,
        ),
    ] = None
    body: Annotated[
        bool,
        option(
            "Optimize the instructions on the task cases, instead of the description.",
            flag="--body",
            config=False,
        ),
    ] = False
    apply: Annotated[
        bool,
        option("Edit SKILL.md if the outcome is `improved`.", flag="--apply", config=False),
    ] = False
    rewriter: Annotated[
        str | None,
        option(
            "The model that writes candidates. By default, --model or the first agent's.",
            flag="--rewriter",
            metavar="PROVIDER:NAME",
        ),
    ] = None
    rounds: Annotated[
        int,
        option(
            "The maximum number of rounds, each of three rewrites.",
            flag="--rounds",
            metavar="N",
            ge=1,
            le=20,
        ),
    ] = 2
