"""Settings of the behavioral tier."""

from pathlib import Path
from typing import Annotated, Any, Literal

from skill_tiers.core.case import Mode
from skill_tiers.settings.option import TRIAL_COMMANDS, SettingsSection, option

_REVIEW_COMMANDS = ("scan", "check")
_PAID_COMMANDS = (*TRIAL_COMMANDS, "generate", "grade", "compare", *_REVIEW_COMMANDS)
_GATED_COMMANDS = ("behavioral", "grade", "merge")


class Fixture(SettingsSection, frozen=True):
    path: Annotated[
        Path | None, option("A directory whose contents are copied into the workspace.")
    ] = None
    files: Annotated[dict[str, str], option("Text files for the workspace, by path.")] = {}
    setup: Annotated[
        tuple[str, ...], option("Shell commands that run in the sandbox before the agent.")
    ] = ()
    args: Annotated[
        dict[str, Any],
        option(
            "Its arguments and their defaults; null makes one required. Each is a shell variable "
            "in `setup`."
        ),
    ] = {}


class Library(SettingsSection, frozen=True):
    path: Annotated[Path | None, option("A directory that contains skills.")] = None
    git: Annotated[str | None, option("A repository to fetch, instead of `path`.")] = None
    ref: Annotated[str, option("The branch, tag or commit to fetch.")] = "HEAD"
    subfolder: Annotated[str, option("The directory of the skills within that repository.")] = ""
    install: Annotated[
        Literal["folders", "plugin"],
        option(
            "Install as skill directories, or as a Claude Code plugin whose skills are named "
            "LIBRARY:SKILL."
        ),
    ] = "folders"


