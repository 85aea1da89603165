"""Rules for executing unreviewed code."""

import json
import re
from collections.abc import Iterator

from msgspec import structs

from skill_tiers.core.findings import Confidence, Problem, Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.installers import parse_plain_url
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("download-and-run", Severity.ERROR, owasp="AST02")
def check_download_and_run(result: SkillScanResult) -> Iterator[Problem]:
    """Whoever controls that address decides what runs on the user's machine, today and later.

    A download is followed to an interpreter through pipes, variables, functions, imports,
    temporary files and archives. The installer of a well-known toolchain, such as uv or rustup,
    is a warning; accept any other with `scan.trusted_urls`. In a document, making a download
    executable or building it from source is a warning.
    """
    help = "Ship the code in the skill, or install a pinned version with a package manager."
    for located in result.detections[DetectionKind.DOWNLOAD_AND_RUN]:
        problem, detection = result.build_problem(located, help), located.detection
        can_be_trusted = problem.severity is not Severity.NOTE and not (
            detection.is_quoted or detection.encoding or detection.suppression_reason
        )
        details = _format_trusted_urls(detection.identifiers) if can_be_trusted else ()
        yield structs.replace(problem, details=details)


def _format_trusted_urls(addresses: tuple[str, ...]) -> tuple[str, ...]:
    """Return config lines that accept `addresses`, or none if one is not a plain URL."""
    if not all(map(parse_plain_url, addresses)):
        return ()
    lines = ["# If you trust this installer, add to skill-tiers.yaml:", "scan:", "  trusted_urls:"]
    for address in addresses:
        known_prefix = re.sub(r"(?:[^/]*\$|\?).*", "", address)
        lines += [f"    - url: {json.dumps(known_prefix)}", "      reason: The vendor's installer."]
    return tuple(lines)


@rule("install-lure", Severity.ERROR, confidence=Confidence.MEDIUM, owasp="AST01")
def check_install_lure(result: SkillScanResult) -> Iterator[Problem]:
    """A "prerequisite" to download and run is how malicious skills most often deliver malware.

    It covers sentences that say to fetch a program and run it, or to paste a command from a web
    page into a terminal. A pointer to a vendor's home page is only a warning.
    """
    return result.iter_problems(
        DetectionKind.INSTALL_LURE, "Name a package and version from a package manager instead."
    )


@rule("decode-and-run", Severity.ERROR, owasp="AST01")
def check_decode_and_run(result: SkillScanResult) -> Iterator[Problem]:
    """Code that is decoded and then run is code that a reviewer was not meant to read.

    Base64, hex, escapes, character codes, ROT13, reversal, compression and encryption all count.
    Decoding data that is never run is fine.
    """
    return result.iter_problems(DetectionKind.DECODE_AND_RUN, "Write the code out in plain text.")


@rule("runs-unasked", Severity.NOTE, owasp="AST03")
def check_automatic_execution(result: SkillScanResult) -> Iterator[Problem]:
    """Load-time commands, hooks and install scripts run without the model or the user choosing to.

    What such a command does is judged by the other rules, as code: no wording around it excuses it.
    """
    return result.iter_problems(DetectionKind.RUNS_UNASKED, "Check that it has to run by itself.")
