"""Command dispatch, and the boundary at which errors become messages and exit codes."""

from skill_tiers.commands.process import restart_unless_utf8
from skill_tiers.commands.run import CommandRunner
from skill_tiers.commands.table import (
    COMMANDS,
    SESSIONS,
    TIERS,
    format_command_help,
    format_overview,
)

__all__ = [
    "COMMANDS",
    "SESSIONS",
    "TIERS",
    "CommandRunner",
    "format_command_help",
    "format_overview",
    "restart_unless_utf8",
]
