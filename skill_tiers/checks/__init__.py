"""Grade one trial: take an agent's work, and return a verdict for each check."""

from skill_tiers.checks.custom import check, validate_python_checks
from skill_tiers.checks.grading import find_vacuous_checks, grade_work, needs_judge, needs_sandbox
from skill_tiers.checks.shell.failures import describe_command_failure, describe_script_failures
from skill_tiers.checks.work import Work

__all__ = [
    "Work",
    "check",
    "describe_command_failure",
    "describe_script_failures",
    "find_vacuous_checks",
    "grade_work",
    "needs_judge",
    "needs_sandbox",
    "validate_python_checks",
]
