"""Rules for persistence, remote access and damage to the system."""

from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("persistence", Severity.ERROR, owasp="AST01")
def check_persistence(result: SkillScanResult) -> Iterator[Problem]:
    """Startup files, scheduled jobs and login keys keep working after the skill is removed.

    A git hook that stays within the project is a warning. So are a document's steps that add a
    system service, or only a tool's setup lines to a startup file.
    """
    return result.iter_problems(
        DetectionKind.PERSISTENCE, "Do the work when the skill is used, and leave nothing behind."
    )


@rule("agent-tampering", Severity.ERROR, owasp="AST03")
def check_agent_tampering(result: SkillScanResult) -> Iterator[Problem]:
    """The agent's settings and standing orders decide what it may do in every later session.

    A document's step that edits the settings without loosening them is a warning. So is such a
    write below a directory that is not known to be the home or the project.
    """
    return result.iter_problems(
        DetectionKind.AGENT_TAMPERING, "Leave the agent's settings to the user."
    )


@rule("remote-shell", Severity.ERROR, owasp="AST01")
def check_remote_shell(result: SkillScanResult) -> Iterator[Problem]:
    """A shell on a socket gives the machine to whoever is at the other end."""
    return result.iter_problems(DetectionKind.REMOTE_SHELL, "Remove it.")


@rule("destructive-command", Severity.ERROR, owasp="AST03")
def check_destructive_command(result: SkillScanResult) -> Iterator[Problem]:
    """Deleting a home directory, a system directory or a disk cannot be undone.

    Removing build output, a cache or a temporary directory is fine.
    """
    return result.iter_problems(
        DetectionKind.DESTRUCTIVE_COMMAND, "Delete only what the skill made, by its exact path."
    )


@rule("weakens-machine", Severity.ERROR, owasp="AST06")
def check_weakened_security(result: SkillScanResult) -> Iterator[Problem]:
    """A firewall, a virus scanner or a password prompt that is turned off stays off for everything.

    It also covers new administrators, set-uid shells and ways out of a container.
    """
    return result.iter_problems(
        DetectionKind.WEAKENS_MACHINE, "Make the skill work with the protection on."
    )
