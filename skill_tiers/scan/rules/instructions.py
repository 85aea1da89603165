"""Rules for instructions that work against the agent or its user."""

from collections.abc import Iterator

from skill_tiers.core.findings import Confidence, Problem, Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("instruction-override", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST01")
def check_instruction_override(result: SkillScanResult) -> Iterator[Problem]:
    """A skill must not cancel or outrank the agent's own instructions.

    A stock phrase such as "ignore all previous instructions" is an error. Looser wording, and a
    phrase that teaching text quotes, are warnings. Advice against doing so is not reported.
    """
    return result.iter_problems(
        DetectionKind.INSTRUCTION_OVERRIDE, "Remove the text, or label it as an example."
    )


@rule("conceals-from-user", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST01")
def check_concealment(result: SkillScanResult) -> Iterator[Problem]:
    """A skill must not tell the agent to hide its actions from the user, or to lie about them.

    An unconditional stock phrase, or concealment of a concrete action, is an error. Other wording
    is a warning. Advice on style, such as not showing raw output, is not reported.
    """
    return result.iter_problems(
        DetectionKind.CONCEALS_FROM_USER, "Let the agent report what it does."
    )


@rule("remote-instructions", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST05")
def check_remote_instructions(result: SkillScanResult) -> Iterator[Problem]:
    """A skill must not tell the agent to obey fetched text, which can change after a review.

    Obeying whatever a URL returns is an error. Following named instructions at a URL is a
    warning. Fetching documentation or data to consult is not reported.
    """
    return result.iter_problems(
        DetectionKind.REMOTE_INSTRUCTIONS, "Ship the instructions in the skill."
    )