class BehavioralSettings(SettingsSection, frozen=True):
    # Models
    model: Annotated[
        str | None,
        option(
            "The model for each agent that does not specify one, or the one that drafts tests.",
            flag="--model",
            metavar="PROVIDER:NAME",
            commands=(*TRIAL_COMMANDS, "generate"),
        ),
    ] = None
    judge: Annotated[
        str | tuple[str, ...] | None,
        option(
            "The model or the agent CLI for LLM-judged checks. Several decide by majority vote. "
            "By default, the first agent's model.",
            flag="--judge",
            commands=(*TRIAL_COMMANDS, "grade", "compare"),
            metavar="PROVIDER:NAME|AGENT[:MODEL]",
        ),
    ] = None
    base_url: Annotated[
        tuple[str, ...],
        option(
            "A provider's base URL. Prefix the provider if the run uses several.",
            flag="--base-url",
            commands=_PAID_COMMANDS,
            metavar="[PROVIDER=]URL",
        ),
    ] = ()
    api_key_env: Annotated[
        tuple[str, ...],
        option(
            "The environment variable with a provider's API key, instead of its default one. "
            "Prefix agent= or judge= to set it for that role only.",
            flag="--api-key-env",
            commands=_PAID_COMMANDS,
            metavar="[PROVIDER=|ROLE=]NAME",
        ),
    ] = ()
    login_file: Annotated[
        Path | None,
        option(
            "The auth.json of a ChatGPT login, for Codex. A project's config may not set it.",
            flag="--login-file",
            metavar="FILE",
        ),
    ] = None
    params: Annotated[
        dict[str, Any], option("Model parameters of the builtin agent, such as temperature.")
    ] = {}
    judge_params: Annotated[dict[str, Any], option("Model parameters of the judge.")] = {}

    # Case selection and arms
    cases: Annotated[
        tuple[str, ...],
        option("Select only cases whose id or name matches.", flag="--case", metavar="GLOB"),
    ] = ()
    tags: Annotated[
        tuple[str, ...], option("Select only cases with this tag.", flag="--tag", metavar="TAG")
    ] = ()
    repeat: Annotated[
        int,
        option(
            "The number of trials of each case in each arm.",
            flag="--repeat",
            metavar="N",
            ge=1,
            le=1000,
            commands=TRIAL_COMMANDS,
        ),
    ] = 1
    early_stop: Annotated[
        bool,
        option(
            "Stop repeating once more trials cannot change the gate's outcome.",
            flag="--no-early-stop",
            commands=("behavioral",),
            flag_help="Run every repeat, even after the outcome of the gate is decided.",
        ),
    ] = True
    baseline: Annotated[
        str,
        option(
            "What the skill is compared with: none (no skill), previous, or a git ref.",
            flag="--baseline",
            metavar="none|previous|GIT_REF",
            commands=("behavioral",),
            min_length=1,
        ),
    ] = "none"
    no_baseline: Annotated[
        bool, option("Run no baseline arm.", flag="--no-baseline", commands=TRIAL_COMMANDS)
    ] = False
    baseline_only: Annotated[
        bool,
        option(
            "Run only the baseline arm, which later runs reuse. Nothing is gated.",
            flag="--baseline-only",
            commands=("behavioral",),
            config=False,
        ),
    ] = False
    mode: Annotated[
        Mode | None,
        option(
            "offered: the agent must choose the skill; loaded: it is forced. "
            "By default, what the case says, or else offered.",
            flag="--mode",
            commands=TRIAL_COMMANDS,
        ),
    ] = None
    siblings: Annotated[
        bool,
        option(
            "Install the catalog's other skills in every arm.",
            flag="--siblings",
            commands=TRIAL_COMMANDS,
        ),
    ] = False
    library_arms: Annotated[
        tuple[str, ...],
        option(
            "A library to run as an additional arm of every case.",
            flag="--library",
            metavar="NAME",
            commands=("behavioral",),
        ),
    ] = ()
    libraries: Annotated[dict[str, Library], option("Libraries of skills, by name.")] = {}
    fixtures: Annotated[dict[str, Fixture], option("Fixtures that cases use by name.")] = {}
    hosts: Annotated[
        tuple[str, ...],
        option(
            "A host that every case may reach. All others are blocked.",
            flag="--allow-host",
            metavar="HOST",
            commands=TRIAL_COMMANDS,
        ),
    ] = ()
    hosted_tools: Annotated[
        bool,
        option(
            "Allow tools that run at the provider, such as web search.",
            flag="--allow-hosted-tools",
            commands=TRIAL_COMMANDS,
        ),
    ] = False
    refine: Annotated[
        int,
        option(
            "Rerun a failing case with the grader's feedback, up to N times (3 if omitted). "
            "Reruns are not scored.",
            flag="--refine",
            metavar="N",
            implicit_value=3,
            commands=("behavioral",),
            ge=0,
        ),
    ] = 0
    triggers: Annotated[
        bool,
        option(
            "Run the trigger cases against real agents, instead of the task cases.",
            flag="--triggers",
            commands=("behavioral",),
            config=False,
        ),
    ] = False

    # Gates
    min_pass: Annotated[
        float | None,
        option(
            "The fraction of with-skill trials that must pass. "
            "By default all, unless --min-delta is the gate.",
            flag="--min-pass",
            metavar="FRACTION",
            commands=_GATED_COMMANDS,
            ge=0,
            le=1,
        ),
    ] = None
    min_delta: Annotated[
        float | None,
        option(
            "The gain in pass rate over the baseline that must be shown.",
            flag="--min-delta",
            metavar="FRACTION",
            commands=_GATED_COMMANDS,
            ge=-1,
            le=1,
        ),
    ] = None

    # Spending
    max_cost: Annotated[
        float,
        option(
            "The spending limit, in US dollars.",
            flag="--max-cost",
            commands=_PAID_COMMANDS,
            metavar="USD",
            gt=0,
        ),
    ] = 10.0
    max_tokens: Annotated[
        int,
        option(
            "The token limit for models whose price is unknown.",
            flag="--max-tokens",
            commands=_PAID_COMMANDS,
            metavar="N",
            gt=0,
        ),
    ] = 5_000_000
    max_trials: Annotated[
        int | None,
        option(
            "Stop after this many trials.",
            flag="--max-trials",
            metavar="N",
            commands=TRIAL_COMMANDS,
            ge=1,
        ),
    ] = None
    dry_run: Annotated[
        bool,
        option(
            "Print the plan and stop. Needs no key.",
            flag="--dry-run",
            commands=_PAID_COMMANDS,
            config=False,
        ),
    ] = False
    yes: Annotated[
        bool,
        option("Do not ask before spending.", flag="--yes", commands=_PAID_COMMANDS, config=False),
    ] = False
    resume: Annotated[
        bool,
        option(
            "Continue the latest iteration, running only its missing trials.",
            flag="--resume",
            commands=(*TRIAL_COMMANDS, "generate", "compare", *_REVIEW_COMMANDS),
            config=False,
        ),
    ] = False
    fresh: Annotated[
        bool,
        option("Do not reuse stored baseline trials.", flag="--fresh", commands=TRIAL_COMMANDS),
    ] = False
    probe: Annotated[
        bool,
        option(
            "Before any trial, check that each agent lists the skill and that the judge answers.",
            flag="--no-probe",
            commands=TRIAL_COMMANDS,
            flag_help="Skip the preflight checks of the agents and the judge.",
        ),
    ] = True

    # Without a live model
    rehearse: Annotated[
        bool,
        option(
            "Run against a scripted model, with no API key. It tests the setup, not the skill.",
            flag="--rehearse",
            commands=(*TRIAL_COMMANDS, "grade", "compare"),
            config=False,
        ),
    ] = False
    record: Annotated[
        Path | None,
        option(
            "Record the model's replies in this directory.",
            flag="--record",
            metavar="DIR",
            commands=TRIAL_COMMANDS,
            config=False,
        ),
    ] = None
    replay: Annotated[
        Path | None,
        option(
            "Replay the model's replies from this directory, with no API key. Tools still run.",
            flag="--replay",
            metavar="DIR",
            commands=(*TRIAL_COMMANDS, "grade"),
            config=False,
        ),
    ] = None

    # Distributed runs
    shard: Annotated[
        str | None,
        option(
            "Run shard I of N of the plan. `merge` combines the shards.",
            flag="--shard",
            metavar="I/N",
            commands=("behavioral",),
            config=False,
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        option(
            "Run trials on the workers of this Dask scheduler.",
            flag="--scheduler",
            metavar="ADDRESS",
            commands=TRIAL_COMMANDS,
        ),
    ] = None

    layout: Annotated[
        Literal["iteration", "flat"],
        option(
            "flat: also copy each skill's latest results to paths with no iteration number.",
            flag="--layout",
            commands=_GATED_COMMANDS,
        ),
    ] = "iteration"
    iteration: Annotated[
        int | None,
        option(
            "The iteration to regrade, or the new one to compare. By default, the latest.",
            flag="--iteration",
            metavar="N",
            commands=("grade", "compare"),
            config=False,
            ge=1,
        ),
    ] = None
    against: Annotated[
        int | None,
        option(
            "The old iteration to compare. By default, the one before the new.",
            flag="--against",
            metavar="N",
            commands=("compare",),
            config=False,
            ge=1,
        ),
    ] = None
    pairwise: Annotated[
        bool,
        option(
            "Ask a judge which iteration's output is better, blind and in both orders. "
            "Spends tokens.",
            flag="--pairwise",
            commands=("compare",),
            config=False,
        ),
    ] = False

    @property
    def judges(self) -> tuple[str, ...]:
        return tuple(
            filter(None, [self.judge] if isinstance(self.judge, str) else self.judge or ())
        )
