"""Declaration of a setting: one typed field defines its config key, flag, help and schema."""

from typing import Any

from msgspec import Meta, Struct

# Groups of commands, for the `commands` argument of `option`.
STATIC_TIERS = ("lint", "scan", "trigger")
RULE_COMMANDS = (*STATIC_TIERS, "scripts", "portability", "check")
TRIAL_COMMANDS = ("behavioral", "mutate", "optimize")
"""The commands that run agent trials, and take the agent, model, repeat and cap flags."""
TIER_COMMANDS = (*RULE_COMMANDS, *TRIAL_COMMANDS)
SELECTING_COMMANDS = (
    *(name for name in TIER_COMMANDS if name != "optimize"),
    "list",
    "grade",
    "compare",
)
REPORTING_COMMANDS = (*TIER_COMMANDS, "generate", "grade", "compare", "merge", "report")
AGENT_COMMANDS = ("portability", *TRIAL_COMMANDS)


class SettingsSection(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group of settings, which is one mapping in the config."""


def option(
    help: str,
    *,
    flag: str = "",
    flag_help: str = "",
    metavar: str = "",
    config: bool = True,
    implicit_value: Any = None,
    commands: tuple[str, ...] = (),
    is_output_path: bool = False,
    appends: bool = False,
    **constraints: Any,
) -> Meta:
    """Return a field's metadata, as in `Annotated[int, option("Trials.", flag="--repeat", ge=1)]`.

    - `flag`: for a `bool` it inverts the default. If the default is true, `flag_help` describes
      the flag and `help` the config key. For a `tuple` it can be repeated, and replaces the config
      value unless `appends` is set.
    - `config`: false for a setting that is only a flag.
    - `implicit_value`: the value of a flag that is passed without one.
    - `commands`: those whose help lists the flag. It defaults to the section's, or else to all.
    - `is_output_path`: a project's config may only set it to a path inside the project.

    A `Path` is relative to the root in a config, and to the working directory in a flag.
    """
    extra = {
        "flag": flag,
        "flag_help": flag_help,
        "metavar": metavar,
        "config": config,
        "implicit_value": implicit_value,
        "commands": commands,
        "is_output_path": is_output_path,
        "appends": appends,
        # Applied by `get_section_fields`, because msgspec allows none on `T | None`.
        "constraints": constraints,
    }
    return Meta(description=help, extra=extra)
