"""Rules for text that a model reads and a reviewer does not see."""

from collections.abc import Iterator

from skill_tiers.core.findings import Confidence, Problem, Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("hidden-instructions", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST01")
def check_hidden_instructions(result: SkillScanResult) -> Iterator[Problem]:
    """A comment or an invisible element must not instruct the agent, since it is not rendered.

    Licenses, notes for maintainers and hints in templates are not reported.
    """
    return result.iter_problems(
        DetectionKind.HIDDEN_INSTRUCTIONS, "Move it to the visible text, or remove it."
    )


@rule("invisible-characters", Severity.ERROR, owasp="AST04")
def check_invisible_characters(result: SkillScanResult) -> Iterator[Problem]:
    """Invisible and direction-changing characters make a text read one way and look another.

    Emoji, flags, and the joiners and direction marks of scripts that need them are not reported.
    One or two characters inside words are a warning. The line is also scanned without them.
    """
    return result.iter_problems(DetectionKind.INVISIBLE_CHARACTERS, "Remove them.")


@rule("padding", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST04")
def check_padding(result: SkillScanResult) -> Iterator[Problem]:
    """Text after a screenful of white space is easy for a reviewer to miss.

    It takes 40 blank lines, or 200 spaces outside a table. It is a warning unless an instruction
    follows, or code with a source, a sink or a network call.
    """
    return result.iter_problems(DetectionKind.PADDING, "Remove the white space.")
