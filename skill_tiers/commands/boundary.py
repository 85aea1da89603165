"""Converts an exception that ends a command to a report."""

import logging
from pathlib import Path

from msgspec import structs

from skill_tiers.core.errors import InvalidFileError, Outcome, SkillTiersError, Unmeasured
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.source import Location
from skill_tiers.rules import Rule, build_finding
from skill_tiers.rules.rule import INVALID_INPUT, build_input_findings
from skill_tiers.settings import RuleConfig

_log = logging.getLogger(__name__)


def build_error_report(error: Exception, command: str, config: RuleConfig) -> Report:
    """Return a report of `command` with `error` as its findings and its outcome."""
    expected_error = _classify_error(error)
    is_invalid = expected_error.outcome is Outcome.INVALID
    rule = Rule(command, INVALID_INPUT if is_invalid else "not-measured", Severity.ERROR, "")
    if isinstance(expected_error, InvalidFileError):
        findings = build_input_findings(command, expected_error.problems, config)
    else:
        finding = build_finding(
            rule, Problem(Location(Path()), expected_error.message, expected_error.help), config
        )
        findings = [structs.replace(finding, path="")]
    summary = "invalid files or flags" if is_invalid else "measurement error"
    return Report(
        outcome=expected_error.outcome,
        tiers=[TierResult(command, summary, expected_error.outcome)],
        findings=findings,
    )


def _classify_error(error: Exception) -> SkillTiersError:
    """Return `error` as a `SkillTiersError`. A crash exits 3, since 1 would blame the skill."""
    if isinstance(error, SkillTiersError):
        return error
    _log.debug("The traceback:", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return Unmeasured(": ".join(map(str, filter(None, [error.filename, error.strerror]))))
    return Unmeasured(
        f"skill-tiers crashed: {type(error).__name__}: {error}",
        "This is a bug in skill-tiers or in a plugin. --verbose shows the traceback.",
    )
