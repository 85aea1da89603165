"""The top-level settings, and those of the rule engine."""

import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TextIO

from skill_tiers.core.findings import Severity
from skill_tiers.settings.agents import AgentDefinition
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.settings.generate import GenerateSettings
from skill_tiers.settings.lint import LintSettings
from skill_tiers.settings.optimize import OptimizeSettings
from skill_tiers.settings.option import (
    AGENT_COMMANDS,
    REPORTING_COMMANDS,
    RULE_COMMANDS,
    SELECTING_COMMANDS,
    STATIC_TIERS,
    TIER_COMMANDS,
    TRIAL_COMMANDS,
    SettingsSection,
    option,
)
from skill_tiers.settings.reports import InitSettings, ReportSettings
from skill_tiers.settings.sandbox import SandboxSettings
from skill_tiers.settings.scan import ScanSettings
from skill_tiers.settings.scripts import ScriptsSettings
from skill_tiers.settings.trigger import TriggerSettings


class Suppression(SettingsSection, frozen=True):
    rule: Annotated[str, option("The rule's name.")]
    path: Annotated[
        str, option("A file, directory or glob, relative to the project's root.", min_length=1)
    ]
    reason: Annotated[str, option("Why the finding is acceptable.", pattern=r"\S")]


class RuleSettings(SettingsSection, frozen=True):
    select: Annotated[
        tuple[str, ...],
        option("Run only these rules, by name or glob.", flag="--select", metavar="RULE"),
    ] = ()
    ignore: Annotated[
        tuple[str, ...],
        option(
            "Do not run these rules, by name or glob.",
            flag="--ignore",
            metavar="RULE",
            appends=True,
        ),
    ] = ()
    severity: Annotated[dict[str, Severity], option("Severity overrides, by rule name.")] = {}
    suppress: Annotated[
        tuple[Suppression, ...],
        option("Findings to accept. They are counted in every summary."),
    ] = ()
    record_findings: Annotated[
        bool,
        option(
            "Write the current errors and warnings to the baseline file, "
            "skill-tiers.findings.json, so that only new ones fail.",
            flag="--record-findings",
            config=False,
        ),
    ] = False
    prune_findings: Annotated[
        bool,
        option(
            "Remove the entries of the baseline file that match no finding, and add none.",
            flag="--prune-findings",
            config=False,
        ),
    ] = False


class RuleConfig(NamedTuple):
    """What the rule engine needs: the project's root and the fields of `RuleSettings`."""

    root: Path
    select: tuple[str, ...]
    ignore: tuple[str, ...]
    severity: dict[str, Severity]
    suppress: tuple[Suppression, ...]
    conditions: frozenset[str]
    """The run's `origin`, its targets, and "review" with --review. Some rules need one."""


