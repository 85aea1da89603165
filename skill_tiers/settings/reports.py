"""Settings of report files and init."""

from pathlib import Path
from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class ReportSettings(SettingsSection, frozen=True):
    html: Annotated[
        Path | None,
        option("Write the HTML report.", flag="--html", metavar="FILE", is_output_path=True),
    ] = None
    markdown: Annotated[
        Path | None,
        option(
            "Write a Markdown summary for a CI job or a pull request comment.",
            flag="--markdown",
            metavar="FILE",
            is_output_path=True,
        ),
    ] = None
    sarif: Annotated[
        Path | None,
        option("Write SARIF 2.1.0.", flag="--sarif", metavar="FILE", is_output_path=True),
    ] = None
    junit: Annotated[
        Path | None, option("Write JUnit XML.", flag="--junit", metavar="FILE", is_output_path=True)
    ] = None
    mlflow: Annotated[
        str | None,
        option(
            "Export trials as traces to this MLflow tracking URI.",
            flag="--mlflow",
            metavar="URI",
            commands=("behavioral", "grade", "merge", "report"),
        ),
    ] = None
    title: Annotated[
        str | None,
        option(
            "The title of the HTML and Markdown reports.", flag="--report-title", metavar="TEXT"
        ),
    ] = None
    stored: Annotated[
        bool,
        option(
            "Include each skill's latest stored behavioral results, even from an earlier run.",
            flag="--stored",
            config=False,
            commands=("report",),
        ),
    ] = False


class InitSettings(SettingsSection, frozen=True):
    github: Annotated[bool, option("Also write a GitHub workflow.", flag="--github")] = False
    user: Annotated[
        bool, option("Write a user config with defaults for all projects.", flag="--global")
    ] = False
