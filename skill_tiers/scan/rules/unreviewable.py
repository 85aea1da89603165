"""Rules for files that cannot be reviewed."""

from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.rules import UNREADABLE_FILE
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("compiled-code", Severity.ERROR, owasp="AST08")
def check_compiled_code(result: SkillScanResult) -> Iterator[Problem]:
    """Executables and bytecode can do anything, and need not match any source beside them.

    They are known by their content, under any name. Binary data of no known kind is a warning.
    A `__pycache__` file stamped with the time and size of its source here is a note.
    """
    return result.iter_problems(
        DetectionKind.COMPILED_CODE, "Ship the source, or depend on a pinned package."
    )


@rule("locked-archive", Severity.ERROR, owasp="AST08")
def check_locked_archive(result: SkillScanResult) -> Iterator[Problem]:
    """A password on a shipped archive keeps out only reviewers and scanners.

    Plain zip, tar, gzip, bzip2, xz and Zstandard files are opened and scanned. Others are not.
    """
    return result.iter_problems(DetectionKind.LOCKED_ARCHIVE, "Ship the files unpacked.")


@rule("link-leaves-skill", Severity.ERROR, owasp="AST08")
def check_escaping_link(result: SkillScanResult) -> Iterator[Problem]:
    """On the user's machine the link leads to whatever is there, such as a private key.

    An archive's member that would be unpacked outside its directory counts too. A SKILL.md that
    links to another Markdown file, or a link to a sibling of the skill, is scanned, and is a
    warning.
    """
    return result.iter_problems(DetectionKind.LINK_LEAVES_SKILL, "Replace the link with the file.")


@rule.implement_rule(UNREADABLE_FILE)
def check_unreadable_file(result: SkillScanResult) -> Iterator[Problem]:
    return result.iter_problems(
        DetectionKind.UNREADABLE_FILE,
        "Make it a plain, readable file within the limits, or remove it.",
    )