class Settings(SettingsSection, frozen=True):
    root: Annotated[Path, option("The project's root.", config=False)] = Path()
    arguments: Annotated[
        tuple[str, ...], option("The positional arguments, as typed.", config=False)
    ] = ()
    flags: Annotated[
        tuple[str, ...], option("The names of the flags that were typed.", config=False)
    ] = ()
    paths: Annotated[
        tuple[Path, ...], option("The positional arguments, as absolute paths.", config=False)
    ] = ()
    origin: Annotated[
        Literal["project", "archive", "git"],
        option("Whether the root is the user's project, or an unpacked download.", config=False),
    ] = "project"
    skills: Annotated[
        tuple[Path, ...],
        option("The directories to search for skills. By default, the whole project."),
    ] = ()
    test_directories: Annotated[
        tuple[str, ...],
        option(
            "More directories to search for tests, as globs from the root. One with `{skill}` "
            "holds that skill's tests; skills share any other."
        ),
    ] = ()
    include: Annotated[
        tuple[str, ...],
        option(
            "Select only skills whose name or path matches.",
            flag="--include",
            metavar="GLOB",
            commands=SELECTING_COMMANDS,
        ),
    ] = ()
    exclude: Annotated[
        tuple[str, ...],
        option(
            "Skip skills whose name or path matches.",
            flag="--exclude",
            metavar="GLOB",
            appends=True,
            commands=SELECTING_COMMANDS,
        ),
    ] = ()
    changed: Annotated[
        str | None,
        option(
            "Select only skills affected by changes since this git ref.",
            flag="--changed",
            metavar="REF",
            config=False,
            commands=SELECTING_COMMANDS,
        ),
    ] = None
    new_since: Annotated[
        str | None,
        option(
            "Fail only on findings that the merge base with this git ref does not have, and "
            "summarize the change.",
            flag="--new-since",
            metavar="REF",
            config=False,
            commands=(*STATIC_TIERS, "check"),
        ),
    ] = None
    ship: Annotated[
        tuple[str, ...],
        option(
            "Install these paths with a skill although they are tests or git-ignored. Globs start "
            "at the skill or the root. A dotenv file or a report needs its exact path.",
            flag="--ship",
            metavar="GLOB",
            commands=(*AGENT_COMMANDS, "grade", "package"),
            appends=True,
        ),
    ] = ()
    strict: Annotated[
        bool, option("Fail on warnings too.", flag="--strict", commands=(*TIER_COMMANDS, "package"))
    ] = False
    format: Annotated[
        str,
        option(
            "The format of stdout: text, json (also --json), jsonl, github, sarif, junit, "
            "markdown or html.",
            flag="--format",
            metavar="FORMAT",
        ),
    ] = "text"
    output: Annotated[
        Path,
        option(
            "The directory for reports and stored results.",
            flag="--output",
            metavar="DIR",
            is_output_path=True,
            commands=(*REPORTING_COMMANDS, "init", "clean"),
        ),
    ] = Path(".skill-tiers")
    verbose: Annotated[
        bool,
        option("Show every finding, and log commands and durations (also -v).", flag="--verbose"),
    ] = False
    config_file: Annotated[
        Path | None,
        option(
            "Read this config instead of the project's. It is trusted as a flag is.",
            flag="--config",
            metavar="FILE",
            config=False,
        ),
    ] = None
    no_config: Annotated[
        bool, option("Ignore the project's config file.", flag="--no-config", config=False)
    ] = False
    jobs: Annotated[
        int | None,
        option(
            "The maximum number of concurrent workers.",
            flag="--jobs",
            metavar="N",
            ge=1,
            commands=("lint", "scan", "check", "scripts", *AGENT_COMMANDS, "grade"),
        ),
    ] = None
    timeout: Annotated[
        float | None,
        option(
            "The timeout of one test file or trial. By default, each tier's own.",
            flag="--timeout",
            metavar="SECONDS",
            commands=("scripts", *AGENT_COMMANDS),
            gt=0,
        ),
    ] = None
    plugins: Annotated[
        tuple[Path, ...],
        option("The project's Python files that add rules, checks, sandboxes or formats."),
    ] = ()
    agents: Annotated[
        tuple[str, ...],
        option(
            "The agents to run.", flag="--agent", metavar="NAME[:MODEL]", commands=AGENT_COMMANDS
        ),
    ] = ()
    agent_definitions: Annotated[
        dict[str, AgentDefinition], option("Additional agents, or variants of the built-in ones.")
    ] = {}

    rules: Annotated[
        RuleSettings, option("Rule selection, severities and suppressions.", commands=RULE_COMMANDS)
    ] = RuleSettings()
    lint: Annotated[LintSettings, option("The lint tier.", commands=("lint", "check"))] = (
        LintSettings()
    )
    scan: Annotated[ScanSettings, option("The scan tier.", commands=("scan", "check"))] = (
        ScanSettings()
    )
    trigger: Annotated[
        TriggerSettings, option("The trigger tier.", commands=("trigger", "check"))
    ] = TriggerSettings()
    scripts: Annotated[ScriptsSettings, option("The scripts tier.", commands=("scripts",))] = (
        ScriptsSettings()
    )
    sandbox: Annotated[
        SandboxSettings,
        option(
            "The sandbox that agents and verifiers run in.", commands=(*AGENT_COMMANDS, "grade")
        ),
    ] = SandboxSettings()
    behavioral: Annotated[
        BehavioralSettings, option("The behavioral tier.", commands=(*TRIAL_COMMANDS, "grade"))
    ] = BehavioralSettings()
    generate: Annotated[
        GenerateSettings, option("The generate command.", commands=("generate",))
    ] = GenerateSettings()
    optimize: Annotated[
        OptimizeSettings, option("The optimize command.", commands=("optimize",))
    ] = OptimizeSettings()
    reports: Annotated[ReportSettings, option("Report files.", commands=REPORTING_COMMANDS)] = (
        ReportSettings()
    )
    init: Annotated[InitSettings, option("The init command.", commands=("init",), config=False)] = (
        InitSettings()
    )

    @property
    def rule_config(self) -> RuleConfig:
        rules = self.rules
        conditions = frozenset(
            [self.origin, *self.lint.targets, *["review"] * bool(self.scan.review)]
        )
        return RuleConfig(
            self.root, rules.select, rules.ignore, rules.severity, rules.suppress, conditions
        )

    @property
    def console(self) -> TextIO:
        """The stream for messages to the user: stderr if stdout has a machine-readable report."""
        return sys.stdout if self.format == "text" else sys.stderr
