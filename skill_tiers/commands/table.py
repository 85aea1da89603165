"""The table of commands, and their help."""

from typing import NamedTuple

from skill_tiers.settings.flags import format_flag_help


class Command(NamedTuple):
    summary: str
    function: str = ""
    """A `module:function` of the catalog and the settings that returns a report, or None."""
    arguments: str = "[PATH...]"
    trusts_project: bool = False
    """Whether the console script loads the project's plugins for it."""
    subcommands: tuple[str, ...] = ()
    """The commands that it runs in turn, instead of a function."""
    writes_report: bool = True
    """Whether its report replaces the stored report and is written to the report files."""
    writes_store: bool = False
    """Whether it changes the trials in the output directory."""
    resolves_skills: bool = False
    """Whether its arguments are SKILLs, which it resolves by name or path, instead of PATHs."""


TIERS = {
    "lint": Command(
        "Check that skills and their eval files are well formed.", "skill_tiers.lint:run"
    ),
    "scan": Command(
        "Scan skills for malicious or unsafe content.", "skill_tiers.commands.scan:run"
    ),
    "trigger": Command(
        "Check offline that each description routes the right prompts to its skill.",
        "skill_tiers.trigger:run",
    ),
    "scripts": Command(
        "Run the tests of the bundled scripts.", "skill_tiers.scripts:run", trusts_project=True
    ),
    "portability": Command(
        "Check how each real agent lists the skills to its model.",
        "skill_tiers.portability:run",
        trusts_project=True,
    ),
    "behavioral": Command(
        "Run eval cases with real agents, with and without the skill. Spends tokens.",
        "skill_tiers.commands.behavioral:run",
        trusts_project=True,
        writes_store=True,
    ),
}

SESSIONS: dict[str, Command] = TIERS | {
    "mutate": Command(
        "Remove each section and file of a skill, and see whether a case fails. Spends tokens.",
        "skill_tiers.behavioral.mutation.pipeline:run_mutation_tests",
        trusts_project=True,
        writes_store=True,
    ),
    "optimize": Command(
        "Rewrite a skill's description or body, and test the gain. Spends tokens.",
        "skill_tiers.commands.optimize:run",
        "SKILL",
        trusts_project=True,
        writes_store=True,
        resolves_skills=True,
    ),
}
"""The commands that are also nox sessions. One that is not a tier runs only when it is named."""

COMMANDS = SESSIONS | {
    "check": Command(
        "Run lint, scan and trigger. Safe on untrusted skills.",
        subcommands=("lint", "scan", "trigger"),
    ),
    "package": Command(
        "Lint a skill, then write what it ships to NAME.skill.",
        "skill_tiers.commands.package:run",
        "SKILL...",
        writes_report=False,
    ),
    "list": Command(
        "Show the skills and the tests found for each.",
        "skill_tiers.commands.inventory:run",
        writes_report=False,
    ),
    "init": Command(
        "Set up this repository, or one skill's tests.",
        "skill_tiers.commands.init:run",
        "[SKILL...]",
        writes_report=False,
    ),
    "generate": Command(
        "Draft a skill's tests. With --model it spends tokens.",
        "skill_tiers.commands.generate:run",
        "SKILL",
        resolves_skills=True,
    ),
    "explain": Command(
        "Show a rule's documentation, or list the rules.",
        "skill_tiers.commands.explain:run",
        "[RULE...]",
        writes_report=False,
    ),
    "grade": Command(
        "Regrade stored trials without running an agent.",
        "skill_tiers.commands.grade:run",
        trusts_project=True,
        writes_store=True,
    ),
    "compare": Command(
        "Compare two stored iterations of a skill.",
        "skill_tiers.behavioral.compare.pipeline:compare_iterations",
    ),
    "report": Command(
        "Write the HTML report of the last run.",
        "skill_tiers.commands.report:run",
        "",
        writes_report=False,
    ),
    "merge": Command(
        "Merge the shards of a behavioral run.",
        "skill_tiers.commands.merge:run",
        "DIRECTORY...",
        writes_store=True,
    ),
    "clean": Command(
        "Remove leftover containers and temporary files.",
        "skill_tiers.commands.clean:run",
        "",
        writes_store=True,
        writes_report=False,
    ),
}


def format_overview() -> str:
    """Return the top-level help, which lists the commands."""
    rows = "".join(f"  {name:<13}{command.summary}\n" for name, command in COMMANDS.items())
    return (
        "usage: skill-tiers COMMAND [PATH...] [OPTIONS]\n\n"
        f"The test suite of a repository of Agent Skills.\n\n{rows}\n"
        "`skill-tiers COMMAND --help` shows the options.\n"
        "Exit codes: 0 passed, 1 failed, 2 invalid files or flags, 3 measurement error.\n"
    )


def format_command_help(name: str, invocation: str) -> str:
    """Return the help of the command `name`, with `invocation` in its usage line."""
    command = COMMANDS[name]
    usage = " ".join(filter(None, [invocation, command.arguments, "[OPTIONS]"]))
    return format_flag_help(name, usage, command.summary)
