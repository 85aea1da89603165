"""The registry of other tools' suite formats. Each is one module that yields `Case`s."""

from pathlib import Path
from typing import Protocol

from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.core.registry import PluginRegistry


class SuiteFormat(Protocol):
    def matches_file(self, path: Path, text: str) -> bool:
        """Return whether `path`, which holds `text`, is the main file of a suite in this format.

        It is called for every candidate file, so it must not parse `text`.
        """

    def read_suite(self, suite: Suite) -> None:
        """Add each case of `suite.root` with `suite.add_case`."""


SUITE_FORMATS: PluginRegistry[SuiteFormat] = PluginRegistry(
    "suite",
    {
        name: f"{__name__}.{name}"
        for name in (
            "claude_plugin",
            "tessl",
            "vally",
            "skill_up",
            "waza",
            "pattern_scenarios",
            "vally_scenarios",
        )
    },
)
